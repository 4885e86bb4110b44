package template

import (
	"cmp"
	"slices"
	"strings"
)

// A field is a part of a date or time that a template can read.
type field uint8

const (
	noField field = iota
	fieldYear
	fieldShortYear
	fieldCentury
	fieldQuarter
	fieldMonth
	fieldWeek
	fieldISOWeek
	fieldWeekOfMonth
	fieldDayOfYear
	fieldISODayOfYear
	fieldDay
	fieldWeekday
	fieldISOWeekday
	fieldJulianDay
	fieldHour24
	fieldHour12
	fieldMinute
	fieldSecond
	fieldSecondOfDay
	fieldMicrosecond
	fieldZoneHour
	fieldZoneMinute
	fieldMeridiem
	fieldEra
	fieldZoneSign
	fieldCount
)

// fieldNames has the keyword that stands for each field.
var fieldNames = strings.Fields("none YYYY YY CC Q MM WW IW W DDD IDDD DD D ID J HH24 HH12 MI SS SSSS US TZH TZM PM BC sign")

// digitsOf gives the width of each numeric keyword, for when no separator follows it.
var digitsOf = map[string]int{
	"YYYY": 4, "YYY": 3, "YY": 2, "Y": 1, "IYYY": 4, "IYY": 3, "IY": 2, "I": 1, "CC": 2, "Q": 1, "MM": 2, "WW": 2, "IW": 2, "W": 1,
	"DDD": 3, "IDDD": 3, "DD": 2, "D": 1, "ID": 1, "J": 7, "HH24": 2, "HH12": 2, "HH": 2, "MI": 2, "SS": 2, "SSSS": 5, "SSSSS": 5,
	"MS": 3, "US": 6, "FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6, "TZH": 3, "TZM": 2,
}

// sharedFields maps keywords to the field that they set, where that is not their own.
var sharedFields = map[string]string{
	"YYY": "YY", "Y": "YY", "IYYY": "YYYY", "IYY": "YY", "IY": "YY", "I": "YY", "HH": "HH12", "SSSSS": "SSSS",
	"MS": "US", "FF1": "US", "FF2": "US", "FF3": "US", "FF4": "US", "FF5": "US", "FF6": "US",
}

// withField returns t with what its keyword says of a number.
func (t token) withField() token {
	if t.digits = digitsOf[t.keyword]; t.digits > 0 {
		t.field = field(slices.Index(fieldNames, cmp.Or(sharedFields[t.keyword], t.keyword)))
	}
	return t
}
