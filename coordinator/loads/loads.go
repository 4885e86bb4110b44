// Package loads takes the writes of clients that speak the workers' protocol and not SQL.
// It is not a supported API.
//
// A load is pieces of rows under a name of the client's. Each is checked against its table
// and staged as an INSERT would be, and all are committed at once or not at all.
package loads

import (
	"context"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const (
	// IdleLimit is how long a load may go without a piece before it is rolled back.
	IdleLimit = 5 * time.Minute
	// outcomeLife is how long a load's outcome is kept after its end.
	outcomeLife = time.Hour

	maxOpen   = 1024
	maxPieces = 16384
)

// Coordinator is what loads need of one.
type Coordinator interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
}

// A record outlives the coordinator, so that a load whose pieces a restart has dropped
// cannot be carried on and committed in part.
type record struct {
	State state     `json:"state"`
	Since time.Time `json:"since"`
}

type state string

const (
	open       state = "open"
	committed  state = "committed"
	rolledBack state = "rolled back"
)

var records = catalog.LocalKind[record]("load")

// Loads are those that are open. They are safe for concurrent use.
type Loads struct {
	c Coordinator

	mu    sync.Mutex
	loads map[string]*load
}

type load struct {
	// mu is held for the whole of a call.
	mu     sync.Mutex
	pieces map[pieceKey]bool // nil until it has a record
	writes []*ledger.Write
	used   time.Time
	ended  bool
}

type pieceKey struct {
	region plan.RegionID
	id     uint64
}

// New returns no loads.
func New(c Coordinator) *Loads { return &Loads{c: c, loads: map[string]*load{}} }

// Procedures are what workers call for their clients.
func (l *Loads) Procedures() []procedure.Procedure {
	return []procedure.Procedure{{
		Name: "stage_load", Parameters: []types.Field{{Name: "piece", Type: types.Bytes}}, Required: 1,
		Run: func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
			return nil, l.stage(ctx, []byte(call.Text(0)))
		},
	}, {
		Name: "finish_load", Parameters: []types.Field{{Name: "uuid", Type: types.Text}, {Name: "commit", Type: types.Bool}}, Required: 2,
		Run: func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
			if call.Args[1].Bool() {
				return nil, l.end(ctx, call.Text(0), committed)
			}
			return nil, l.end(ctx, call.Text(0), rolledBack)
		},
	}}
}

// with calls do alone on the load of a name. One that do leaves without pieces is forgotten.
func (l *Loads) with(name string, do func(*load) error) error {
	for {
		l.mu.Lock()
		o := l.loads[name]
		if o == nil && len(l.loads) < maxOpen {
			o = new(load)
			l.loads[name] = o
		}
		l.mu.Unlock()
		if o == nil {
			return sqlerr.New(sqlerr.ConfigurationLimit, "%d loads are open already", maxOpen)
		}
		if current, err := l.use(name, o, do); current {
			return err
		}
	}
}

func (l *Loads) use(name string, o *load, do func(*load) error) (current bool, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return false, nil
	}
	defer func() {
		if o.ended = o.pieces == nil; o.ended {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.loads, name)
		}
	}()
	return true, do(o)
}

func note(name string, s state) catalog.Edit {
	return func(d *catalog.Draft) error {
		records.Put(d, name, record{s, time.Now()})
		return nil
	}
}

// outcome returns what became of a load that has no pieces, or "" if there was none.
func (l *Loads) outcome(name string) state {
	r, _ := records.Get(l.c.Catalog().State(), name)
	if r.State == open {
		return rolledBack
	}
	return r.State
}

func errEnded(name string, s state) error {
	return sqlerr.New(sqlerr.WrongState, "load %q has been %s", name, s)
}

// end commits or rolls back a load. It may be repeated.
func (l *Loads) end(ctx context.Context, name string, as state) error {
	return l.with(name, func(o *load) error {
		if o.pieces == nil {
			switch outcome := l.outcome(name); outcome {
			case as:
				return nil
			case "":
				return sqlerr.New(sqlerr.UndefinedObject, "load %.100q does not exist", name)
			default:
				return errEnded(name, outcome)
			}
		}
		if as == rolledBack {
			l.drop(o)
			return nil
		}
		o.pieces = nil
		// The client's going away is no reason to lose what it asked for.
		_, err := l.c.Commit(context.WithoutCancel(ctx), note(name, committed), o.writes...)
		return err
	})
}

// drop needs no write: a record that is open, of a load that is not, says as much.
func (l *Loads) drop(o *load) {
	for _, w := range o.writes {
		l.c.Ledger().Rollback(w)
	}
	o.pieces = nil
}

// Expire rolls back the loads that are idle, and forgets those that ended long ago.
func (l *Loads) Expire(ctx context.Context, now time.Time) error {
	var due []string
	for name, r := range records.All(l.c.Catalog().State()) {
		if !l.staysOpen(name, now) && (r.State == open || now.Sub(r.Since) > outcomeLife) {
			due = append(due, name)
		}
	}
	if due == nil {
		return nil
	}
	_, err := l.c.Catalog().Commit(ctx, func(d *catalog.Draft) error {
		for _, name := range due {
			switch r, _ := records.Get(d.State, name); {
			case r.State == open: // it was dropped, however long ago it began
				records.Put(d, name, record{rolledBack, now})
			case now.Sub(r.Since) > outcomeLife:
				if err := records.Delete(d, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return err
}

// staysOpen drops a load if it is idle, and reports whether it can still be committed.
func (l *Loads) staysOpen(name string, now time.Time) (stays bool) {
	l.mu.Lock()
	o := l.loads[name]
	l.mu.Unlock()
	if o == nil {
		return false
	}
	_, _ = l.use(name, o, func(o *load) error { // it cannot fail
		if o.pieces != nil && now.Sub(o.used) >= IdleLimit {
			l.drop(o)
		}
		stays = o.pieces != nil
		return nil
	})
	return stays
}
