package types

import "math"

// Lengths of time in microseconds.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
)

// The infinite dates and timestamps, and the range of the finite ones.
const (
	DateInfinity         = math.MaxInt32
	DateNegInfinity      = math.MinInt32
	TimestampInfinity    = math.MaxInt64
	TimestampNegInfinity = math.MinInt64

	MinDate      = -2440588   // 4714-11-24 BC
	MaxDate      = 2145042905 // 5874897-12-31
	MinTimestamp = MinDate * MicrosPerDay
	MaxTimestamp = 106751982*MicrosPerDay - 1 // 294246-12-31 23:59:59.999999
)

// The calendar is the proleptic Gregorian one, in which year 0 is 1 BC. The
// arithmetic counts years from March, so that a leap day comes last, and starts
// enough 400-year eras back to be unsigned for every int32 date.
const (
	daysPerEra  = 146097
	erasBack    = 14700
	daysToEpoch = 719468 + erasBack*daysPerEra
)

// DaysFromCivil returns a date as days since 1970-01-01. The month is 1 to 12.
func DaysFromCivil(year, month, day int) int64 {
	y, m := int64(year)+erasBack*400, int64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return y*1461/4 - y/100 + y/400 + (153*m-457)/5 + int64(day) - 1 - daysToEpoch
}

// CivilFromDays is the inverse of DaysFromCivil, after Neri and Schneider.
func CivilFromDays(days int64) (year, month, day int) {
	n := 4*uint64(days+daysToEpoch) + 3
	inCentury := uint32(n%daysPerEra) | 3
	dayOfYear := inCentury % 1461 / 4
	monthAndDay := 2141*dayOfYear + 197913
	year = int(n/daysPerEra)*100 + int(inCentury/1461) - erasBack*400
	month, day = int(monthAndDay>>16), int(monthAndDay&0xffff/2141)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysInMonth returns the length of a month, numbered from 1.
func DaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// MakeDate is DaysFromCivil for fields that may not name a date in range.
func MakeDate(year, month, day int) (days int64, ok bool) {
	if year < -4713 || year > 5874897 || month < 1 || month > 12 || day < 1 || day > DaysInMonth(year, month) {
		return 0, false
	}
	days = DaysFromCivil(year, month, day)
	return days, days >= MinDate
}

// SplitTimestamp returns the date of a timestamp and the time since its midnight.
func SplitTimestamp(micros int64) (days, timeOfDay int64) {
	days, timeOfDay = micros/MicrosPerDay, micros%MicrosPerDay
	return days + timeOfDay>>63, timeOfDay + timeOfDay>>63&MicrosPerDay
}

// MakeTimestamp returns the time that is micros past a midnight, and whether it is in range.
func MakeTimestamp(days, micros int64) (int64, bool) {
	sum := Mul64(days, MicrosPerDay).Add(Int128From(micros))
	ts := int64(sum.Lo)
	return ts, sum.IsInt64() && ts >= MinTimestamp && ts <= MaxTimestamp
}

// IsInfiniteDate reports whether days is infinity or -infinity.
func IsInfiniteDate(days int64) bool { return days == DateInfinity || days == DateNegInfinity }

// IsInfiniteTimestamp reports whether micros is infinity or -infinity.
func IsInfiniteTimestamp(micros int64) bool {
	return micros == TimestampInfinity || micros == TimestampNegInfinity
}

// Weekday numbers the days of the week from Monday, as 0.
func Weekday(days int64) int64 { return (days%7 + 10) % 7 }

// ISOWeek returns the year and the week to which a date's Thursday belongs.
func ISOWeek(days int64) (year, week int) {
	thursday := days - Weekday(days) + 3
	year, _, _ = CivilFromDays(thursday)
	return year, int(thursday-DaysFromCivil(year, 1, 1))/7 + 1
}
