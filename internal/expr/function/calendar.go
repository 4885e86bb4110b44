package function

import (
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func calendar() []definition {
	return []definition{
		def("now current_timestamp statement_timestamp transaction_timestamp() timestamptz", "The start of the statement.", perRow(now)).with(Clock).safe(),
		def("current_date() date", "Its date.", perRow(now)).with(Clock).safe(),
		def("localtimestamp() timestamp", "The same in the session's zone.", perRow(now)).with(Clock).safe(),
		def("localtime current_time() time", "Its time of day.", perRow(now)).with(Clock).safe(),
		def("clock_timestamp() timestamptz", "The time on the worker's clock.", perRow(clock)).with(Volatile).safe(),
		def("date_trunc(text, anytimestamp) anytimestamp", "The start of the unit, from microseconds to millennium, that holds a time.", dateTrunc).safeIf(hasPlainUnit),
		def("date_trunc(text, timestamptz, text) timestamptz", "The same, in a zone.", prepared(2, types.LoadZone, truncateRow)),
		def("date_trunc(text, interval) interval", "Drops the parts below a unit.", perRow(truncateInterval)),
		def("date_bin(interval, anytimestamp, anytimestamp) anytimestamp", "The start of the bin that holds a time, given the bins' width and an origin.", perRow(dateBin)),
		def("date_add date_subtract(timestamptz, interval, text?) timestamptz", "`+` or `-`, by the clocks of a zone.", perRow(addInZone)),
		def("age(anytimestamp, anytimestamp?) interval", "The years, months and days from the second to the first; or from the only one to today.", perRow(age)),
		def("timezone(text, timestamptz) timestamp", "`x AT TIME ZONE zone`: what the zone's clocks show.", prepared(0, types.LoadZone, inZone)),
		def("timezone(text, timestamp) timestamptz", "When the zone's clocks show that.", prepared(0, types.LoadZone, inZone)),
		def("timezone(interval, timestamptz) timestamp", "The same, for an offset east of UTC.", perRow(atOffset)),
		def("timezone(interval, timestamp) timestamptz", "The same, for an offset east of UTC.", perRow(atOffset)),
		def("timezone(timestamptz) timestamp", "`x AT LOCAL`.", plain(relabel)).typed(castsToResult).safe(),
		def("timezone(timestamp) timestamptz", "`x AT LOCAL`.", plain(relabel)).typed(castsToResult).safe(),
		def("date(anytimestamp) date", "The date.", plain(relabel)).typed(castsToResult).safe(),
		def("isfinite(T) boolean", "Whether a date or timestamp is not infinity.", perRow(isFinite)).safe(),
		def("justify_days justify_hours justify_interval(interval) interval", "Turns 30 days into a month, 24 hours into a day, or both.", justify),
		def("overlaps(T, T, T, T) boolean", "`(start, end) OVERLAPS (start, end)`.", perRow(overlaps)).with(SeesNulls).safe(),
		def("overlaps(T, interval, T, interval) boolean", "The same, by their lengths.", perRow(overlaps)).typed(takesPeriods).with(SeesNulls),
		def("overlaps(T, T, T, interval) boolean", "", perRow(overlaps)).typed(takesPeriods).with(SeesNulls),
		def("overlaps(T, interval, T, T) boolean", "", perRow(overlaps)).typed(takesPeriods).with(SeesNulls),
		def("round_seconds(T, integer) T", "", perRow(roundSeconds)),
	}
}

func castsToResult(c *Call) error {
	c.Args[0] = c.Result
	return nil
}

func now(c *Call, _ row) (types.Value, error) {
	return c.convertDatetime(types.KindTimestampTZ, c.Result.Kind, c.Now)
}

func clock(*Call, row) (types.Value, error) { return integer(time.Now().UnixMicro()) }

func unitOf(name string, t types.Type) (types.Unit, error) {
	if unit := types.UnitNamed(name); unit != types.NoUnit {
		return unit, nil
	}
	return types.NoUnit, invalid("unit %q not recognized for type %s", name, t)
}

func hasPlainUnit(c *Call) bool {
	name, ok := c.constant(0)
	return ok && types.UnitNamed(name.Str()) != types.NoUnit
}

func dateTrunc(c *Call) Kernel {
	zone := c.zoneFor(c.Result)
	if !hasPlainUnit(c) {
		return perRow(func(c *Call, a row) (types.Value, error) { return truncateRow(c, zone, a) })(c)
	}
	unit := types.UnitNamed(c.constants[0].Str())
	var step uint64 // the unit's length, if that is fixed
	if unit <= types.Day && zone == time.UTC {
		step = unit.Length().Span().Lo
	}
	return func(out *vector.Vector, in *Input) error {
		results := reset[int64](out, in)
		for i, ts := range flat[int64](in, 1)[:len(results)] {
			if step != 0 && !types.IsInfiniteTimestamp(ts) {
				results[i] = ts - int64(uint64(ts-types.MinTimestamp)%step)
			} else {
				results[i] = truncate(ts, unit, zone)
			}
		}
		return nil
	}
}

func truncateRow(c *Call, zone *time.Location, a row) (types.Value, error) {
	unit, err := unitOf(a.str(0), c.Result)
	if err != nil {
		return types.Null, err
	}
	return integer(truncate(a[1].Int(), unit, zone))
}

func truncate(ts int64, unit types.Unit, zone *time.Location) int64 {
	if types.IsInfiniteTimestamp(ts) {
		return ts
	}
	days, clock := types.SplitTimestamp(ts + types.ZoneOffset(ts, zone))
	switch unit {
	case types.Minute:
		return ts - clock%types.MicrosPerMinute
	case types.Microsecond, types.Millisecond, types.Second, types.Hour:
		return ts - clock%unit.Length().Micros
	case types.Day:
	case types.Week:
		days -= types.Weekday(days)
	default:
		year, month, _ := types.CivilFromDays(days)
		first := int64(0) // the month with which the count starts
		if unit >= types.Century {
			first = 12
		}
		length := int64(unit.Length().Months)
		months := floorDiv(int64(year)*12+int64(month-1)-first, length)*length + first
		days = types.DaysFromCivil(int(floorDiv(months, 12)), int(months-floorDiv(months, 12)*12)+1, 1)
	}
	return types.FromLocal(days*types.MicrosPerDay, zone)
}

func truncateInterval(c *Call, a row) (types.Value, error) {
	unit, err := unitOf(a.str(0), c.Result)
	d, length := a[1].Duration(), unit.Length()
	switch {
	case err != nil:
	case unit == types.Week:
		err = sqlerr.New(sqlerr.FeatureNotSupported, "unit %q not supported for type interval", a.str(0))
	case unit > types.Week:
		d = types.Duration{Months: d.Months - d.Months%length.Months}
	case unit == types.Day:
		d.Micros = 0
	default:
		d.Micros -= d.Micros % length.Micros
	}
	return types.DurationValue(d), err
}

func dateBin(_ *Call, a row) (types.Value, error) {
	width, ts := a[0].Duration().Span(), a[1].Int()
	switch {
	case types.IsInfiniteTimestamp(ts):
		return a[1], nil
	case a[0].Duration().Months != 0:
		return types.Null, sqlerr.New(sqlerr.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years")
	case width.Sign() <= 0 || !width.IsInt64():
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	since, err := elapsed(ts, a[2].Int())
	if err == nil {
		stride := int64(width.Lo)
		ts, err = shift(ts, types.Duration{Micros: since - floorDiv(since, stride)*stride}, -1, nil)
	}
	return types.IntValue(ts), err
}

func addInZone(c *Call, a row) (_ types.Value, err error) {
	zone := c.Zone
	if len(a) > 2 {
		if zone, err = types.LoadZone(a.str(2)); err != nil {
			return types.Null, err
		}
	}
	ts, err := shift(a[0].Int(), a[1].Duration(), c.sign(), zone)
	return types.IntValue(ts), err
}

func age(c *Call, a row) (types.Value, error) {
	zone := c.zoneFor(c.Args[0])
	later, earlier := dateOf(types.ToLocal(c.Now, c.Zone))*types.MicrosPerDay, types.ToLocal(a[0].Int(), zone)
	if len(a) > 1 {
		later, earlier = earlier, types.ToLocal(a[1].Int(), zone)
	}
	if types.IsInfiniteTimestamp(later) || types.IsInfiniteTimestamp(earlier) {
		return types.Null, errInfinite
	}
	sign := int64(1)
	if later < earlier {
		later, earlier, sign = earlier, later, -1
	}
	toYear, toMonth, toDay := types.CivilFromDays(dateOf(later))
	year, month, day := types.CivilFromDays(dateOf(earlier))
	months, days, micros := (toYear-year)*12+toMonth-month, toDay-day, timeOfDay(later)-timeOfDay(earlier)
	if micros < 0 {
		days, micros = days-1, micros+types.MicrosPerDay
	}
	if days < 0 {
		months, days = months-1, days+types.DaysInMonth(year, month)
	}
	d, err := makeInterval(sign*int64(months), sign*int64(days), types.Mul64(sign, micros))
	return types.DurationValue(d), err
}

func inZone(c *Call, zone *time.Location, a row) (types.Value, error) {
	return Session{Zone: zone}.convertDatetime(c.Args[1].Kind, c.Result.Kind, a[1].Int())
}

func atOffset(c *Call, a row) (types.Value, error) {
	offset, sign := a[0].Duration(), int64(1)
	if offset.Months != 0 || offset.Days != 0 {
		return types.Null, invalid("an interval time zone must not include months or days")
	}
	if c.Result.Kind == types.KindTimestampTZ {
		sign = -1
	}
	ts, err := shift(a[1].Int(), offset, sign, nil)
	return types.IntValue(ts), err
}

func isFinite(c *Call, a row) (types.Value, error) {
	t, x := c.Args[0], a[0].Int()
	return boolean(!t.IsDateOrTimestamp() || !types.IsInfiniteTimestamp(x) && (t.Kind != types.KindDate || !types.IsInfiniteDate(x)))
}

func justify(c *Call) Kernel {
	return mapping(func(d types.Duration) (types.Duration, error) {
		months, days, micros := int64(d.Months), int64(d.Days), d.Micros
		switch c.name {
		case "justify_days":
			days += months * 30
			months, days = days/30, days%30
		case "justify_hours":
			whole, rest := types.Duration{Days: d.Days, Micros: micros}.Span().QuoRem(types.Int128From(types.MicrosPerDay))
			days, micros = int64(whole.Lo), int64(rest.Lo)
		default:
			whole, rest := d.Span().QuoRem(types.Int128From(types.MicrosPerDay))
			months, days, micros = int64(whole.Lo)/30, int64(whole.Lo)%30, int64(rest.Lo)
		}
		return makeInterval(months, days, types.Int128From(micros))
	})
}

func takesPeriods(c *Call) error {
	if !c.Args[0].IsDateOrTimestamp() {
		return undefined(c.name, c.Args)
	}
	return takesTimestamp(c)
}

func overlaps(c *Call, args row) (types.Value, error) {
	a := [4]types.Value(args)
	order := func(i, j int) int { return types.Compare(c.Args[0], a[i], a[j]) }
	for i := 0; i < len(a); i += 2 {
		byLength := !c.Args[i+1].Equal(c.Args[0])
		if byLength && a[i].IsNull() {
			return types.Null, nil
		}
		if byLength && !a[i+1].IsNull() {
			end, err := shift(a[i].Int(), a[i+1].Duration(), 1, c.zoneFor(c.Args[0]))
			if err != nil {
				return types.Null, err
			}
			a[i+1] = types.IntValue(end)
		}
		if order(i, i+1) > 0 {
			a[i], a[i+1] = a[i+1], a[i]
		}
	}
	if order(0, 2) > 0 {
		a[0], a[1], a[2], a[3] = a[2], a[3], a[0], a[1]
	}
	switch {
	case a[2].IsNull() || a[1].IsNull():
		return types.Null, nil
	case order(0, 2) != 0 && order(2, 1) < 0:
		return boolean(true)
	case a[3].IsNull():
		return types.Null, nil
	}
	return boolean(order(0, 2) == 0)
}

// roundSeconds is a cast to a time, timestamp or interval with a precision.
func roundSeconds(c *Call, a row) (types.Value, error) {
	const y2k = 946_684_800_000_000 // PostgreSQL rounds halves away from the year 2000
	round := func(micros int64) int64 {
		decimals := min(max(a.int(1), 0), 6)
		rounded, _ := dropDigits("round", types.Int128From(micros), 6-decimals).Rescale(decimals, 6)
		return int64(rounded.Lo)
	}
	switch x := a[0].Int(); {
	case c.Result.Kind == types.KindInterval:
		d := a[0].Duration()
		d.Micros = round(d.Micros)
		return types.DurationValue(d), nil
	case c.Result.Kind == types.KindTime:
		return integer(round(x))
	case c.Result.Kind == types.KindDate || !c.Result.IsDateOrTimestamp() || types.IsInfiniteTimestamp(x):
		return a[0], nil
	default:
		return integer(round(x-y2k) + y2k)
	}
}
