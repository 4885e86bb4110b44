package trigger

import (
	"context"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/scheduler"
)

// FireTrigger implements cluster.Triggers.
func (h *Host) FireTrigger(ctx context.Context, request cluster.Firing) (cluster.Fired, error) {
	t, err := h.find(request.Name, request.Revision)
	switch {
	case err != nil:
		return cluster.Fired{}, err
	case t.After != request.After || t.Stateful && t.resident == nil:
		return cluster.Fired{}, absent(t.Name)
	case t.Stateful:
		return t.resident.fire(ctx, t, request.Tablet)
	}
	account := h.memory.Child("trigger " + t.Name)
	defer account.Close()
	once := sandbox{ctx: ctx, account: account}
	defer once.close()
	return t.fire(&once, request.Tablet)
}

// fire runs the trigger on a tablet.
func (t *installed) fire(box *sandbox, tablet []byte) (fired cluster.Fired, err error) {
	defer scheduler.Recover(&err)
	rows, result := vector.NewBatch(t.Params), t.newResult()
	defer rows.Release()
	defer result.release()
	if err := decode(tablet, rows, vector.MaxRows); err != nil {
		return cluster.Fired{Failure: sqlerr.New(sqlerr.ProtocolViolation, "the tablet does not fit trigger %s: %v", t.Name, err)}, nil
	}
	if rows.Rows > 0 {
		fired.Ignore, fired.Failure = t.run(box, rows, result)
	}
	if box.ctx.Err() != nil {
		return cluster.Fired{}, context.Cause(box.ctx)
	}
	for i := 0; fired.Failure == nil && i < len(result.columns); i++ {
		fired.Columns = append(fired.Columns, encode(&vector.Batch{Columns: result.columns[i : i+1], Rows: result.columns[i].Len()}))
	}
	return fired, nil
}

// encode returns a TsBlock, or nothing for no rows.
func encode(b *vector.Batch) []byte {
	if b.Rows == 0 {
		return []byte{}
	}
	builder, slice := tsblock.NewBuilder(b.Types()), vector.NewBatch(b.Types())
	defer slice.Release()
	for from := 0; from < b.Rows; from += slice.Rows {
		slice.Slice(b, from, min(b.Rows-from, vector.MaxRows))
		builder.Append(slice)
	}
	block := builder.Finish()
	defer block.Free()
	return block.Bytes()
}

// decode undoes encode, for a block of up to limit rows.
func decode(block []byte, into *vector.Batch, limit int) error {
	if into.Reset(0); len(block) == 0 {
		return nil
	}
	reader := tsblock.NewReader(into.Types())
	defer reader.Release()
	if err := reader.Open(block); err != nil {
		return err
	}
	for b := reader.Next(); b != nil; b = reader.Next() {
		if into.Rows+b.Rows > limit {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "it has over %d rows", limit)
		}
		into.Append(b)
	}
	return nil
}

// A resident is the one instance of a stateful trigger, which takes one batch at a time.
type resident struct {
	// turn is held for a call, and guards box.
	turn chan struct{}
	box  sandbox
	end  context.CancelCauseFunc
}

func newResident(account *memory.Account) *resident {
	r := &resident{turn: make(chan struct{}, 1), box: sandbox{account: account}}
	r.box.ctx, r.end = context.WithCancelCause(context.Background())
	return r
}

// fire lets a call that has begun run on after ctx ends, since stopping it would cost the state.
func (r *resident) fire(ctx context.Context, t *installed, tablet []byte) (cluster.Fired, error) {
	select {
	case r.turn <- struct{}{}:
	case <-r.box.ctx.Done():
		return cluster.Fired{}, absent(t.Name)
	case <-ctx.Done():
		return cluster.Fired{}, context.Cause(ctx)
	}
	var (
		fired cluster.Fired
		err   error
		done  = make(chan struct{})
	)
	go func() {
		fired, err = t.fire(&r.box, tablet)
		<-r.turn
		close(done)
	}()
	select {
	case <-done:
		return fired, err
	case <-ctx.Done():
		return cluster.Fired{}, context.Cause(ctx)
	}
}

// close ends the state, and keeps the turn for good. r may be nil.
func (r *resident) close() {
	if r == nil {
		return
	}
	r.end(sqlerr.New(sqlerr.UndefinedObject, "the trigger has left this worker"))
	r.turn <- struct{}{}
	r.box.close()
	r.box.account.Close()
}

func decodeColumn(block []byte, into *vector.Vector) error {
	return decode(block, &vector.Batch{Columns: []*vector.Vector{into}}, tsblock.MaxRows)
}
