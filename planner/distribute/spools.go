package distribute

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A pendingSpool is a spool and where its rows are made. Its readers are planned as if
// they ran there too.
type pendingSpool struct {
	id plan.SpoolID
	stream
}

func (d *distributor) pending(id plan.SpoolID) int {
	return slices.IndexFunc(d.spools, func(s pendingSpool) bool { return s.id == id })
}

func (d *distributor) spoolScan(n *plan.Node, scan *plan.SpoolScan) stream {
	return d.spools[d.pending(scan.Spool)].read(n, scan)
}

// read returns the stream of n, whose rows are those of scan.
func (s pendingSpool) read(n *plan.Node, scan *plan.SpoolScan) stream {
	from := make([]*expr.Expr, len(scan.From))
	for i, id := range scan.From {
		from[i] = expr.Column(id, scan.Out[i].Type)
	}
	return stream{node: n, single: s.single, partitioning: s.partitioning.with(from, refs(scan.Out))}
}

// recursive keeps the whole step in one instance. The step may hold no Receive, so each
// spool that it reads is gathered into another, for it alone, and so is a scattered table.
func (d *distributor) recursive(n *plan.Node) stream {
	n.Inputs[0] = d.gather(d.plan(n.Inputs[0])).node
	n.Inputs[1].Walk(func(reader *plan.Node) {
		if table, ok := reader.Op.(*plan.Scan); ok && d.Scattered && table.Table.Native != nil {
			d.spoolTable(reader, table)
			return
		}
		scan, ok := reader.Op.(*plan.SpoolScan)
		if !ok || d.pending(scan.Spool) < 0 {
			return
		}
		source := &plan.SpoolScan{Spool: scan.Spool, From: scan.From}
		for _, c := range scan.Out {
			source.Out = append(source.Out, d.namer.Column(c.Name, c.Type))
		}
		scan.Spool, scan.From = d.namer.Spool(), plan.IDs(source.Out)
		d.spools = append(d.spools, pendingSpool{scan.Spool, d.gather(d.spoolScan(&plan.Node{Op: source, Rows: reader.Rows}, source))})
	})
	return stream{node: n, single: true}
}

// spoolTable turns n, a scan, into the reader of a spool in which its rows are gathered.
func (d *distributor) spoolTable(n *plan.Node, scan *plan.Scan) {
	// It has no runtime filters, since those of one round would hide rows from the next.
	source := &plan.Scan{Table: scan.Table, Fields: scan.Fields, FilterOnly: scan.FilterOnly}
	renamed := make(map[expr.ColumnID]*expr.Expr)
	for _, c := range scan.Read {
		fresh := d.namer.Column(c.Name, c.Type)
		source.Read, renamed[c.ID] = append(source.Read, fresh), fresh.Ref()
	}
	for _, filter := range scan.Filters {
		source.Filters = append(source.Filters, filter.Substitute(renamed))
	}
	rows, id := &plan.Node{Op: source, Rows: n.Rows}, d.namer.Spool()
	n.Op = &plan.SpoolScan{Spool: id, Out: n.Columns(), From: plan.IDs(rows.Columns())}
	d.spools = append(d.spools, pendingSpool{id, d.gather(d.plan(rows))})
}

// placeSpools gives each spool to a fragment, after the spools that read it. If its
// readers are all in one, that is the one; otherwise it gets its own.
func (d *distributor) placeSpools() {
	for _, spool := range slices.Backward(d.spools) {
		var readers []*plan.Fragment
		d.walk(func(f *plan.Fragment, n *plan.Node) {
			if scan, ok := n.Op.(*plan.SpoolScan); ok && scan.Spool == spool.id && !slices.Contains(readers, f) {
				readers = append(readers, f)
			}
		})
		placed := plan.Spool{ID: spool.id, Root: spool.node}
		if len(readers) == 1 {
			readers[0].Spools = slices.Insert(readers[0].Spools, 0, placed)
			continue
		}
		home := &plan.Fragment{Spools: []plan.Spool{placed}, Single: spool.single}
		for _, f := range readers {
			d.serve(f, spool, home)
		}
		d.fragments = append(d.fragments, home)
	}
}

// serve has home, the fragment of a spool, do f's reading of it.
func (d *distributor) serve(f *plan.Fragment, spool pendingSpool, home *plan.Fragment) {
	if i := slices.Index(d.fragments, f); i > 0 && len(f.Spools) == 0 && readsOnly(f.Roots[0], spool.id) {
		home.Roots = append(home.Roots, f.Roots...)
		d.fragments = slices.Delete(d.fragments, i, i+1)
		return
	}
	var replace func(*plan.Node) *plan.Node
	replace = func(n *plan.Node) *plan.Node {
		scan := scanUnder(n)
		if scan == nil || scan.Spool != spool.id {
			for i, input := range n.Inputs {
				n.Inputs[i] = replace(input)
			}
			return n
		}
		routing, keys := spool.read(n, scan).preserving()
		send, receive := d.exchange(n, routing, keys)
		home.Roots = append(home.Roots, send)
		return receive
	}
	for i := range f.Spools {
		f.Spools[i].Root = replace(f.Spools[i].Root)
	}
	for _, root := range f.Roots {
		replace(root)
	}
}

// preserving returns the routing after which s's rows are placed as they were before.
func (s stream) preserving() (plan.Routing, []*expr.Expr) {
	if s.single {
		return plan.Gather, nil
	}
	columns := refs(s.node.Columns())
	if indexes := s.partitioning.within(columns); indexes != nil {
		return plan.Shuffle, pick(columns, indexes)
	}
	return plan.RoundRobin, nil
}

// scanUnder returns the SpoolScan that n is, or only filters and projects, or nil.
func scanUnder(n *plan.Node) *plan.SpoolScan {
	switch op := n.Op.(type) {
	case *plan.SpoolScan:
		return op
	case *plan.Filter, *plan.Project:
		return scanUnder(n.Inputs[0])
	}
	return nil
}

// readsOnly reports whether all of n's rows come from the spool.
func readsOnly(n *plan.Node, id plan.SpoolID) bool {
	if scan, ok := n.Op.(*plan.SpoolScan); ok {
		return scan.Spool == id
	}
	return len(n.Inputs) > 0 && !slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return !readsOnly(input, id) })
}
