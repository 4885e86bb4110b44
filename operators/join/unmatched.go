package join

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
)

// emitOwed returns the probe rows that are emitted for having, or lacking, a match; nil
// if there are none.
func (p *prober) emitOwed() *vector.Batch {
	kind, flags := p.join.op.Kind, p.flags[:p.input.Rows]
	if kind == plan.MarkJoin {
		p.setMarks(flags)
		p.out = vector.Batch{Rows: len(flags), Columns: append(append(p.out.Columns[:0], p.input.Columns...), p.mark)}
		return &p.out
	}
	var unwanted uint8 = hasMatch
	if kind == plan.SemiJoin {
		unwanted = 0
	}
	n := 0
	for row, flag := range flags {
		p.rows[n] = uint32(row)
		n += int(flag ^ unwanted)
	}
	if n == 0 {
		return nil
	}
	width := len(p.input.Columns)
	p.out = vector.Batch{Rows: n, Columns: append(p.out.Columns[:0], p.both.Columns...)}
	if n == len(flags) {
		copy(p.out.Columns, p.input.Columns)
	} else {
		vector.SelectAll(p.out.Columns, p.input.Columns, p.rows[:n])
	}
	if p.join.emitsPairs() {
		setNull(p.out.Columns[width:], n)
	} else {
		p.out.Columns = p.out.Columns[:width]
	}
	return &p.out
}

func setNull(columns []*vector.Vector, n int) {
	for _, column := range columns {
		column.SetConstant(types.Null, n)
	}
}

func (p *prober) setMarks(flags []uint8) {
	j := p.join
	var unknown uint8
	var keyValid vector.Validity
	if j.nullAware && j.anyRow.Load() {
		if keyValid = p.keys[0].Dense().Validity(); j.anyNullKey.Load() {
			unknown = hasUnknown
		}
	}
	p.mark.Reset(len(flags))
	marks := vector.Values[uint8](p.mark)
	for row, flag := range flags {
		marks[row] = flag & hasMatch
		if flag|unknown == hasUnknown || keyValid.IsNull(row) {
			p.mark.SetNull(row)
		}
	}
}

// emitBuildRows returns those of some table rows that are emitted for having, or
// lacking, a match; nil if there are none.
func (p *prober) emitBuildRows(from, to int) *vector.Batch {
	kind := p.join.op.Kind
	var unwanted uint32 = 1
	if kind == plan.RightSemiJoin {
		unwanted = 0
	}
	n := 0
	for row := from; row < to; row++ {
		p.rows[n] = uint32(row)
		n += int(p.table.matched[row/32].Load()>>(row%32)&1 ^ unwanted)
	}
	if n == 0 {
		return nil
	}
	width := len(p.join.left)
	vector.SelectAll(p.both.Columns[width:], p.build, p.rows[:n])
	p.out = vector.Batch{Rows: n, Columns: p.out.Columns[:0]}
	if p.join.emitsPairs() {
		setNull(p.both.Columns[:width], n)
		width = 0
	}
	p.out.Columns = append(p.out.Columns, p.both.Columns[width:]...)
	return &p.out
}

func (j *join) newLastSource() (pipeline.Source, error) {
	p, err := j.newProber()
	if err != nil {
		return nil, err
	}
	if j.spilled.Load() {
		return newPartitionSource(p), nil
	}
	p.use(j.table)
	return buildRowSource{p}, nil
}

// A buildRowSource emits its share of the table's rows, once all probing is over.
type buildRowSource struct {
	prober *prober
}

func (s buildRowSource) Next() (*vector.Batch, error) {
	p := s.prober
	rows := p.join.graph.BatchRows()
	to := int(p.join.claimed.Add(int64(rows)))
	if to-rows >= p.table.rows.Rows {
		return nil, nil
	}
	if out := p.emitBuildRows(to-rows, min(to, p.table.rows.Rows)); out != nil {
		return out, nil
	}
	return nil, wait.ErrYield
}

func (s buildRowSource) Close() { s.prober.Close() }
