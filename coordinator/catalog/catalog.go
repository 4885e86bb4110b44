// Package catalog says what the names in SQL stand for: the files of a tables
// folder, the views and tables that users define, and the tables that describe
// these. It is not a supported API.
package catalog

import (
	"context"
	"maps"
	"sync"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
)

// The schemas besides bind.DefaultSchema, which holds all that users define.
const (
	InformationSchema = "information_schema"
	SystemSchema      = "system"
)

// Config sets up a Catalog.
type Config struct {
	Store *storage.Store
	// Tables is a folder whose files and folders are tables; it may be "".
	Tables string
	// DataDir holds the definitions. If it is "", they are kept in memory alone.
	DataDir string
}

// A Catalog is safe for concurrent use.
type Catalog struct {
	store  *storage.Store
	tables string
	file   *file // nil without a data directory

	changing sync.Mutex // held from a change's check to its last write

	mu      sync.Mutex
	defined definitions    // replaced, never changed
	policy  *access.Policy // likewise
}

// definitions are by name. They hide the files of the same names in the tables folder.
type definitions map[string]*definition

// A definition is a view, or a table over files. Its JSON is a stored format.
type definition struct {
	// SQL is a view's query, and "" for a table.
	SQL     string   `json:"sql,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Reads are the relations of the default schema that a view names.
	Reads []string `json:"reads,omitempty"`
	// Path is the search path under which a view was defined.
	Path []string `json:"path,omitempty"`
	// Owner is a role; "" is access.Admin.
	Owner string `json:"owner,omitempty"`

	Location string            `json:"location,omitempty"`
	Format   plan.Format       `json:"format,omitempty"`
	Options  map[string]string `json:"options,omitempty"`
}

func (d *definition) isView() bool { return d.SQL != "" }

func (d *definition) spec(name string) storage.Spec {
	return storage.Spec{Name: name, Format: d.Format, Paths: []string{d.Location}, Options: d.Options}
}

// Open loads the catalog, which must be closed.
func Open(config Config) (c *Catalog, err error) {
	c = &Catalog{store: config.Store, defined: definitions{}, policy: access.NewPolicy(bind.DefaultSchema)}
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
	if config.DataDir != "" {
		if c.file, err = openFile(config.DataDir, c.defined, c.policy); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Close releases the data directory.
func (c *Catalog) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.db.Close()
}

func (c *Catalog) current() (definitions, *access.Policy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.defined, c.policy
}

// Policy returns the roles and grants as they are now.
func (c *Catalog) Policy() *access.Policy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policy
}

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

// edit applies a user's change to a copy of the definitions and the policy and, if keep
// is set, makes that copy the catalog.
func (c *Catalog) edit(ctx context.Context, user access.User, keep bool, change func(*draft) error) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	found, err := c.discover(ctx)
	if err != nil {
		return err
	}
	before, policy := c.current()
	d := &draft{defined: maps.Clone(before), policy: policy.Clone(), found: found}
	if d.by, err = d.policy.RightsOf(user); err != nil {
		return err
	}
	if err := change(d); err != nil || !keep {
		return err
	}
	if c.file != nil {
		if err := c.file.save(before, d.defined, d.policy); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.defined, c.policy = d.defined, d.policy
	return nil
}
