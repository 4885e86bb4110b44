package infer

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Span is where a value lies in a buffer of text.
type Span struct {
	Start, End uint32
}

// NullSpan stands for NULL.
var NullSpan = Span{Start: math.MaxUint32}

// A Parser reads the values of one column, for one goroutine. Text is valid UTF-8.
type Parser struct {
	Type     types.Type
	Spelling Spelling
	// Zone places a declared timestamptz that names none.
	Zone *time.Location
	// Strict takes only what a literal of the type may be, whatever Spelling says.
	Strict bool

	plain []byte
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// Column fills dst with the values at spans. Long strings stay in data. If a value
// does not fit, it returns that row's number with the error.
func (p *Parser) Column(dst *vector.Vector, data []byte, spans []Span) (row int, err error) {
	dst.Reset(len(spans))
	for row = p.usual(dst, data, spans, 0); row < len(spans); row = p.usual(dst, data, spans, row+1) {
		value := types.Null
		if span := spans[row]; span != NullSpan {
			if value, err = p.Value(data[span.Start:span.End]); err != nil {
				return row, err
			}
		}
		dst.SetValue(row, value)
	}
	return 0, nil
}

// usual converts rows, starting at row, for as long as they are in the commonest
// spelling of their type. It returns the first that is not.
func (p *Parser) usual(dst *vector.Vector, data []byte, spans []Span, row int) int {
	mark := cmp.Or(p.Spelling.Decimal, '.')
	switch t := p.Type; {
	case t.Kind == types.KindText:
		for out := vector.Values[vector.String](dst); row < len(spans) && spans[row] != NullSpan; row++ {
			out[row] = vector.View(data[spans[row].Start:spans[row].End])
		}
	case t.Kind == types.KindInt64:
		row = usualExact(vector.Values[int64](dst), data, spans, row, mark, types.NarrowPrecision, 0)
	case t.Kind == types.KindDecimal && t.Precision <= types.NarrowPrecision:
		row = usualExact(vector.Values[int64](dst), data, spans, row, mark, int(t.Precision), int(t.Scale))
	case t.Kind == types.KindFloat64:
		for out := vector.Values[float64](dst); row < len(spans) && spans[row] != NullSpan; row++ {
			unscaled, scale, ok := plainNumber(data[spans[row].Start:spans[row].End], mark)
			if !ok || unscaled == 0 || max(unscaled, -unscaled) >= powersOfTen[floatDigits] {
				break
			}
			out[row] = float64(unscaled) / float64(powersOfTen[scale]) // both are exact, so this rounds once
		}
	case t.Kind == types.KindTimestamp:
		for out := vector.Values[int64](dst); row < len(spans) && spans[row] != NullSpan; row++ {
			var ok bool
			if out[row], ok = isoTimestamp(data[spans[row].Start:spans[row].End]); !ok {
				break
			}
		}
	case t.Kind == types.KindDate:
		for out := vector.Values[int32](dst); row < len(spans) && spans[row].End-spans[row].Start == 10; row++ {
			year, month, day, ok := isoDate(data[spans[row].Start:spans[row].End])
			days, exists := types.MakeDate(year, month, day)
			if !ok || !exists || year == 0 {
				break
			}
			out[row] = int32(days)
		}
	}
	return row
}

func usualExact(out []int64, data []byte, spans []Span, row int, mark byte, precision, scale int) int {
	for ; row < len(spans) && spans[row] != NullSpan; row++ {
		unscaled, written, ok := plainNumber(data[spans[row].Start:spans[row].End], mark)
		if !ok {
			break
		}
		if out[row], ok = rescale(unscaled, written, precision, scale); !ok {
			break
		}
	}
	return row
}

// rescale reports whether a number fits a narrow decimal type as it is.
func rescale(unscaled int64, written, precision, scale int) (int64, bool) {
	if written > scale || max(unscaled, -unscaled) >= powersOfTen[precision-scale+written] {
		return 0, false
	}
	return unscaled * powersOfTen[scale-written], true
}

// Value reads one value, which may share text's memory. Blank text is NULL in any
// type but text.
func (p *Parser) Value(text []byte) (value types.Value, err error) {
	if p.Type.Kind == types.KindText {
		return types.StringValue(memory.AsString(text)), nil
	}
	if p.Strict {
		return types.Parse(p.Type, memory.AsString(text), p.Zone)
	}
	if text = trim(text); len(text) == 0 {
		return types.Null, nil
	}
	var ok bool
	switch t := p.Type; {
	case t.IsNumber():
		value, ok = p.number(text)
	case t.IsDateOrTimestamp(), t.Kind == types.KindTime:
		value, ok, err = p.moment(text)
	case t.Kind == types.KindBool:
		var truth bool
		truth, ok = parseBool(text)
		value = types.BoolValue(truth)
	}
	switch {
	case ok || err != nil:
		return value, err
	case !p.Spelling.Declared:
		return types.Null, Misfit(text, p.Type)
	case p.Spelling.Decimal == ',' && p.Type.IsNumber() && strings.Contains(memory.AsString(text), "."):
		return types.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a number with a decimal comma", Excerpt(text))
	}
	return types.Parse(p.Type, memory.AsString(text), p.Zone)
}

func (p *Parser) number(text []byte) (types.Value, bool) {
	mark, precision := cmp.Or(p.Spelling.Decimal, '.'), types.NarrowPrecision
	if p.Type.Kind == types.KindDecimal {
		precision = min(precision, int(p.Type.Precision))
	}
	if (p.Type.Kind == types.KindInt64 || p.Type.Kind == types.KindDecimal) && int(p.Type.Scale) <= precision {
		if unscaled, written, ok := plainNumber(text, mark); ok {
			if unscaled, ok = rescale(unscaled, written, precision, int(p.Type.Scale)); ok {
				return types.IntValue(unscaled), true
			}
		}
	}
	return p.unusualNumber(text, mark)
}

func (p *Parser) unusualNumber(text []byte, mark byte) (types.Value, bool) {
	thousands := p.Spelling.Thousands
	if thousands == NoThousands {
		thousands = 0
	}
	var n number
	var ok bool
	p.plain, n, ok = scanNumber(p.plain[:0], text, mark, thousands)
	plain := memory.AsString(p.plain)
	switch {
	case !ok && p.Type.IsFloat() && isNotFinite(text):
		plain = memory.AsString(text)
	case !ok:
		return types.Null, false
	case p.Spelling.Declared:
	case n.code:
		return types.Null, false
	case p.Type.IsFloat():
		f, err := strconv.ParseFloat(plain, 64)
		return types.FloatValue(f), err == nil && n.holdsAsFloat(p.plain)
	case n.exponent:
		return types.Null, false
	case n.scale > int(p.Type.Scale):
		kept := len(plain) - n.scale + int(p.Type.Scale)
		if strings.Trim(plain[kept:], "0") != "" {
			return types.Null, false
		}
		plain = strings.TrimSuffix(plain[:kept], ".")
	}
	value, err := types.Parse(p.Type, plain, nil)
	return value, err == nil
}

func (p *Parser) moment(text []byte) (value types.Value, ok bool, err error) {
	var m moment
	if !m.scan(text) {
		return types.Null, false, nil
	}
	kind := p.Type.Kind
	if kind == types.KindTime || !m.hasDate {
		return types.IntValue(m.micros), kind == types.KindTime && !m.hasDate, nil
	}
	days, ok := m.days(p.Spelling.Order)
	switch {
	case m.open && p.Spelling.Order == "":
		return types.Null, false, sqlerr.New(sqlerr.InvalidDatetimeFormat, "cannot tell whether the day or the month is first in %s", Excerpt(text)).
			WithHint("Say which with date_order => 'dmy' or 'mdy'.")
	case m.open && !ok:
		return types.Null, false, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s is not a date in the order %s", Excerpt(text), p.Spelling.Order)
	case !ok:
		return types.Null, false, nil
	case kind == types.KindDate:
		return types.IntValue(days), !m.hasZone && (m.micros == 0 || p.Spelling.Declared), nil
	}
	micros := days*types.MicrosPerDay + m.micros
	if kind == types.KindTimestampTZ && !m.hasZone && p.Spelling.Declared {
		return types.IntValue(types.FromLocal(micros, cmp.Or(p.Zone, time.UTC))), true, nil
	}
	return types.IntValue(micros), m.hasZone == (kind == types.KindTimestampTZ), nil
}

// Misfit is the error for a value that lies outside the sample and its column's type.
func Misfit(text []byte, t types.Type) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "%s does not fit the type %s, which was inferred from a sample", Excerpt(text), t).
		WithHint("Infer from every row with sample_size => -1, or name the type, as in types => 'code text'.")
}

// Excerpt quotes the start of text for a message.
func Excerpt(text []byte) string {
	const limit = 80
	if len(text) > limit {
		return strconv.Quote(strings.ToValidUTF8(string(text[:limit]), "") + "...")
	}
	return strconv.Quote(string(text))
}
