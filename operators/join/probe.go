package join

import (
	"errors"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/keys"
	"github.com/querndb/quern/operators/pipeline"
)

// What is known of a probe row.
const (
	hasMatch   = 1 << iota // for a mark join with a Test: one for which it is true
	hasUnknown             // a match for which the Test is NULL
)

// A prober joins batches of probe rows with a table, for one driver. It works in rounds:
// each takes some candidates from every row's chain, and filters them together.
type prober struct {
	join  *join
	table *table
	build []*vector.Vector // the table's share of the output

	keyEvaluator *expr.Evaluator
	conditions   []*expr.Filter  // for each branch, or else one; none if there is no condition
	test         *expr.Evaluator // nil if there is none
	hasher       keys.Hasher
	// boundEvaluator is made once the chains are sorted. Until then, rejected counts the
	// pairs of the last batch that failed the condition.
	boundEvaluator *expr.Evaluator
	rejected       int

	input *vector.Batch
	keys  []*vector.Vector // of probeExprs; nil if a join with no keys does without them
	flags []uint8
	// A batch makes a pass for each layer or branch of the table, or else one.
	pass, passes int
	// indexed is the table whose index this pass uses, if any, and sought what it looks up.
	indexed *table
	sought  []*vector.Vector
	// owed says that the rows which depend on flags are still to be emitted.
	owed bool
	// cursors are the probe rows with candidates left, each beside its next.
	cursors keys.Pairs
	stride  int // how many candidates a row may give to the next round
	pairs   keys.Pairs
	// scanning says that cursors are places in order, or else rows, up to each row's end.
	scanning bool
	order    []uint32
	ends     []uint32

	ownFlags []uint8
	rows     []uint32
	both     *vector.Batch // the left columns, then the right
	mark     *vector.Vector
	out      vector.Batch
}

func (j *join) newProbe() (pipeline.Operator, error) {
	if j.spilled.Load() {
		return j.newProbeSpiller()
	}
	p, err := j.newProber()
	if err != nil {
		return nil, err
	}
	p.use(j.table)
	return p, nil
}

func (j *join) newProber() (*prober, error) {
	both, scratch := slices.Concat(j.left, j.right), func() []uint32 { return memory.Alloc[uint32](vector.MaxRows) }
	p := &prober{
		join: j, hasher: keys.Hasher{Zero: j.graph.Settings.ZeroHashes},
		cursors: keys.Pairs{Left: scratch(), Right: scratch()}, pairs: keys.Pairs{Left: scratch(), Right: scratch()},
		rows: scratch(), both: vector.NewBatch(plan.Types(both)), mark: vector.New(types.Bool),
	}
	var errs [3]error
	p.keyEvaluator, errs[0] = expr.NewEvaluator(j.probeExprs(), plan.IDs(j.left), j.graph.Env)
	if len(j.op.Condition.Conjuncts()) > 0 {
		p.conditions = make([]*expr.Filter, max(len(j.branches), 1))
		p.conditions[0], errs[1] = expr.NewFilter(j.op.Condition, plan.IDs(both), j.graph.Env)
		for i := 1; i < len(j.branches) && errs[1] == nil; i++ {
			p.conditions[i], errs[1] = expr.NewFilter(j.branches[i].condition, plan.IDs(both), j.graph.Env)
		}
	}
	if len(j.keys) == 0 || j.rowAware || len(j.bounds) > 0 {
		p.ends = scratch()
	}
	if j.op.Test != nil && !j.nullAware {
		p.test, errs[2] = expr.NewEvaluator([]*expr.Expr{j.op.Test}, plan.IDs(both), j.graph.Env)
	}
	if j.tracksProbe {
		p.ownFlags = make([]uint8, vector.MaxRows)
	}
	return p, errors.Join(errs[:]...)
}

func (p *prober) use(t *table) { p.table, p.build = t, t.view(len(p.join.right)) }

func (p *prober) Push(b *vector.Batch) error {
	if j := p.join; p.table.rows.Rows == 0 && (!j.tracksProbe || j.op.Kind == plan.SemiJoin) {
		return pipeline.ErrEnough
	}
	clear(p.ownFlags)
	return p.start(b, p.ownFlags, true)
}

// start begins on a batch. flags holds what earlier tables showed of its rows, and last
// says that no table will follow.
func (p *prober) start(b *vector.Batch, flags []uint8, last bool) (err error) {
	p.input, p.flags, p.owed, p.stride = b, flags, last && p.join.tracksProbe, 1
	p.pass, p.passes = 0, 1
	if p.scanning = p.table.index == nil; p.table.rows.Rows == 0 {
		p.cursors.Truncate(0)
		if !p.join.nullAware {
			return nil
		}
	}
	if len(p.join.keys) == 0 {
		p.planPasses()
	} else if p.keys, err = p.keyEvaluator.Eval(b); err != nil || p.table.rows.Rows == 0 {
		return err
	}
	p.startPass()
	return nil
}

// planPasses is for a join with no keys. If what would narrow its search fails on the batch,
// it scans, and leaves any error to the condition.
func (p *prober) planPasses() {
	p.keys = nil
	if passes := len(p.table.layers) + len(p.table.branches); passes > 0 {
		if values, err := p.keyEvaluator.Eval(p.input); err == nil {
			p.keys, p.passes = values, passes
		}
	}
}

func (p *prober) startPass() {
	switch t := p.table; {
	case t.index != nil:
		p.indexed, p.sought = t, p.keys
	case t.branches != nil && p.keys != nil:
		b := p.join.branches[p.pass]
		p.indexed, p.sought = t.branches[p.pass], p.keys[b.first:b.first+len(b.keys)]
	default:
		p.startScan()
		return
	}
	p.scanning, p.stride = false, 1
	p.indexed.index.lookUp(p.sought, &p.hasher, &p.cursors)
	if len(p.join.bounds) > 0 && p.indexed.index.links() != nil {
		p.narrowChains()
	}
}

func (p *prober) Next() (*vector.Batch, error) {
	if len(p.cursors.Left) > 0 {
		p.takeCandidates()
		if err := p.filterPairs(); err != nil {
			return nil, err
		}
		if out, err := p.absorbPairs(); out != nil || err != nil {
			return out, err
		}
		if len(p.cursors.Left) > 0 {
			return nil, wait.ErrYield
		}
	}
	if p.pass+1 < p.passes {
		p.pass++
		p.startPass()
		if p.join.tracksProbe && !p.join.emitsPairs() { // one match settles a row
			p.dropCursors(func(row uint32) bool { return p.flags[row]&hasMatch != 0 })
		}
		return nil, wait.ErrYield
	}
	if p.join.rowAware && !p.scanning {
		p.startScan()
		return nil, wait.ErrYield
	}
	if !p.owed {
		return nil, nil
	}
	p.owed = false
	return p.emitOwed(), nil
}

// takeCandidates fills p.pairs from the cursors, and drops those that reach their end.
func (p *prober) takeCandidates() {
	if !p.scanning && p.indexed.index.links() == nil {
		p.pairs, p.cursors = p.cursors, p.pairs
		p.cursors.Truncate(0)
		return
	}
	// A row that needs only one match takes few candidates at first.
	stride := vector.MaxRows / len(p.cursors.Left)
	if !p.join.emitsPairs() {
		stride = min(stride, p.stride)
		p.stride = 2 * stride
	}
	p.pairs.Truncate(vector.MaxRows)
	if p.scanning {
		p.takeScanned(stride)
		return
	}
	left, right, rows, cursors := p.pairs.Left, p.pairs.Right, p.cursors.Left, p.cursors.Right
	next, n, kept := p.indexed.index.links(), 0, 0
	for i, row := range rows {
		link := cursors[i] + 1
		for end := n + stride; n < end && link != 0; n++ {
			left[n], right[n], link = row, link-1, next[link-1]
		}
		rows[kept], cursors[kept] = row, link-1
		kept += int(-uint64(link) >> 63)
	}
	p.pairs.Truncate(n)
	p.cursors.Truncate(kept)
}

// filterPairs keeps the candidates that are matches.
func (p *prober) filterPairs() error {
	if p.indexed != nil && !p.indexed.index.isExact() {
		for i, key := range p.sought {
			p.pairs.KeepEqual(key, p.indexed.keys[i])
		}
	}
	if p.conditions == nil || len(p.pairs.Left) == 0 {
		return nil
	}
	kept, err := p.conditions[min(p.pass, len(p.conditions)-1)].Select(p.selectPairs())
	if err != nil {
		return err
	}
	left, right := p.pairs.Left, p.pairs.Right
	p.rejected += len(left) - len(kept)
	for i, pair := range kept {
		left[i], right[i] = left[pair], right[pair]
	}
	p.pairs.Truncate(len(kept))
	return nil
}

// selectPairs returns the columns of both sides for p.pairs.
func (p *prober) selectPairs() *vector.Batch {
	n, width := len(p.pairs.Left), len(p.input.Columns)
	p.out = vector.Batch{Rows: n, Columns: append(p.out.Columns[:0], p.both.Columns...)}
	if n == p.input.Rows && slices.Equal(p.pairs.Left, vector.AllRows(n)) {
		copy(p.out.Columns, p.input.Columns)
	} else {
		vector.SelectAll(p.out.Columns, p.input.Columns, p.pairs.Left)
	}
	for i, column := range p.build {
		if into := p.out.Columns[width+i]; column.Len() == 1 {
			into.Slice(column, 0, 1)
			into.MakeConstant(n)
		} else {
			into.SetDictionary(column, p.pairs.Right)
		}
	}
	return &p.out
}

// absorbPairs records the matches, and returns any rows that they give at once.
func (p *prober) absorbPairs() (*vector.Batch, error) {
	if len(p.pairs.Left) == 0 {
		return nil, nil
	}
	j := p.join
	if j.tracksBuild {
		p.markBuildRows()
	}
	if j.tracksProbe {
		if err := p.flagProbeRows(); err != nil {
			return nil, err
		}
	}
	if j.emitsPairs() {
		return p.selectPairs(), nil
	}
	if j.tracksProbe {
		var settled uint8 = hasMatch
		if j.rowAware && p.scanning {
			settled = hasUnknown // the lookup has ruled a match out
		}
		p.dropCursors(func(row uint32) bool { return p.flags[row]&settled != 0 })
	}
	return nil, nil
}

func (p *prober) markBuildRows() {
	if p.join.emitsPairs() || p.conditions != nil || len(p.cursors.Left) == 0 {
		for _, row := range p.pairs.Right {
			p.table.mark(row)
		}
		return
	}
	// Whoever marked a row first goes on down its chain, so an equal key that comes
	// second can stop. Otherwise repeats on both sides would take quadratic time.
	var stopped [vector.MaxRows]bool
	for i, row := range p.pairs.Left {
		stopped[row] = stopped[row] || p.table.mark(p.pairs.Right[i])
	}
	p.dropCursors(func(row uint32) bool { return stopped[row] })
}

func (p *prober) dropCursors(done func(row uint32) bool) {
	rows, cursors, kept := p.cursors.Left, p.cursors.Right, 0
	for i, row := range rows {
		rows[kept], cursors[kept] = row, cursors[i]
		if !done(row) {
			kept++
		}
	}
	p.cursors.Truncate(kept)
}

func (p *prober) flagProbeRows() error {
	flags := p.flags
	switch {
	case p.test != nil:
		results, err := p.test.Eval(p.selectPairs())
		if err != nil {
			return err
		}
		result := results[0].Flat()
		for i, holds := range vector.Values[uint8](result) {
			if result.Validity().IsNull(i) {
				flags[p.pairs.Left[i]] |= hasUnknown
			} else {
				flags[p.pairs.Left[i]] |= holds & hasMatch
			}
		}
	case p.join.op.Kind == plan.SingleJoin:
		for _, row := range p.pairs.Left {
			if flags[row] != 0 {
				return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
			}
			flags[row] = hasMatch
		}
	default:
		for _, row := range p.pairs.Left {
			flags[row] = hasMatch
		}
	}
	return nil
}

func (p *prober) Close() {
	for _, scratch := range [...][]uint32{p.cursors.Left, p.cursors.Right, p.pairs.Left, p.pairs.Right, p.rows, p.ends} {
		memory.Free(scratch)
	}
	p.both.Release()
	p.mark.Release()
	p.hasher.Release()
}
