package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A variable is a name for a value of the current row.
type variable struct {
	name  string
	value *expr.Expr
}

// A table is a FROM item that a name can qualify.
type table struct {
	name    string
	columns []variable
	// node emits the columns. It is nil for the alias of a USING clause.
	node *plan.Node
	// row is the table as one value, once something has asked for that.
	row *expr.Expr
	// time is the column that a time_column option names, or nil.
	time *expr.Expr
}

// A namespace is the names that some FROM items offer.
type namespace struct {
	tables []*table
	// columns need no qualifier, and are what * selects.
	columns []variable
}

// plus returns the names of both n and other.
func (n namespace) plus(other namespace) namespace {
	for _, t := range other.tables {
		if t.name != "" && n.table(t.name) != nil {
			fail(nowhere, sqlerr.DuplicateAlias, "table name %q specified more than once", t.name)
		}
	}
	return namespace{slices.Concat(n.tables, other.tables), slices.Concat(n.columns, other.columns)}
}

func (n namespace) table(name string) *table {
	for _, t := range n.tables {
		if t.name == name {
			return t
		}
	}
	return nil
}

// A scope is what the names mean at some place in a query.
type scope struct {
	namespace
	parent *scope
	// block is the SELECT that the place is in; nil in a scope that only holds CTEs.
	block *block
	ctes  []*cte
	// outputs are the select list's names, where an expression may fall back on them.
	outputs []variable
}

// lookup finds the variable with a name, or returns nil.
func lookup(variables []variable, name string, at location) *expr.Expr {
	var found *expr.Expr
	for _, v := range variables {
		if v.name != name {
			continue
		}
		if found != nil {
			fail(at, sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name)
		}
		found = v.value
	}
	return found
}

// lookupOutput is lookup in a select list, which may name one value twice.
func lookupOutput(outputs []variable, name, clause string, at location) *expr.Expr {
	var found *expr.Expr
	for _, v := range outputs {
		if v.name != name {
			continue
		}
		if found != nil && !found.Equal(v.value) {
			fail(at, sqlerr.AmbiguousColumn, "%s %q is ambiguous", clause, name)
		}
		found = v.value
	}
	return found
}

// findColumn resolves a name without a qualifier, or returns nil.
func (s *scope) findColumn(name string, at location) *expr.Expr {
	for ; s != nil; s = s.parent {
		if e := lookup(s.columns, name, at); e != nil {
			s.block.references++
			return e
		}
	}
	return nil
}

// findTable resolves a qualifier, or returns nil.
func (s *scope) findTable(name string) *table {
	for ; s != nil; s = s.parent {
		if t := s.table(name); t != nil {
			s.block.references++
			return t
		}
	}
	return nil
}

// withoutSchema drops the database and the schema that may precede a table's name.
func (s *scope) withoutSchema(path []string) []string {
	if len(path) > 3 && path[0] == DatabaseName {
		path = path[1:]
	}
	if len(path) > 2 && s.findTable(path[0]) == nil && s.findTable(path[1]) != nil {
		return path[1:]
	}
	return path
}

// column binds a column reference. Names after the column's select members of a struct.
func (b *binder) column(s *scope, ref *pg.ColumnRef) *expr.Expr {
	at, path := ref.Location, s.withoutSchema(names(ref.Fields))
	if ref.Fields[len(ref.Fields)-1].GetAStar() != nil {
		return b.rowOf(b.star(s, ref), at)
	}
	var e *expr.Expr
	if len(path) > 1 {
		if t := s.findTable(path[0]); t != nil {
			if e = lookup(t.columns, path[1], at); e == nil {
				err := sqlerr.New(sqlerr.UndefinedColumn, "column %s.%s does not exist", path[0], path[1])
				raise(at, suggest(err, "column", path[1], variableNames(t.columns)))
			}
			path = path[1:]
		} else if e = s.findColumn(path[0], at); e == nil || e.Type.Kind != types.KindStruct {
			s.missingTable(path[0], at)
		}
	} else {
		e = b.bareName(s, path[0], at)
	}
	for _, member := range path[1:] {
		e = b.field(e, member, at)
	}
	return e
}

func (b *binder) bareName(s *scope, name string, at location) *expr.Expr {
	if e := s.findColumn(name, at); e != nil {
		return e
	}
	if t := s.findTable(name); t != nil {
		return b.rowOf(t, at)
	}
	if s.block.clause == orderByClause {
		if e := lookupOutput(s.outputs, name, "ORDER BY", at); e != nil {
			return e
		}
	}
	var known []string
	for ; s != nil; s = s.parent {
		known = append(known, variableNames(s.columns)...)
	}
	raise(at, suggest(sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", name), "column", name, known))
	return nil
}

func (s *scope) missingTable(name string, at location) {
	var known []string
	for ; s != nil; s = s.parent {
		for _, t := range s.tables {
			known = append(known, t.name)
		}
	}
	raise(at, suggest(sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", name), "table", name, known))
}

// star resolves * or name.* to the columns that it selects.
func (b *binder) star(s *scope, ref *pg.ColumnRef) *table {
	path := s.withoutSchema(names(ref.Fields))
	switch len(path) {
	case 1:
		if len(s.tables) == 0 {
			fail(ref.Location, sqlerr.SyntaxError, "SELECT * with no tables specified is not valid")
		}
		return &table{columns: s.columns}
	case 2:
		if t := s.findTable(path[0]); t != nil {
			return t
		}
		if e := s.findColumn(path[0], ref.Location); e == nil || e.Type.Kind != types.KindStruct {
			s.missingTable(path[0], ref.Location)
		}
	}
	record := b.column(s, &pg.ColumnRef{Fields: ref.Fields[:len(ref.Fields)-1], Location: ref.Location})
	return &table{columns: b.members(record, ref.Location)}
}

// rowOf returns a whole row of t as a struct. It is computed where the table is
// read, so that an outer join pads it with NULL rather than with a row of NULLs.
func (b *binder) rowOf(t *table, at location) *expr.Expr {
	if t.row != nil {
		return t.row
	}
	fields, values := make([]types.Field, len(t.columns)), make([]*expr.Expr, len(t.columns))
	for i, v := range t.columns {
		fields[i], values[i] = types.Field{Name: v.name, Type: v.value.Type}, v.value
	}
	t.row = b.cast(b.call(at, "row", values...), types.Struct(fields...), at)
	if t.node != nil {
		row := plan.Assignment{Column: b.namer.Column(t.name, t.row.Type), Expr: t.row}
		*t.node = *plan.New(&plan.Project{Out: append(plan.Pass(t.node.Columns()...), row)}, new(*t.node))
		t.row = row.Column.Ref()
	}
	return t.row
}

func variableNames(variables []variable) []string {
	result := make([]string, len(variables))
	for i, v := range variables {
		result[i] = v.name
	}
	return result
}

func variablesOf(columns []plan.Column) []variable {
	variables := make([]variable, len(columns))
	for i, c := range columns {
		variables[i] = variable{c.Name, c.Ref()}
	}
	return variables
}
