package template

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A reading is what has been read so far, under the keyword that stands for each field.
type reading struct {
	rest   string
	values map[string]int64
	zone   *time.Location
}

// digitsOf gives the width of each numeric keyword, for when no separator follows it.
var digitsOf = map[string]int{
	"YYYY": 4, "YYY": 3, "YY": 2, "Y": 1, "IYYY": 4, "IYY": 3, "IY": 2, "I": 1, "CC": 2, "Q": 1, "MM": 2, "WW": 2, "IW": 2, "W": 1,
	"DDD": 3, "IDDD": 3, "DD": 2, "D": 1, "ID": 1, "J": 7, "HH24": 2, "HH12": 2, "HH": 2, "MI": 2, "SS": 2, "SSSS": 5, "SSSSS": 5,
	"MS": 3, "US": 6, "FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6, "TZH": 3, "TZM": 2,
}

// Parse reads text, and returns its date and time of day. If the text names a zone
// it returns that too, and otherwise the one that it was given.
func (d *Datetime) Parse(text string, zone *time.Location) (days, clock int64, _ *time.Location, err error) {
	r := reading{rest: text, values: map[string]int64{}, zone: zone}
	for i, t := range d.tokens {
		if t.keyword != "" {
			r.rest = strings.TrimLeft(r.rest, " \t\n")
		}
		if r.rest == "" {
			break
		}
		var next token
		if i+1 < len(d.tokens) {
			next = d.tokens[i+1]
		}
		if err := r.read(t, next); err != nil {
			return 0, 0, nil, err
		}
	}
	if hour, twelve := r.values["HH12"]; twelve && (hour < 1 || hour > 12) {
		return 0, 0, nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "hour %d is invalid for the 12-hour clock", hour)
	}
	days, dateOK := r.date()
	clock, clockOK := r.clock()
	if !dateOK || !clockOK {
		return 0, 0, nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date/time field value out of range: %q", text)
	}
	if sign, ok := r.values["sign"]; ok {
		r.zone = time.FixedZone("", int(sign*(r.values["TZH"]*3600+r.values["TZM"]*60)))
	}
	return days, clock, r.zone, nil
}

func isAlphanumeric(c byte) bool { return c-'0' <= 9 || c|0x20-'a' < 26 || c >= utf8.RuneSelf }

func (r *reading) invalid(t token) error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid value %.12q for %q", r.rest, t.written)
}

func (r *reading) set(field string, value int64) error {
	if earlier, ok := r.values[field]; ok && earlier != value {
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "conflicting values for %q field in formatting string", field)
	}
	r.values[field] = value
	return nil
}

func (r *reading) read(t, next token) error {
	switch t.keyword {
	case "": // a separator takes one separator, if there is one; a letter takes any character
		isSign := strings.Contains("+-", r.rest[:1]) && (next.keyword == "TZH" || next.keyword == "OF" || next.keyword == "TZ")
		if isAlphanumeric(t.written[0]) || !isAlphanumeric(r.rest[0]) && !isSign {
			_, size := utf8.DecodeRuneInString(r.rest)
			r.rest = r.rest[size:]
		}
		return nil
	case "MONTH", "MON":
		return r.choose(t, "MM", 12, func(i int) string { return abbreviate(time.Month(i).String(), t.keyword == "MON") })
	case "RM":
		return r.choose(t, "MM", 12, roman)
	case "DAY", "DY":
		return r.choose(t, "ID", 7, func(i int) string { return abbreviate(time.Weekday(i%7).String(), t.keyword == "DY") })
	case "AM", "PM", "A.M.", "P.M.":
		return r.choose(t, "PM", 4, func(i int) string { return [...]string{"PM", "AM", "P.M.", "A.M."}[i-1] })
	case "AD", "BC", "A.D.", "B.C.":
		return r.choose(t, "BC", 4, func(i int) string { return [...]string{"BC", "AD", "B.C.", "A.D."}[i-1] })
	case "Y,YYY":
		r.rest = strings.Replace(r.rest, ",", "", 1)
		return r.number(token{keyword: "YYYY", written: t.written}, next)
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

// choose reads the longest of n words, and sets field to its number.
func (r *reading) choose(t token, field string, n int, word func(int) string) error {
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
	return r.set(field, int64(chosen))
}

func (r *reading) readZone(t, next token) (err error) {
	if name := r.rest[:len(r.rest)-len(strings.TrimLeftFunc(r.rest, unicode.IsLetter))]; name != "" && t.keyword == "TZ" {
		if r.zone, err = types.LoadZone(name); err != nil {
			return r.invalid(t)
		}
		r.rest = r.rest[len(name):]
		return nil
	}
	if r.values["sign"] = 1; r.rest[0] == '-' {
		r.values["sign"] = -1
	}
	r.rest = strings.TrimLeft(r.rest, "+-")
	if err = r.digits(t, "TZH", 2); err == nil && t.keyword != "TZH" && strings.HasPrefix(r.rest, ":") {
		r.rest = r.rest[1:]
		return r.number(token{keyword: "TZM", written: t.written}, next)
	}
	return err
}

// digits reads up to limit digits into field.
func (r *reading) digits(t token, field string, limit int) error {
	n := min(len(r.rest)-len(strings.TrimLeft(r.rest, "0123456789")), limit)
	if n == 0 {
		return r.invalid(t)
	}
	value, err := strconv.ParseInt(r.rest[:n], 10, 32)
	if err != nil {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "value for %q in source string is out of range", t.written)
	}
	switch field {
	case "US":
		value = value * 1e6 / int64(types.Pow10(min(n, 10)).Lo)
	case "YY": // the year nearest to 2020 that ends so
		if field = "YYYY"; n < 4 {
			value += shortYearBase(value)
		}
	}
	r.rest = r.rest[n:]
	return r.set(field, value)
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

// sharedFields maps keywords to the field that they set, where that is not their own.
var sharedFields = map[string]string{
	"YYY": "YY", "Y": "YY", "IYYY": "YYYY", "IYY": "YY", "IY": "YY", "I": "YY", "HH": "HH12", "SSSSS": "SSSS",
	"MS": "US", "FF1": "US", "FF2": "US", "FF3": "US", "FF4": "US", "FF5": "US", "FF6": "US",
}

func (r *reading) number(t, next token) error {
	limit := len(r.rest)
	if digitsOf[next.keyword] > 0 && next.keyword != "TZH" && !t.fill && t.ordinal == "" {
		limit = digitsOf[t.keyword]
	}
	err := r.digits(t, cmp.Or(sharedFields[t.keyword], t.keyword), limit)
	if t.ordinal != "" {
		r.rest = r.rest[min(2, len(r.rest)):]
	}
	return err
}

func (r *reading) date() (days int64, ok bool) {
	v := r.values
	year := int(v["YYYY"])
	if century, given := v["CC"]; given {
		year = int(century-1)*100 + (max(year, 1)+99)%100 + 1
	}
	if v["BC"]%2 == 1 {
		year = 1 - year
	}
	newYear, ok := types.MakeDate(year, 1, 1)
	firstMonday := newYear + 3 - types.Weekday(newYear+3)
	switch {
	case v["J"] != 0:
		return v["J"] + types.MinDate, true
	case v["IDDD"] != 0:
		return firstMonday + v["IDDD"] - 1, ok && v["IDDD"] <= 371
	case v["IW"] != 0:
		return firstMonday + (v["IW"]-1)*7 + max(v["ID"], 1) - 1, ok && v["IW"] <= 53
	case v["WW"] != 0:
		v["DDD"] = (v["WW"]-1)*7 + 1
	case v["W"] != 0:
		v["DD"] = (v["W"]-1)*7 + 1
	}
	if v["DDD"] != 0 && (v["MM"] == 0 || v["DD"] == 0) {
		return newYear + v["DDD"] - 1, ok && newYear+v["DDD"] <= types.DaysFromCivil(year+1, 1, 1)
	}
	return types.MakeDate(year, int(max(v["MM"], 1)), int(max(v["DD"], 1)))
}

func (r *reading) clock() (micros int64, ok bool) {
	v := r.values
	hour := v["HH24"] + v["HH12"]%12
	if v["PM"]%2 == 1 && hour < 12 {
		hour += 12
	}
	seconds := hour*3600 + v["MI"]*60 + v["SS"] + v["SSSS"]
	return seconds*types.MicrosPerSecond + v["US"], seconds < 86400 && v["MI"] < 60 && v["SS"] < 60 && v["TZH"] < 16 && v["TZM"] < 60
}
