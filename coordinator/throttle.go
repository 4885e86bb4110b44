package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/quotas"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// checkThrottle refuses, before it costs any binding, a statement that could not run now.
func (s *Session) checkThrottle(parsed planner.Statement) error {
	if s.unthrottled {
		return nil
	}
	return s.c.quotas.Check(s.user.Name, parsed)
}

// throttle counts the statement against its user's rates, and returns the context and the emit
// with which to run it. Every front door's statements come through here.
func (s *Statement) throttle(ctx context.Context, emit Emit) (context.Context, Emit, error) {
	if s.session.unthrottled {
		return ctx, emit, nil
	}
	meter, err := s.session.c.quotas.Admit(s.session.user.Name, s.parsed)
	if meter == nil {
		return ctx, emit, err
	}
	return meter.Context(ctx), func(ctx context.Context, b *vector.Batch) error {
		meter.Read(b)
		return emit(ctx, b)
	}, nil
}

// meterWrite counts the bytes that a write has staged.
func meterWrite(ctx context.Context, w *ledger.Write) {
	meter := quotas.MeterOf(ctx)
	for i := 0; meter != nil && i < len(w.Effects); i++ {
		if !w.Effects[i].Rewrite {
			meter.Wrote(w.Effects[i].Bytes)
		}
	}
}

// checkRoom spares the staging of rows that a schema has no room for. The commit has the last word.
func (c *Coordinator) checkRoom(m *plan.Modify) error {
	state := c.catalog.State()
	if table := state.Table(m.Table.Native.ID); table != nil && m.Insert {
		return state.CheckRoom(table.Schema)
	}
	return nil
}

// quotaUse returns what users held on each worker at its last heartbeat.
func (m *membership) quotaUse() (uses []plan.Quota) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.members {
		uses = append(uses, w.quotaUse...)
	}
	return uses
}
