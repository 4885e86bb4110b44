package bind

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// NoSequences is the hint for a column that would number its rows.
const NoSequences = "There are no sequences. Use uuid DEFAULT gen_random_uuid(), or number the rows as they are inserted."

// maxTextLength is PostgreSQL's bound on the n of varchar(n).
const maxTextLength = 10 << 20

var serialTypes = strings.Fields("serial bigserial smallserial serial2 serial4 serial8")

// ColumnType returns the type of a column, and its ColumnRule.Declared: a name as pg_type
// has it with any modifier, such as varchar(10), or an interval with its fields.
func ColumnType(n *pg.TypeName) (_ types.Type, declared string, err error) {
	defer catch(&err)
	if name := lastName(n.Names); slices.Contains(serialTypes, name) {
		raise(n.Location, sqlerr.Unsupported("type %s", name).WithHint(NoSequences))
	}
	t := resolveType(n)
	if declared = t.declaration(); t.dimensions == 0 {
		return t.base, declared, nil
	}
	switch {
	case t.dimensions > maxDimensions:
		fail(t.at, sqlerr.ProgramLimitExceeded, "number of array dimensions exceeds the maximum allowed (%d)", maxDimensions)
	case declared != "" && declared != "varchar":
		raise(t.at, sqlerr.Unsupported("an array of %s as a column", declared).WithHint("Use %s[].", t.base))
	}
	list := t.base
	for range t.dimensions {
		list = types.List(list)
	}
	return list, "", nil
}

func (t typeName) declaration() string {
	isText := t.base.Kind == types.KindText
	switch {
	case t.name == "char":
		return `"char"`
	case t.name == "jsonb", len(t.modifiers) == 0 && (t.name == "varchar" || t.name == "bpchar"):
		return t.name
	case t.name == "numeric", len(t.modifiers) == 0:
		return ""
	case t.name == "interval":
		return t.intervalDeclaration()
	case len(t.modifiers) > 1 || t.modifiers[0] < 0 || isText && (t.modifiers[0] == 0 || t.modifiers[0] > maxTextLength):
		fail(t.at, sqlerr.InvalidParameterValue, "invalid type modifier for type %q", t.name)
	case !isText:
		t.modifiers[0] = min(t.modifiers[0], 6)
	}
	return fmt.Sprintf("%s(%d)", t.name, t.modifiers[0])
}

// allIntervalFields is the first modifier of interval(p).
const allIntervalFields = 1<<15 - 1

func (t typeName) intervalDeclaration() string {
	var units []string
	for _, field := range slices.Backward(intervalFields) {
		if mask := t.modifiers[0]; mask&field.bit != 0 && mask != allIntervalFields {
			units = append(units, field.unit)
		}
	}
	declared := "interval"
	if len(units) > 0 {
		declared += " " + units[0]
	}
	if len(units) > 1 {
		declared += " to " + units[len(units)-1]
	}
	if len(t.modifiers) > 1 {
		declared += fmt.Sprintf("(%d)", min(t.modifiers[1], 6))
	}
	return declared
}
