package types

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

// A datetime gathers the parts of a written date and time. A date of numbers
// alone is year-month-day if it starts with three digits, else month-day-year.
type datetime struct {
	numbers      [3]string // of the date, in the order written
	count        int
	month        int // if given by name
	clock        int64
	hasClock     bool
	meridiem     string
	beforeChrist bool
	offset       int // seconds east
	hasOffset    bool
	zone         *time.Location
	zoneErr      error
	overflow     bool // a part was well formed but out of range
}

func parseDatetime(t Type, text string, zone *time.Location) (Value, error) {
	if v, ok := parseISO(t.Kind, text, zone); ok {
		return IntValue(v), nil
	}
	return parseAnyDatetime(t, text, zone)
}

func parseAnyDatetime(t Type, text string, zone *time.Location) (Value, error) {
	s := trimBlanks(text)
	if v, ok := specialDatetime(t, s); ok {
		return IntValue(v), nil
	}
	d := datetime{zone: zone}
	for s != "" {
		var ok bool
		if s, ok = d.scan(s); !ok {
			return Null, cmp.Or(d.zoneErr, syntaxError(t, text))
		}
	}
	v, ok := d.value(t)
	switch {
	case !ok:
		return Null, syntaxError(t, text)
	case d.overflow:
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date/time field value out of range: %s", excerpt(text))
	}
	return IntValue(v), nil
}

func specialDatetime(t Type, s string) (int64, bool) {
	if s == "" || isDigit(s[0]) {
		return 0, false
	}
	infinity := int64(TimestampInfinity)
	if t.Kind == KindDate {
		infinity = DateInfinity
	}
	switch strings.ToLower(s) {
	case "infinity", "+infinity":
		return infinity, t.Kind != KindTime
	case "-infinity":
		return ^infinity, t.Kind != KindTime
	case "epoch":
		return 0, t.Kind != KindTime
	case "allballs":
		return 0, t.Kind == KindTime
	}
	return 0, false
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func (d *datetime) hasDate() bool { return d.count == 3 || d.count == 2 && d.month != 0 }

// scan consumes one part from the start of s.
func (d *datetime) scan(s string) (rest string, ok bool) {
	switch c := s[0]; {
	case isDigit(c):
		return d.scanNumber(s)
	case isLetter(c):
		return d.scanWord(s)
	case c == '+', c == '-' && (d.hasClock || d.hasDate()):
		rest = strings.TrimLeft(s[1:], "0123456789:")
		seen := d.hasOffset
		d.offset, d.hasOffset = parseOffset(s[1 : len(s)-len(rest)])
		if c == '-' {
			d.offset = -d.offset
		}
		return rest, d.hasOffset && !seen
	case c == '-', c == '/', c == '.':
		return s[1:], d.count+d.month > 0 && !d.hasDate()
	default:
		return s[1:], c == ',' || strings.IndexByte(blanks, c) >= 0
	}
}

func (d *datetime) scanNumber(s string) (rest string, ok bool) {
	digits, rest := cutDigits(s)
	switch n := len(digits); {
	case strings.HasPrefix(rest, ":"):
		return d.scanClock(s)
	case d.hasDate() && (n == 4 || n == 6):
		return d.scanClock(digits[:2] + ":" + digits[2:4] + ":" + (digits + "00")[4:6] + rest)
	case d.count+d.month == 0 && (n == 6 || n == 8) && !strings.HasPrefix(rest, "-"):
		d.numbers, d.count = [3]string{digits[:n-4], digits[n-2:]}, 2
		d.month = atoi(digits[n-4 : n-2])
		if n == 6 {
			d.numbers[0], d.numbers[1] = d.numbers[1], d.numbers[0]
		}
		return rest, true
	case d.hasDate():
		return "", false
	}
	d.numbers[d.count] = digits
	d.count++
	return rest, true
}

func (d *datetime) scanClock(s string) (rest string, ok bool) {
	c, rest, ok := cutClock(s)
	d.overflow = d.overflow || c.hours > 24 || c.minutes > 59 || c.seconds > 60 || c.micros() > MicrosPerDay
	ok = ok && !d.hasClock
	d.clock, d.hasClock = c.micros(), true
	return rest, ok
}

func (d *datetime) scanWord(s string) (rest string, ok bool) {
	n := 0
	for n < len(s) && isLetter(s[n]) {
		n++
	}
	if n == 1 && s[0]|0x20 == 't' {
		return s[1:], len(s) > 1 && isDigit(s[1])
	}
	word := strings.ToLower(s[:n])
	switch word {
	case "am", "pm":
		d.meridiem = word
		return s[n:], true
	case "ad", "bc":
		d.beforeChrist = word == "bc"
		return s[n:], true
	case "at", "on":
		return s[n:], true
	}
	for i := range 12 {
		if abbreviates(word, time.Month(i+1).String()) {
			ok, d.month = d.month == 0, i+1
			return s[n:], ok
		}
		if abbreviates(word, time.Weekday(i%7).String()) {
			return s[n:], true
		}
	}
	name, rest, _ := strings.Cut(s, " ")
	zone, err := LoadZone(name)
	if d.zone = zone; d.hasDate() && strings.Contains(name, "/") {
		d.zoneErr = err
	}
	return rest, err == nil && (d.hasClock || d.hasDate())
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

// atoi reads digits, saturating at a value that is too large for any field.
func atoi(digits string) int {
	n := 0
	for i := range len(digits) {
		n = min(n*10+int(digits[i]-'0'), 1<<40)
	}
	return n
}

func (d *datetime) days() int64 {
	a, b, c := d.numbers[0], d.numbers[1], d.numbers[2]
	yearText, month, day := c, atoi(a), atoi(b)
	switch {
	case d.month != 0 && len(a) > 2:
		yearText, month = a, d.month
	case d.month != 0:
		yearText, month, day = b, d.month, atoi(a)
	case len(a) > 2:
		yearText, month, day = a, atoi(b), atoi(c)
	}
	year := atoi(yearText)
	switch {
	case len(yearText) <= 2 && !d.beforeChrist:
		year = 1970 + (year+30)%100
	case year == 0:
		d.overflow = true
	case d.beforeChrist:
		year = 1 - year
	}
	days, ok := MakeDate(year, month, day)
	d.overflow = d.overflow || !ok
	return days
}

func (d *datetime) value(t Type) (v int64, ok bool) {
	if d.meridiem != "" {
		d.overflow = d.overflow || d.clock >= 13*MicrosPerHour
		d.clock %= 12 * MicrosPerHour
		if d.meridiem == "pm" {
			d.clock += 12 * MicrosPerHour
		}
	}
	switch {
	case t.Kind == KindTime:
		return d.clock, d.hasClock && (d.count == 0 || d.hasDate())
	case !d.hasDate() || d.count == 3 && d.month != 0:
		return 0, false
	case t.Kind == KindDate:
		return d.days(), true
	}
	v, inRange := MakeTimestamp(d.days(), d.clock)
	d.overflow = d.overflow || !inRange
	switch {
	case t.Kind == KindTimestamp:
		return v, true
	case d.hasOffset:
		return v - int64(d.offset)*MicrosPerSecond, true
	}
	return FromLocal(v, d.zone), true
}

// A clock is h:m, h:m:s or m:s.f, as written.
type clock struct{ hours, minutes, seconds, fraction int64 }

func (c clock) micros() int64 {
	return c.hours*MicrosPerHour + c.minutes*MicrosPerMinute + c.seconds*MicrosPerSecond + c.fraction
}

func cutClock(s string) (c clock, rest string, ok bool) {
	var parts [3]int64
	count := 0
	for more := true; more; count++ {
		var digits string
		if digits, s = cutDigits(s); digits == "" || count == len(parts) {
			return c, "", false
		}
		parts[count] = int64(atoi(digits))
		s, more = strings.CutPrefix(s, ":")
	}
	if strings.HasPrefix(s, ".") {
		digits, after := cutDigits(s[1:])
		fraction, _ := strconv.ParseFloat(s[:1+len(digits)], 64)
		c.fraction, s = int64(math.RoundToEven(fraction*MicrosPerSecond)), after
		if count == 2 {
			parts = [3]int64{0, parts[0], parts[1]}
		}
	}
	c.hours, c.minutes, c.seconds = parts[0], parts[1], parts[2]
	return c, s, count > 1
}

// parseOffset reads hh, hhmm, hh:mm or hh:mm:ss as seconds.
func parseOffset(s string) (seconds int, ok bool) {
	c, rest, ok := cutClock(s)
	if digits, after := cutDigits(s); after == "" && digits != "" {
		c, rest, ok = clock{hours: int64(atoi(digits))}, "", true
		if len(digits) > 2 {
			c.hours, c.minutes = c.hours/100, c.hours%100
		}
	}
	return int(c.micros() / MicrosPerSecond), ok && rest == "" && c.hours < 16 && c.minutes < 60 && c.seconds < 60
}
