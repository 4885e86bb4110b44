package template

import (
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

var datetimeKeywords = strings.Fields(`A.D. A.M. AD AM B.C. BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 FM FX HH24 HH12 HH
	IDDD ID IW IYYY IYY IY I J MI MM MONTH MON MS OF P.M. PM Q RM SSSSS SSSS SS TH TM TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y`)

// A Datetime is a compiled template for dates, times and intervals.
type Datetime struct{ tokens []token }

// CompileDatetime compiles a template. Whatever is not a keyword stands for itself.
func CompileDatetime(template string) *Datetime {
	var d Datetime
	fill := false
	for _, t := range tokenize(template, datetimeKeywords) {
		switch last := len(d.tokens) - 1; {
		case t.keyword == "FM", t.keyword == "TM":
			fill = true
		case t.keyword == "FX":
		case t.keyword == "TH" && last >= 0 && d.tokens[last].keyword != "":
			d.tokens[last].ordinal = t.written
		case t.keyword == "TH":
			d.tokens = append(d.tokens, token{written: t.written})
		default:
			t.fill, fill = fill, false
			d.tokens = append(d.tokens, t.withField())
		}
	}
	return &d
}

// fields are what a template can show. Those of an interval may be negative, and its hours many.
type fields struct {
	year, month, day int64
	days             int64 // since 1970; for an interval, its length
	clock            int64
	interval         bool
	instant          int64
	zone             *time.Location // nil for a value that has none
}

// AppendTimestamp appends a finite timestamp, as zone's clocks show it unless zone is nil.
func (d *Datetime) AppendTimestamp(dst []byte, micros int64, zone *time.Location) ([]byte, error) {
	f := fields{instant: micros, zone: zone}
	f.days, f.clock = types.SplitTimestamp(types.ToLocal(micros, zone))
	year, month, day := types.CivilFromDays(f.days)
	f.year, f.month, f.day = int64(year), int64(month), int64(day)
	return d.appendFields(dst, &f)
}

// AppendInterval appends an interval.
func (d *Datetime) AppendInterval(dst []byte, span types.Duration) ([]byte, error) {
	months, days := int64(span.Months), int64(span.Days)
	return d.appendFields(dst, &fields{year: months / 12, month: months % 12, day: days, days: months*30 + days, clock: span.Micros, interval: true})
}

func (d *Datetime) appendFields(dst []byte, f *fields) ([]byte, error) {
	for i := range d.tokens {
		t := &d.tokens[i]
		if t.keyword == "" {
			for j := range len(t.written) { // one character, which is quicker than a call to copy it
				dst = append(dst, t.written[j])
			}
			continue
		}
		n, width, isNumber := int64(0), 0, false
		if t.digits > 0 {
			n, width, isNumber = f.number(t.keyword)
		}
		if f.interval && !isNumber && !strings.Contains("AM PM A.M. P.M.", t.keyword) || f.interval && t.keyword == "D" {
			return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid format specification %q for an interval value", t.written)
		}
		if !isNumber {
			dst = f.appendWord(dst, t)
			continue
		}
		if t.fill && t.keyword != "MS" && t.keyword != "US" && t.keyword[0] != 'F' {
			width = 0
		}
		if n < 0 {
			dst, n = append(dst, '-'), -n
		}
		if dst = types.AppendPadded(dst, uint64(n), width); t.ordinal != "" {
			dst = appendOrdinal(dst, t.ordinal)
		}
	}
	return dst, nil
}

// eraYear counts years before year 1 backwards from it.
func (f *fields) eraYear(year int64) int64 {
	if year <= 0 && !f.interval {
		return 1 - year
	}
	return year
}

func (f *fields) dayOfYear() int64 {
	if f.interval {
		return f.days
	}
	return f.days - types.DaysFromCivil(int(f.year), 1, 1) + 1
}

// number returns the value of a numeric keyword, and the digits to which it is padded.
func (f *fields) number(keyword string) (n int64, width int, ok bool) {
	seconds, fraction := f.clock/types.MicrosPerSecond, f.clock%types.MicrosPerSecond
	switch keyword {
	case "YYYY", "YYY", "YY", "Y":
		return lastDigits(f.eraYear(f.year), len(keyword)), len(keyword), true
	case "MM":
		return f.month, 2, true
	case "DD":
		return f.day, 2, true
	case "HH24":
		return seconds / 3600, 2, true
	case "HH", "HH12":
		if hour := seconds / 3600 % 12; hour != 0 {
			return hour, 2, true
		}
		return 12, 2, true
	case "MI":
		return seconds / 60 % 60, 2, true
	case "SS":
		return seconds % 60, 2, true
	case "SSSS", "SSSSS":
		return seconds, 0, true
	case "MS", "US", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		width = fractionDigits(keyword)
		return fraction / int64(types.Pow10(6-width).Lo), width, true
	}
	return f.calendarNumber(keyword)
}

func fractionDigits(keyword string) int {
	switch keyword {
	case "MS":
		return 3
	case "US":
		return 6
	}
	return int(keyword[2] - '0')
}

// lastDigits keeps a whole year for four.
func lastDigits(year int64, digits int) int64 {
	if digits == 4 {
		return year
	}
	return year % int64(types.Pow10(digits).Lo)
}

func (f *fields) calendarNumber(keyword string) (n int64, width int, ok bool) {
	isoYear, week := types.ISOWeek(f.days)
	switch weekday := types.Weekday(f.days); keyword {
	case "IYYY", "IYY", "IY", "I":
		return lastDigits(f.eraYear(int64(isoYear)), len(keyword)), len(keyword), !f.interval
	case "IW":
		return int64(week), 2, !f.interval
	case "IDDD":
		return int64(week-1)*7 + weekday + 1, 3, !f.interval
	case "ID":
		return weekday + 1, 0, !f.interval
	case "D":
		return (weekday+1)%7 + 1, 0, !f.interval
	case "J":
		return f.days - types.MinDate, 0, !f.interval
	case "DDD":
		return f.dayOfYear(), 3, true
	case "WW":
		return (f.dayOfYear()-1)/7 + 1, 2, true
	case "W":
		return (f.day-1)/7 + 1, 0, true
	case "Q":
		return (f.month + 2) / 3, 0, true
	case "CC":
		if f.year <= 0 {
			return f.year/100 - 1, 2, !f.interval
		}
		return (f.year + 99) / 100, 2, !f.interval
	}
	return 0, 0, false
}

func (f *fields) appendWord(dst []byte, t *token) []byte {
	word, width := "", 0
	dotted := func(first bool, a, b string) string {
		if !first {
			a = b
		}
		if len(t.keyword) > 2 {
			return a[:1] + "." + a[1:] + "."
		}
		return a
	}
	switch weekday := time.Weekday(types.Weekday(f.days)+1) % 7; t.keyword {
	case "MONTH":
		word, width = time.Month(f.month).String(), 9
	case "MON":
		word = time.Month(f.month).String()[:3]
	case "DAY":
		word, width = weekday.String(), 9
	case "DY":
		word = weekday.String()[:3]
	case "RM":
		word, width = roman(int(f.month)), 4
	case "AM", "PM", "A.M.", "P.M.":
		word = dotted(f.clock%types.MicrosPerDay < 12*types.MicrosPerHour, "AM", "PM")
	case "AD", "BC", "A.D.", "B.C.":
		word = dotted(f.year > 0, "AD", "BC")
	case "Y,YYY":
		year := uint64(f.eraYear(f.year))
		return types.AppendPadded(append(types.AppendPadded(dst, year/1000, 1), ','), year%1000, 3)
	default:
		word = f.zoneWord(t.keyword)
	}
	if dst = appendInCase(dst, word, t.written); t.fill {
		return dst
	}
	return appendSpaces(dst, width-len(word))
}

func (f *fields) zoneWord(keyword string) string {
	offset := string(types.AppendOffset(nil, types.ZoneOffset(f.instant, f.zone)))
	switch {
	case keyword == "OF":
		return offset[:min(len(offset), len("+hh:mm"))]
	case keyword == "TZH":
		return offset[:3]
	case keyword == "TZM":
		return (offset + ":00")[4:6]
	case f.zone == nil:
		return ""
	}
	name, _ := time.UnixMicro(f.instant).In(f.zone).Zone()
	return name
}
