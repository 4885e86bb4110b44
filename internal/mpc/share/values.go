package share

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// FractionBits is the number of binary places of a fixed-point number.
const FractionBits = 18

const fixedOne = 1 << FractionBits

// EncodeFixed returns the fixed-point number nearest to x. There is none for a
// NaN, or for a magnitude of 2^45 or more.
func EncodeFixed(x float64) (v int64, ok bool) {
	scaled := math.Round(x * fixedOne)
	if math.Abs(scaled) < 1<<63 {
		return int64(scaled), true
	}
	return 0, false
}

// DecodeFixed returns the value of a fixed-point number.
func DecodeFixed(v int64) float64 { return float64(v) / fixedOne }

// EncodeString returns the 63 bits of a string's SHA-256 that stand for it in a
// column. They serve for equality and grouping, but do not keep the order.
func EncodeString(text string) int64 {
	sum := sha256.Sum256(memory.AsBytes(text))
	return int64(binary.LittleEndian.Uint64(sum[:]) >> 1)
}

// Input shares the values of the one party that is their owner. The others pass
// none, and learn how many there are and whose.
func (s *Session) Input(values []int64, owner bool) Column {
	var claim uint64 // one more than the length, at the owner
	if owner {
		claim = uint64(len(values)) + 1
	}
	owners, n := min(claim, 1), claim
	s.announce(claim, func(theirs uint64) { owners, n = owners+min(theirs, 1), n+theirs })
	if n--; owners != 1 {
		s.fail(fmt.Errorf("a column to be shared has %d owners", owners))
	} else if n > mpc.MaxRows {
		s.fail(fmt.Errorf("a column of %d rows is over the limit of %d", n, mpc.MaxRows))
	}
	defer s.hold(int(n))()
	if s.err != nil {
		return nil
	}
	x := make(Column, n)
	if owner {
		copy(x, memory.Cast[uint64](values))
	}
	s.rerandomize(x)
	return x
}

// announce tells all parties a public word, and passes each of theirs to use.
// It travels masked, so that no two runs have a message in common.
func (s *Session) announce(word uint64, use func(theirs uint64)) {
	mask := mpc.RandomBlock()[0]
	s.gather([]uint64{mask, word ^ mask}, Everyone, func(_ *peer, theirs []uint64) { use(theirs[0] ^ theirs[1]) })
}

// Public returns shares of values that every party knows and passes.
func (s *Session) Public(values []int64) Column {
	x := make(Column, len(values))
	if s.rank == 0 {
		copy(x, memory.Cast[uint64](values))
	}
	return x
}

// Constant returns shares of a value that every party knows, repeated.
func (s *Session) Constant(value int64, rows int) Column {
	return slices.Repeat(Column{s.own(uint64(value))}, rows)
}

// sequence returns shares of 0 to n-1.
func (s *Session) sequence(n int) Column {
	x := make(Column, n)
	for i := range x {
		x[i] = s.own(uint64(i))
	}
	return x
}

// Reveal returns the values of x at one party, or at Everyone. The others get nil.
func (s *Session) Reveal(x Column, to int) ([]int64, error) {
	if to < Everyone || to >= s.parties() {
		s.fail(fmt.Errorf("there is no party of rank %d", to))
	}
	defer s.hold(len(x) + s.parties()*min(len(x), maxBatch))()
	if s.err != nil {
		return nil, s.err
	}
	sum := append(Column{}, x...)
	s.rerandomize(sum) // or a share could show which part of a sum came from whom
	for chunk := range slices.Chunk(sum, maxBatch) {
		s.gather(chunk, to, func(_ *peer, theirs []uint64) { addTo(chunk, theirs, 1) })
	}
	if s.err != nil || !includes(to, s.rank) {
		return nil, s.err
	}
	return memory.Cast[int64](sum), nil
}

// rerandomize adds fresh shares of zero to x, in place: of each pair of parties,
// one adds their common stream and the other subtracts it.
func (s *Session) rerandomize(x Column) {
	if !s.seeded {
		s.seeded = true
		s.agreeOnSeeds()
	}
	mask := make(Column, min(len(x), maxBatch))
	for chunk := range slices.Chunk(x, maxBatch) {
		s.compute(1, 1, func(_, _ int) {
			for _, p := range s.peers {
				p.common.Fill(mask[:len(chunk)])
				if p.rank < s.rank {
					addTo(chunk, mask[:len(chunk)], 1)
				} else {
					addTo(chunk, mask[:len(chunk)], -1)
				}
			}
		})
	}
}

func (s *Session) agreeOnSeeds() {
	ours, theirs := make([]mpc.Block, s.parties()), make([]mpc.Block, s.parties())
	for rank := range ours {
		ours[rank] = mpc.RandomBlock()
	}
	s.exchange(eachOf(ours), eachOf(theirs))
	for _, p := range s.peers {
		p.common = mpc.NewStream(ours[p.rank].Xor(theirs[p.rank]))
	}
}

// eachOf picks a peer's message from a list by rank.
func eachOf[T any](messages []T) func(*peer) []uint64 {
	return func(p *peer) []uint64 { return memory.Cast[uint64](messages[p.rank : p.rank+1]) }
}

// addTo adds a multiple of x to sum, in place.
func addTo(sum, x Column, factor int64) {
	for i, v := range x {
		sum[i] += v * uint64(factor)
	}
}

func combine(x, y Column, factor int64) Column {
	sum := slices.Clone(x)
	addTo(sum, y, factor)
	return sum
}

// Add returns x+y, for columns of one length. Like all arithmetic here, it wraps.
func Add(x, y Column) Column { return combine(x, y, 1) }

// Sub returns x-y, for columns of one length.
func Sub(x, y Column) Column { return combine(x, y, -1) }

// Scale returns x times a public integer.
func Scale(x Column, factor int64) Column { return combine(make(Column, len(x)), x, factor) }

// ToFixed turns integers into fixed-point numbers.
func ToFixed(x Column) Column { return Scale(x, fixedOne) }

// Sum returns the total of x as one row, or no row if x has none.
func Sum(x Column) Column {
	if len(x) == 0 {
		return Column{}
	}
	var total uint64
	for _, v := range x {
		total += v
	}
	return Column{total}
}

// plus returns x plus a public value.
func (s *Session) plus(x Column, value int64) Column { return Add(x, s.Constant(value, len(x))) }

// runningSum returns the sums of the prefixes of x.
func runningSum(x Column) Column {
	sums := slices.Clone(x)
	for i := 1; i < len(sums); i++ {
		sums[i] += sums[i-1]
	}
	return sums
}

// differences is the inverse of runningSum.
func differences(x Column) Column {
	steps := slices.Clone(x)
	for i := 1; i < len(x); i++ {
		steps[i] -= x[i-1]
	}
	return steps
}

// take returns the listed rows of x.
func take(x Column, rows []uint32) Column {
	out := make(Column, len(rows))
	for i, row := range rows {
		out[i] = x[row]
	}
	return out
}
