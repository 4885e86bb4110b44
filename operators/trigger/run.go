package trigger

import (
	"context"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wasm"
)

// maxRejectionBytes bounds what is kept of a trigger's words.
const maxRejectionBytes = 1000

// A Result is what a trigger made of a batch.
type Result struct {
	// Dropped is a boolean for each row, and Changed has new values for each argument. One with
	// no rows changes nothing.
	Dropped *vector.Vector
	Changed []*vector.Vector
	// Emitted may have more than vector.MaxRows rows.
	Emitted vector.Batch

	// columns are the module's: a rejection, and then those above.
	columns []*vector.Vector
}

func (t *installed) newResult() *Result {
	columns := vector.NewBatch(slices.Concat([]types.Type{types.Text, types.Bool}, t.Params, t.Emits)).Columns
	emitted := len(columns) - len(t.Emits)
	return &Result{Dropped: columns[1], Changed: columns[2:emitted], Emitted: vector.Batch{Columns: columns[emitted:]}, columns: columns}
}

func (r *Result) release() {
	for _, v := range r.columns {
		v.Release()
	}
}

// check trusts none of the columns' lengths, and sets Emitted.Rows.
func (r *Result) check(rows int, after bool) error {
	for _, v := range r.columns[1 : 2+len(r.Changed)] {
		if v.Len() > 0 && after {
			return sqlerr.New(sqlerr.ExternalRoutineInvocation, "an AFTER trigger cannot change or drop rows")
		}
		if v.Len() > 0 && v.Len() != rows {
			return sqlerr.New(sqlerr.ExternalRoutineInvocation, "it returned %d rows, not %d", v.Len(), rows)
		}
	}
	for _, v := range r.Emitted.Columns {
		if r.Emitted.Rows = r.Emitted.Columns[0].Len(); v.Len() != r.Emitted.Rows {
			return sqlerr.New(sqlerr.ExternalRoutineInvocation, "the columns that it emitted differ in length")
		}
	}
	return nil
}

// A sandbox has an instance from its first call on, and a new one after that breaks.
type sandbox struct {
	ctx      context.Context
	account  *memory.Account
	instance *wasm.Instance
}

func (s *sandbox) call(t *installed, args, out []*vector.Vector) (err error) {
	if s.instance == nil {
		if s.instance, err = t.module.Start(s.ctx, t.Limits, s.account); err != nil {
			return err
		}
	}
	if err = s.instance.Call(t.entry, 0, args, out...); s.instance.Broken() {
		s.close()
	}
	return err
}

func (s *sandbox) close() {
	if s.instance != nil {
		s.instance.Close()
		s.instance = nil
	}
}

// run fills result, or returns why not, and whether the insert may go on all the same.
func (t *installed) run(box *sandbox, rows *vector.Batch, result *Result) (ignore bool, err error) {
	err = box.call(t, rows.Columns, result.columns)
	if rejection := result.columns[0]; err == nil && rejection.Len() > 0 {
		words := rejection.Value(0).Str()
		words = strings.ToValidUTF8(strings.ReplaceAll(words[:min(len(words), maxRejectionBytes)], "\x00", "?"), "")
		return false, sqlerr.New(sqlerr.RaiseException, "trigger %s rejected the rows: %s", t.Name, words)
	}
	if err == nil {
		err = result.check(rows.Rows, t.After)
	}
	switch code := sqlerr.CodeOf(err); {
	case err == nil:
		return false, nil
	case box.ctx.Err() != nil:
		return false, context.Cause(box.ctx)
	case code == sqlerr.OutOfMemory || quota.Of(err) == quota.Memory: // not the trigger's fault
		return false, err
	default:
		return t.Optimistic, sqlerr.New(code, "trigger %s failed: %s", t.Name, sqlerr.From(err).Message)
	}
}
