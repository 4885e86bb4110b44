package template

import (
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A reading is what has been read so far.
type reading struct {
	rest   string
	values [fieldCount]int64
	given  [fieldCount]bool
	zone   *time.Location
}

// noToken follows the last.
var noToken token

// Parse reads text, and returns its date and time of day. If the text names a zone
// it returns that too, and otherwise the one that it was given.
func (d *Datetime) Parse(text string, zone *time.Location) (days, clock int64, _ *time.Location, err error) {
	r := reading{rest: text, zone: zone}
	for i := range d.tokens {
		t, next := &d.tokens[i], &noToken
		for t.keyword != "" && r.rest != "" && (r.rest[0] == ' ' || r.rest[0] == '\t' || r.rest[0] == '\n') {
			r.rest = r.rest[1:]
		}
		if r.rest == "" {
			break
		}
		if i+1 < len(d.tokens) {
			next = &d.tokens[i+1]
		}
		if err := r.read(t, next); err != nil {
			return 0, 0, nil, err
		}
	}
	if hour := r.values[fieldHour12]; r.given[fieldHour12] && (hour < 1 || hour > 12) {
		return 0, 0, nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "hour %d is invalid for the 12-hour clock", hour)
	}
	days, dateOK := r.date()
	clock, clockOK := r.clock()
	if !dateOK || !clockOK {
		return 0, 0, nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date/time field value out of range: %q", text)
	}
	if sign := r.values[fieldZoneSign]; sign != 0 {
		r.zone = time.FixedZone("", int(sign*(r.values[fieldZoneHour]*3600+r.values[fieldZoneMinute]*60)))
	}
	return days, clock, r.zone, nil
}

func isAlphanumeric(c byte) bool { return c-'0' <= 9 || c|0x20-'a' < 26 || c >= utf8.RuneSelf }

func (r *reading) invalid(t *token) error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid value %.12q for %q", r.rest, t.written)
}

func (r *reading) set(f field, value int64) error {
	if r.given[f] && r.values[f] != value {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "conflicting values for %q field in formatting string", fieldNames[f])
	}
	r.values[f], r.given[f] = value, true
	return nil
}

func (r *reading) read(t, next *token) error {
	switch t.keyword {
	case "": // a separator takes one separator, if there is one; a letter takes any character
		isSign := (r.rest[0] == '+' || r.rest[0] == '-') && (next.keyword == "TZH" || next.keyword == "OF" || next.keyword == "TZ")
		if isAlphanumeric(t.written[0]) || !isAlphanumeric(r.rest[0]) && !isSign {
			_, size := utf8.DecodeRuneInString(r.rest)
			r.rest = r.rest[size:]
		}
		return nil
	case "MONTH", "MON":
		return r.choose(t, fieldMonth, 12, func(i int) string { return abbreviate(time.Month(i).String(), t.keyword == "MON") })
	case "RM":
		return r.choose(t, fieldMonth, 12, roman)
	case "DAY", "DY":
		return r.choose(t, fieldISOWeekday, 7, func(i int) string { return abbreviate(time.Weekday(i%7).String(), t.keyword == "DY") })
	case "AM", "PM", "A.M.", "P.M.":
		return r.choose(t, fieldMeridiem, 4, func(i int) string { return [...]string{"PM", "AM", "P.M.", "A.M."}[i-1] })
	case "AD", "BC", "A.D.", "B.C.":
		return r.choose(t, fieldEra, 4, func(i int) string { return [...]string{"BC", "AD", "B.C.", "A.D."}[i-1] })
	case "Y,YYY":
		r.rest = strings.Replace(r.rest, ",", "", 1)
		return r.numberAs("YYYY", t, next)
	case "TZ", "OF", "TZH":
		return r.readZone(t, next)
	}
	return r.number(t, next)
}

func abbreviate(name string, short bool) string {
	if short {
		return name[:3]
	}
	return name
}

// choose reads the longest of n words, and sets f to its number.
func (r *reading) choose(t *token, f field, n int, word func(int) string) error {
	chosen, length := 0, 0
	for i := 1; i <= n; i++ {
		if w := word(i); len(w) > length && len(w) <= len(r.rest) && strings.EqualFold(r.rest[:len(w)], w) {
			chosen, length = i, len(w)
		}
	}
	if chosen == 0 {
		return r.invalid(t)
	}
	r.rest = r.rest[length:]
	return r.set(f, int64(chosen))
}

func (r *reading) readZone(t, next *token) (err error) {
	if name := r.rest[:len(r.rest)-len(strings.TrimLeftFunc(r.rest, unicode.IsLetter))]; name != "" && t.keyword == "TZ" {
		if r.zone, err = types.LoadZone(name); err != nil {
			return r.invalid(t)
		}
		r.rest = r.rest[len(name):]
		return nil
	}
	if r.values[fieldZoneSign] = 1; r.rest[0] == '-' {
		r.values[fieldZoneSign] = -1
	}
	r.rest = strings.TrimLeft(r.rest, "+-")
	if err = r.digits(t, fieldZoneHour, 2); err == nil && t.keyword != "TZH" && strings.HasPrefix(r.rest, ":") {
		r.rest = r.rest[1:]
		return r.numberAs("TZM", t, next)
	}
	return err
}

// digits reads up to limit digits into f.
func (r *reading) digits(t *token, f field, limit int) error {
	n, value := 0, int64(0)
	for ; n < min(len(r.rest), limit) && r.rest[n]-'0' <= 9; n++ {
		value = min(value*10+int64(r.rest[n]-'0'), math.MaxInt32+1)
	}
	if n == 0 {
		return r.invalid(t)
	}
	if value > math.MaxInt32 {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "value for %q in source string is out of range", t.written)
	}
	switch f {
	case fieldMicrosecond:
		value = value * 1e6 / int64(types.Pow10(min(n, 10)).Lo)
	case fieldShortYear: // the year nearest to 2020 that ends so
		if f = fieldYear; n < 4 {
			value += shortYearBase(value)
		}
	}
	r.rest = r.rest[n:]
	return r.set(f, value)
}

func shortYearBase(year int64) int64 {
	switch {
	case year < 70, year >= 100 && year < 520:
		return 2000
	case year < 100:
		return 1900
	}
	return 1000
}

func (r *reading) number(t, next *token) error {
	limit := len(r.rest)
	if next.digits > 0 && next.field != fieldZoneHour && !t.fill && t.ordinal == "" {
		limit = t.digits
	}
	err := r.digits(t, t.field, limit)
	if t.ordinal != "" {
		r.rest = r.rest[min(2, len(r.rest)):]
	}
	return err
}

// numberAs reads part of t as a keyword of its own.
func (r *reading) numberAs(keyword string, t, next *token) error {
	part := token{keyword: keyword, written: t.written}.withField()
	return r.number(&part, next)
}

func (r *reading) date() (days int64, ok bool) {
	v := &r.values
	year := int(v[fieldYear])
	if century := v[fieldCentury]; r.given[fieldCentury] {
		year = int(century-1)*100 + (max(year, 1)+99)%100 + 1
	}
	if v[fieldEra]%2 == 1 {
		year = 1 - year
	}
	newYear, ok := types.MakeDate(year, 1, 1)
	firstMonday := newYear + 3 - types.Weekday(newYear+3)
	switch {
	case v[fieldJulianDay] != 0:
		return v[fieldJulianDay] + types.MinDate, true
	case v[fieldISODayOfYear] != 0:
		return firstMonday + v[fieldISODayOfYear] - 1, ok && v[fieldISODayOfYear] <= 371
	case v[fieldISOWeek] != 0:
		return firstMonday + (v[fieldISOWeek]-1)*7 + max(v[fieldISOWeekday], 1) - 1, ok && v[fieldISOWeek] <= 53
	case v[fieldWeek] != 0:
		v[fieldDayOfYear] = (v[fieldWeek]-1)*7 + 1
	case v[fieldWeekOfMonth] != 0:
		v[fieldDay] = (v[fieldWeekOfMonth]-1)*7 + 1
	}
	if v[fieldDayOfYear] != 0 && (v[fieldMonth] == 0 || v[fieldDay] == 0) {
		return newYear + v[fieldDayOfYear] - 1, ok && newYear+v[fieldDayOfYear] <= types.DaysFromCivil(year+1, 1, 1)
	}
	return types.MakeDate(year, int(max(v[fieldMonth], 1)), int(max(v[fieldDay], 1)))
}

func (r *reading) clock() (micros int64, ok bool) {
	v := &r.values
	hour := v[fieldHour24] + v[fieldHour12]%12
	if v[fieldMeridiem]%2 == 1 && hour < 12 {
		hour += 12
	}
	seconds := hour*3600 + v[fieldMinute]*60 + v[fieldSecond] + v[fieldSecondOfDay]
	return seconds*types.MicrosPerSecond + v[fieldMicrosecond], seconds < 86400 && v[fieldMinute] < 60 && v[fieldSecond] < 60 && v[fieldZoneHour] < 16 && v[fieldZoneMinute] < 60
}
