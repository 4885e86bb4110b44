package rewrite_test

import (
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/internal/plantest"
	"github.com/querndb/quern/planner/rewrite"
)

// A sketch builds plans over a native table of two bigints.
type sketch struct {
	plan.Namer
	table *plan.Table
}

func newSketch() *sketch {
	return &sketch{table: &plan.Table{
		Name: "t", Rows: 5, Fields: []types.Field{{Name: "a", Type: types.Int64}, {Name: "b", Type: types.Int64}},
		Native: &plan.Native{ID: 1, At: plan.Latest, Regions: []plan.RegionID{1}, Fields: []plan.NativeField{{ID: 1}, {ID: 2}}},
	}}
}

func (s *sketch) scan(t *plan.Table) *plan.Node {
	return plan.New(&plan.Scan{Table: t, Read: []plan.Column{s.Column("a", types.Int64), s.Column("b", types.Int64)}, Fields: []int{0, 1}})
}

func (s *sketch) insert(input *plan.Node, from ...int) *plan.Node {
	var out []plan.Assignment
	for _, i := range from {
		out = append(out, plan.Assignment{Column: s.Column("new", types.Int64), Expr: input.Columns()[i].Ref()})
	}
	return plan.New(&plan.Modify{Table: s.table, Insert: true, Out: s.ModifyColumns()}, plan.New(&plan.Project{Out: out}, input))
}

func (s *sketch) union(inputs ...*plan.Node) *plan.Node {
	u := new(plan.Union)
	for _, c := range inputs[0].Columns() {
		u.Out = append(u.Out, s.Column(c.Name, c.Type))
	}
	for _, input := range inputs {
		u.From = append(u.From, plan.IDs(input.Columns()))
	}
	return plan.New(u, inputs...)
}

func (s *sketch) optimize(t *testing.T, root *plan.Node, spools ...plan.Spool) *plan.Query {
	t.Helper()
	q := &plan.Query{Root: root, Spools: spools, Namer: &s.Namer}
	if err := rewrite.Optimize(q, rewrite.Options{Trace: func(_ string, q *plan.Query) error { return q.Validate() }}); err != nil {
		t.Fatal(err)
	}
	if err := q.Validate(); err != nil {
		t.Fatal(err)
	}
	return q
}

func TestEveryModifyKeepsItsInput(t *testing.T) {
	s := newSketch()
	spool := plan.Spool{ID: s.Spool(), Root: plan.New(&plan.Limit{Count: 3}, s.scan(s.table))}
	read := func() *plan.Node {
		out := []plan.Column{s.Column("a", types.Int64), s.Column("b", types.Int64)}
		return plan.New(&plan.SpoolScan{Spool: spool.ID, Out: out, From: plan.IDs(spool.Root.Columns())})
	}
	nothing := plan.New(&plan.Filter{Condition: expr.Bool(false)}, read())
	q := s.optimize(t, s.union(s.insert(read(), 1, 0), s.insert(read(), 1, 1), s.insert(nothing, 0, 1)), spool)
	if got, want := plantest.Shape(q.Root), "union(modify(spoolscan), modify(spoolscan), modify(values))"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	for i, want := range []string{"ba", "bb"} {
		project := q.Root.Inputs[i].Inputs[0]
		names, got := map[expr.ColumnID]string{}, ""
		for _, c := range project.Inputs[0].Columns() {
			names[c.ID] = c.Name
		}
		for _, a := range project.Op.(*plan.Project).Out {
			got += names[a.Expr.Column]
		}
		if got != want {
			t.Errorf("Modify %d gets the columns %s, want %s", i, got, want)
		}
	}
}

func TestOnlyScansOfOneVersionAreShared(t *testing.T) {
	for at, spools := range map[plan.Commit]int{4: 1, 5: 0} {
		s := newSketch()
		group := func(table *plan.Table) *plan.Node {
			scan := s.scan(table)
			return plan.New(&plan.Aggregate{Keys: plan.Pass(scan.Columns()[0])}, scan)
		}
		if q := s.optimize(t, s.union(group(s.table.At(4)), group(s.table.At(at)))); len(q.Spools) != spools {
			t.Errorf("commits 4 and %d share %d spools, want %d", at, len(q.Spools), spools)
		}
	}
}

func TestATinyScatteredTableIsReadOnEveryWorker(t *testing.T) {
	for _, replaces := range []*plan.Parts{nil, {Region: 1}} {
		s := newSketch()
		root := s.insert(s.scan(s.table), 0, 1)
		root.Op.(*plan.Modify).Replaces = replaces
		fragments, err := distribute.Fragments(s.optimize(t, root), distribute.Options{Workers: 3, Scattered: true})
		if err != nil {
			t.Fatal(err)
		}
		if rewrites := replaces != nil; fragments[0].Single != rewrites || fragments[len(fragments)-1].Single {
			t.Errorf("rewrites %t: the Modify is single: %t; the scan: %t", rewrites, fragments[0].Single, fragments[len(fragments)-1].Single)
		}
	}
}
