// Package incremental plans the maintenance of materialized views. It does no I/O, and is
// not a supported API.
//
// A definition becomes a circuit: a graph of relations, each of which can say how its rows
// change, given how its inputs' do. A change is rows with signed weights, and is computed
// by ordinary operators. A relation that must remember its inputs keeps them in native
// tables of its own, sorted by the key that it looks them up by. The first build is an
// epoch like any other, in which those tables are empty and every row is new.
package incremental

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/rewrite"
)

// formatVersion changes whenever the same circuit would store something else.
const formatVersion = 1

// A Layout describes a native table that a view needs.
type Layout struct {
	Fields   []types.Field
	SortKey  []int
	PageRows int
}

// A View is the way to maintain one definition. It is immutable.
type View struct {
	// Reason says why the view is refreshed in full. It is "" if the view is incremental.
	Reason string
	// Sources are the tables that the definition reads, each once.
	Sources []*plan.Table
	// Tables start with the one that holds the view's rows, whose last field is not for
	// users to see, and whose layout is the same in either mode. The rest are state.
	Tables []Layout
	// Format identifies what Tables hold. Those filled under another must be built again.
	Format string

	definition *plan.Query
	result     relation
	rows       *table
}

// Plan decides how to maintain the view of a bound, decorrelated query, which it keeps
// and does not change. Every plan of the view must run under env.
func Plan(definition *plan.Query, env expr.Env) (*View, error) {
	if err := checkDeterministic(definition); err != nil {
		return nil, err
	}
	v := &View{definition: definition}
	walk(definition, func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok && sourceIndex(v.Sources, scan.Table) < 0 {
			v.Sources = append(v.Sources, scan.Table)
		}
	})
	c := &circuit{sources: v.Sources, description: sha256.New()}
	v.rows = c.viewTable(definition.Root.Columns())
	var err error
	if v.result, err = c.convertQuery(definition, env); err != nil {
		if _, ok := errors.AsType[unmaintainable](err); !ok {
			return nil, err
		}
		v.Reason, c.tables = err.Error(), c.tables[:1]
	}
	for _, t := range c.tables {
		v.Tables = append(v.Tables, t.Layout)
	}
	v.Format = fmt.Sprintf("%d:full", formatVersion)
	if v.Reason == "" {
		v.Format = fmt.Sprintf("%d:%s", formatVersion, hex.EncodeToString(c.description.Sum(nil)[:12]))
	}
	return v, nil
}

// Build returns the plan that fills the view's tables, which are empty or about to be
// cleared. snapshots stand for Sources, and tables for Tables.
//
// The plan of an incremental view, here and from Epoch, has its join order and runtime
// filters, and is to be rewritten only as rewrite.Options.Minimal does.
func (v *View) Build(snapshots, tables []*plan.Table) *plan.Query {
	e := &epoch{namer: &plan.Namer{}, inputs: snapshots, tables: tables, building: true}
	if v.Reason == "" {
		v.rows.show(e, e.changes(v.result).read())
		return e.finish()
	}
	q := copyQuery(v.definition)
	walk(q, func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok {
			scan.Table = snapshots[sourceIndex(v.Sources, scan.Table)]
		}
	})
	e.namer = q.Namer
	v.rows.insert(e, e.inserted(q.Root, 0))
	q.Root = e.writes[0]
	return q
}

// Epoch returns the plan that brings an incremental view up to date, or nil if the changes
// cannot affect it. changes has, for each of Sources, its change feed, or a table of the
// files that are new, or nil. tables are Tables as the last epoch left them.
func (v *View) Epoch(changes, tables []*plan.Table) *plan.Query {
	e := &epoch{namer: &plan.Namer{}, inputs: changes, tables: tables}
	v.rows.show(e, e.changes(v.result).read())
	if len(e.writes) == 0 {
		return nil
	}
	return e.finish()
}

// An unmaintainable is the reason why a definition has no circuit.
type unmaintainable string

func (u unmaintainable) Error() string { return string(u) }

func checkDeterministic(q *plan.Query) (err error) {
	check := func(e *expr.Expr) {
		if err == nil && (e.ReadsClock() || e.IsVolatile() && !slices.ContainsFunc(e.Args, (*expr.Expr).IsVolatile)) {
			err = sqlerr.Unsupported("%s() in a materialized view", e.Name).
				WithHint("Its result changes though no table does. Call it in the queries that read the view.").At(e.Position)
		}
	}
	walk(q, func(n *plan.Node) { n.EachExpr(func(e **expr.Expr) { (*e).Walk(check) }) })
	return err
}

func (c *circuit) convertQuery(definition *plan.Query, env expr.Env) (result relation, err error) {
	walk(definition, func(n *plan.Node) {
		if a, ok := n.Op.(*plan.Aggregate); ok && a.Sets != nil {
			err = unmaintainable("it has GROUPING SETS, ROLLUP or CUBE")
		}
	})
	if err != nil {
		return nil, err
	}
	q := copyQuery(definition)
	rewrite.Normalize(q, env)
	c.spools = map[plan.SpoolID]scope{}
	for _, spool := range q.Spools {
		if c.spools[spool.ID], err = c.convert(spool.Root, plan.SetOf(spool.Root.Columns())); err != nil {
			return nil, err
		}
	}
	root, err := c.convert(q.Root, plan.SetOf(q.Root.Columns()))
	if err != nil {
		return nil, err
	}
	if len(c.tables) > maxTables {
		return nil, unmaintainable(fmt.Sprintf("it would need more than %d tables of state", maxTables))
	}
	return c.project(root.relation, root.exprs(refs(q.Root.Columns()))), nil
}

// sourceIndex finds a table among sources. Tables of files are the same only if they are one value.
func sourceIndex(sources []*plan.Table, t *plan.Table) int {
	sameField := func(a, b plan.NativeField) bool { return a.ID == b.ID }
	return slices.IndexFunc(sources, func(s *plan.Table) bool {
		return s == t || s.Native != nil && t.Native != nil && s.Native.ID == t.Native.ID && slices.EqualFunc(s.Native.Fields, t.Native.Fields, sameField)
	})
}

func walk(q *plan.Query, visit func(*plan.Node)) {
	for _, spool := range q.Spools {
		spool.Root.Walk(visit)
	}
	q.Root.Walk(visit)
}

// copyQuery returns a copy of q with the same ids.
func copyQuery(q *plan.Query) *plan.Query {
	var copyTree func(*plan.Node) *plan.Node
	copyTree = func(n *plan.Node) *plan.Node { return plan.New(plan.CopyOp(n.Op), mapped(n.Inputs, copyTree)...) }
	copySpool := func(s plan.Spool) plan.Spool { return plan.Spool{ID: s.ID, Root: copyTree(s.Root)} }
	return &plan.Query{Root: copyTree(q.Root), Spools: mapped(q.Spools, copySpool), Namer: new(*q.Namer)}
}
