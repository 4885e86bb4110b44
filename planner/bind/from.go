package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/syntax"
)

// A source is a bound FROM item.
type source struct {
	namespace
	node  *plan.Node
	order []plan.SortKey
}

// from binds a FROM clause, and puts its names in s.
func (b *binder) from(s *scope, items []*pg.Node) *plan.Node {
	if len(items) == 0 {
		return oneRow()
	}
	if len(items) > syntax.MaxDepth {
		fail(nowhere, sqlerr.StatementTooComplex, "FROM can have at most %d items", syntax.MaxDepth)
	}
	var node *plan.Node
	for _, n := range items {
		laterals := b.laterals
		item := b.fromItem(s, n)
		s.namespace = s.plus(item.namespace)
		if node == nil {
			node, s.block.inputOrder = item.node, item.order
		} else {
			node, s.block.inputOrder = plan.New(&plan.Join{Lateral: b.laterals != laterals}, node, item.node), nil
		}
	}
	return node
}

// fromItem binds one item. The names in s are those of the items before it.
func (b *binder) fromItem(s *scope, n *pg.Node) source {
	references := s.block.references
	defer func() {
		if s.block.references != references && n.GetJoinExpr() == nil {
			b.laterals++
		}
	}()
	switch item := n.Node.(type) {
	case *pg.Node_RangeVar:
		return aliased(b.named(s, item.RangeVar), item.RangeVar.Relname, item.RangeVar.Alias)
	case *pg.Node_RangeSubselect:
		outer := s.parent
		if item.RangeSubselect.Lateral {
			defer s.block.enter(clause{name: "the FROM clause of their own query level"})()
			outer = s
		}
		return aliased(b.query(item.RangeSubselect.Subquery.GetSelectStmt(), outer), "", item.RangeSubselect.Alias)
	case *pg.Node_RangeFunction:
		return b.tableFunction(s, item.RangeFunction)
	case *pg.Node_JoinExpr:
		return b.join(s, item.JoinExpr)
	case *pg.Node_RangeTableSample:
		refuse(locate(n), "TABLESAMPLE")
	case *pg.Node_RangeTableFunc:
		refuse(locate(n), "XMLTABLE")
	}
	refuse(locate(n), "JSON_TABLE")
	return source{}
}

// aliased makes r a FROM item under its alias, or else under name.
func aliased(r *relation, name string, alias *pg.Alias) source {
	t := &table{name: name, columns: variablesOf(r.columns), node: r.node}
	if r.timeColumn != "" {
		t.time = lookup(t.columns, r.timeColumn, nowhere)
	}
	t.rename(alias)
	return source{namespace{[]*table{t}, t.columns}, r.node, r.order}
}

func (t *table) rename(alias *pg.Alias) {
	if alias == nil {
		return
	}
	t.name = alias.Aliasname
	if len(alias.Colnames) > len(t.columns) {
		fail(nowhere, sqlerr.InvalidColumnReference, "table %q has %d columns available but %d columns specified",
			t.name, len(t.columns), len(alias.Colnames))
	}
	for i, name := range names(alias.Colnames) {
		t.columns[i].name = name
	}
}

// NameOf returns the name of a relation as a statement wrote it.
func NameOf(n *pg.RangeVar) (Name, error) {
	if n.Catalogname != "" && n.Catalogname != DatabaseName {
		return Name{}, sqlerr.Unsupported("a reference to another database (%s)", n.Catalogname).At(int(n.Location) + 1)
	}
	return Name{Schema: n.Schemaname, Name: n.Relname}, nil
}

// named binds a reference to a CTE, a table or a view.
func (b *binder) named(s *scope, n *pg.RangeVar) *relation {
	b.checkBudget()
	name, err := NameOf(n)
	if err != nil {
		raise(n.Location, err)
	}
	var known []string
	for ; s != nil && name.Schema == ""; s = s.parent {
		for _, c := range s.ctes {
			if c.def.Ctename == name.Name {
				return b.readCTE(c, n.Location)
			}
			known = append(known, c.def.Ctename)
		}
	}
	found, err := b.catalog.Relation(b.ctx, name)
	if err != nil {
		raise(n.Location, err)
	}
	if found == nil {
		err := sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.String())
		raise(n.Location, suggest(err, "table", name.Name, append(known, b.catalog.Names(b.ctx, name.Schema)...)))
	}
	if len(b.views) == 0 && !slices.Contains(b.reads, name) {
		b.reads = append(b.reads, name)
	}
	switch {
	case found.Table != nil:
		r := b.scan(found.Table)
		r.timeColumn = found.TimeColumn
		b.noteBarred(r.columns, found.Barred)
		return r
	case found.View != nil:
		return b.view(name, found.View, n.Location)
	}
	return b.literalRows(found)
}

func (b *binder) scan(t *plan.Table) *relation {
	scan := &plan.Scan{Table: t, Read: make([]plan.Column, len(t.Fields)), Fields: make([]int, len(t.Fields))}
	for i, f := range t.Fields {
		scan.Read[i], scan.Fields[i] = b.namer.Column(f.Name, f.Type), i
	}
	return &relation{node: plan.New(scan), columns: slices.Clone(scan.Read)}
}

func (b *binder) literalRows(r *Relation) *relation {
	values := &plan.Values{}
	for _, f := range r.Fields {
		values.Out = append(values.Out, b.namer.Column(f.Name, f.Type))
	}
	for _, row := range r.Rows {
		exprs := make([]*expr.Expr, len(row))
		for i, v := range row {
			exprs[i] = expr.Constant(r.Fields[i].Type, v)
		}
		values.Rows = append(values.Rows, exprs)
	}
	return &relation{node: plan.New(values), columns: slices.Clone(values.Out)}
}

func (b *binder) view(name Name, view *View, at location) *relation {
	if slices.Contains(b.views, cmp.Or(view.Name, name)) {
		fail(at, sqlerr.InvalidObjectDefinition, "view %q is defined in terms of itself", name.String())
	}
	if len(b.views) == MaxViewDepth {
		fail(at, sqlerr.StatementTooComplex, "views are nested more than %d deep", MaxViewDepth)
	}
	r, err := b.expand(name, view)
	if err != nil {
		// The place that the error has is in the view's text, not the statement's.
		placed := *sqlerr.From(err)
		placed.Position = 0
		if len(b.views) == 0 {
			placed.Message = "in view " + name.String() + ": " + placed.Message
		}
		raise(at, &placed)
	}
	return r
}

func (b *binder) expand(name Name, view *View) (_ *relation, err error) {
	defer catch(&err)
	outer := b.ctx
	b.views, b.ctx = append(b.views, cmp.Or(view.Name, name)), within(outer, view)
	defer func() { b.views, b.ctx = b.views[:len(b.views)-1], outer }()
	statements, err := syntax.Parse(view.SQL)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 || statements[0].Tree.GetSelectStmt() == nil {
		return nil, sqlerr.New(sqlerr.InvalidObjectDefinition, "the definition is not a query")
	}
	r := b.query(statements[0].Tree.GetSelectStmt(), nil)
	r.rename("view", name.String(), view.Columns, nowhere)
	return r, nil
}
