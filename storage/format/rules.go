package format

import (
	"encoding/json"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// rulesOption is set on a table that COPY FROM reads.
const rulesOption = "rules"

// A Rule is what the values of a loaded column must satisfy. A reader enforces it,
// because only that knows where a row is.
type Rule struct {
	NotNull   bool `json:"not_null,omitempty"`
	MaxLength int  `json:"max_length,omitempty"`
}

// Declare gives a table the fields that COPY FROM reads, and their rules.
func Declare(table *plan.Table, fields []plan.LoadedField) error {
	rules := make([]Rule, len(fields))
	for i, f := range fields {
		table.Fields, rules[i] = append(table.Fields, f.Field), Rule{f.NotNull, f.MaxLength}
	}
	encoded, err := json.Marshal(rules)
	table.Options = map[string]string{rulesOption: string(encoded)}
	return err
}

// RulesOf returns the rule of each field, or nil unless the table went through Declare.
func RulesOf(table *plan.Table) (rules []Rule, err error) {
	encoded, ok := table.Options[rulesOption]
	if ok && (json.Unmarshal([]byte(encoded), &rules) != nil || len(rules) != len(table.Fields)) {
		return nil, sqlerr.New(sqlerr.Internal, "the plan does not describe the columns of %q", table.Name)
	}
	return rules, nil
}

// Check returns the first row of v that breaks the rule, and how.
func (r Rule) Check(v *vector.Vector) (row int, err error) {
	for row = 0; r.NotNull && v.MayHaveNulls() && row < v.Len(); row++ {
		if v.IsNull(row) {
			return row, sqlerr.New(sqlerr.NotNullViolation, "null value violates not-null constraint")
		}
	}
	for row = 0; r.MaxLength > 0 && row < v.Len(); row++ {
		if err := function.CheckLength(v.Peek(row).Str(), r.MaxLength); err != nil {
			return row, err
		}
	}
	return 0, nil
}
