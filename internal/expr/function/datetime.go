package function

import (
	"math"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func datetimeArithmetic() []definition {
	return []definition{
		def("+ -(date, integer) date", "Adds or subtracts days.", addDays),
		def("+(integer, date) date", "Adds days.", swapped(addDays)),
		def("+ -(date, bigint) date", "Adds or subtracts days.", addDays).typed(takesIntegerDays),
		def("-(date, date) integer", "The number of days between.", plain(mapping2(subtractDates))),
		def("+ -(anytimestamp, interval) anytimestamp", "Moves by the months, then the days, then the rest. A day past a month's end becomes its last.", addInterval),
		def("+(interval, anytimestamp) anytimestamp", "The same.", swapped(addInterval)),
		def("+ -(date, interval) timestamp", "The same, from midnight.", addInterval).typed(takesTimestamp),
		def("+(interval, date) timestamp", "The same, from midnight.", swapped(addInterval)).typed(takesTimestamp),
		def("+(date, time) timestamp", "That time on that day.", plain(mapping2(atTime))),
		def("+(time, date) timestamp", "That time on that day.", swapped(plain(mapping2(atTime)))),
		def("-(anytimestamp, anytimestamp) interval", "The days and time between.", plain(mapping2(subtractTimestamps))),
		def("+ -(time, interval) time", "Moves round the clock.", addToTime).safe(),
		def("+(interval, time) time", "Moves round the clock.", swapped(addToTime)).safe(),
		def("-(time, time) interval", "The time between.", plain(mapping2(subtractTimes))).safe(),
		def("+ -(interval, interval) interval", "Adds or subtracts each part.", addIntervals),
		def("-(interval) interval", "The negation.", plain(mapping(negateInterval))),
		def("* /(interval, double) interval", "Scales; fractions spill into the smaller parts.", scaleInterval),
		def("*(double, interval) interval", "The same.", swapped(scaleInterval)),
	}
}

var (
	errDateRange     = sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range")
	errIntervalRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
	errInfinite      = sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates or timestamps")
)

func takesIntegerDays(c *Call) error {
	c.Args[1] = types.Int32
	return nil
}

func takesTimestamp(c *Call) error {
	for i, t := range c.Args {
		if t.Kind == types.KindDate {
			c.Args[i] = types.Timestamp
		}
	}
	return nil
}

// sign returns -1 for a subtraction, and otherwise 1.
func (c *Call) sign() int64 {
	if c.name == "-" || c.name == "date_subtract" {
		return -1
	}
	return 1
}

// zoneFor returns the zone whose clocks give the fields of a value of type t.
func (c *Call) zoneFor(t types.Type) *time.Location {
	if t.Kind == types.KindTimestampTZ && !c.isUTC() {
		return c.Zone
	}
	return time.UTC
}

func addDays(c *Call) Kernel {
	sign := c.sign()
	return mapping2(func(date, days int32) (int32, error) {
		if types.IsInfiniteDate(int64(date)) {
			return date, nil
		}
		sum := int64(date) + sign*int64(days)
		if sum < types.MinDate || sum > types.MaxDate {
			return 0, errDateRange
		}
		return int32(sum), nil
	})
}

func subtractDates(a, b int32) (int32, error) {
	if types.IsInfiniteDate(int64(a)) || types.IsInfiniteDate(int64(b)) {
		return 0, errInfinite
	}
	return a - b, nil
}

func atTime(date int32, micros int64) (int64, error) {
	if types.IsInfiniteDate(int64(date)) {
		return midnight(int64(date))
	}
	return makeTimestamp(int64(date), micros)
}

func addInterval(c *Call) Kernel {
	sign, zone := c.sign(), c.zoneFor(c.Result)
	return mapping2(func(ts int64, d types.Duration) (int64, error) { return shift(ts, d, sign, zone) })
}

// shift adds sign times d to a timestamp. Months and days move zone's clocks.
func shift(ts int64, d types.Duration, sign int64, zone *time.Location) (_ int64, err error) {
	if types.IsInfiniteTimestamp(ts) {
		return ts, nil
	}
	if d.Months != 0 {
		days, clock := types.SplitTimestamp(types.ToLocal(ts, zone))
		year, month, day := types.CivilFromDays(days)
		months := int64(year)*12 + int64(month-1) + sign*int64(d.Months)
		year, month = int(floorDiv(months, 12)), int(months-floorDiv(months, 12)*12)+1
		days, ok := types.MakeDate(year, month, min(day, types.DaysInMonth(year, month)))
		if ts, err = makeTimestamp(days, clock); !ok || err != nil {
			return 0, errTimestampRange
		}
		ts = types.FromLocal(ts, zone)
	}
	if d.Days != 0 {
		if ts, err = makeTimestamp(sign*int64(d.Days), types.ToLocal(ts, zone)); err != nil {
			return 0, err
		}
		ts = types.FromLocal(ts, zone)
	}
	sum := types.Int128From(ts).Add(types.Mul64(sign, d.Micros))
	if !sum.IsInt64() {
		return 0, errTimestampRange
	}
	return makeTimestamp(0, int64(sum.Lo))
}

// floorDiv divides by a positive number, rounding down.
func floorDiv(a, b int64) int64 { return a/b + a%b>>63 }

// elapsed returns a-b in microseconds.
func elapsed(a, b int64) (int64, error) {
	if types.IsInfiniteTimestamp(a) || types.IsInfiniteTimestamp(b) {
		return 0, errInfinite
	}
	if difference := types.Int128From(a).Sub(types.Int128From(b)); !difference.IsInt64() {
		return 0, errIntervalRange
	}
	return a - b, nil
}

func subtractTimestamps(a, b int64) (types.Duration, error) {
	micros, err := elapsed(a, b)
	return types.Duration{Days: int32(micros / types.MicrosPerDay), Micros: micros % types.MicrosPerDay}, err
}

func addToTime(c *Call) Kernel {
	sign := c.sign()
	return mapping2(func(clock int64, d types.Duration) (int64, error) {
		return timeOfDay(clock + sign*timeOfDay(d.Micros)), nil
	})
}

func subtractTimes(a, b int64) (types.Duration, error) { return types.Duration{Micros: a - b}, nil }

// makeInterval checks that each part is in range.
func makeInterval(months, days int64, micros types.Int128) (types.Duration, error) {
	d := types.Duration{Months: int32(months), Days: int32(days), Micros: int64(micros.Lo)}
	if int64(d.Months) != months || int64(d.Days) != days || !micros.IsInt64() {
		return d, errIntervalRange
	}
	return d, nil
}

func sumIntervals(a, b types.Duration, sign int64) (types.Duration, error) {
	return makeInterval(int64(a.Months)+sign*int64(b.Months), int64(a.Days)+sign*int64(b.Days),
		types.Int128From(a.Micros).Add(types.Mul64(sign, b.Micros)))
}

func addIntervals(c *Call) Kernel {
	sign := c.sign()
	return mapping2(func(a, b types.Duration) (types.Duration, error) { return sumIntervals(a, b, sign) })
}

func negateInterval(d types.Duration) (types.Duration, error) {
	return sumIntervals(types.Duration{}, d, -1)
}

func scaleInterval(c *Call) Kernel {
	divide := c.name == "/"
	round6 := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	return mapping2(func(d types.Duration, factor float64) (types.Duration, error) {
		scale := func(x int64) float64 { return float64(x) * factor }
		if divide {
			if factor == 0 {
				return d, errDivisionByZero
			}
			scale = func(x int64) float64 { return float64(x) / factor }
		}
		months, partMonth := math.Modf(scale(int64(d.Months)))
		days, partDay := math.Modf(scale(int64(d.Days)))
		monthDays, partMonthDay := math.Modf(round6(partMonth * 30))
		seconds := round6((partDay + partMonthDay) * 86400)
		carried := math.Trunc(seconds / 86400)
		micros := math.RoundToEven(scale(d.Micros) + (seconds-carried*86400)*1e6)
		if largest := max(math.Abs(months), math.Abs(days), math.Abs(micros)); math.IsNaN(largest) || largest >= math.MaxInt64 {
			return d, errIntervalRange
		}
		return makeInterval(int64(months), int64(days+monthDays+carried), types.Int128From(int64(micros)))
	})
}
