package function

import "slices"

// topics lists every definition. Of two overloads that suit a call equally, the earlier wins.
func topics() []topic {
	return []topic{
		{"Comparison", comparisons()},
		{"Arithmetic", arithmetic()},
		{"Text", slices.Concat(textBasics())},
		{"Patterns", slices.Concat(likePatterns())},
		{"Dates and times", slices.Concat(datetimeArithmetic(), extraction())},
	}
}
