// Package backup copies the catalog and the native tables, as of one commit, to a folder on
// any file system, and back into an empty cluster of any size. docs/storage.md describes the
// folder. It is not a supported API.
package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
)

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Copy(context.Context, task.Query) (rows int64, err error)
	ReserveRegions(ctx context.Context, schema string) (_ []plan.RegionID, release func(), err error)
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
}

// tablesAtOnce overlaps the waits of small tables. A large one fills the workers alone.
const tablesAtOnce = 4

// A job is one backup or restore.
type job struct {
	host  Host
	store *storage.Store
	folder
	role string
}

// Procedures returns backup and restore, which take turns. store confines their locations.
func Procedures(host Host, store *storage.Store) []procedure.Procedure {
	turn := make(chan struct{}, 1)
	offer := func(name string, do func(job, context.Context) (*manifest, error)) procedure.Procedure {
		return procedure.Procedure{
			Name: name, Parameters: catalog.TextFields("location"), Required: 1,
			Results: []types.Field{{Name: "tables", Type: types.Int64}, {Name: "rows", Type: types.Int64}, {Name: "bytes", Type: types.Int64}},
			Run: func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
				root, err := files.Absolute(call.Text(0))
				if err != nil {
					return nil, err
				}
				select {
				case turn <- struct{}{}:
					defer func() { <-turn }()
				case <-ctx.Done():
					return nil, context.Cause(ctx)
				}
				m, err := do(job{host, store, folder{store.Files(), root}, call.User.Name}, ctx)
				if err != nil {
					return nil, err
				}
				return [][]types.Value{m.totals()}, nil
			},
		}
	}
	return []procedure.Procedure{offer("backup", job.backUp), offer("restore", job.restore)}
}

func (m *manifest) totals() []types.Value {
	rows, bytes := int64(0), m.Catalog.Bytes
	for _, t := range m.Tables {
		rows += t.Rows
		for _, f := range t.Files {
			bytes += f.Bytes
		}
	}
	return []types.Value{types.IntValue(int64(len(m.Tables))), types.IntValue(rows), types.IntValue(bytes)}
}

func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (j job) backUp(ctx context.Context) (m *manifest, err error) {
	if err := j.checkVacant(ctx); err != nil {
		return nil, err
	}
	hold, err := j.host.Ledger().Hold(map[plan.TableID]plan.Commit{ledger.AllTables: plan.Latest})
	if err != nil {
		return nil, err
	}
	defer hold.Release()
	defer func() {
		if err != nil {
			for _, name := range []string{manifestName, catalogName, tablesName} {
				_ = j.system.Remove(context.WithoutCancel(ctx), j.path(name)) // what stays has no manifest
			}
		}
	}()

	state := hold.State
	defined := slices.Collect(state.Tables())
	m = &manifest{Format: formatName, Version: formatVersion, Commit: state.Commit(), Taken: time.Now().UTC(), Tables: make([]table, len(defined))}
	if err := j.write(ctx, catalogName, state.Export); err != nil {
		return nil, err
	}
	if m.Catalog, err = j.seal(ctx, catalogName); err != nil {
		return nil, err
	}
	step.Reach("backup.begun")
	err = inParallel(ctx, len(defined), func(ctx context.Context, i int) (err error) {
		m.Tables[i], err = j.copyTable(ctx, state, defined[i])
		return err
	})
	if err == nil {
		step.Reach("backup.copied")
		err = j.sync(j.path(tablesName), j.root)
	}
	if err == nil {
		err = j.write(ctx, manifestName, func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", " ")
			return encoder.Encode(m)
		})
	}
	if err == nil {
		err = j.sync(j.path(manifestName), j.root, files.Parent(j.root))
	}
	return m, err
}

func (j job) copyTable(ctx context.Context, state *catalog.State, defined *catalog.Table) (t table, err error) {
	t = table{ID: defined.ID, Name: defined.QualifiedName().String()}
	want := state.Usage(t.ID).Rows
	if want == 0 {
		return t, nil
	}
	home := fmt.Sprintf("%s/%d", tablesName, t.ID)
	query := task.Query{Options: task.Options{Role: j.role}, Label: "-- back up " + t.Name, Plan: exportPlan(defined.Plan().At(state.Commit()), j.path(home))}
	if t.Rows, err = j.host.Copy(ctx, query); err != nil {
		return t, err
	}
	if t.Rows != want {
		return t, sqlerr.New(sqlerr.DataCorrupted, "table %s has %d rows, and the catalog counts %d", t.Name, t.Rows, want)
	}
	written, err := j.system.List(ctx, j.path(home))
	if err != nil {
		return t, err
	}
	t.Files = make([]file, len(written))
	for i, info := range written {
		if t.Files[i], err = j.seal(ctx, home+"/"+files.Base(info.Path)); err != nil {
			return t, err
		}
	}
	return t, j.sync(j.path(home))
}
