package bind

import (
	"maps"
	"math/bits"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// plainTypes are the types whose casts do nothing but convert, by the parser's names.
var plainTypes = map[string]types.Type{
	"bool": types.Bool, "int2": types.Int16, "int4": types.Int32, "int8": types.Int64,
	"float4": types.Float32, "float8": types.Float64, "date": types.Date,
	"text": types.Text, "name": types.Text, "bytea": types.Bytes, "uuid": types.UUID, "json": types.JSON,
	"oid": types.Int64,
}

// modifiedTypes are the others: their casts may also round, cut or normalize.
var modifiedTypes = map[string]types.Type{
	"numeric": types.Numeric, "varchar": types.Text, "bpchar": types.Text, "char": types.Text, "jsonb": types.JSON,
	"time": types.Time, "timestamp": types.Timestamp, "timestamptz": types.TimestampTZ, "interval": types.Interval,
}

// missingTypes are PostgreSQL's, and not supported.
var missingTypes = strings.Fields(`timetz bit varbit money inet cidr macaddr xml regclass regtype regproc point line lseg box
	path polygon circle tsvector tsquery jsonpath int4range int8range numrange daterange tsrange tstzrange record`)

// A typeName is a type as a cast spells it.
type typeName struct {
	name      string
	base      types.Type
	modifiers []int64
	// dimensions counts the [] after it.
	dimensions int
	at         location
}

func resolveType(n *pg.TypeName) typeName {
	t := typeName{name: lastName(n.Names), dimensions: len(n.ArrayBounds), at: n.Location}
	base, plain := plainTypes[t.name]
	if !plain {
		base = modifiedTypes[t.name]
	}
	for _, modifier := range n.Typmods {
		value := modifier.GetAConst().GetIval()
		if value == nil || plain || t.name == "jsonb" {
			fail(t.at, sqlerr.SyntaxError, "invalid type modifier for type %q", t.name)
		}
		t.modifiers = append(t.modifiers, int64(value.Ival))
	}
	switch {
	case n.Setof || slices.Contains(missingTypes, t.name):
		refuse(t.at, "type %s", t.name)
	case base.Kind == types.KindUnknown || len(n.Names) > 1 && names(n.Names)[0] != "pg_catalog":
		known := slices.Concat(slices.Sorted(maps.Keys(plainTypes)), slices.Sorted(maps.Keys(modifiedTypes)), []string{"integer", "bigint", "boolean"})
		err := sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", strings.Join(names(n.Names), "."))
		raise(t.at, suggest(err, "type", t.name, known))
	case t.name == "numeric" && len(t.modifiers) > 0:
		base = numericType(t.modifiers, t.at)
	}
	t.base = base
	return t
}

func numericType(modifiers []int64, at location) types.Type {
	precision, scale := modifiers[0], append(modifiers, 0)[1]
	switch {
	case len(modifiers) > 2 || precision < 1:
		fail(at, sqlerr.InvalidParameterValue, "invalid NUMERIC type modifier")
	case precision > types.MaxPrecision:
		refuse(at, "a numeric precision above %d", types.MaxPrecision)
	case scale < 0 || scale > precision:
		refuse(at, "a numeric scale outside 0 to its precision")
	}
	return types.Decimal(int(precision), int(scale))
}

func (b *binder) typeCast(s *scope, n *pg.TypeCast) *expr.Expr {
	if e := b.objectCast(s, n); e != nil {
		return e
	}
	t := resolveType(n.TypeName)
	if array := n.Arg.GetAArrayExpr(); array != nil && t.dimensions > 0 {
		return b.arrayOf(s, array, t)
	}
	return b.castTo(b.expr(s, n.Arg), t)
}

// arrayOf binds ARRAY[…]::t by casting each element, so they need no common type.
func (b *binder) arrayOf(s *scope, n *pg.A_ArrayExpr, t typeName) *expr.Expr {
	if len(n.Elements) == 0 {
		return expr.Constant(types.List(t.base), types.NestedValue(types.List(t.base)))
	}
	elements := make([]*expr.Expr, len(n.Elements))
	for i, element := range n.Elements {
		if inner := element.GetAArrayExpr(); inner != nil {
			elements[i] = b.arrayOf(s, inner, t)
			continue
		}
		e := b.expr(s, element)
		t.dimensions = depthOf(e.Type)
		elements[i] = b.castTo(e, t)
	}
	return b.call(n.Location, "array", elements...)
}

func depthOf(t types.Type) int {
	if t.Kind != types.KindList {
		return 0
	}
	return 1 + depthOf(t.Elem())
}

func (b *binder) castTo(e *expr.Expr, t typeName) *expr.Expr {
	switch {
	case t.dimensions > 0:
		return b.castToArray(e, t)
	case t.name == "char":
		return b.call(t.at, "left", b.cast(e, types.Text, t.at), integer(1))
	case t.name == "jsonb", t.name == "numeric" && len(t.modifiers) == 0:
		b.inferParameter(e, t.base)
		return b.call(t.at, t.name, e)
	case t.name == "numeric", len(t.modifiers) == 0:
		return b.cast(e, t.base, t.at)
	case t.name == "interval":
		return b.castToInterval(e, t)
	case len(t.modifiers) > 1 || t.modifiers[0] < 0 || t.modifiers[0] == 0 && t.base.Kind == types.KindText:
		fail(t.at, sqlerr.InvalidParameterValue, "invalid type modifier for type %q", t.name)
	case t.base.Kind == types.KindText:
		return b.call(t.at, t.name, b.cast(e, types.Text, t.at), integer(t.modifiers[0]))
	}
	return b.call(t.at, "round_seconds", b.cast(e, t.base, t.at), integer(min(t.modifiers[0], 6)))
}

// castToArray casts to t[]. As in PostgreSQL, the value decides the number of dimensions.
func (b *binder) castToArray(e *expr.Expr, t typeName) *expr.Expr {
	if len(t.modifiers) > 0 && t.name != "numeric" {
		refuse(t.at, "a cast to an array of %s with a modifier", t.name)
	}
	dimensions := depthOf(e.Type)
	if e.Type.Kind == types.KindUnknown {
		literal := strings.TrimSpace(e.Value.Str())
		dimensions = strings.Count(literal[:len(literal)-len(strings.TrimLeft(literal, "{ "))], "{")
	}
	if dimensions > maxDimensions {
		fail(t.at, sqlerr.ProgramLimitExceeded, "number of array dimensions exceeds the maximum allowed (%d)", maxDimensions)
	}
	to := t.base
	for range max(dimensions, 1) {
		to = types.List(to)
	}
	return b.cast(e, to, t.at)
}

const maxDimensions = 6

// intervalFields are the bits of an interval's first modifier, finest first.
var intervalFields = []struct {
	bit  int64
	unit string
}{{1 << 12, "second"}, {1 << 11, "minute"}, {1 << 10, "hour"}, {1 << 3, "day"}, {1 << 1, "month"}, {1 << 2, "year"}}

// castToInterval casts to a type such as INTERVAL DAY TO HOUR. Its finest field is
// the unit of a bare number, and anything finer is dropped.
func (b *binder) castToInterval(e *expr.Expr, t typeName) *expr.Expr {
	mask, unit := t.modifiers[0], "second"
	for _, field := range slices.Backward(intervalFields) {
		if mask&field.bit != 0 {
			unit = field.unit
		}
	}
	if e.Type.Kind == types.KindUnknown && !e.Value.IsNull() {
		literal := strings.TrimSpace(e.Value.Str())
		words := strings.Fields(literal)
		isNumber := func(s string) bool { return strings.Trim(strings.TrimLeft(s, "+-"), "0123456789.") == "" }
		switch {
		case len(words) == 2 && isNumber(words[0]) && isNumber(words[1]) && unit == "hour":
			literal = words[0] + " day " + words[1] + " hour"
		case len(words) > 0 && isNumber(words[len(words)-1]):
			literal += " " + unit
		case unit == "second" && bits.OnesCount64(uint64(mask)) == 2 && len(words) == 1 && strings.Count(literal, ":") == 1:
			literal = strings.Replace(literal, ":", " minute "+literal[:len(literal)-len(strings.TrimLeft(literal, "-"))], 1) + " second"
		}
		e = expr.Constant(types.Unknown, types.StringValue(literal))
	}
	e = b.cast(e, types.Interval, t.at)
	switch {
	case len(t.modifiers) > 1:
		return b.call(t.at, "round_seconds", e, integer(min(t.modifiers[1], 6)))
	case unit == "second":
		return e
	case e.Op == expr.OpConstant && !e.Value.IsNull():
		return expr.Constant(e.Type, types.DurationValue(truncate(e.Value.Duration(), unit)))
	}
	return b.call(t.at, "date_trunc", text(unit), e)
}

func truncate(d types.Duration, unit string) types.Duration {
	switch step := types.UnitNamed(unit).Length(); {
	case step.Months > 0:
		return types.Duration{Months: d.Months - d.Months%step.Months}
	case step.Days > 0:
		d.Micros = 0
	default:
		d.Micros -= d.Micros % step.Micros
	}
	return d
}
