package function

import "slices"

// topics lists every definition. Of two overloads that suit a call equally, the earlier wins.
func topics() []topic {
	return []topic{
		{"Comparison", comparisons()},
		{"Arithmetic", slices.Concat(arithmetic(), bitwise())},
		{"Mathematics", slices.Concat(rounding(), mathematics())},
		{"Text", slices.Concat(textBasics(), textEditing(), quoting(), checks())},
		{"Patterns", slices.Concat(likePatterns(), regularExpressions())},
		{"Bytes, hashes and identifiers", binaryStrings()},
		{"Dates and times", slices.Concat(datetimeArithmetic(), extraction(), calendar(), constructors())},
		{"Time series", timeWindows()},
		{"Formatting", formatting()},
		{"Arrays and records", slices.Concat(arrays(), records(), series(), maintenance())},
		{"JSON", slices.Concat(jsonReading(), jsonBuilding())},
	}
}
