package types

import (
	"math"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// A Unit is a unit of time.
type Unit uint8

// The units, from shortest to longest.
const (
	NoUnit Unit = iota
	Microsecond
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
)

var unitLengths = [...]Duration{
	Microsecond: {Micros: 1}, Millisecond: {Micros: 1000}, Second: {Micros: MicrosPerSecond},
	Minute: {Micros: MicrosPerMinute}, Hour: {Micros: MicrosPerHour}, Day: {Days: 1}, Week: {Days: 7},
	Month: {Months: 1}, Quarter: {Months: 3}, Year: {Months: 12}, Decade: {Months: 120},
	Century: {Months: 1200}, Millennium: {Months: 12000},
}

var unitNames = func() map[string]Unit {
	names := map[string]Unit{}
	for i, spellings := range []string{
		"microsecond microseconds us usec usecs usecond useconds", "millisecond milliseconds ms msec msecs msecond mseconds",
		"second seconds s sec secs", "minute minutes m min mins", "hour hours h hr hrs", "day days d", "week weeks w",
		"month months mon mons", "quarter qtr", "year years y yr yrs", "decade decades dec decs",
		"century centuries c cent", "millennium millennia millenniums mil mils",
	} {
		for name := range strings.FieldsSeq(spellings) {
			names[name] = Microsecond + Unit(i)
		}
	}
	return names
}()

// UnitNamed returns the unit with any of PostgreSQL's spellings, or NoUnit.
func UnitNamed(name string) Unit { return unitNames[strings.ToLower(name)] }

// Length returns one u as an interval.
func (u Unit) Length() Duration { return unitLengths[u] }

// An intervalSum adds up the parts of a written interval.
type intervalSum struct {
	months, days, micros Int128
	seen                 uint // a bit for each unit
	overflow             bool
}

func parseInterval(text string) (Value, error) {
	var sum intervalSum
	s := strings.ToLower(trimBlanks(text))
	if strings.HasSuffix(s, "infinity") {
		return Null, sqlerr.Unsupported("an infinite interval")
	}
	var ok bool
	if iso, isISO := strings.CutPrefix(s, "p"); isISO {
		ok = sum.addISO(iso)
	} else {
		ok = sum.addWords(strings.TrimPrefix(s, "@"))
	}
	if !ok || sum.seen == 0 {
		return Null, syntaxError(Interval, text)
	}
	d := Duration{Months: int32(sum.months.Lo), Days: int32(sum.days.Lo), Micros: int64(sum.micros.Lo)}
	if sum.overflow || sum.months != Int128From(int64(d.Months)) || sum.days != Int128From(int64(d.Days)) || !sum.micros.IsInt64() {
		return Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "interval field value out of range: %s", excerpt(text))
	}
	return DurationValue(d), nil
}

// add adds a signed number of some unit. A fraction spills into shorter units.
func (sum *intervalSum) add(number string, unit Unit) bool {
	unsigned, negative := cutSign(number)
	digits, rest := cutDigits(unsigned)
	fraction, err := strconv.ParseFloat("0"+rest, 64)
	if err != nil || unsigned == "" || unsigned == "." || unit == NoUnit || !sum.claim(1<<unit) {
		return false
	}
	whole, err := strconv.ParseInt("0"+digits, 10, 64)
	sum.overflow = sum.overflow || err != nil
	if negative {
		whole, fraction = -whole, -fraction
	}
	length := unit.Length()
	var months, days float64
	switch unit {
	case Month:
		days = fraction * 30
	default:
		months, days = math.RoundToEven(fraction*float64(length.Months)), fraction*float64(length.Days)
	}
	days, partDay := math.Modf(days)
	micros := math.RoundToEven(partDay*MicrosPerDay + fraction*float64(length.Micros))
	sum.months = sum.months.Add(Mul64(whole, int64(length.Months))).Add(Int128From(int64(months)))
	sum.days = sum.days.Add(Mul64(whole, int64(length.Days))).Add(Int128From(int64(days)))
	sum.micros = sum.micros.Add(Mul64(whole, length.Micros)).Add(Int128From(int64(micros)))
	return true
}

// claim reports whether none of the units has been given before.
func (sum *intervalSum) claim(units uint) bool {
	fresh := sum.seen&units == 0
	sum.seen |= units
	return fresh
}

func (sum *intervalSum) addClock(number string) bool {
	unsigned, negative := cutSign(number)
	c, rest, ok := cutClock(unsigned)
	sum.overflow = sum.overflow || c.minutes > 59 || c.seconds > 60
	hours := Mul64(c.hours, MicrosPerHour)
	c.hours = 0
	sum.micros = sum.micros.Add(hours.Add(Int128From(c.micros())).negateIf(negative))
	return ok && rest == "" && sum.claim(1<<Hour|1<<Minute|1<<Second)
}

// cutNumber splits off an optional sign and a run of the given characters.
func cutNumber(s, characters string) (number, rest string) {
	unsigned, _ := cutSign(s)
	sign := s[:len(s)-len(unsigned)]
	unsigned = strings.TrimLeft(unsigned, blanks)
	rest = strings.TrimLeft(unsigned, characters)
	return sign + unsigned[:len(unsigned)-len(rest)], rest
}

// addWords reads forms such as "1 year 2 mons", "3 04:05:06 ago" and "1-2".
func (sum *intervalSum) addWords(s string) bool {
	s, ago := strings.CutSuffix(s, "ago")
	for s = trimBlanks(s); s != ""; s = strings.TrimLeft(s, blanks+",") {
		number, rest := cutNumber(s, "0123456789.:")
		spaced := strings.TrimLeft(rest, blanks)
		s = strings.TrimLeft(spaced, "abcdefghijklmnopqrstuvwxyz")
		word := spaced[:len(spaced)-len(s)]
		next, _ := cutNumber(s, "0123456789:")
		var ok bool
		switch {
		case strings.Contains(number, ":"):
			ok = word == "" && sum.addClock(number)
		case word != "":
			ok = unitNames[word] != Quarter && sum.add(number, unitNames[word])
		case strings.HasPrefix(rest, "-"):
			var months string
			months, s = cutDigits(rest[1:])
			sum.overflow = sum.overflow || atoi(months) > 11
			if strings.HasPrefix(number, "-") {
				months = "-" + months
			}
			ok = sum.add(number, Year) && sum.add(months, Month)
		case strings.Contains(next, ":"):
			ok = sum.add(number, Day)
		default:
			ok = s == "" && sum.add(number, Second)
		}
		if !ok {
			return false
		}
	}
	sum.months, sum.days, sum.micros = sum.months.negateIf(ago), sum.days.negateIf(ago), sum.micros.negateIf(ago)
	return true
}

// addISO reads what follows the P of ISO 8601's P1Y2M3DT4H5M6S.
func (sum *intervalSum) addISO(s string) bool {
	date, clock, _ := strings.Cut(s, "t")
	return sum.addDesignated(date, "ymwd", Year, Month, Week, Day) && sum.addDesignated(clock, "hms", Hour, Minute, Second)
}

func (sum *intervalSum) addDesignated(s, letters string, units ...Unit) bool {
	for s != "" {
		number, rest := cutNumber(s, "0123456789.")
		if rest == "" {
			return false
		}
		i := strings.IndexByte(letters, rest[0])
		if i < 0 || !sum.add(number, units[i]) {
			return false
		}
		s = rest[1:]
	}
	return true
}
