package catalog

import (
	"testing"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// A fixture is a catalog whose native tables are in regions 1 and 2.
type fixture struct {
	*Catalog
	t   testing.TB
	dir string
}

// open keeps the catalog in memory if dir is "".
func open(t testing.TB, dir string) *fixture {
	t.Helper()
	c, err := Open(Config{DataDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return &fixture{c, t, dir}
}

func (f *fixture) reopen() *fixture {
	f.t.Helper()
	f.check(f.Close())
	return open(f.t, f.dir)
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expect(code sqlerr.Code, err error) {
	f.t.Helper()
	if err == nil || sqlerr.CodeOf(err) != code {
		f.t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
}

// run carries out definitions as access.Admin.
func (f *fixture) run(sql string) error {
	statements, err := planner.Parse(sql)
	f.check(err)
	ctx, user, path := f.t.Context(), access.AdminUser(), []string{bind.DefaultSchema}
	for _, statement := range statements {
		names, err := f.Snapshot(user, path, nil)
		f.check(err)
		command, err := planner.Bind(ctx, statement, names, planner.Session{})
		if err != nil {
			return err
		}
		change, err := f.Check(ctx, user, command, path)
		if err != nil {
			return err
		}
		if change.Table != nil {
			change.Table.Regions = []plan.RegionID{1, 2}
		}
		if err := change.Apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) edit(edit Edit, writes ...Write) error {
	_, err := f.Commit(f.t.Context(), edit, writes...)
	return err
}

func (f *fixture) table(name string) *Table { return f.State().TableNamed(public(name)) }

func public(name string) planner.Name { return planner.Name{Schema: bind.DefaultSchema, Name: name} }

// insert is a write of rows to region 1.
func insert(t *Table, statement plan.StatementID, rows int64) Write {
	return Write{Statement: statement, Regions: []plan.RegionID{1}, Tables: []TableWrite{{Table: t.Plan(), Inserted: rows, Bytes: 10 * rows}}}
}
