package infer

import "github.com/querndb/quern/internal/types"

// DateOrder says how to read a date such as 03/04/2024; "" refuses to.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// NoThousands is the Spelling.Thousands that a user gives to allow no such mark.
const NoThousands = 0xff

// A Spelling says how a column's values are written. Where it holds what a user
// gave, a zero field is left to inference.
type Spelling struct {
	// Decimal is the decimal mark; 0 is a point.
	Decimal   byte      `json:"decimal,omitempty"`
	Thousands byte      `json:"thousands,omitempty"`
	Order     DateOrder `json:"order,omitempty"`
	// Declared says that a user chose the type, so a value is read as a cast would
	// read it, even if that rounds it or drops its leading zeros.
	Declared bool `json:"declared,omitempty"`
}

// thousands returns the thousands mark to try with a decimal mark.
func (s Spelling) thousands(decimal byte) byte {
	switch s.Thousands {
	case 0:
		return '.' + ',' - decimal
	case NoThousands:
		return 0
	}
	return s.Thousands
}

// A Setting is what is known of a column besides its values.
type Setting struct {
	// Given is what the user said of the spelling.
	Given Spelling
	// Sampled says that some values have not been seen.
	Sampled bool
	// Mark is the decimal mark of the file's other columns, or 0.
	Mark byte
	// CommaSeparated says that commas are unlikely to be decimal marks.
	CommaSeparated bool
}

// DecimalMark returns the mark that the column's values are sure to have, or 0.
func (e *Evidence) DecimalMark() byte {
	switch left := asAnything &^ e.ruledOut; {
	case left == asPoint && e.numbers[0].scale > 0:
		return '.'
	case left == asComma && e.numbers[1].scale > 0:
		return ','
	}
	return 0
}

// Decide returns the narrowest type that holds every value seen, and how to read it.
func (e *Evidence) Decide(setting Setting) (types.Type, Spelling) {
	spelling := setting.Given
	switch {
	case !e.seen:
	case e.allows(asBool):
		return types.Bool, spelling
	case e.allows(asTime):
		return types.Time, spelling
	case e.allows(asDate):
		return e.decideDate(spelling)
	case e.allows(asNumber):
		if spelling.Decimal = e.chooseMark(setting); spelling.Decimal == 0 {
			break
		}
		numbers := e.numbers[0]
		if spelling.Decimal == ',' {
			numbers = e.numbers[1]
		}
		if numbers.traits&sawThousands != 0 {
			spelling.Thousands = spelling.thousands(spelling.Decimal)
		}
		numbers.traits |= e.traits
		return numbers.decide(setting.Sampled), spelling
	}
	return types.Text, spelling
}

func (e *Evidence) decideDate(spelling Spelling) (types.Type, Spelling) {
	switch {
	case !e.allows(asMonthFirst):
		spelling.Order = DayFirst
	case !e.allows(asDayFirst):
		spelling.Order = MonthFirst
	case e.traits&sawOpenDate != 0:
		return types.Text, spelling
	}
	switch {
	case e.traits&sawZone != 0 && e.traits&sawNoZone != 0:
		return types.Text, spelling
	case e.traits&sawZone != 0:
		return types.TimestampTZ, spelling
	case e.traits&sawTime != 0:
		return types.Timestamp, spelling
	}
	return types.Date, spelling
}

// chooseMark returns the decimal mark, or 0 if the values could mean two things.
func (e *Evidence) chooseMark(setting Setting) byte {
	point, comma := e.numbers[0], e.numbers[1]
	switch {
	case setting.Given.Decimal != 0:
		return setting.Given.Decimal
	case !e.allows(asComma): // 1.5 or 1,234,567, but perhaps the list 100,200,300
		if point.traits&(sawThousands|sawShortLead) == sawThousands && point.scale == 0 {
			return 0
		}
		return '.'
	case !e.allows(asPoint): // 1,5 or 1.234.567, but perhaps a list or an address
		isList := setting.CommaSeparated && (comma.scale != comma.leastScale || setting.Mark != ',')
		if isList || comma.scale == 0 && setting.Mark != ',' {
			return 0
		}
		return ','
	case comma.scale > 0: // 1,234
		return setting.Mark
	case point.scale > 0 && setting.Mark == ',': // 1.234
		return 0
	case setting.Mark == ',':
		return ','
	}
	return '.'
}

func (e *numberEvidence) decide(sampled bool) types.Type {
	isFloat := e.traits&sawBeyondFloat == 0
	digits := e.whole + e.scale
	switch {
	case !e.seen:
		return types.Text
	case e.traits&(sawExponent|sawNotFinite) != 0, digits > types.MaxPrecision:
		if isFloat && (e.scale > 0 || e.traits&(sawExponent|sawNotFinite) != 0) {
			return types.Float64
		}
		return types.Text
	case e.scale == 0 && e.traits&sawBeyondInt64 == 0:
		return types.Int64
	case isFloat && e.scale != e.leastScale && (sampled || e.scale > maxExactScale):
		return types.Float64
	case digits <= types.NarrowPrecision:
		return types.Decimal(types.NarrowPrecision, e.scale)
	}
	return types.Decimal(types.MaxPrecision, e.scale)
}
