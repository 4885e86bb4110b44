// Package types defines SQL's types, single values of them, and their text forms.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters. The numbers travel in plans.
type Kind uint8

// The kinds, with how each value is held.
const (
	KindUnknown Kind = iota // an untyped NULL or quoted literal; held as text
	KindBool                // one byte, 0 or 1
	KindInt16               // widened to int32
	KindInt32
	KindInt64
	KindFloat32 // widened to float64
	KindFloat64
	KindDecimal     // the value times 10^scale: int64 up to 18 digits, else Int128
	KindDate        // int32 days since 1970-01-01
	KindTime        // int64 microseconds since midnight
	KindTimestamp   // int64 microseconds since 1970-01-01 00:00
	KindTimestampTZ // the same, in UTC
	KindInterval    // Duration
	KindText        // valid UTF-8
	KindBytes
	KindUUID   // 16 bytes
	KindJSON   // valid JSON text
	KindList   // bytes: see AppendElement. A map is a list of (key, value) structs
	KindStruct // bytes: see AppendElement
)

// Layout is the machine form of a value. Kernels are written once per layout.
type Layout uint8

// The layouts, with the Go type of one value in a vector.
const (
	LayoutBool     Layout = iota // uint8
	LayoutInt32                  // int32
	LayoutInt64                  // int64
	LayoutFloat64                // float64
	LayoutInt128                 // Int128
	LayoutInterval               // Duration
	LayoutString                 // vector.String
)

// Width returns the bytes that one value takes in a vector.
func (l Layout) Width() int { return int([...]uint8{1, 4, 8, 8, 16, 16, 16}[l]) }

// Limits of numeric.
const (
	MaxPrecision    = 38
	NarrowPrecision = 18 // the most digits that always fit in an int64
)

// A Type is a SQL type. It is immutable; compare with Equal.
type Type struct {
	Kind      Kind
	Precision uint8 // decimals only
	Scale     uint8 // decimals only
	nested
}

// nested is one field of a Type, because the compiler keeps a struct of more than four
// in memory, and copying it there stalls each function that takes one.
type nested struct {
	_      [0]func() // forbids ==, which would compare nested types by address
	fields *[]Field
}

// A Field is a named column of a table or member of a struct.
type Field struct {
	Name string
	Type Type
}

// The types that take no parameters.
var (
	Unknown     = Type{Kind: KindUnknown}
	Bool        = Type{Kind: KindBool}
	Int16       = Type{Kind: KindInt16}
	Int32       = Type{Kind: KindInt32}
	Int64       = Type{Kind: KindInt64}
	Float32     = Type{Kind: KindFloat32}
	Float64     = Type{Kind: KindFloat64}
	Date        = Type{Kind: KindDate}
	Time        = Type{Kind: KindTime}
	Timestamp   = Type{Kind: KindTimestamp}
	TimestampTZ = Type{Kind: KindTimestampTZ}
	Interval    = Type{Kind: KindInterval}
	Text        = Type{Kind: KindText}
	Bytes       = Type{Kind: KindBytes}
	UUID        = Type{Kind: KindUUID}
	JSON        = Type{Kind: KindJSON}
)

// Decimal returns numeric(precision, scale). The caller checks both against MaxPrecision.
func Decimal(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// List returns the type of arrays of elem.
func List(elem Type) Type {
	return Type{Kind: KindList, nested: nested{fields: &[]Field{{Type: elem}}}}
}

// Struct returns the type of records with the given members.
func Struct(fields ...Field) Type { return Type{Kind: KindStruct, nested: nested{fields: &fields}} }

// Elem returns the element type of a list.
func (t Type) Elem() Type { return (*t.fields)[0].Type }

// Fields returns the members of a struct, or the one unnamed member of a list.
func (t Type) Fields() []Field {
	if t.fields == nil {
		return nil
	}
	return *t.fields
}

// Equal reports whether t and u are the same type, member names included.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields(), u.Fields(), func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// Layout returns how values of t are held.
func (t Type) Layout() Layout {
	switch t.Kind {
	case KindBool:
		return LayoutBool
	case KindInt16, KindInt32, KindDate:
		return LayoutInt32
	case KindInt64, KindTime, KindTimestamp, KindTimestampTZ:
		return LayoutInt64
	case KindFloat32, KindFloat64:
		return LayoutFloat64
	case KindDecimal:
		if t.Precision <= NarrowPrecision {
			return LayoutInt64
		}
		return LayoutInt128
	case KindInterval:
		return LayoutInterval
	default:
		return LayoutString
	}
}

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.Kind >= KindInt16 && t.Kind <= KindInt64 }

// IsFloat reports whether t is real or double precision.
func (t Type) IsFloat() bool { return t.Kind == KindFloat32 || t.Kind == KindFloat64 }

// IsNumber reports whether t is an integer, a float or a decimal.
func (t Type) IsNumber() bool { return t.Kind >= KindInt16 && t.Kind <= KindDecimal }

// IsNested reports whether t is a list or a struct.
func (t Type) IsNested() bool { return t.Kind == KindList || t.Kind == KindStruct }

var kindNames = [...]string{
	"unknown", "boolean", "smallint", "integer", "bigint", "real", "double precision", "numeric", "date",
	"time without time zone", "timestamp without time zone", "timestamp with time zone", "interval", "text",
	"bytea", "uuid", "json", "array", "record",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind(%d)", k)
}

// String returns PostgreSQL's name for t.
func (t Type) String() string {
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case KindList:
		return t.Elem().String() + "[]"
	case KindStruct:
		members := make([]string, len(t.Fields()))
		for i, f := range t.Fields() {
			members[i] = f.Name + " " + f.Type.String()
		}
		return "record(" + strings.Join(members, ", ") + ")"
	default:
		return t.Kind.String()
	}
}
