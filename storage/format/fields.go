package format

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

var (
	declaration = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"\s*|([^\s",]+)\s+)` + // the name
		`([A-Za-z][A-Za-z0-9 ]*)(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?\s*(\[\])?\s*(?:,|$)`)

	typeNames = map[string]types.Type{
		"boolean": types.Bool, "bool": types.Bool,
		"smallint": types.Int16, "int2": types.Int16,
		"integer": types.Int32, "int": types.Int32, "int4": types.Int32,
		"bigint": types.Int64, "int8": types.Int64,
		"real": types.Float32, "float4": types.Float32,
		"double precision": types.Float64, "double": types.Float64, "float8": types.Float64, "float": types.Float64,
		"numeric": types.Numeric, "decimal": types.Numeric,
		"date": types.Date, "interval": types.Interval,
		"time": types.Time, "time without time zone": types.Time,
		"timestamp": types.Timestamp, "timestamp without time zone": types.Timestamp,
		"timestamptz": types.TimestampTZ, "timestamp with time zone": types.TimestampTZ,
		"text": types.Text, "varchar": types.Text,
		"bytea": types.Bytes, "uuid": types.UUID, "json": types.JSON, "jsonb": types.JSON,
	}
)

// Fields returns an option that declares columns, as in 'id int, "Unit price"
// numeric(9,2)'; nil if it was not given. Names keep their letter case.
func (o *Options) Fields(names ...string) []types.Field {
	text, found := o.Text(names...)
	var fields []types.Field
	for found && (fields == nil || text != "") {
		parts := declaration.FindStringSubmatch(text)
		if parts == nil {
			o.Refuse(names[0], "must list columns and their types, as in 'id bigint, code text', not %q", text)
			return nil
		}
		name := strings.ReplaceAll(parts[1], `""`, `"`) + parts[2]
		t, ok := namedType(parts[3], parts[4], parts[5])
		if !ok {
			o.Refuse(names[0], "has an unknown type in %q", strings.Trim(parts[0], " ,"))
			return nil
		}
		if slices.ContainsFunc(fields, func(f types.Field) bool { return f.Name == name }) {
			o.Refuse(names[0], "names the column %q twice", name)
		}
		if parts[6] != "" {
			t = types.List(t)
		}
		fields, text = append(fields, types.Field{Name: name, Type: t}), text[len(parts[0]):]
	}
	return fields
}

func namedType(name, precision, scale string) (types.Type, bool) {
	t, ok := typeNames[strings.ToLower(strings.Join(strings.Fields(name), " "))]
	if precision == "" {
		return t, ok
	}
	// Both are digits, and too many of them give a number that is refused below.
	p, _ := strconv.Atoi(precision)
	s, _ := strconv.Atoi(scale)
	return types.Decimal(p, s), t.Kind == types.KindDecimal && p >= 1 && p <= types.MaxPrecision && s <= p
}

// NoSuchColumn is the error for an option that names a column which the files lack.
func NoSuchColumn(option, column string) error {
	return sqlerr.New(sqlerr.UndefinedColumn, "option %q names the column %q, which does not exist", option, column)
}
