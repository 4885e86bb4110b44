package function

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A Conversion casts one value. The result may share its memory.
type Conversion func(types.Value) (types.Value, error)

// Converter returns the cast between two types, or an error if there is none.
func Converter(from, to types.Type, s Session) (Conversion, error) {
	convert := converter(from, to, s)
	if convert == nil {
		return nil, sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", typeName(from), typeName(to))
	}
	return func(v types.Value) (types.Value, error) {
		if v.IsNull() {
			return v, nil
		}
		return convert(v)
	}, nil
}

func isText(t types.Type) bool { return t.Kind == types.KindText || t.Kind == types.KindUnknown }

func isExact(t types.Type) bool { return t.IsNumber() && !t.IsFloat() }

// converter returns nil if there is no such cast. Its conversions are not given NULL.
func converter(from, to types.Type, s Session) Conversion {
	switch {
	case from.Equal(to), isText(from) && isText(to):
		return func(v types.Value) (types.Value, error) { return v, nil }
	case isText(from):
		return func(v types.Value) (types.Value, error) { return s.parse(to, v.Str()) }
	case isText(to):
		return func(v types.Value) (types.Value, error) { return text(string(s.appendAsText(nil, from, v))) }
	case from.IsNumber() && to.IsNumber():
		return func(v types.Value) (types.Value, error) { return convertNumber(from, to, v) }
	case from.Kind == types.KindBool && to.IsInteger(), from.IsInteger() && to.Kind == types.KindBool:
		return func(v types.Value) (types.Value, error) { return boolean(v.Int() != 0) }
	case from.IsDateOrTimestamp() && (to.IsDateOrTimestamp() || to.Kind == types.KindTime && from.Kind != types.KindDate):
		return func(v types.Value) (types.Value, error) { return s.convertDatetime(from.Kind, to.Kind, v.Int()) }
	case from.Kind == types.KindTime && to.Kind == types.KindInterval:
		return func(v types.Value) (types.Value, error) {
			return types.DurationValue(types.Duration{Micros: v.Int()}), nil
		}
	case from.Kind == types.KindInterval && to.Kind == types.KindTime:
		return func(v types.Value) (types.Value, error) { return integer(timeOfDay(v.Duration().Micros)) }
	case from.Kind == types.KindJSON && (to.IsNumber() || to.Kind == types.KindBool):
		return func(v types.Value) (types.Value, error) { return convertJSON(to, v.Str()) }
	case from.IsNested() && from.Kind == to.Kind && len(from.Fields()) == len(to.Fields()):
		return nestedConverter(from, to, s)
	}
	return nil
}

func timeOfDay(micros int64) int64 {
	_, rest := types.SplitTimestamp(micros)
	return rest
}

// appendAsText differs from a value's output in spelling booleans out.
func (s Session) appendAsText(dst []byte, t types.Type, v types.Value) []byte {
	if t.Kind == types.KindBool {
		return strconv.AppendBool(dst, v.Bool())
	}
	return types.AppendText(dst, t, v, s.Zone)
}

// relativeDay recognises the words that name a time by the clock.
func relativeDay(to types.Type, word string) (days int64, ok bool) {
	if to.Kind < types.KindDate || to.Kind > types.KindTimestampTZ || len(word) > 0 && word[0] <= '9' {
		return 0, false
	}
	i := slices.Index([]string{"yesterday", "today", "tomorrow", "now"}, strings.ToLower(word))
	return int64(i - 1), i >= 0
}

func (s Session) parse(to types.Type, written string) (types.Value, error) {
	days, ok := relativeDay(to, written)
	if !ok {
		return types.Parse(to, written, s.Zone)
	}
	if strings.EqualFold(written, "now") {
		return s.convertDatetime(types.KindTimestampTZ, to.Kind, s.Now)
	}
	today, _ := types.SplitTimestamp(types.ToLocal(s.Now, s.Zone))
	return s.convertDatetime(types.KindDate, to.Kind, today+days)
}

// CastNeedsSession reports whether a cast of v depends on the time zone or the clock.
func CastNeedsSession(from, to types.Type, v types.Value) bool {
	_, relative := relativeDay(to, v.Str())
	return !v.IsNull() && (hasZone(from) || hasZone(to) || relative && isText(from))
}

func hasZone(t types.Type) bool {
	return t.Kind == types.KindTimestampTZ || slices.ContainsFunc(t.Fields(), func(f types.Field) bool { return hasZone(f.Type) })
}

// CastIsSafe reports whether no value can make a cast fail.
func CastIsSafe(from, to types.Type) bool {
	switch {
	case isText(to), from.Kind == types.KindBool, to.Kind == types.KindBool && from.IsInteger():
		return true
	case from.IsNumber() && to.IsFloat():
		return from.Kind != types.KindFloat64 || to.Kind == types.KindFloat64
	case from.IsInteger() && to.IsInteger():
		return from.Kind <= to.Kind
	case isExact(from) && to.Kind == types.KindDecimal:
		room := wholeDigits(to) - wholeDigits(from.AsDecimal())
		return room > 0 || room == 0 && from.Scale <= to.Scale
	}
	return from.IsDateOrTimestamp() && from.Kind != types.KindDate && to.Kind >= types.KindDate && to.Kind <= types.KindTimestampTZ
}

func convertNumber(from, to types.Type, v types.Value) (types.Value, error) {
	if !from.IsFloat() && !to.IsFloat() {
		x, ok := v.Int128().Rescale(int(from.Scale), int(to.Scale))
		return exact(to, x, ok)
	}
	f := v.Float()
	if !from.IsFloat() {
		f = v.Int128().ScaledFloat64(int(from.Scale))
	}
	switch {
	case to.Kind == types.KindFloat64:
		return types.FloatValue(f), nil
	case to.Kind == types.KindFloat32:
		single := float64(float32(f))
		return types.FloatValue(single), checkFloat('*', f, 1, single)
	case to.IsInteger():
		f = math.RoundToEven(f)
		return exact(to, types.Int128From(int64(f)), f >= math.MinInt64 && f < math.MaxInt64)
	}
	digits := sureDigits(from)
	if unscaled, scale, ok := leadingDigits(f, digits); ok {
		if x, ok := types.Int128From(unscaled).Rescale(scale, int(to.Scale)); ok && fits(to, x) {
			return types.Int128Value(x), nil
		}
	}
	return types.Parse(to, strconv.FormatFloat(f, 'e', digits-1, 64), nil)
}

// sureDigits is how many significant digits of a float go into a decimal.
func sureDigits(float types.Type) int {
	if float.Kind == types.KindFloat32 {
		return 6
	}
	return 15
}

// exactPowers is the greatest power of ten that a float holds exactly.
const exactPowers = 22

// leadingDigits rounds f to at most 15 significant digits exactly as printing it does,
// unless it is very large or very small.
func leadingDigits(f float64, digits int) (unscaled int64, scale int, ok bool) {
	magnitude := math.Abs(f)
	exponent := int(math.Float64bits(magnitude)>>52) - 1023
	scale = digits - 1 - exponent*1233>>12 // by log10(2), which may leave one digit too many
	if scale < 1 || scale > exactPowers {
		return 0, 0, f == 0
	}
	if magnitude*math.Pow10(scale) >= math.Pow10(digits) {
		scale--
	}
	scaled := float64(f * math.Pow10(scale))
	rounded := math.RoundToEven(scaled)
	if math.Abs(scaled-rounded) == 0.5 { // what the product lost decides whether this is a tie
		if lost := math.FMA(f, math.Pow10(scale), -scaled); lost != 0 {
			rounded = scaled + math.Copysign(0.5, lost)
		}
	}
	return int64(rounded), scale, true
}

var errTimestampRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")

// midnight returns a date as a timestamp.
func midnight(days int64) (int64, error) {
	if types.IsInfiniteDate(days) {
		return types.TimestampInfinity ^ days>>63, nil
	}
	return makeTimestamp(days, 0)
}

func makeTimestamp(days, micros int64) (int64, error) {
	ts, ok := types.MakeTimestamp(days, micros)
	if !ok {
		return 0, errTimestampRange
	}
	return ts, nil
}

// dateOf returns the date of a timestamp.
func dateOf(micros int64) int64 {
	if types.IsInfiniteTimestamp(micros) {
		return types.DateInfinity ^ micros>>63
	}
	days, _ := types.SplitTimestamp(micros)
	return days
}

func (s Session) convertDatetime(from, to types.Kind, x int64) (_ types.Value, err error) {
	switch from {
	case to:
		return integer(x)
	case types.KindDate:
		if x, err = midnight(x); err != nil {
			return types.Null, err
		}
	case types.KindTimestampTZ:
		x = types.ToLocal(x, s.Zone)
	default:
	}
	switch to {
	case types.KindDate:
		return integer(dateOf(x))
	case types.KindTime:
		if types.IsInfiniteTimestamp(x) {
			return types.Null, nil
		}
		return integer(timeOfDay(x))
	case types.KindTimestampTZ:
		return integer(types.FromLocal(x, s.Zone))
	default:
		return integer(x)
	}
}

func convertJSON(to types.Type, document string) (types.Value, error) {
	switch document = strings.TrimSpace(document); {
	case document == "null":
		return types.Null, nil
	case to.Kind == types.KindBool && (document == "true" || document == "false"):
		return boolean(document == "true")
	case to.Kind == types.KindBool || strings.IndexAny(document, "-0123456789") != 0:
		return types.Null, invalid("cannot cast this json value to type %s", to.Kind)
	case !to.IsInteger():
		return types.Parse(to, document, nil)
	}
	own, v, err := types.ParseNumeric(document)
	if err != nil {
		return v, err
	}
	return convertNumber(own, to, v)
}

func nestedConverter(from, to types.Type, s Session) Conversion {
	members := make([]Conversion, len(to.Fields()))
	for i, f := range to.Fields() {
		var err error
		if members[i], err = Converter(from.Fields()[i].Type, f.Type, s); err != nil {
			return nil
		}
	}
	return func(v types.Value) (_ types.Value, err error) {
		elements := slices.Collect(types.Elements(from, v.Str()))
		for i, element := range elements {
			if elements[i], err = members[min(i, len(members)-1)](element); err != nil {
				return types.Null, err
			}
		}
		return types.NestedValue(to, elements...), nil
	}
}
