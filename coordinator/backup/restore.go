package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
)

// restore stages the rows of every table, and commits them all with the catalog.
func (j job) restore(ctx context.Context) (*manifest, error) {
	if err := j.host.Catalog().State().CheckEmpty(); err != nil {
		return nil, err
	}
	m, saved, err := j.describe(ctx)
	if err != nil {
		return nil, err
	}
	step.Reach("restore.begun")
	regions := make(map[string][]plan.RegionID)
	for t := range saved.Tables() {
		if regions[t.Schema] != nil {
			continue
		}
		var release func()
		if regions[t.Schema], release, err = j.host.ReserveRegions(ctx, t.Schema); err != nil {
			return nil, err
		}
		defer release()
	}
	step.Reach("restore.placed")

	writes := make([]*ledger.Write, len(m.Tables))
	defer func() {
		for _, w := range writes {
			j.host.Ledger().Rollback(w)
		}
	}()
	err = inParallel(ctx, len(m.Tables), func(ctx context.Context, i int) (err error) {
		placed := *saved.Table(m.Tables[i].ID)
		placed.Regions = regions[placed.Schema]
		writes[i], err = j.stageTable(ctx, m.Tables[i], placed.Plan())
		return err
	})
	if err != nil {
		return nil, err
	}
	step.Reach("restore.staged")
	writes = slices.DeleteFunc(writes, func(w *ledger.Write) bool { return w == nil })
	_, err = j.host.Commit(ctx, func(d *catalog.Draft) error { return d.Import(saved, regions) }, writes...)
	return m, err
}

// describe reads the manifest and the catalog, which it makes sure have the same tables.
func (j job) describe(ctx context.Context) (*manifest, *catalog.State, error) {
	var encoded bytes.Buffer
	if _, _, err := j.read(ctx, manifestName, maxDescription, &encoded); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, sqlerr.New(sqlerr.UndefinedFile, "%q holds no complete backup: it has no %s", j.root, manifestName).
			WithHint("A backup that was interrupted leaves none.")
	} else if err != nil {
		return nil, nil, err
	}
	m, err := decodeManifest(encoded.Bytes())
	if err != nil {
		return nil, nil, err
	}
	encoded.Reset()
	if _, err := j.verify(ctx, m.Catalog, maxDescription, &encoded); err != nil {
		return nil, nil, err
	}
	saved, err := catalog.ReadExport(&encoded)
	if err != nil {
		return nil, nil, err
	}
	if !slices.EqualFunc(slices.Collect(saved.Tables()), m.Tables, func(a *catalog.Table, b table) bool { return a.ID == b.ID }) {
		return nil, nil, damaged("%s and %s list different tables", manifestName, catalogName)
	}
	return m, saved, nil
}

// stageTable returns nil for a table with no rows. It may return a write with an error.
func (j job) stageTable(ctx context.Context, t table, target *plan.Table) (w *ledger.Write, err error) {
	var rows int64
	if len(t.Files) > 0 {
		source, err := j.open(ctx, t)
		if err != nil {
			return nil, err
		}
		logical, err := importPlan(source, target)
		if err != nil {
			return nil, err
		}
		if w, err = j.host.Stage(ctx, task.Query{Options: task.Options{Role: j.role}, Label: "-- restore " + target.Name, Plan: logical}); err != nil {
			return nil, err
		}
		rows, _ = w.Rows()
	}
	if rows != t.Rows {
		return w, damaged("table %s has %d rows, and should have %d", target.Name, rows, t.Rows)
	}
	return w, nil
}

// open verifies a table's files, and returns those very versions of them.
func (j job) open(ctx context.Context, t table) (*plan.Table, error) {
	spec := storage.Spec{Name: t.Name, Format: plan.Parquet, Options: map[string]string{"hive_partitioning": "false"}}
	versions := make(map[string]string)
	for _, f := range t.Files {
		version, err := j.verify(ctx, f, f.Bytes, io.Discard)
		if err != nil {
			return nil, err
		}
		spec.Paths, versions[j.path(f.Path)] = append(spec.Paths, j.path(f.Path)), version
	}
	source, err := j.store.Table(ctx, spec)
	if err != nil {
		return nil, err
	}
	for _, f := range source.Files {
		if f.Version != versions[f.Path] {
			return nil, files.Changed(f.Path)
		}
	}
	return source, nil
}
