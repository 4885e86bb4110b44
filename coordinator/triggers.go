package coordinator

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/retention"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner"
)

// firesTriggers reports whether m is an insertion, of whatever origin. An UPDATE is none.
func firesTriggers(m *plan.Modify) bool { return m.Insert && !m.Delete && m.Replaces == nil }

// planTriggers gives a pinned query's insertions their triggers, and adds those that these bring.
func (q *query) planTriggers(ctx context.Context) error {
	n := q.native
	for _, m := range n.modifies {
		if !firesTriggers(m) {
			continue
		}
		emitted, err := q.c.catalog.PlanTriggers(ctx, n.hold.State, m, planner.Session{Env: q.env, User: q.record.owner})
		if err != nil {
			return err
		}
		for _, into := range emitted {
			retention.Guard(into, n.hold.State.Table(into.Table.Native.ID), n.hold.State, q.c.config.Clock.Now())
		}
		n.modifies = append(n.modifies, emitted...) // which this loop does not reach
	}
	return nil
}

// checkFired keeps rows from being committed past a trigger that came while they were staged.
func (n *nativePart) checkFired(state *catalog.State) error {
	for _, m := range n.modifies {
		if firesTriggers(m) {
			if err := state.CheckFired(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// triggersOf returns those that instances fire.
func triggersOf(instances []*cluster.Instance) (fired []*plan.Trigger) {
	for _, instance := range instances {
		if instance.Settings.Statement == "" {
			return nil
		}
		instance.Fragment.Walk(func(n *plan.Node) {
			if m, ok := n.Op.(*plan.Modify); ok {
				m.WalkTriggers(func(t *plan.Trigger) { fired = append(fired, t) })
			}
		})
	}
	return fired
}

// supplyTriggers makes sure that a worker has the triggers that it is to fire, as do their homes.
// The loss of a home ends the attempt, even if that has no part in it.
func (a *attempt) supplyTriggers(w *member, fired []*plan.Trigger) error {
	for _, t := range fired {
		sent, err := a.c.supplyTrigger(a.running, w, t.Name)
		switch {
		case err != nil:
			return err
		case sent.Revision != t.Revision || !sent.Active:
			return catalog.TriggerChanged(t.Name)
		case sent.host == nil || sent.host == w:
			continue
		}
		if _, err := a.c.supplyTrigger(a.running, sent.host, t.Name); err != nil {
			return err
		}
		unwatch := context.AfterFunc(sent.host.alive, func() { a.stop(context.Cause(sent.host.alive)) })
		context.AfterFunc(a.running, func() { unwatch() })
	}
	return nil
}

// doubtTriggers has a query's triggers sent again, for a missing one fails it as a loss.
func (q *query) doubtTriggers() {
	if !q.modifies() || !slices.ContainsFunc(q.native.modifies, func(m *plan.Modify) bool { return len(m.Triggers) > 0 }) {
		return
	}
	workers, _ := q.c.members.current(false)
	for _, m := range q.native.modifies {
		for _, t := range m.Triggers {
			for _, w := range workers {
				w.triggers.doubted.Store(t.Name, true)
			}
		}
	}
}
