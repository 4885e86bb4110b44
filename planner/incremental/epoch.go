package incremental

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// An epoch is one plan while it is put together.
type epoch struct {
	namer *plan.Namer
	// inputs and tables are what View.Build or View.Epoch was given.
	inputs, tables []*plan.Table
	// building says that every table is empty.
	building bool

	changed    map[relation]*shared
	spools     []plan.Spool
	writes     []*plan.Node
	lastFilter plan.FilterID
}

// changes returns how the rows of r change, having planned that and the upkeep of its
// state if no other reader has.
func (e *epoch) changes(r relation) *shared {
	s, ok := e.changed[r]
	if !ok {
		s = r.delta(e).share()
		if e.changed == nil {
			e.changed = map[relation]*shared{}
		}
		e.changed[r] = s
	}
	return s
}

// A shared is a flow that may have any number of readers. It is nil if the flow is.
type shared struct {
	flow
	spool plan.SpoolID
}

func (f *flow) share() *shared {
	if f == nil {
		return nil
	}
	s := &shared{flow: *f.computed(), spool: f.e.namer.Spool()}
	used := plan.ColumnSet{}
	for _, e := range plus(s.columns, s.weight) {
		used.AddRead(e)
	}
	all := s.node.Columns()
	if kept := slices.DeleteFunc(slices.Clone(all), func(c plan.Column) bool { return !used[c.ID] }); len(kept) < len(all) {
		s.node = plan.New(&plan.Project{Out: plan.Pass(kept...)}, s.node)
	}
	f.e.spools = append(f.e.spools, plan.Spool{ID: s.spool, Root: s.node})
	return s
}

func (s *shared) read() *flow {
	if s == nil {
		return nil
	}
	from := s.node.Columns()
	scan := &plan.SpoolScan{Spool: s.spool, From: plan.IDs(from)}
	renamed := make(map[expr.ColumnID]*expr.Expr, len(from))
	for _, c := range from {
		scan.Out = append(scan.Out, s.e.namer.Column(c.Name, c.Type))
		renamed[c.ID] = scan.Out[len(scan.Out)-1].Ref()
	}
	f := s.flow
	f.node, f.weight = plan.New(scan), s.weight.Substitute(renamed)
	f.columns = mapped(s.columns, func(e *expr.Expr) *expr.Expr { return e.Substitute(renamed) })
	return &f
}

// assign gives each expression a column of its own.
func (e *epoch) assign(exprs []*expr.Expr) []plan.Assignment {
	return mapped(exprs, func(x *expr.Expr) plan.Assignment { return plan.Assignment{Column: e.column(x.Type), Expr: x} })
}

func (e *epoch) column(t types.Type) plan.Column { return e.namer.Column("v", t) }

// emit returns a node with exactly the given columns, over n.
func (e *epoch) emit(n *plan.Node, exprs []*expr.Expr) *plan.Node {
	return plan.New(&plan.Project{Out: e.assign(exprs)}, n)
}

// write has the rows of input staged as m says.
func (e *epoch) write(m *plan.Modify, input *plan.Node) {
	m.Out = e.namer.ModifyColumns()
	e.writes = append(e.writes, plan.New(m, input))
}

func (e *epoch) unite(branches []*plan.Node) *plan.Node {
	u := &plan.Union{From: mapped(branches, func(n *plan.Node) []expr.ColumnID { return plan.IDs(n.Columns()) })}
	u.Out = mapped(branches[0].Columns(), func(c plan.Column) plan.Column { return e.namer.Column(c.Name, c.Type) })
	return plan.New(u, branches...)
}

// finish returns the plan of all the writes. It keeps only the spools that have several readers.
func (e *epoch) finish() *plan.Query {
	q := &plan.Query{Root: e.unite(e.writes), Namer: e.namer}
	readers := map[plan.SpoolID][]*plan.Node{}
	note := func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.SpoolScan); ok {
			readers[scan.Spool] = append(readers[scan.Spool], n)
		}
	}
	q.Root.Walk(note)
	for _, spool := range slices.Backward(e.spools) {
		switch nodes := readers[spool.ID]; len(nodes) {
		case 0:
			continue
		case 1:
			scan, rename := nodes[0].Op.(*plan.SpoolScan), &plan.Project{}
			for i, c := range scan.Out {
				rename.Out = append(rename.Out, plan.Assignment{Column: c, Expr: expr.Column(scan.From[i], c.Type)})
			}
			*nodes[0] = *plan.New(rename, spool.Root)
		default:
			q.Spools = append(q.Spools, spool)
		}
		spool.Root.Walk(note)
	}
	slices.Reverse(q.Spools)
	return q
}
