package coordinator

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// triggerInterval is the time between looks for a trigger that a worker lacks, or that lacks a home.
const triggerInterval = time.Second

// triggerHomes say where the stateful triggers live. They are not stored, since the states are
// not either. The zero value has none.
type triggerHomes struct {
	mu     sync.Mutex
	byName map[string]triggerHome
}

type triggerHome struct {
	host   *member
	tenure string
}

// of returns the home of a trigger among workers. If it has none there, it gets that with the fewest.
func (h *triggerHomes) of(name string, workers []*member) (triggerHome, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if home := h.byName[name]; slices.Contains(workers, home.host) {
		return home, nil
	} else if len(workers) == 0 {
		return home, sqlerr.New(sqlerr.ConnectionFailure, "no worker can take trigger %s", name)
	}
	counts := map[*member]int{}
	for _, home := range h.byName {
		counts[home.host]++
	}
	return h.put(name, slices.MinFunc(workers, func(a, b *member) int { return counts[a] - counts[b] })), nil
}

// put needs h.mu.
func (h *triggerHomes) put(name string, host *member) triggerHome {
	if h.byName == nil {
		h.byName = map[string]triggerHome{}
	}
	if h.byName[name].host != host {
		h.byName[name] = triggerHome{host, rand.Text()}
	}
	return h.byName[name]
}

// worker names the home of a trigger, or returns "".
func (h *triggerHomes) worker(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if host := h.byName[name].host; host != nil && host.alive.Err() == nil {
		return host.name()
	}
	return ""
}

// sentTriggers are what one worker has been told. The zero value is nothing.
type sentTriggers struct {
	// mu is held over the calls, so that they reach the worker in the order of the catalog's changes.
	mu     sync.Mutex
	byName map[string]cluster.Trigger
	// doubted has the names of those that it may not have as byName says.
	doubted sync.Map
}

// A placedTrigger has a host if it is stateful.
type placedTrigger struct {
	cluster.Trigger
	host *member
}

// supplyTrigger brings a worker's copy of a trigger up to date, and returns it; the zero value if
// the catalog has none.
func (c *Coordinator) supplyTrigger(ctx context.Context, w *member, name string) (t placedTrigger, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.alive, func() { cancel(sqlerr.New(sqlerr.ConnectionFailure, "worker %s was lost", w.name())) })()
	sent := &w.triggers
	sent.mu.Lock()
	defer sent.mu.Unlock()
	has, known := sent.byName[name]
	_, doubted := sent.doubted.LoadAndDelete(name)
	state, code := c.catalog.State(), ""
	record := state.TriggerNamed(name)
	if record == nil {
		if known {
			err = w.Triggers().DropTrigger(ctx, name)
		}
		if err == nil || sqlerr.CodeOf(err) == sqlerr.UndefinedObject {
			delete(sent.byName, name)
			return t, nil
		}
		sent.doubted.Store(name, true)
		return t, err
	}
	if t.Trigger, code = state.Instance(record); t.Stateful {
		workers, _ := c.members.current(false)
		home, err := c.homes.of(name, workers)
		if err != nil {
			sent.doubted.Store(name, true)
			return t, err
		}
		t.host, t.Home = home.host, cluster.Home{Address: home.host.registration.DataNode, Tenure: home.tenure}
	}
	resend := doubted || has.Revision != t.Revision
	if !resend {
		err = amendTrigger(ctx, w.Triggers(), has, t.Trigger)
	}
	if resend || sqlerr.CodeOf(err) == sqlerr.UndefinedObject {
		err = w.Triggers().CreateTrigger(ctx, t.Trigger, state.Module(code))
	}
	if sent.byName == nil {
		sent.byName = map[string]cluster.Trigger{}
	}
	if sent.byName[name] = t.Trigger; err != nil {
		sent.doubted.Store(name, true)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	return t, err
}

func amendTrigger(ctx context.Context, worker cluster.Triggers, has, wanted cluster.Trigger) (err error) {
	if has.Home != wanted.Home {
		err = worker.MoveTrigger(ctx, wanted.Name, wanted.Home)
	}
	if err == nil && has.Active != wanted.Active {
		err = worker.ActivateTrigger(ctx, wanted.Name, wanted.Active)
	}
	return err
}

// settleTriggers has every worker follow the catalog. It ignores failures: an insert sends what it needs.
func (c *Coordinator) settleTriggers(ctx context.Context) {
	state := c.catalog.State()
	var names []string
	for _, t := range state.AllTriggers() {
		table := state.Table(t.Table)
		names = append(names, cluster.TriggerName(table.Schema, table.Name, t.Name))
	}
	c.homes.mu.Lock()
	maps.DeleteFunc(c.homes.byName, func(name string, _ triggerHome) bool { return c.catalog.State().TriggerNamed(name) == nil })
	c.homes.mu.Unlock()
	workers, _ := c.members.current(false)
	inParallel(workers, func(_ int, w *member) {
		w.triggers.mu.Lock()
		all := slices.AppendSeq(slices.Clone(names), maps.Keys(w.triggers.byName))
		w.triggers.mu.Unlock()
		slices.Sort(all)
		for _, name := range slices.Compact(all) {
			if _, err := c.supplyTrigger(ctx, w, name); err != nil && ctx.Err() == nil {
				c.config.Log.Debug("could not update a trigger", "trigger", name, "worker", w.name(), "cause", err)
			}
		}
	})
}

func (c *Coordinator) keepTriggers(ctx context.Context) {
	for sleep.For(ctx, triggerInterval) {
		c.settleTriggers(ctx)
	}
}

func (c *Coordinator) moveTriggerProcedure() procedure.Procedure {
	return procedure.Procedure{
		Name: "move_trigger", Parameters: catalog.TextFields("name", "to_datanode"), Required: 2,
		Run: func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
			state, name := c.catalog.State(), call.Text(0)
			record := state.TriggerNamed(name)
			if record == nil {
				return nil, sqlerr.New(sqlerr.UndefinedObject, "trigger %.200q does not exist", name).WithHint("Name it as SCHEMA.TABLE.TRIGGER.")
			}
			if t, _ := state.Instance(record); !t.Stateful {
				return nil, sqlerr.New(sqlerr.WrongObjectType, "trigger %s is stateless, and runs on every worker", name)
			}
			workers, _ := c.members.current(false)
			to := slices.IndexFunc(workers, func(w *member) bool { return w.name() == call.Text(1) })
			if to < 0 {
				return nil, sqlerr.New(sqlerr.UndefinedObject, "no worker at %.100q takes queries", call.Text(1)).WithHint("Give its datanode, from system.workers.")
			}
			c.homes.mu.Lock()
			c.homes.put(name, workers[to])
			c.homes.mu.Unlock()
			c.settleTriggers(ctx)
			return nil, nil
		},
	}
}
