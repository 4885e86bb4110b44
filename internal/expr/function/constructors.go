package function

import (
	"math"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func constructors() []definition {
	return []definition{
		def("make_date(integer, integer, integer) date", "From year, month and day.", perRow(makeDate)).named("year", "month", "day"),
		def("make_time(integer, integer, double) time", "From hour, minute and second.", perRow(makeTime)).named("hour", "min", "sec"),
		def("make_timestamp(integer, integer, integer, integer, integer, double) timestamp", "From all six.", perRow(makeDateAndTime)).
			named("year", "month", "mday", "hour", "min", "sec"),
		def("make_timestamptz(integer, integer, integer, integer, integer, double, text?) timestamptz", "The same, in a zone.", perRow(makeDateAndTime)).
			named("year", "month", "mday", "hour", "min", "sec", "timezone"),
		def("make_interval(integer?, integer?, integer?, integer?, integer?, integer?, double?) interval",
			"From `years`, `months`, `weeks`, `days`, `hours`, `mins` and `secs`, which may be passed by name.", perRow(intervalOfParts)).
			named("years", "months", "weeks", "days", "hours", "mins", "secs"),
		def("to_timestamp(double) timestamptz", "From seconds since 1970.", plain(mapping(fromEpoch))),
	}
}

func makeDate(_ *Call, a row) (types.Value, error) {
	year := a.int(0)
	if year < 0 {
		year++
	}
	days, ok := types.MakeDate(year, a.int(1), a.int(2))
	if !ok || a.int(0) == 0 {
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", a.int(0), a.int(1), a.int(2))
	}
	return integer(days)
}

func makeTime(_ *Call, a row) (types.Value, error) {
	hour, minute, second := a[0].Int(), a[1].Int(), a[2].Float()
	micros := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(math.RoundToEven(second*1e6))
	if min(hour, minute) < 0 || minute > 59 || math.IsNaN(second) || second < 0 || second > 60 || micros > types.MicrosPerDay {
		return types.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, second)
	}
	return integer(micros)
}

func makeDateAndTime(c *Call, a row) (types.Value, error) {
	date, err := makeDate(c, a)
	if err != nil {
		return types.Null, err
	}
	clock, err := makeTime(c, a[3:])
	if err != nil {
		return types.Null, err
	}
	ts, err := makeTimestamp(date.Int(), clock.Int())
	if len(a) > 6 && err == nil {
		return types.Parse(c.Result, types.Format(types.Timestamp, types.IntValue(ts), nil)+" "+a.str(6), nil)
	}
	return types.IntValue(types.FromLocal(ts, c.zoneFor(c.Result))), err
}

func intervalOfParts(_ *Call, a row) (types.Value, error) {
	part := func(i int) int64 { return int64(a.intOr(i, 0)) }
	micros := types.Mul64(part(4)*60+part(5), types.MicrosPerMinute)
	if len(a) > 6 {
		seconds := math.RoundToEven(a[6].Float() * 1e6)
		if math.IsNaN(seconds) || math.Abs(seconds) >= math.MaxInt64 {
			return types.Null, errIntervalRange
		}
		micros = micros.Add(types.Int128From(int64(seconds)))
	}
	d, err := makeInterval(part(0)*12+part(1), part(2)*7+part(3), micros)
	return types.DurationValue(d), err
}

func fromEpoch(seconds float64) (int64, error) {
	switch {
	case math.IsInf(seconds, 0):
		return types.TimestampInfinity ^ int64(math.Float64bits(seconds))>>63, nil
	case math.IsNaN(seconds) || math.Abs(seconds) >= types.MaxTimestamp/1e6:
		return 0, errTimestampRange
	}
	whole, fraction := math.Modf(seconds)
	return makeTimestamp(0, int64(whole)*types.MicrosPerSecond+int64(math.RoundToEven(fraction*1e6)))
}
