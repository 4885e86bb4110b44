package types

import (
	"cmp"
	"math"
	"strings"
)

// A Value is one SQL value, for plans, statistics and work done row by row. It does
// not know its type: read it with the accessor for that type's layout. Integers
// of every width, narrow decimals included, may be read as Int or as Int128.
//
// It has no more than four words, which is the most that the compiler keeps in registers.
// A fifth makes every function that works row by row several times slower.
type Value struct {
	lo  uint64
	hi  int64
	str string
}

// Null is the NULL of every type. No other value is both a number and a string.
var Null = Value{hi: 1, str: "?"}

// BoolValue returns a boolean.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// IntValue returns an integer, unscaled decimal, date, time or timestamp.
func IntValue(i int64) Value { return Value{lo: uint64(i), hi: i >> 63} }

// Int128Value returns an unscaled decimal.
func Int128Value(i Int128) Value { return Value{lo: i.Lo, hi: i.Hi} }

// FloatValue returns a float.
func FloatValue(f float64) Value { return Value{lo: math.Float64bits(f)} }

// DurationValue returns an interval.
func DurationValue(d Duration) Value {
	return Value{lo: uint64(uint32(d.Months))<<32 | uint64(uint32(d.Days)), hi: d.Micros}
}

// StringValue returns a value of any type held as bytes.
func StringValue(s string) Value { return Value{str: s} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.hi&int64(len(v.str)) != 0 }

// high returns hi, or zero for NULL.
func (v Value) high() int64 { return v.hi &^ int64(len(v.str)) }

// Bool returns a boolean; NULL gives false.
func (v Value) Bool() bool { return v.lo != 0 }

// Int returns a value of the bool, int32 or int64 layouts.
func (v Value) Int() int64 { return int64(v.lo) }

// Int128 returns any integer or unscaled decimal.
func (v Value) Int128() Int128 { return Int128{Lo: v.lo, Hi: v.high()} }

// Float returns a float.
func (v Value) Float() float64 { return math.Float64frombits(v.lo) }

// Duration returns an interval.
func (v Value) Duration() Duration {
	return Duration{Months: int32(v.lo >> 32), Days: int32(v.lo), Micros: v.high()}
}

// Str returns the bytes of a value of the string layout.
func (v Value) Str() string {
	if v.hi != 0 {
		return ""
	}
	return v.str
}

// Compare orders two values of type t as ORDER BY does, with NULL last.
func Compare(t Type, a, b Value) int {
	if a.IsNull() || b.IsNull() {
		return cmp.Compare(BoolValue(a.IsNull()).lo, BoolValue(b.IsNull()).lo)
	}
	switch t.Layout() {
	case LayoutFloat64:
		return cmp.Compare(FloatKey(a.Float()), FloatKey(b.Float()))
	case LayoutInterval:
		return a.Duration().Span().Cmp(b.Duration().Span())
	case LayoutString:
		return strings.Compare(a.str, b.str)
	default:
		return a.Int128().Cmp(b.Int128())
	}
}

// FloatKey maps f to an integer with SQL's order and equality: the two zeros
// are equal, and every NaN is equal to every other and above infinity.
func FloatKey(f float64) int64 {
	if f != f {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f + 0))
	return bits ^ int64(uint64(bits>>63)>>1)
}

// FloatOfKey undoes FloatKey.
func FloatOfKey(key int64) float64 { return math.Float64frombits(uint64(key) ^ uint64(key>>63)>>1) }

// MicrosPerDay is the length of a day in timestamps and intervals.
const MicrosPerDay = 86_400_000_000

// A Duration is an interval. Its parts are kept apart because months and days
// vary in length.
type Duration struct {
	Months int32
	Days   int32
	Micros int64
}

// Span returns d in microseconds, at 30 days a month. Intervals compare, and
// are equal, by their spans.
func (d Duration) Span() Int128 {
	return Mul64(int64(d.Months)*30+int64(d.Days), MicrosPerDay).Add(Int128From(d.Micros))
}
