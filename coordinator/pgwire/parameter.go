package pgwire

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

const (
	unknownOID    = 705
	maxDimensions = 6
)

func isUntyped(oid uint32) bool { return oid == 0 || oid == unknownOID }

// decodeParameter reads a value of the type that has oid. A nil raw is NULL.
func decodeParameter(oid uint32, raw []byte, binary bool, zone *time.Location) (p planner.Parameter, err error) {
	known, ok := catalog.FindType(oid)
	isArray := ok && oid == known.ArrayOID
	if p.Type, p.Value = known.Type, types.Null; isArray {
		p.Type = types.List(p.Type)
	}
	switch {
	case !ok && !isUntyped(oid), known.Type.Kind == types.KindStruct:
		return p, sqlerr.Unsupported("a parameter of the type with OID %d", oid)
	case raw == nil:
		return p, nil
	case binary && isArray:
		return decodeArray(known, raw)
	case binary:
		return decodeScalar(known, raw)
	case isArray:
		for i := 1; i < min(maxDimensions, bytes.Count(raw[:len(raw)-len(bytes.TrimLeft(raw, "{ "))], []byte("{"))); i++ {
			p.Type = types.List(p.Type)
		}
		if known.Type.Kind == types.KindDecimal {
			return parseNumerics(p.Type, raw)
		}
	}
	return parseText(p.Type, raw, zone)
}

// parseText gives a numeric the scale that it is written with.
func parseText(t types.Type, raw []byte, zone *time.Location) (p planner.Parameter, err error) {
	if !utf8.Valid(raw) || bytes.IndexByte(raw, 0) >= 0 {
		return p, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	switch p.Type = t; t.Kind {
	case types.KindUnknown, types.KindText:
		p.Value = types.StringValue(string(raw))
	case types.KindDecimal:
		p.Type, p.Value, err = types.ParseNumeric(string(raw))
	default:
		p.Value, err = types.Parse(t, string(raw), zone)
	}
	return p, err
}

// parseNumerics reads an array of numerics, at the greatest scale among them.
func parseNumerics(t types.Type, raw []byte) (p planner.Parameter, err error) {
	scale := 0
	for _, word := range bytes.FieldsFunc(raw, func(r rune) bool { return strings.ContainsRune(`{}," `, r) }) {
		if element, _, err := types.ParseNumeric(string(word)); err == nil { // parsing the whole finds any fault
			scale = max(scale, int(element.Scale))
		}
	}
	scaled := types.Decimal(types.MaxPrecision, scale)
	for ; t.Kind == types.KindList; t = t.Elem() {
		scaled = types.List(scaled)
	}
	return parseText(scaled, raw, nil)
}

func malformed(known catalog.PostgresType) error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", known.Name)
}

func decodeScalar(known catalog.PostgresType, raw []byte) (p planner.Parameter, err error) {
	switch p.Type = known.Type; {
	case known.OID == catalog.OIDOfJSONB:
		if raw, ok := bytes.CutPrefix(raw, []byte{1}); ok { // its version
			return parseText(p.Type, raw, nil)
		}
		return p, malformed(known)
	case p.Type.Kind == types.KindText, p.Type.Kind == types.KindJSON:
		return parseText(p.Type, raw, nil)
	case p.Type.Kind == types.KindDecimal:
		return decodeNumeric(known, raw)
	case known.Size > 0 && len(raw) != int(known.Size), p.Type.Kind == types.KindUnknown:
		return p, malformed(known)
	case p.Type.Layout() == types.LayoutString:
		p.Value = types.StringValue(string(raw))
	default:
		p.Value, err = decodeFixed(p.Type, raw)
	}
	return p, err
}

func decodeFixed(t types.Type, raw []byte) (types.Value, error) {
	var bits uint64
	for _, b := range raw[:min(len(raw), 8)] {
		bits = bits<<8 | uint64(b)
	}
	n, inRange := int64(bits), true
	switch t.Kind {
	case types.KindBool:
		n = min(n, 1)
	case types.KindInt16:
		n = int64(int16(bits))
	case types.KindInt32:
		n = int64(int32(bits))
	case types.KindFloat32:
		return types.FloatValue(float64(math.Float32frombits(uint32(bits)))), nil
	case types.KindFloat64:
		return types.FloatValue(math.Float64frombits(bits)), nil
	case types.KindInterval:
		return types.DurationValue(types.Duration{Micros: n, Days: int32(network.Uint32(raw[8:])), Months: int32(network.Uint32(raw[12:]))}), nil
	case types.KindDate:
		if n = int64(int32(bits)); !types.IsInfiniteDate(n) {
			n, inRange = types.MakeDate(types.CivilFromDays(n + epochDays))
		}
	case types.KindTime:
		inRange = n >= 0 && n <= types.MicrosPerDay
	case types.KindTimestamp, types.KindTimestampTZ:
		if !types.IsInfiniteTimestamp(n) {
			days, micros := types.SplitTimestamp(n)
			n, inRange = types.MakeTimestamp(days+epochDays, micros)
		}
	default:
	}
	if !inRange {
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s out of range", t)
	}
	return types.IntValue(n), nil
}

// decodeNumeric goes by way of text, so that both formats obey the same limits.
func decodeNumeric(known catalog.PostgresType, raw []byte) (p planner.Parameter, err error) {
	if len(raw) < 8 || len(raw) != 8+2*int(network.Uint16(raw)) {
		return p, malformed(known)
	}
	weight, sign, scale, digits := int(int16(network.Uint16(raw[2:]))), network.Uint16(raw[4:]), int(network.Uint16(raw[6:])), raw[8:]
	text := []byte("+0")
	switch {
	case sign == numericNegative:
		text[0] = '-'
	case sign != 0:
		return p, sqlerr.Unsupported("a numeric that is NaN or infinite")
	}
	if weight > types.MaxPrecision {
		return p, types.NumericOverflow(types.Decimal(types.MaxPrecision, 0))
	}
	scale = min(scale, 2*types.MaxPrecision)
	for power := max(weight, -1); power >= 0 || -power*numericBaseDigits < scale+numericBaseDigits; power-- {
		var digit uint16
		if at := 2 * (weight - power); at >= 0 && at < len(digits) {
			digit = network.Uint16(digits[at:])
		}
		if digit >= numericBase {
			return p, malformed(known)
		}
		if power == -1 {
			text = append(text, '.')
		}
		text = fmt.Appendf(text, "%04d", digit)
	}
	return parseText(known.Type, text[:len(text)-(-scale&(numericBaseDigits-1))], nil)
}

func decodeArray(known catalog.PostgresType, raw []byte) (p planner.Parameter, err error) {
	if len(raw) < 12 || network.Uint32(raw) > maxDimensions || len(raw) < 12+8*int(network.Uint32(raw)) || network.Uint32(raw[8:]) != known.OID {
		return p, malformed(known)
	}
	lengths, count := make([]int, network.Uint32(raw)), 1
	raw = raw[12:]
	for i := range lengths {
		lengths[i] = int(network.Uint32(raw))
		if count *= lengths[i]; count > len(raw) {
			return p, malformed(known)
		}
		if count > 0 && network.Uint32(raw[4:]) != 1 {
			return p, sqlerr.Unsupported("an array whose subscripts do not start at 1")
		}
		raw = raw[8:]
	}
	if len(lengths) == 0 {
		count = 0
	}
	var values []types.Value
	if p.Type, values, err = decodeElements(known, raw, count); err != nil {
		return p, err
	}
	for i := len(lengths) - 1; i > 0 && count > 0; i-- {
		var lists []types.Value
		p.Type = types.List(p.Type)
		for chunk := range slices.Chunk(values, lengths[i]) {
			lists = append(lists, types.NestedValue(p.Type, chunk...))
		}
		values = lists
	}
	p.Type = types.List(p.Type)
	p.Value = types.NestedValue(p.Type, values...)
	return p, nil
}

// decodeElements returns count values of one type: for numerics, of the greatest scale.
func decodeElements(known catalog.PostgresType, raw []byte, count int) (t types.Type, values []types.Value, err error) {
	var scales []uint8
	for len(values) < count && len(raw) >= 4 {
		size, element := network.Uint32(raw), planner.Parameter{Value: types.Null}
		if raw = raw[4:]; size != nullLength {
			if int(size) > len(raw) {
				break
			}
			if element, err = decodeScalar(known, raw[:size]); err != nil {
				return t, nil, err
			}
			raw = raw[size:]
		}
		values, scales = append(values, element.Value), append(scales, element.Type.Scale)
	}
	if len(values) != count || len(raw) > 0 {
		return t, nil, malformed(known)
	}
	if t = known.Type; t.Kind != types.KindDecimal || count == 0 {
		return t, values, nil
	}
	t.Scale = slices.Max(scales)
	for i, v := range values {
		if scaled, ok := v.Int128().Rescale(int(scales[i]), int(t.Scale)); !ok || !scaled.FitsPrecision(types.MaxPrecision) {
			return t, nil, types.NumericOverflow(t)
		} else if !v.IsNull() {
			values[i] = types.Int128Value(scaled)
		}
	}
	return t, values, nil
}
