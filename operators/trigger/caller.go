package trigger

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Handle is a trigger as one statement found it. If it is stateless, it can be called even
// after it is dropped.
type Handle struct {
	host    *Host
	trigger *installed
}

// Open returns the trigger that a plan names, whose arguments have the given types. h may be nil.
func (h *Host) Open(name, revision string, params []types.Type) (Handle, error) {
	if h == nil {
		return Handle{}, asLoss(absent(name))
	}
	t, err := h.find(name, revision)
	if err == nil && !slices.EqualFunc(params, t.Params, types.Type.Equal) {
		err = sqlerr.New(sqlerr.ProtocolViolation, "the plan does not fit trigger %s", name)
	}
	return Handle{h, t}, asLoss(err)
}

// asLoss has the coordinator send a missing trigger, and try again.
func asLoss(err error) error {
	if sqlerr.CodeOf(err) == sqlerr.UndefinedObject {
		return sqlerr.New(sqlerr.ConnectionFailure, "%v", err)
	}
	return err
}

// Stateful says that the trigger is called through Caller.Send, and not Caller.Run.
func (h Handle) Stateful() bool { return h.trigger.Stateful }

// Emits returns the types of Result.Emitted.
func (h Handle) Emits() []types.Type { return h.trigger.Emits }

// A Caller passes one driver's batches to a trigger.
type Caller struct {
	Handle
	// Result is that of the last batch.
	*Result
	box sandbox
}

// NewCaller returns a Caller, which must be closed. The end of ctx stops its calls.
func (h Handle) NewCaller(ctx context.Context, account *memory.Account) *Caller {
	return &Caller{Handle: h, Result: h.trigger.newResult(), box: sandbox{ctx: ctx, account: account}}
}

// Close frees the caller's instance and its result.
func (c *Caller) Close() {
	c.box.close()
	c.release()
}

// Run calls a stateless trigger. With an error, ignore says that the rows go on as they were.
func (c *Caller) Run(args *vector.Batch) (ignore bool, err error) {
	return c.trigger.run(&c.box, args, c.Result)
}

// Send copies a batch for a stateful trigger. call takes it to the trigger's home, and blocks;
// any goroutine may make it. finish then ends as Run does.
func (c *Caller) Send(args *vector.Batch) (call func() error, finish func() (ignore bool, err error)) {
	t, rows := c.trigger, args.Rows
	request := cluster.Firing{Name: t.Name, Revision: t.Revision, After: t.After, Tablet: encode(args)}
	var fired cluster.Fired
	call = func() error {
		now, err := c.host.find(t.Name, t.Revision) // it may have moved
		if err == nil {
			fired, err = c.host.at(now.Home.Address).FireTrigger(c.box.ctx, request)
		}
		return asLoss(err)
	}
	return call, func() (bool, error) {
		if fired.Failure != nil {
			return fired.Ignore, fired.Failure
		}
		if len(fired.Columns) != len(c.columns) {
			return false, sqlerr.New(sqlerr.ProtocolViolation, "the home of trigger %s returned %d columns, not %d", t.Name, len(fired.Columns), len(c.columns))
		}
		for i, block := range fired.Columns {
			if err := decodeColumn(block, c.columns[i]); err != nil {
				return false, err
			}
		}
		return false, c.check(rows, t.After)
	}
}
