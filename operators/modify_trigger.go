package operators

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/operators/trigger"
)

// A firing is what the drivers of one trigger share. The rows that it emits wait in a spool
// until its input has ended.
type firing struct {
	g      *pipeline.Graph
	op     *plan.Trigger
	handle trigger.Handle
	part   *pipeline.Part
	// file and emitted are nil unless it emits.
	file    *spill.File
	emitted *spool
	warn    sync.Once
}

// numbered returns columns as the expressions of a plan.Trigger read them.
func numbered(of []types.Type) []plan.Column {
	columns := make([]plan.Column, len(of))
	for i, t := range of {
		columns[i] = plan.Column{ID: expr.ColumnID(i + 1), Type: t}
	}
	return columns
}

// triggered passes new rows through the triggers. It also returns the outputs of the
// insertions of what they emit.
func (m *modify) triggered(node *plan.Node, input *pipeline.Stream) (_ *pipeline.Stream, staged []*pipeline.Stream, err error) {
	for _, op := range m.op.Triggers {
		f := &firing{g: m.g, op: op, part: m.g.Part(node, "trigger "+op.Name)}
		if f.handle, err = m.instance.Triggers.Open(op.Name, op.Revision, expr.TypesOf(op.Args)); err != nil {
			return nil, nil, err
		}
		if input = input.Then(f.part, input.Columns, f.newFirer); op.Into == nil {
			continue
		}
		output, err := m.insertEmitted(node, f, input.Drained(nil))
		if err != nil {
			return nil, nil, err
		}
		staged = append(staged, output)
	}
	return input, staged, nil
}

func (m *modify) insertEmitted(node *plan.Node, f *firing, fired *pipeline.Step) (*pipeline.Stream, error) {
	columns, part := numbered(f.handle.Emits()), m.g.Part(node, "emitted by "+f.op.Name)
	f.file = m.g.Spill.NewFile()
	f.emitted = &spool{columns: columns, rows: spill.NewBuffer(f.file, f.handle.Emits())}
	m.g.Defer(func() {
		part.Count(plan.BytesSpilled, f.file.Written())
		f.emitted.rows.Release()
		f.file.Close()
	})
	all, claimed := positionsOf(plan.IDs(columns), columns), new(atomic.Int64)
	rows := m.g.Source(part, columns, func() int { return f.emitted.rows.Pages() }, func() (pipeline.Source, error) {
		return &spoolSource{spool: f.emitted, picked: all, claimed: claimed}, nil
	}, fired)
	rows = projectEach(m.g, m.g.Part(node, "project"), numbered(expr.TypesOf(f.op.Row)), rows, f.op.Row)
	return m.modifyCounting(node, f.op.Into, rows, m.pieces)
}

// A firer is one driver's calls of a trigger.
type firer struct {
	*firing
	caller  *trigger.Caller
	args    *expr.Evaluator
	changes []*expr.Evaluator
	io      offload
	emit    *spoolSink

	// input is nil once it is used up, and finish then returns its outcome.
	input  *vector.Batch
	finish func() (ignore bool, err error)

	kept               []uint32
	fields, out        vector.Batch
	selected, returned *vector.Batch
}

func (f *firing) newFirer() (_ pipeline.Operator, err error) {
	params := expr.TypesOf(f.op.Args)
	r, ids := &firer{firing: f, io: offload{scheduler: f.g.Scheduler}, returned: vector.NewBatch(params)}, plan.IDs(numbered(params))
	if r.args, err = expr.NewEvaluator(f.op.Args, ids, f.g.Env); err != nil {
		return nil, err
	}
	for i := range f.op.Changed {
		change, err := expr.NewEvaluator(f.op.Changed[i:i+1], ids[i:i+1], f.g.Env)
		if err != nil {
			return nil, err
		}
		r.changes = append(r.changes, change)
	}
	if f.emitted != nil {
		r.emit = &spoolSink{graph: f.g, spool: f.emitted, rows: spill.NewBuffer(f.file, f.handle.Emits()), reservation: memory.Reservation{Account: f.part.Memory}}
	}
	r.caller = f.handle.NewCaller(f.g.Ctx, f.part.Memory)
	return r, nil
}

func (r *firer) Push(b *vector.Batch) error {
	r.input, r.fields.Rows, r.fields.Columns = b, b.Rows, r.fields.Columns[:0]
	for _, field := range r.op.Fields {
		r.fields.Columns = append(r.fields.Columns, b.Columns[field])
	}
	columns, err := r.args.Eval(&r.fields)
	if err != nil {
		return err
	}
	args := &vector.Batch{Columns: columns, Rows: b.Rows}
	if !r.handle.Stateful() {
		r.finish = func() (bool, error) { return r.caller.Run(args) }
		return nil
	}
	var call func() error
	call, r.finish = r.caller.Send(args)
	r.io.start(call)
	return nil
}

func (r *firer) Next() (*vector.Batch, error) {
	if err := r.io.poll(); err != nil || r.input == nil {
		return nil, err
	}
	input := r.input
	r.input = nil
	if ignore, err := r.finish(); ignore {
		r.part.Count("failures_ignored", 1)
		r.warn.Do(func() { slog.WarnContext(r.g.Ctx, "an insert goes on past an optimistic trigger", "cause", err) })
		return input, nil
	} else if err != nil {
		return nil, err
	}
	if emitted := &r.caller.Emitted; r.emit != nil && emitted.Rows > 0 {
		if err := r.emit.Consume(emitted); err != nil {
			return nil, err
		}
	}
	return r.apply(input)
}

// apply returns the rows that the trigger kept, with its changes; nil if there are none.
func (r *firer) apply(input *vector.Batch) (*vector.Batch, error) {
	dropped := r.caller.Dropped
	if dropped.Len() > 0 {
		r.kept = r.kept[:0]
		for row, flag := range dropped.Raw() {
			if flag == 0 || dropped.IsNull(row) {
				r.kept = append(r.kept, uint32(row))
			}
		}
		if len(r.kept) == 0 {
			return nil, nil
		}
		if r.selected == nil {
			r.selected = vector.NewBatch(input.Types())
		}
		r.selected.Select(input, r.kept)
		input = r.selected
	}
	r.out.Rows, r.out.Columns = input.Rows, append(r.out.Columns[:0], input.Columns...)
	for i, change := range r.changes {
		values := r.caller.Changed[i]
		if values.Len() == 0 {
			continue
		}
		if dropped.Len() > 0 { // a dropped row's value need not convert
			r.returned.Columns[i].Gather(values, r.kept)
			values = r.returned.Columns[i]
		}
		converted, err := change.Eval(&vector.Batch{Columns: []*vector.Vector{values}, Rows: input.Rows})
		if err != nil {
			return nil, err
		}
		r.out.Columns[r.op.Fields[i]] = converted[0]
	}
	return &r.out, nil
}

func (r *firer) Close() {
	r.io.join()
	r.caller.Close()
	r.returned.Release()
	if r.selected != nil {
		r.selected.Release()
	}
	if r.emit != nil {
		r.emit.handOver()
		r.emit.Close()
	}
}
