package types

import (
	"bytes"
	"strconv"
	"time"
)

func appendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDate(dst []byte, days int64) []byte {
	if IsInfiniteDate(days) {
		return appendInfinity(dst, days)
	}
	dst, era := appendCivil(dst, days)
	return append(dst, era...)
}

// appendCivil also returns the suffix that marks a date before year 1.
func appendCivil(dst []byte, days int64) (_ []byte, era string) {
	year, month, day := CivilFromDays(days)
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = AppendPadded(dst, uint64(year), 4)
	return appendField(appendField(dst, '-', uint64(month)), '-', uint64(day)), era
}

func appendField(dst []byte, separator byte, n uint64) []byte {
	return append(dst, separator, '0'+byte(n/10), '0'+byte(n%10))
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds := micros / MicrosPerSecond
	dst = AppendPadded(dst, seconds/3600, 2)
	dst = appendField(appendField(dst, ':', seconds/60%60), ':', seconds%60)
	if fraction := micros % MicrosPerSecond; fraction != 0 {
		dst = bytes.TrimRight(AppendPadded(append(dst, '.'), fraction, 6), "0")
	}
	return dst
}

func appendTimestamp(dst []byte, micros int64, withZone bool, zone *time.Location) []byte {
	if IsInfiniteTimestamp(micros) {
		return appendInfinity(dst, micros)
	}
	var offset int64
	if withZone {
		offset = ZoneOffset(micros, zone)
	}
	days, timeOfDay := SplitTimestamp(micros + offset)
	dst, era := appendCivil(dst, days)
	dst = appendClock(append(dst, ' '), uint64(timeOfDay))
	if withZone {
		dst = AppendOffset(dst, offset)
	}
	return append(dst, era...)
}

// AppendOffset appends a ZoneOffset as +hh, with :mm and :ss if they are needed.
func AppendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	seconds := uint64(offset / MicrosPerSecond)
	dst = appendField(dst, sign, seconds/3600)
	if seconds%3600 != 0 {
		dst = appendField(dst, ':', seconds/60%60)
	}
	if seconds%60 != 0 {
		dst = appendField(dst, ':', seconds%60)
	}
	return dst
}

func appendInterval(dst []byte, d Duration) []byte {
	start, afterNegative := len(dst), false
	lead := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	for i, n := range [...]int32{d.Months / 12, d.Months % 12, d.Days} {
		if n == 0 {
			continue
		}
		lead(int64(n))
		dst = append(strconv.AppendInt(dst, int64(n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	if d.Micros == 0 && len(dst) > start {
		return dst
	}
	lead(d.Micros)
	if d.Micros < 0 {
		return appendClock(append(dst, '-'), -uint64(d.Micros))
	}
	return appendClock(dst, uint64(d.Micros))
}
