package pgwire

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// PostgreSQL counts from the year 2000.
const (
	epochDays   = 10957
	epochMicros = epochDays * types.MicrosPerDay
)

// A binary numeric is digits of base 10,000, with the power of the first.
const (
	numericBase       = 10_000
	numericBaseDigits = 4
	numericNegative   = 0x4000
)

var network = binary.BigEndian

// appendBinary appends v, which is not NULL, in the binary form of the type that
// catalog.DescribeType gives.
func appendBinary(dst []byte, t types.Type, v types.Value) ([]byte, error) {
	n := v.Int()
	switch t.Kind {
	case types.KindBool:
		return append(dst, byte(n)), nil
	case types.KindInt16:
		return network.AppendUint16(dst, uint16(n)), nil
	case types.KindInt32:
		return network.AppendUint32(dst, uint32(n)), nil
	case types.KindInt64, types.KindTime:
		return network.AppendUint64(dst, uint64(n)), nil
	case types.KindFloat32:
		return network.AppendUint32(dst, math.Float32bits(float32(v.Float()))), nil
	case types.KindFloat64:
		return network.AppendUint64(dst, math.Float64bits(v.Float())), nil
	case types.KindDecimal:
		return appendNumeric(dst, v.Int128(), int(t.Scale)), nil
	case types.KindDate:
		if !types.IsInfiniteDate(n) {
			n -= epochDays
		}
		return network.AppendUint32(dst, uint32(n)), nil
	case types.KindTimestamp, types.KindTimestampTZ:
		if !types.IsInfiniteTimestamp(n) {
			n -= epochMicros
		}
		return network.AppendUint64(dst, uint64(n)), nil
	case types.KindInterval:
		d := v.Duration()
		return network.AppendUint32(network.AppendUint32(network.AppendUint64(dst, uint64(d.Micros)), uint32(d.Days)), uint32(d.Months)), nil
	case types.KindList:
		return appendArray(dst, t, v)
	case types.KindStruct:
		return appendRecord(dst, t, v)
	default:
		return append(dst, v.Str()...), nil
	}
}

func appendNumeric(dst []byte, unscaled types.Int128, scale int) []byte {
	var scratch [48]byte
	decimal := types.AppendDecimal(scratch[:0], unscaled.Abs(), 0)
	for i := scale; i%numericBaseDigits != 0; i++ {
		decimal = append(decimal, '0')
	}
	var digits [12]uint16
	count := (len(decimal) + numericBaseDigits - 1) / numericBaseDigits
	for i, c := range decimal {
		digit := &digits[count-1-(len(decimal)-1-i)/numericBaseDigits]
		*digit = *digit*10 + uint16(c-'0')
	}
	weight, sign := count-1-(scale+numericBaseDigits-1)/numericBaseDigits, 0
	for count > 0 && digits[count-1] == 0 {
		count--
	}
	if count == 0 {
		weight = 0
	} else if unscaled.Hi < 0 {
		sign = numericNegative
	}
	for _, field := range [...]int{count, weight, sign, scale} {
		dst = network.AppendUint16(dst, uint16(field))
	}
	for _, digit := range digits[:count] {
		dst = network.AppendUint16(dst, digit)
	}
	return dst
}

// appendSized appends a length and a value, or the length that means NULL.
func appendSized(dst []byte, t types.Type, v types.Value) (_ []byte, err error) {
	if dst = network.AppendUint32(dst, nullLength); v.IsNull() {
		return dst, nil
	}
	start := len(dst)
	if dst, err = appendBinary(dst, t, v); err == nil {
		network.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, err
}

func appendArray(dst []byte, t types.Type, v types.Value) (_ []byte, err error) {
	var lengths []uint32
	elements := []types.Value{v}
	for ; t.Kind == types.KindList && len(elements) > 0; t = t.Elem() {
		var inner []types.Value
		length := 0
		for i, list := range elements {
			if inner = slices.AppendSeq(inner, types.Elements(t, list.Str())); i == 0 {
				length = len(inner)
			}
			if list.IsNull() || len(inner) != (i+1)*length {
				return nil, sqlerr.New(sqlerr.ArraySubscriptError, "an array whose inner arrays are NULL or differ in length has no binary form").
					WithHint("Ask for the text format, or apply to_json.")
			}
		}
		lengths, elements = append(lengths, uint32(length)), inner
	}
	if len(elements) == 0 {
		lengths = nil
	}
	oid, _, _ := catalog.DescribeType(catalog.Innermost(t))
	hasNulls := types.BoolValue(slices.ContainsFunc(elements, types.Value.IsNull))
	dst = network.AppendUint32(network.AppendUint32(network.AppendUint32(dst, uint32(len(lengths))), uint32(hasNulls.Int())), oid)
	for _, length := range lengths {
		dst = network.AppendUint32(network.AppendUint32(dst, length), 1)
	}
	for i := 0; i < len(elements) && err == nil; i++ {
		dst, err = appendSized(dst, t, elements[i])
	}
	return dst, err
}

func appendRecord(dst []byte, t types.Type, v types.Value) (_ []byte, err error) {
	fields := t.Fields()
	dst = network.AppendUint32(dst, uint32(len(fields)))
	for member := range types.Elements(t, v.Str()) {
		oid, _, _ := catalog.DescribeType(fields[0].Type)
		if dst, err = appendSized(network.AppendUint32(dst, oid), fields[0].Type, member); err != nil {
			return nil, err
		}
		fields = fields[1:]
	}
	return dst, nil
}
