package function

import (
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func extraction() []definition {
	const doc = "`extract(field FROM x)`: microseconds, milliseconds, second, minute, hour, day, week, month, quarter, year, " +
		"decade, century, millennium, dow, isodow, doy, isoyear, julian, epoch, timezone, timezone_hour or timezone_minute. NULL for infinity."
	defs := []definition{
		def("extract(text, anytimestamp) numeric", doc, extract),
		def("extract(text, date) numeric", "The same.", extract),
		def("extract(text, time) numeric", "The same.", extract),
		def("extract(text, interval) numeric", "The same.", extract),
		def("date_part(text, anytimestamp) double", "`extract` as a float.", datePart),
		def("date_part(text, time) double", "The same.", datePart),
		def("date_part(text, interval) double", "The same.", datePart),
	}
	for i, d := range defs {
		defs[i] = d.typed(typeExtract).safeIf(func(c *Call) bool {
			_, ok := c.field()
			return ok
		})
	}
	return defs
}

// A field is a unit of time, or one of the further things that extract gives.
type field = types.Unit

const (
	fieldDayOfWeek field = types.Millennium + 1 + iota
	fieldISODayOfWeek
	fieldDayOfYear
	fieldISOYear
	fieldJulian
	fieldEpoch
	fieldZone
	fieldZoneHour
	fieldZoneMinute
)

var fieldNames = map[string]field{
	"dow": fieldDayOfWeek, "isodow": fieldISODayOfWeek, "doy": fieldDayOfYear, "isoyear": fieldISOYear, "julian": fieldJulian,
	"epoch": fieldEpoch, "timezone": fieldZone, "timezone_hour": fieldZoneHour, "timezone_minute": fieldZoneMinute,
}

// fieldOf finds a field that values of kind k have.
func fieldOf(name string, k types.Kind) (field, error) {
	f := max(types.UnitNamed(name), fieldNames[strings.ToLower(name)])
	switch {
	case f == types.NoUnit:
		return f, invalid("unit %q not recognized for type %s", name, k)
	case f == fieldEpoch:
	case f >= fieldZone && k != types.KindTimestampTZ, k == types.KindDate && f < types.Day,
		k == types.KindTime && f > types.Hour, k == types.KindInterval && f > types.Millennium:
		return f, sqlerr.New(sqlerr.FeatureNotSupported, "unit %q not supported for type %s", name, k)
	}
	return f, nil
}

// field returns the field of an extraction, if it is a good constant.
func (c *Call) field() (field, bool) {
	name, ok := c.constant(0)
	f, err := fieldOf(name.Str(), c.Args[1].Kind)
	return f, ok && err == nil
}

// fieldType returns the type in which a field of kind k is computed.
func fieldType(f field, k types.Kind) types.Type {
	switch {
	case f == fieldEpoch && k == types.KindDate:
		return types.Decimal(15, 0)
	case f == fieldEpoch:
		return types.Decimal(22, 6)
	case f == fieldJulian && k != types.KindDate:
		return types.Decimal(18, 9)
	case f == types.Second:
		return types.Decimal(8, 6)
	case f == types.Millisecond:
		return types.Decimal(8, 3)
	}
	return types.Decimal(10, 0)
}

func extractedType(c *Call) types.Type {
	if f, ok := c.field(); ok {
		return fieldType(f, c.Args[1].Kind)
	}
	return types.Decimal(22, 6)
}

func typeExtract(c *Call) error {
	if c.name == "extract" {
		c.Result = extractedType(c)
	}
	return nil
}

func datePart(c *Call) Kernel {
	exact := *c
	exact.Result = extractedType(c)
	first, fields := extract(&exact), Input{Args: []*vector.Vector{vector.New(exact.Result)}}
	second, _ := CastKernel(exact.Result, types.Float64, c.Session)
	return func(out *vector.Vector, in *Input) error {
		if err := first(fields.Args[0], in); err != nil {
			return err
		}
		fields.Rows = in.Rows
		err := second(out, &fields)
		out.AddNulls(fields.Args[0].Validity())
		return err
	}
}

func extract(c *Call) Kernel {
	kind, zone := c.Args[1].Kind, c.zoneFor(c.Args[1])
	lookup := func(name string) (field, error) { return fieldOf(name, kind) }
	general := prepared(0, lookup, func(c *Call, f field, a row) (types.Value, error) {
		var x types.Int128
		switch v := a[1].Int(); {
		case kind == types.KindInterval:
			x = intervalField(f, a[1].Duration())
		case kind == types.KindDate && types.IsInfiniteDate(v), types.IsInfiniteTimestamp(v):
			return types.Null, nil
		case kind == types.KindDate:
			x = types.Int128From(dateField(f, v))
		case kind == types.KindTime && f != fieldEpoch:
			x = types.Int128From(clockField(f, v))
		default:
			x = types.Int128From(timestampField(f, v, types.ZoneOffset(v, zone)))
		}
		x, ok := x.Rescale(int(fieldType(f, kind).Scale), int(c.Result.Scale))
		return exact(c.Result, x, ok)
	})(c)
	f, ok := c.field()
	if !ok || kind == types.KindTime {
		return general
	}
	return func(out *vector.Vector, in *Input) error {
		out.ResetNarrow(in.Rows)
		results := vector.Values[int64](out)
		var done bool
		switch kind {
		case types.KindDate:
			done = extractFromDates(results, flat[int32](in, 1), f)
		case types.KindInterval:
			done = extractFromIntervals(results, flat[types.Duration](in, 1), f)
		default:
			done = extractFromTimestamps(results, flat[int64](in, 1), f, zone)
		}
		if done {
			return nil
		}
		return general(out, in)
	}
}

// extractFromDates gives up, and returns false, at an infinite date.
func extractFromDates(dst []int64, dates []int32, f field) bool {
	// Most dates are near enough to the present to count years in 32 bits.
	const from1901, until2100 = -25202, 47482
	for i, days := range dates[:len(dst)] {
		switch {
		case f == types.Year && days >= from1901 && days < until2100:
			dst[i] = 1901 + int64((uint32(days-from1901)*4+3)/1461)
		case types.IsInfiniteDate(int64(days)):
			return false
		default:
			dst[i] = dateField(f, int64(days))
		}
	}
	return true
}

func extractFromTimestamps(dst, timestamps []int64, f field, zone *time.Location) bool {
	for i, ts := range timestamps[:len(dst)] {
		switch {
		case types.IsInfiniteTimestamp(ts):
			return false
		case zone != time.UTC:
			dst[i] = timestampField(f, ts, types.ZoneOffset(ts, zone))
		case f <= types.Hour:
			dst[i] = clockField(f, int64(uint64(ts-types.MinTimestamp)%types.MicrosPerDay))
		default:
			dst[i] = timestampField(f, ts, 0)
		}
	}
	return true
}

// extractFromIntervals gives up at a result beyond an int64.
func extractFromIntervals(dst []int64, intervals []types.Duration, f field) bool {
	for i, d := range intervals[:len(dst)] {
		x := intervalField(f, d)
		if dst[i] = int64(x.Lo); !x.IsInt64() {
			return false
		}
	}
	return true
}

// clockField and the functions after it return a field as an unscaled value of its fieldType.
func clockField(f field, micros int64) int64 {
	switch f {
	case types.Hour:
		return micros / types.MicrosPerHour
	case types.Minute:
		return micros / types.MicrosPerMinute % 60
	default:
		return micros % types.MicrosPerMinute
	}
}

func timestampField(f field, ts, offset int64) int64 {
	days, clock := types.SplitTimestamp(ts + offset)
	switch {
	case f <= types.Hour:
		return clockField(f, clock)
	case f < fieldJulian:
		return dateField(f, days)
	case f == fieldJulian:
		return dateField(f, days)*1e9 + (clock*10+432)/864
	case f == fieldEpoch:
		return ts
	case f == fieldZone:
		return offset / types.MicrosPerSecond
	case f == fieldZoneHour:
		return clockField(types.Hour, offset)
	}
	return clockField(types.Minute, offset)
}

// skipZero turns a count in which 0 precedes 1 into one in which -1 does.
func skipZero(n int64) int64 { return n + (n-1)>>63 }

func dateField(f field, days int64) int64 {
	year, month, day := types.CivilFromDays(days)
	switch f {
	case types.Year:
		return skipZero(int64(year))
	case types.Month:
		return int64(month)
	case types.Day:
		return int64(day)
	case types.Quarter:
		return int64(month+2) / 3
	case types.Week:
		_, week := types.ISOWeek(days)
		return int64(week)
	case types.Decade:
		return floorDiv(int64(year), 10)
	case types.Century:
		return skipZero(floorDiv(int64(year)+99, 100))
	case types.Millennium:
		return skipZero(floorDiv(int64(year)+999, 1000))
	case fieldDayOfWeek:
		return (types.Weekday(days) + 1) % 7
	case fieldISODayOfWeek:
		return types.Weekday(days) + 1
	case fieldDayOfYear:
		return days - types.DaysFromCivil(year, 1, 1) + 1
	case fieldISOYear:
		year, _ = types.ISOWeek(days)
		return skipZero(int64(year))
	case fieldJulian:
		return days - types.MinDate
	default:
		return days * 86400
	}
}

func intervalField(f field, d types.Duration) types.Int128 {
	months := int64(d.Months)
	switch {
	case f == fieldEpoch:
		quarterDays := months/12*1461 + (months%12*30+int64(d.Days))*4
		return types.Mul64(quarterDays, types.MicrosPerDay/4).Add(types.Int128From(d.Micros))
	case f <= types.Hour:
		return types.Int128From(clockField(f, d.Micros))
	case f <= types.Week:
		return types.Int128From(int64(d.Days / f.Length().Days))
	case f == types.Month:
		return types.Int128From(months % 12)
	case f == types.Quarter:
		return types.Int128From(months%12/3 + (months>>63 | 1))
	}
	return types.Int128From(months / int64(f.Length().Months))
}
