package expr

import (
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
)

// Limits on what is remembered of one dictionary.
const (
	maxRememberedEntries = 1 << 20
	maxRememberedBytes   = 32 << 20
)

// worksByEntry reports whether e could be computed once for each entry of a dictionary.
func (c compiler) worksByEntry(e *Expr) bool {
	f := c.factsOf(e)
	return !c.rowWise && f.column != nil && !f.several && !f.volatile
}

// An entryWatch follows the frozen dictionary of one column, and says when it has
// served enough rows to be worth computing an expression for all its entries.
type entryWatch struct {
	column columnNode
	id     uint64
	seen   int
	state  entryState

	expr     *Expr
	compiler compiler // for batches of the column alone
}

type entryState uint8

const (
	entriesWaiting entryState = iota
	entriesDue
	entriesKnown
	entriesRefused // too many, or one raised an error
)

func (c compiler) watch(e *Expr) (entryWatch, error) {
	id := c.factsOf(e).column.Column
	column, err := c.column(id)
	c.input, c.rowWise = []ColumnID{id}, true
	return entryWatch{column: column, expr: e, compiler: c}, err
}

// observe returns the column's dictionary if results by entry are due or known.
func (w *entryWatch) observe(b *vector.Batch) (entries *vector.Vector, codes []uint32) {
	entries, codes = b.Columns[w.column].Dictionary()
	if entries == nil || entries.ID() == 0 || entries.Len() > maxRememberedEntries {
		return nil, nil
	}
	if entries.ID() != w.id {
		w.id, w.seen, w.state = entries.ID(), 0, entriesWaiting
	}
	// Waiting for half as many rows as entries keeps both ways of being wrong cheap.
	if w.seen += b.Rows; w.state == entriesWaiting && 2*w.seen >= entries.Len() {
		w.state = entriesDue
	}
	if w.state == entriesWaiting || w.state == entriesRefused {
		return nil, nil
	}
	return entries, codes
}

// learn passes the entries to compute a batch at a time, until it reports failure.
func (w *entryWatch) learn(entries *vector.Vector, compute func(from int, b *vector.Batch) bool) {
	b := &vector.Batch{Columns: []*vector.Vector{vector.New(entries.Type())}}
	w.state = entriesKnown
	for from := 0; from < entries.Len() && w.state == entriesKnown; from += vector.MaxRows {
		b.Rows = min(vector.MaxRows, entries.Len()-from)
		b.Columns[0].Slice(entries, from, b.Rows)
		if !compute(from, b) {
			w.state = entriesRefused
		}
	}
}

// An entryNode gives its result as a dictionary over the same codes when it can.
type entryNode struct {
	entryWatch
	byRow   node
	byEntry *branch // compiled when first needed
	results *vector.Vector
	out     *vector.Vector
}

func (c compiler) valueByEntry(e *Expr) (node, error) {
	watch, err := c.watch(e)
	if err != nil {
		return nil, err
	}
	c.rowWise = true
	byRow, err := c.operation(e)
	return &entryNode{entryWatch: watch, byRow: byRow, out: vector.New(e.Type)}, err
}

func (n *entryNode) eval(b *vector.Batch) (_ *vector.Vector, err error) {
	entries, codes := n.observe(b)
	if entries != nil && n.state == entriesDue {
		if n.byEntry == nil {
			if n.byEntry, err = n.compiler.branch(n.expr); err != nil {
				return nil, err
			}
		}
		n.results = vector.New(n.expr.Type)
		n.learn(entries, func(_ int, part *vector.Batch) bool {
			v, err := n.byEntry.eval(part)
			if err == nil {
				n.results.Append(v)
			}
			return err == nil && n.results.Size() <= maxRememberedBytes
		})
		n.results.Freeze()
	}
	if entries == nil || n.state != entriesKnown {
		return n.byRow.eval(b)
	}
	n.out.SetDictionary(n.results, codes)
	return n.out, nil
}

// An entryPredicate looks each row's code up in the set of entries that pass.
type entryPredicate struct {
	entryWatch
	byRow, byEntry predicate
	table, passed  mask
}

func (c compiler) predicateByEntry(e *Expr) (predicate, error) {
	watch, err := c.watch(e)
	if err != nil {
		return nil, err
	}
	c.rowWise = true
	byRow, err := c.predicate(e)
	return &entryPredicate{entryWatch: watch, byRow: byRow}, err
}

func (p *entryPredicate) refine(b *vector.Batch, m mask) (err error) {
	entries, codes := p.observe(b)
	if entries != nil && p.state == entriesDue {
		if p.byEntry == nil {
			if p.byEntry, err = p.compiler.predicate(p.expr); err != nil {
				return err
			}
		}
		p.table = p.table.filled(entries.Len())
		p.learn(entries, func(from int, part *vector.Batch) bool {
			return p.byEntry.refine(part, p.table[from/64:vector.ValidityWords(from+part.Rows)]) == nil
		})
	}
	if entries == nil || p.state != entriesKnown {
		return p.byRow.refine(b, m)
	}
	p.passed = p.passed.sized(b.Rows)
	simd.Lookup(p.passed, codes, 0, p.table)
	m.keep(p.passed)
	return nil
}
