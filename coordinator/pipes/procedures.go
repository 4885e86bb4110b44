package pipes

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// Procedures returns those that manage pipes and plugins, and those that another cluster's pipes call.
func (m *Manager) Procedures() []procedure.Procedure {
	offer := func(name string, do func(context.Context, procedure.Call) error, required int, parameters ...types.Field) procedure.Procedure {
		return procedure.Procedure{Name: name, Parameters: parameters, Required: required, Public: true, Run: procedure.NoRows(do)}
	}
	name, table, token := text("name"), text("table_name"), text("token")
	return []procedure.Procedure{
		offer("create_pipe", m.create, 3, name, table, text("target"), flag("history"), text("filter"), text("plugin"), text("format"), flag("start"), flag("replace")),
		offer("start_pipe", func(ctx context.Context, call procedure.Call) error { return m.turn(ctx, call, true) }, 1, name),
		offer("stop_pipe", func(ctx context.Context, call procedure.Call) error { return m.turn(ctx, call, false) }, 1, name),
		offer("await_pipe", m.await, 1, name),
		offer("drop_pipe", m.drop, 1, name),
		offer("create_pipe_plugin", m.createPlugin, 2, name, text("module"), text("entry")),
		offer("drop_pipe_plugin", m.dropPlugin, 1, name),
		{
			Name: "begin_delivery", Parameters: []types.Field{table, number("version"), text("stream"), text("columns"), number("claim")}, Required: 4,
			Results: []types.Field{token, number("through")}, Public: true, Run: m.beginDelivery,
		},
		offer("stage_delivery", m.stageDelivery, 3, table, token, text("rows")),
		offer("commit_delivery", m.commitDelivery, 3, table, token, number("through"), number("after")),
	}
}

func text(name string) types.Field   { return types.Field{Name: name, Type: types.Text} }
func flag(name string) types.Field   { return types.Field{Name: name, Type: types.Bool} }
func number(name string) types.Field { return types.Field{Name: name, Type: types.Int64} }

// edit commits a change to the catalog on behalf of a caller.
func (m *Manager) edit(ctx context.Context, call procedure.Call, change func(*catalog.Editor) error) error {
	edit, err := m.Host.Catalog().As(ctx, call.User, call.Path, change)
	if err != nil {
		return err
	}
	return m.commit(ctx, edit)
}

// own returns the pipe that a call names, whose runner is then on its way.
func (m *Manager) own(ctx context.Context, call procedure.Call) (pipe, error) {
	state := m.state()
	p, err := findOwn(state, state.Policy().Rights(call.User.Name), call.Text(0))
	if err == nil {
		err = m.wake(ctx, state.Table(p.Table))
	}
	return p, err
}

// turn starts or stops a pipe.
func (m *Manager) turn(ctx context.Context, call procedure.Call, running bool) error {
	defer m.arrange()
	p, err := m.own(ctx, call)
	if err != nil {
		return err
	}
	hold, err := m.Host.Ledger().Hold(map[plan.TableID]plan.Commit{p.Table: plan.Latest})
	if err != nil {
		return err
	}
	defer hold.Release()
	return m.edit(ctx, call, func(e *catalog.Editor) error {
		now, err := findOwn(e.State, e.Rights, p.name)
		if err != nil {
			return err
		} else if now.Backlog != p.Backlog {
			return errDropped
		}
		return p.turn(e.Draft, hold, running)
	})
}

// turn starts afresh, with history, a pipe that was restored from a backup.
func (p pipe) turn(d *catalog.Draft, hold *ledger.Hold, running bool) error {
	at, found := progresses.Get(d.State, p.name)
	if at.Running = running; found {
		progresses.Put(d, p.name, at)
	} else if running {
		return p.begin(d, hold, true, true)
	}
	return nil
}

func (m *Manager) drop(ctx context.Context, call procedure.Call) error {
	defer m.arrange()
	return m.edit(ctx, call, func(e *catalog.Editor) error {
		p, err := findOwn(e.State, e.Rights, call.Text(0))
		if err != nil {
			return err
		}
		return e.Drop(false, p.ref())
	})
}

// await returns once the target has what was committed before the call, or an attempt that
// began after it has failed.
func (m *Manager) await(ctx context.Context, call procedure.Call) error {
	p, err := m.own(ctx, call)
	if err != nil {
		return err
	}
	called, wanted := time.Now(), m.state().Usage(p.Table).Changed
	for ctx.Err() == nil {
		state := m.state()
		switch at, _ := progresses.Get(state, p.name); {
		case state.Table(p.Backlog) == nil:
			return errDropped
		case at.Claimed && !at.Snapshot && at.Delivered >= wanted:
			return nil
		case !at.Running:
			return sqlerr.New(sqlerr.WrongState, "pipe %s is stopped", p.name)
		}
		if r := m.runner(p.name); r != nil {
			if last := r.failure.Load(); last != nil && last.begun.After(called) {
				return last.err
			}
			sleep.Wake(r.hurry)
		}
		sleep.Unless(ctx, glance, state.Replaced())
	}
	return context.Cause(ctx)
}
