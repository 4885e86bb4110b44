package bind

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A Change is a bound INSERT, UPDATE, DELETE or COPY FROM.
type Change struct {
	// Result is the input of a plan.Modify: the new row unless this is a DELETE, and
	// then the old row's id in an UPDATE or a DELETE.
	*Result
	Table *plan.Table
	// Unreadable says that the new rows have values that the user may not read.
	Unreadable bool
}

// Modify binds an INSERT, an UPDATE or a DELETE.
func Modify(ctx context.Context, statement *pg.Node, catalog Catalog, session Session) (_ *Change, err error) {
	defer catch(&err)
	b := newBinder(ctx, catalog, session)
	if len(session.ParameterRows) > 0 && !isPlainValues(statement.GetInsertStmt()) {
		b.tabulateParameters(statement)
	}
	return b.modify(statement), nil
}

func (b *binder) modify(statement *pg.Node) *Change {
	switch n := statement.Node.(type) {
	case *pg.Node_InsertStmt:
		return b.insert(n.InsertStmt)
	case *pg.Node_UpdateStmt:
		return b.update(n.UpdateStmt)
	default:
		return b.delete(statement.GetDeleteStmt())
	}
}

// A destination is the table that a statement changes.
type destination struct {
	name  Name
	table *plan.Table
	slots []*slot
	// barred is as in Relation.
	barred map[int]error
}

func (b *binder) destination(n *pg.RangeVar, privilege string) *destination {
	name, err := NameOf(n)
	if err != nil {
		raise(n.Location, err)
	}
	catalog, ok := b.catalog.(WritableCatalog)
	if !ok {
		refuse(n.Location, "%s", privilege)
	}
	found, err := catalog.Target(b.ctx, name, privilege)
	switch {
	case err != nil:
		raise(n.Location, err)
	case found == nil:
		err := sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.String())
		raise(n.Location, suggest(err, "table", name.Name, b.catalog.Names(b.ctx, name.Schema)))
	case found.Table == nil || found.Table.Native == nil:
		err := sqlerr.New(sqlerr.WrongObjectType, "cannot change %q, which is not a native table", name.String())
		raise(n.Location, err.WithHint("Copy it into one with CREATE TABLE AS."))
	}
	d := &destination{name: name, table: found.Table, barred: found.Barred}
	for i, field := range d.table.Fields {
		var rule ColumnRule
		if found.Rules != nil {
			rule = found.Rules[i]
		}
		d.slots = append(d.slots, newSlot(field, rule))
		d.slots[i].notNull = d.table.Native.Fields[i].NotNull
	}
	return d
}

// find returns the index of the column that a statement names.
func (d *destination) find(name string, at location) int {
	i := slices.IndexFunc(d.slots, func(s *slot) bool { return s.Name == name })
	if i < 0 {
		var known []string
		for _, s := range d.slots {
			known = append(known, s.Name)
		}
		err := sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, d.name.Name)
		raise(at, suggest(err, "column", name, known))
	}
	return i
}

// listed returns the indexes of a list of columns or, if it is empty, of all.
func (d *destination) listed(list []*pg.Node) (indexes []int) {
	seen := make([]bool, len(d.slots))
	for _, n := range list {
		name, at := n.GetString_().GetSval(), nowhere
		if target := n.GetResTarget(); target != nil {
			name, at = wholeColumn(target), target.Location
		}
		i := d.find(name, at)
		if seen[i] {
			fail(at, sqlerr.DuplicateColumn, "column %q specified more than once", name)
		}
		indexes, seen[i] = append(indexes, i), true
	}
	for i := 0; len(list) == 0 && i < len(d.slots); i++ {
		indexes = append(indexes, i)
	}
	return indexes
}

func wholeColumn(target *pg.ResTarget) string {
	if len(target.Indirection) > 0 {
		refuse(target.Location, "assigning to a part of a column")
	}
	return target.Name
}

func refuseReturning(list []*pg.Node) {
	if len(list) > 0 {
		refuse(locate(list[0]), "RETURNING")
	}
}

// change computes values, which are the input of a Modify, over node.
func (b *binder) change(d *destination, node *plan.Node, values []*expr.Expr) *Change {
	o := &output{}
	for i, e := range values {
		name := "row"
		if len(values) >= len(d.slots) && i < len(d.slots) {
			name = d.slots[i].Name
		}
		o.targets = append(o.targets, variable{name, e})
	}
	return &Change{Result: b.result(b.project(node, o)), Table: d.table}
}

// A parameterTable holds Session.ParameterRows as a relation, whose columns $n reads.
type parameterTable struct {
	node   *plan.Node
	values []plan.Column
	// number counts the rows.
	number plan.Column
}

// tabulateParameters lets one plan serve every row of parameters.
func (b *binder) tabulateParameters(statement *pg.Node) {
	rows := b.session.ParameterRows
	session := b.session
	session.ParameterRows, session.Parameters, session.Describe = nil, slices.Clone(rows[0]), true
	for i := range session.Parameters {
		session.Parameters[i].Value = types.Null
	}
	inferred := newBinder(b.ctx, b.catalog, session).modify(statement).Parameters
	if len(inferred) > len(rows[0]) {
		fail(nowhere, sqlerr.UndefinedParameter, "there is no parameter $%d", len(inferred))
	}

	values := &plan.Values{Rows: make([][]*expr.Expr, len(rows))}
	column := make([]*expr.Expr, len(rows))
	for j, t := range inferred {
		for i, row := range rows {
			column[i] = b.typedParameter(row[j], t, i)
		}
		for i, e := range b.unify(nowhere, column...) {
			values.Rows[i] = append(values.Rows[i], e)
		}
		values.Out = append(values.Out, b.namer.Column("parameter", values.Rows[0][j].Type))
	}
	for i := range values.Rows {
		values.Rows[i] = append(values.Rows[i], bigint(int64(i)))
	}
	b.parameterTable = &parameterTable{plan.New(values), slices.Clone(values.Out), b.namer.Column("number", types.Int64)}
	values.Out = append(values.Out, b.parameterTable.number)
}

func (b *binder) typedParameter(p Parameter, inferred types.Type, row int) *expr.Expr {
	defer func() { amend(recover(), prefix("row %d of the parameters", row+1)) }()
	switch e := expr.Constant(p.Type, p.Value); {
	case p.Type.Kind != types.KindUnknown:
		return e
	case inferred.Kind == types.KindDecimal: // it keeps the scale that it is written with
		return b.fold(b.call(nowhere, "numeric", e))
	default:
		return b.cast(e, inferred, nowhere)
	}
}

// forEachParameterRow repeats node, which may read the parameters, for each row of them.
func (b *binder) forEachParameterRow(node *plan.Node) *plan.Node {
	if b.parameterTable == nil {
		return node
	}
	return plan.New(&plan.Join{Lateral: true}, b.parameterTable.node, node)
}
