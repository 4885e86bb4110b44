// Package share computes on columns that are secret-shared among all parties.
package share

import (
	"errors"

	"github.com/querndb/quern/internal/mpc"
)

// A Column is this party's additive shares, modulo 2^64, of a column of int64s.
type Column []uint64

// A Session is one party's state in a joint computation.
type Session struct{}

// FractionBits is the number of binary places of a fixed-point number.
const FractionBits = 18

// Everyone is the receiver of a Reveal to all parties.
const Everyone = -1

// A SortKey is a column to order by.
type SortKey struct {
	Column     Column
	Descending bool
}

func NewSession(network mpc.Network, host mpc.Host) *Session { return &Session{} }
func (s *Session) Close()                                    {}
func (s *Session) Err() error                                { return errors.ErrUnsupported }

func EncodeFixed(x float64) (v int64, ok bool) { return 0, false }
func DecodeFixed(v int64) float64              { return 0 }
func EncodeString(text string) int64           { return 0 }

func (s *Session) Input(values []int64, owner bool) Column           { return nil }
func (s *Session) Public(values []int64) Column                      { return nil }
func (s *Session) Constant(value int64, rows int) Column             { return nil }
func (s *Session) Reveal(x Column, to int) ([]int64, error)          { return nil, s.Err() }
func Add(x, y Column) Column                                         { return nil }
func Sub(x, y Column) Column                                         { return nil }
func Scale(x Column, factor int64) Column                            { return nil }
func ToFixed(x Column) Column                                        { return nil }
func Sum(x Column) Column                                            { return nil }
func (s *Session) Mul(x, y Column) Column                            { return nil }
func (s *Session) MulFixed(x, y Column) Column                       { return nil }
func (s *Session) Div(x, y Column) Column                            { return nil }
func (s *Session) IntDiv(x, y Column) Column                         { return nil }
func (s *Session) Mod(x, y Column) Column                            { return nil }
func (s *Session) IntPow(x, y Column) Column                         { return nil }
func (s *Session) Less(x, y Column) Column                           { return nil }
func (s *Session) Equal(x, y Column) Column                          { return nil }
func (s *Session) NonZero(x Column) Column                           { return nil }
func (s *Session) Not(x Column) Column                               { return nil }
func (s *Session) And(x, y Column) Column                            { return nil }
func (s *Session) Or(x, y Column) Column                             { return nil }
func (s *Session) Select(condition, x, y Column) Column              { return nil }
func (s *Session) Min(x, y Column) Column                            { return nil }
func (s *Session) Max(x, y Column) Column                            { return nil }
func (s *Session) Abs(x Column) Column                               { return nil }
func (s *Session) Floor(x Column) Column                             { return nil }
func (s *Session) Ceil(x Column) Column                              { return nil }
func (s *Session) Trunc(x Column) Column                             { return nil }
func (s *Session) Sqrt(x Column) Column                              { return nil }
func (s *Session) Exp(x Column) Column                               { return nil }
func (s *Session) Ln(x Column) Column                                { return nil }
func (s *Session) Sin(x Column) Column                               { return nil }
func (s *Session) Cos(x Column) Column                               { return nil }
func (s *Session) Tan(x Column) Column                               { return nil }
func (s *Session) Cot(x Column) Column                               { return nil }
func (s *Session) Asin(x Column) Column                              { return nil }
func (s *Session) Acos(x Column) Column                              { return nil }
func (s *Session) Atan(x Column) Column                              { return nil }
func (s *Session) Degrees(x Column) Column                           { return nil }
func (s *Session) Radians(x Column) Column                           { return nil }
func (s *Session) Atan2(y, x Column) Column                          { return nil }
func (s *Session) Pow(x, y Column) Column                            { return nil }
func (s *Session) ReduceMin(x Column) Column                         { return nil }
func (s *Session) ReduceMax(x Column) Column                         { return nil }
func (s *Session) ReduceAvg(x Column, fixed bool) Column             { return nil }
func (s *Session) ReducePercentile(x Column, p float64) Column       { return nil }
func (s *Session) Shuffle(columns []Column) []Column                 { return nil }
func (s *Session) Sort(keys []SortKey, columns []Column) []Column    { return nil }
func (s *Session) GroupMark(keys []Column) Column                    { return nil }
func (s *Session) GroupCount(marks Column) Column                    { return nil }
func (s *Session) GroupSum(marks, x Column) Column                   { return nil }
func (s *Session) GroupAvg(marks, x Column, fixed bool) Column       { return nil }
func (s *Session) GroupMin(marks, x Column) Column                   { return nil }
func (s *Session) GroupMax(marks, x Column) Column                   { return nil }
func (s *Session) GroupPercentile(marks, x Column, p float64) Column { return nil }
func (s *Session) Rank(marks, peerMarks Column) Column               { return nil }
func (s *Session) PercentRank(marks, peerMarks Column) Column        { return nil }
func (s *Session) Join(leftKeys, rightKeys, left, right []Column) (leftOut, rightOut []Column) {
	return nil, nil
}

func LendGroups(link mpc.Link, host mpc.Host, ids []uint32, groups int) error {
	return errors.ErrUnsupported
}
func SumIntsByGroup(link mpc.Link, host mpc.Host, values []int64) ([]int64, error) {
	return nil, errors.ErrUnsupported
}
func SumFloatsByGroup(link mpc.Link, host mpc.Host, values []float64) ([]float64, error) {
	return nil, errors.ErrUnsupported
}
