// Package catalog says what the names in SQL stand for: the files of a tables folder,
// the schemas, tables and views that users define, and the tables that describe these.
// It is also where a write to native tables is committed, and where other packages keep
// their records. It is not a supported API.
//
// All of that is one immutable State. Commit edits a Draft of it, writes the entries
// that differ to the file, and only then makes the draft the state.
package catalog

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
)

// Config sets up a Catalog.
type Config struct {
	Store *storage.Store
	// Tables is a folder whose files and folders are tables; it may be "".
	Tables string
	// DataDir holds the catalog. If it is "", that is kept in memory alone.
	DataDir string
}

// A Catalog is safe for concurrent use.
type Catalog struct {
	store  *storage.Store
	tables string
	start  uint64 // this run's Identity.Start

	state     atomic.Pointer[State]
	follower  atomic.Pointer[Follower]
	queue     queue
	delivered deliveries

	// turn is a lock, held by the caller that commits for all in the queue. It guards
	// file, which is nil without a data directory, and broken, which refuses every change.
	turn   chan struct{}
	file   *file
	broken error

	ids       sync.Mutex
	lastTable plan.TableID
}

// Open loads the catalog, which must be closed.
func Open(config Config) (c *Catalog, err error) {
	c = &Catalog{store: config.Store, turn: make(chan struct{}, 1)}
	c.delivered.through = make(map[plan.RegionID]plan.Commit)
	if config.Tables != "" {
		if c.tables, err = files.Absolute(config.Tables); err != nil {
			return nil, err
		}
		if info, err := c.store.Files().Stat(context.Background(), c.tables); err != nil {
			return nil, err
		} else if !info.IsFolder {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "--tables %q is not a folder", config.Tables)
		}
	}
	var state *State
	if config.DataDir == "" {
		state = firstDraft().State
	} else if c.file, state, err = openFile(config.DataDir); err != nil {
		return nil, err
	}
	c.state.Store(state)
	c.start = state.Identity().Start + 1
	return c, nil
}

// Close waits for the commits that are being written, and releases the data directory.
func (c *Catalog) Close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.broken = sqlerr.New(sqlerr.AdminShutdown, "the catalog is closed")
	if c.file == nil {
		return nil
	}
	return c.file.db.Close()
}

// State returns the catalog as it is now. It shows every commit that has returned, and
// none that is not durable.
func (c *Catalog) State() *State { return c.state.Load() }

// Policy returns the roles as they are now.
func (c *Catalog) Policy() *access.Policy { return c.State().Policy() }

// discover lists the tables folder as it is now.
func (c *Catalog) discover(ctx context.Context) (map[string]storage.Spec, error) {
	found := make(map[string]storage.Spec)
	if c.tables == "" {
		return found, nil
	}
	specs, err := c.store.Discover(ctx, c.tables)
	for _, spec := range specs {
		found[spec.Name] = spec
	}
	return found, err
}
