package graph

import (
	"fmt"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A class is the types that are held alike. Times are integers: seconds since 1970.
// Each of the first three widens to the next.
type class uint8

const (
	noClass class = iota
	booleans
	integers
	floats
	texts
)

func classOf(t pb.PrimitiveDataType) class {
	switch t {
	case pb.PrimitiveDataType_BOOL:
		return booleans
	case pb.PrimitiveDataType_INT8, pb.PrimitiveDataType_INT16, pb.PrimitiveDataType_INT32, pb.PrimitiveDataType_INT64,
		pb.PrimitiveDataType_DATETIME, pb.PrimitiveDataType_TIMESTAMP:
		return integers
	case pb.PrimitiveDataType_FLOAT32, pb.PrimitiveDataType_FLOAT64:
		return floats
	case pb.PrimitiveDataType_STRING:
		return texts
	default:
		return noClass
	}
}

func isTime(t pb.PrimitiveDataType) bool {
	return t == pb.PrimitiveDataType_DATETIME || t == pb.PrimitiveDataType_TIMESTAMP
}

// widest returns the class's type that holds all its values.
func (c class) widest() pb.PrimitiveDataType {
	return [...]pb.PrimitiveDataType{
		booleans: pb.PrimitiveDataType_BOOL, integers: pb.PrimitiveDataType_INT64,
		floats: pb.PrimitiveDataType_FLOAT64, texts: pb.PrimitiveDataType_STRING,
	}[c]
}

func (c class) sqlType() types.Type {
	return [...]types.Type{booleans: types.Bool, integers: types.Int64, floats: types.Float64, texts: types.Text}[c]
}

// A value is what this party holds of a tensor. It is immutable, and the collector frees it.
type value struct {
	elem pb.PrimitiveDataType
	// column is flat, and nil if the value is secret. A secret string that is made public
	// stays a hash, so its column has integers.
	column *vector.Vector
	shares share.Column
}

func plain(c class, column *vector.Vector) *value { return &value{elem: c.widest(), column: column} }

func shared(c class, shares share.Column) *value { return &value{elem: c.widest(), shares: shares} }

// plainOf returns a value over the caller's memory.
func plainOf[T int64 | float64 | uint8](c class, values []T) *value {
	column := vector.New(c.sqlType())
	vector.Borrow(column, values, nil)
	return plain(c, column)
}

func (v *value) class() class { return classOf(v.elem) }

func (v *value) isSecret() bool { return v.column == nil }

func (v *value) isHashes() bool {
	return v.class() == texts && !v.isSecret() && v.column.Type().Kind != types.KindText
}

func (v *value) rows() int {
	if v.isSecret() {
		return len(v.shares)
	}
	return v.column.Len()
}

func (v *value) size() int64 {
	if v.isSecret() {
		return 8 * int64(cap(v.shares))
	}
	return max(v.column.Size(), int64(len(v.column.Raw())))
}

func (v *value) hasNulls() bool {
	valid := v.column.Validity()
	return valid != nil && valid.CountNulls(v.rows()) > 0
}

// withShares returns other shares of v's type.
func (v *value) withShares(shares share.Column) *value { return &value{elem: v.elem, shares: shares} }

func sharesOf(values []*value) []share.Column {
	columns := make([]share.Column, len(values))
	for i, v := range values {
		columns[i] = v.shares
	}
	return columns
}

func withShares(like []*value, columns []share.Column) []*value {
	values := make([]*value, len(columns))
	for i, column := range columns {
		values[i] = like[i].withShares(column)
	}
	return values
}

// sameRows checks that values are columns of one relation.
func sameRows(values ...*value) error {
	for _, v := range values {
		if v.rows() != values[0].rows() {
			return sqlerr.New(sqlerr.CardinalityViolation, "its inputs have %d and %d rows", values[0].rows(), v.rows())
		}
	}
	return nil
}

// commonClass returns the class to which all the values widen.
func commonClass(values ...*value) (class, error) {
	common := noClass
	for _, v := range values {
		if (v.class() == texts) != (values[0].class() == texts) {
			return noClass, sqlerr.New(sqlerr.DatatypeMismatch, "it cannot mix %v and %v", values[0].elem, v.elem)
		}
		common = max(common, v.class())
	}
	return common, nil
}

// integersOf returns the rows of a column of integers. Those that are NULL are arbitrary.
func integersOf(v *value, parameter string) ([]int64, error) {
	if v.class() != integers {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "%s must hold integers, not %v", parameter, v.elem)
	}
	return vector.Values[int64](v.column), nil
}

func checkRows(n int) error {
	if n < 0 || n > mpc.MaxRows {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a tensor may have at most %d rows", mpc.MaxRows)
	}
	return nil
}

// ref is how a query over local values names the ith of them.
func ref(i int) string { return fmt.Sprintf("c%d", i) }
