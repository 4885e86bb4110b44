package parquet

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/encoding"
	"github.com/querndb/quern/storage/parquet/meta"
)

// maxBoundBytes is the length to which a string is cut as a bound.
const maxBoundBytes = 64

// appendPlain appends a flat vector with no NULL in the PLAIN encoding.
func appendPlain(dst []byte, l *outputLeaf, v *vector.Vector) []byte {
	switch {
	case l.Physical == meta.Boolean:
		return encoding.AppendBooleans(dst, v.Raw())
	case l.Physical == meta.ByteArray:
		return appendPrefixed(dst, vector.Values[vector.String](v))
	case l.Physical == meta.Float:
		for _, f := range vector.Values[float64](v) {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
		}
	case l.Logical.Kind == meta.UUID:
		views := vector.Values[vector.String](v)
		for i := range views {
			dst = append(dst, views[i].Bytes()...)
		}
	case l.Logical.Kind == meta.Interval:
		for _, d := range vector.Values[types.Duration](v) {
			for _, part := range [...]uint32{uint32(d.Months), uint32(d.Days), uint32(d.Micros / 1000)} {
				dst = binary.LittleEndian.AppendUint32(dst, part)
			}
		}
	case l.Logical.Kind == meta.Decimal && l.Physical == meta.FixedLenByteArray:
		for _, x := range vector.Values[types.Int128](v.Flat()) {
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(x.Hi)), x.Lo)
		}
	default:
		return append(dst, v.Raw()...)
	}
	return dst
}

func appendPrefixed(dst []byte, views []vector.String) []byte {
	for i := range views {
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(views[i].Len())), views[i].Bytes()...)
	}
	return dst
}

// stringBytes returns the length of a flat vector's strings, or 0 if it has numbers.
func stringBytes(v *vector.Vector) (size int64) {
	if v.Layout() == types.LayoutString {
		for _, s := range vector.Values[vector.String](v) {
			size += int64(s.Len())
		}
	}
	return size
}

func checkIntervals(l *outputLeaf, v *vector.Vector) error {
	if l.Logical.Kind != meta.Interval {
		return nil
	}
	for i, d := range vector.Values[types.Duration](v) {
		if d.Months < 0 || d.Days < 0 || d.Micros < 0 || d.Micros%1000 != 0 || d.Micros/1000 > math.MaxUint32 {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow,
				"Parquet cannot hold the interval %q: it stores months, days and up to 1,193 hours in whole milliseconds, none negative",
				types.AppendText(nil, v.Type(), v.Peek(i), nil)).WithHint("Cast the column to text, or extract its epoch.")
		}
	}
	return nil
}

// boundsOf lends the least and greatest values of a flat vector with no NULL, apart from
// NaN. They are NULL if there is none.
func boundsOf(v *vector.Vector) (low, high types.Value) {
	if v.Len() == 0 {
		return types.Null, types.Null
	}
	switch v.Layout() {
	case types.LayoutBool:
		return integerBounds(vector.Values[uint8](v))
	case types.LayoutInt32:
		return integerBounds(vector.Values[int32](v))
	case types.LayoutInt64:
		return integerBounds(vector.Values[int64](v))
	case types.LayoutFloat64:
		return floatBounds(vector.Values[float64](v))
	case types.LayoutInt128:
		values := vector.Values[types.Int128](v)
		return types.Int128Value(slices.MinFunc(values, types.Int128.Cmp)), types.Int128Value(slices.MaxFunc(values, types.Int128.Cmp))
	default:
		return stringBounds(vector.Values[vector.String](v))
	}
}

func integerBounds[T uint8 | int32 | int64](values []T) (low, high types.Value) {
	least, most := values[0], values[0]
	for _, x := range values {
		least, most = min(least, x), max(most, x)
	}
	return types.IntValue(int64(least)), types.IntValue(int64(most))
}

func floatBounds(values []float64) (low, high types.Value) {
	least, most := math.Inf(1), math.Inf(-1)
	for _, x := range values {
		if x < least {
			least = x
		}
		if x > most {
			most = x
		}
	}
	if least > most {
		return types.Null, types.Null
	}
	// The format wants a bound of zero to cover both signs.
	if least == 0 {
		least = math.Copysign(0, -1)
	}
	if most == 0 {
		most = 0
	}
	return types.FloatValue(least), types.FloatValue(most)
}

func stringBounds(views []vector.String) (low, high types.Value) {
	least, most := &views[0], &views[0]
	for i := range views {
		if s := &views[i]; s.Compare(most) > 0 {
			most = s
		} else if s.Compare(least) < 0 {
			least = s
		}
	}
	return types.StringValue(least.Str()), types.StringValue(most.Str())
}

// encodeBounds returns bounds as statistics hold them, or nils if they are too long.
// exact says that the upper one was not shortened.
func encodeBounds(l *outputLeaf, t types.Type, low, high types.Value) (lower, upper []byte, exact bool) {
	switch {
	case t.Layout() == types.LayoutString:
		from, to, ok := ShortBounds(low.Str(), high.Str())
		if !ok {
			return nil, nil, false
		}
		return append([]byte{}, from...), append([]byte{}, to...), to == high.Str()
	case l.Physical == meta.Int32:
		return binary.LittleEndian.AppendUint32(nil, uint32(low.Int())), binary.LittleEndian.AppendUint32(nil, uint32(high.Int())), true
	case l.Physical == meta.Int64:
		return binary.LittleEndian.AppendUint64(nil, uint64(low.Int())), binary.LittleEndian.AppendUint64(nil, uint64(high.Int())), true
	}
	return appendPlain(nil, l, vector.Of(t, low)), appendPlain(nil, l, vector.Of(t, high)), true
}

// ShortBounds returns short strings that enclose low and high, and are valid UTF-8 if
// those are. It fails if there is no such upper bound.
func ShortBounds(low, high string) (lower, upper string, ok bool) {
	if len(low) > maxBoundBytes {
		end := maxBoundBytes
		for end > 0 && !utf8.RuneStart(low[end]) {
			end--
		}
		low = low[:end]
	}
	if len(high) <= maxBoundBytes {
		return low, high, true
	}
	for at := maxBoundBytes - 1; at >= 0; at-- {
		if r, _ := utf8.DecodeRuneInString(high[at:]); r != utf8.RuneError && utf8.ValidRune(r+1) {
			return low, high[:at] + string(r+1), true
		}
	}
	return "", "", false
}
