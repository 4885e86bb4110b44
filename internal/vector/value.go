package vector

import (
	"strings"

	"github.com/querndb/quern/internal/types"
)

// Locate returns the flat or constant vector that stores row i, and its index there.
func (v *Vector) Locate(i int) (*Vector, int) {
	switch v.encoding {
	case Constant:
		return v, 0
	case Dictionary:
		return v.dict, int(v.codes[i])
	default:
		return v, i
	}
}

// IsNull reports whether row i is NULL, in any encoding.
func (v *Vector) IsNull(i int) bool {
	v, i = v.Locate(i)
	return v.valid.IsNull(i)
}

// Value returns a copy of row i, in any encoding.
func (v *Vector) Value(i int) types.Value {
	value := v.Peek(i)
	if value.Str() != "" {
		return types.StringValue(strings.Clone(value.Str()))
	}
	return value
}

// Peek is Value without the copy: a string is valid only while v is.
func (v *Vector) Peek(i int) types.Value {
	v, i = v.Locate(i)
	if v.valid.IsNull(i) {
		return types.Null
	}
	switch v.layout {
	case types.LayoutBool:
		return types.BoolValue(Values[uint8](v)[i] != 0)
	case types.LayoutInt32:
		return types.IntValue(int64(Values[int32](v)[i]))
	case types.LayoutInt64:
		return types.IntValue(Values[int64](v)[i])
	case types.LayoutFloat64:
		return types.FloatValue(Values[float64](v)[i])
	case types.LayoutInt128:
		return types.Int128Value(Values[types.Int128](v)[i])
	case types.LayoutInterval:
		return types.DurationValue(Values[types.Duration](v)[i])
	default:
		return types.StringValue(Values[String](v)[i].Str())
	}
}

// SetValue copies value into row i of a flat vector that owns its storage.
func (v *Vector) SetValue(i int, value types.Value) {
	if value.IsNull() {
		v.SetNull(i)
		return
	}
	if v.valid != nil {
		v.MutableValidity().Set(i)
	}
	switch v.layout {
	case types.LayoutBool:
		Values[uint8](v)[i] = uint8(value.Int())
	case types.LayoutInt32:
		Values[int32](v)[i] = int32(value.Int())
	case types.LayoutInt64:
		Values[int64](v)[i] = value.Int()
	case types.LayoutFloat64:
		Values[float64](v)[i] = value.Float()
	case types.LayoutInt128:
		Values[types.Int128](v)[i] = value.Int128()
	case types.LayoutInterval:
		Values[types.Duration](v)[i] = value.Duration()
	case types.LayoutString:
		Values[String](v)[i] = v.arena.AddString(value.Str())
	}
}

// Of returns a flat vector of the given values.
func Of(t types.Type, values ...types.Value) *Vector {
	v := New(t)
	v.Reset(len(values))
	for i, value := range values {
		v.SetValue(i, value)
	}
	return v
}
