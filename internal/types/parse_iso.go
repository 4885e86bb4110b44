package types

import (
	"strings"
	"time"
)

// parseISO reads the usual spelling of a date or timestamp, 2006-01-02[ 15:04:05[.678][Z|+09]],
// by the places of its fields. It declines all else, and whatever is out of range.
func parseISO(kind Kind, s string, zone *time.Location) (v int64, ok bool) {
	if kind == KindTime || len(s) < len(time.DateOnly) || s[4] != '-' || s[7] != '-' {
		return 0, false
	}
	year := twoDigits(s, 0)*100 + twoDigits(s, 2)
	days, ok := MakeDate(year, twoDigits(s, 5), twoDigits(s, 8))
	ok = ok && year > 0
	var clock int64
	if s = s[len(time.DateOnly):]; s != "" && ok {
		clock, s, ok = cutISOClock(s)
	}
	offset := 0
	if ok && s != "" && s != "Z" {
		digits, west := cutSign(s)
		if offset, ok = parseOffset(digits); west {
			offset = -offset
		}
		ok = ok && len(digits) < len(s) && !strings.Contains(digits, ".")
	}
	switch local := days*MicrosPerDay + clock; {
	case kind == KindDate || !ok:
		return days, ok
	case kind == KindTimestamp:
		return local, true
	case s == "":
		return FromLocal(local, zone), true
	default:
		return local - int64(offset)*MicrosPerSecond, true
	}
}

// cutISOClock starts at the space or the T that follows a date.
func cutISOClock(s string) (micros int64, rest string, ok bool) {
	if len(s) <= len(time.TimeOnly) || s[0] != ' ' && s[0] != 'T' || s[3] != ':' || s[6] != ':' {
		return 0, "", false
	}
	hours, minutes, seconds := twoDigits(s, 1), twoDigits(s, 4), twoDigits(s, 7)
	micros, rest = int64(hours*3600+minutes*60+seconds)*MicrosPerSecond, s[1+len(time.TimeOnly):]
	if rest != "" && rest[0] == '.' {
		var digits string
		if digits, rest = cutDigits(rest[1:]); len(digits) > 6 {
			return 0, "", false
		}
		micros += int64(atoi(digits)) * int64(Pow10(6-len(digits)).Lo)
	}
	return micros, rest, uint(hours) < 24 && uint(minutes) < 60 && uint(seconds) < 60
}

// twoDigits returns a number far below zero if those at a place are not digits.
func twoDigits(s string, at int) int {
	if !isDigit(s[at]) || !isDigit(s[at+1]) {
		return -1 << 16
	}
	return int(s[at]-'0')*10 + int(s[at+1]-'0')
}
