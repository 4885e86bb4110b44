// Package trigger keeps the triggers that a worker has been sent, and runs them. A stateless
// one runs where the rows are, and a stateful one at its home. It is not a supported API.
package trigger

import (
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
)

// A Host has a worker's triggers. It implements cluster.Triggers, and is safe for concurrent use.
type Host struct {
	memory *memory.Account

	mu     sync.Mutex
	byName map[string]*installed
	self   string
	dial   func(address string) cluster.Triggers
}

// An installed trigger is immutable: a change replaces it.
type installed struct {
	cluster.Trigger
	module *wasm.Module
	entry  int
	// resident is nil unless it is stateful, and has its home here.
	resident *resident
}

// NewHost returns a host whose instances are charged to account. It must be closed.
func NewHost(account *memory.Account) *Host {
	return &Host{memory: account, byName: map[string]*installed{}}
}

// Connect gives the host its address, and a way to the others. An embedded one has neither.
func (h *Host) Connect(self string, dial func(address string) cluster.Triggers) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.self, h.dial = self, dial
}

// Close drops every trigger.
func (h *Host) Close() {
	h.mu.Lock()
	all := h.byName
	h.byName = map[string]*installed{}
	h.mu.Unlock()
	for _, t := range all {
		t.resident.close()
	}
}

// CreateTrigger implements cluster.Triggers.
func (h *Host) CreateTrigger(ctx context.Context, trigger cluster.Trigger, code []byte) (err error) {
	t := &installed{Trigger: trigger}
	if t.module, err = wasm.Compile(ctx, code); err != nil {
		return err
	}
	if t.entry, err = t.module.Find(trigger.Entry); err != nil {
		return err
	}
	carries := func(name string, column types.Type) bool { return name == wasm.TypeName(column) }
	switch entry, most := t.module.Entries[t.entry], wasm.GreatestLimits; {
	case entry.Kind != wasm.Trigger || len(t.Params) == 0 || !slices.EqualFunc(entry.Params, t.Params, carries) || !slices.EqualFunc(entry.Emits(), t.Emits, carries):
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module has %.300s, which does not fit trigger %s", entry, t.Name)
	case t.Limits.Memory <= 0 || t.Limits.Time <= 0 || t.Limits.Memory > most.Memory || t.Limits.Time > most.Time:
		return sqlerr.New(sqlerr.InvalidParameterValue, "the limits of trigger %s are out of range", t.Name)
	}
	return h.replace(t.Name, func(*installed) (*installed, error) { return t, nil })
}

// ActivateTrigger implements cluster.Triggers.
func (h *Host) ActivateTrigger(_ context.Context, name string, active bool) error {
	return h.amend(name, func(t *installed) { t.Active = active })
}

// MoveTrigger implements cluster.Triggers.
func (h *Host) MoveTrigger(_ context.Context, name string, home cluster.Home) error {
	return h.amend(name, func(t *installed) { t.Home = home })
}

// DropTrigger implements cluster.Triggers.
func (h *Host) DropTrigger(_ context.Context, name string) error {
	return h.replace(name, func(old *installed) (*installed, error) {
		if old == nil {
			return nil, absent(name)
		}
		return nil, nil
	})
}

func absent(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "the worker does not run trigger %.200s", name)
}

func (h *Host) amend(name string, change func(*installed)) error {
	return h.replace(name, func(old *installed) (*installed, error) {
		if old == nil {
			return nil, absent(name)
		}
		t := *old
		change(&t)
		return &t, nil
	})
}

// replace puts what next returns, or nothing, in the place of a trigger, which may be nil.
// It keeps the state only for the same code in the same tenure.
func (h *Host) replace(name string, next func(old *installed) (*installed, error)) error {
	var ended *resident
	defer func() { ended.close() }() // once the lock is free, as it waits for a call
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.byName[name]
	t, err := next(old)
	if err != nil {
		return err
	}
	if old != nil {
		ended = old.resident
	}
	switch {
	case t == nil:
		delete(h.byName, name)
		return nil
	case !t.Stateful || t.Home.Address != h.self:
		t.resident = nil
	case ended != nil && old.Revision == t.Revision && old.Home == t.Home:
		t.resident, ended = ended, nil
	default:
		t.resident = newResident(h.memory.Child("trigger " + name))
	}
	h.byName[name] = t
	return nil
}

// find returns an active trigger. revision may be "" for any.
func (h *Host) find(name, revision string) (*installed, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.byName[name]; t != nil && t.Active && (revision == "" || revision == t.Revision) {
		return t, nil
	}
	return nil, absent(name)
}

// at returns the triggers of the worker at an address.
func (h *Host) at(address string) cluster.Triggers {
	h.mu.Lock()
	defer h.mu.Unlock()
	if address == h.self || h.dial == nil {
		return h
	}
	return h.dial(address)
}
