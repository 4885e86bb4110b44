package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// varlenaHeader is added to the modifier of a type whose values vary in size.
const varlenaHeader = 4

// A declaredType is a bind.ColumnRule's Declared, for the tables that describe columns.
type declaredType struct {
	PostgresType
	// modifier is a length or a number of digits, or -1.
	modifier int
	// fields are those of an interval, as in " day to hour".
	fields string
}

func parseDeclared(declared string) (d declaredType, ok bool) {
	name, modifier, _ := strings.Cut(strings.Trim(declared, `")`), "(")
	if fields, isInterval := strings.CutPrefix(name, "interval"); isInterval {
		name, d.fields = "interval", fields
	}
	i := slices.IndexFunc(postgresTypes, func(t PostgresType) bool { return t.Name == name })
	if i < 0 {
		return d, false
	}
	d.PostgresType, d.modifier = postgresTypes[i], -1
	if n, err := strconv.Atoi(modifier); err == nil {
		d.modifier = n
	}
	return d, true
}

// String is what format_type gives.
func (d declaredType) String() string {
	name, zone := d.sqlName+d.fields, ""
	if d.category == "D" {
		at := strings.Index(name, " with")
		name, zone = name[:at], name[at:]
	}
	if d.modifier >= 0 {
		name += fmt.Sprintf("(%d)", d.modifier)
	}
	return name + zone
}

// standard returns the columns of information_schema.columns that it decides.
func (d declaredType) standard() record {
	r := record{"data_type": d.sqlName, "udt_name": d.Name, "full_data_type": d.String()}
	switch {
	case d.modifier < 0:
	case d.Type.Kind == types.KindText:
		r["character_maximum_length"], r["character_octet_length"] = d.modifier, d.modifier*utf8.UTFMax
	default:
		r["datetime_precision"] = d.modifier
	}
	return r
}

// describeColumn is DescribeType for the type that a column was declared with. An
// interval is described without its modifiers.
func describeColumn(column planner.ColumnDefinition) (oid uint32, size int16, modifier int32) {
	d, ok := parseDeclared(column.Declared)
	switch {
	case !ok || d.Type.Kind == types.KindInterval:
		return DescribeType(column.Type)
	case d.modifier >= 0 && d.Type.Kind == types.KindText:
		d.modifier += varlenaHeader
	}
	return d.OID, d.Size, int32(d.modifier)
}
