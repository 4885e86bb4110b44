package catalog

import (
	"errors"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

var notes = Kind[string]("note")

func TestRecordsHoldWhatTheyNeed(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run("CREATE ROLE ann; CREATE TABLE t (a int, b int)"))
	f.check(f.edit(func(d *Draft) error {
		notes.Put(d, "n", "first")
		err := d.Tie(notes.Ref("n"), Ties{Owner: "ann", Needs: []Dependency{{On: TableRef(f.table("t").ID), Columns: []plan.FieldID{2}}}})
		notes.Put(d, "n", "second")
		return err
	}))
	f = f.reopen()
	for _, sql := range []string{"DROP TABLE t", "DROP ROLE ann", "ALTER TABLE t DROP b", "ALTER TABLE t RENAME b TO c", "ALTER TABLE t RENAME TO u"} {
		f.expect(sqlerr.DependentObjectsExist, f.run(sql))
	}
	if note, _ := notes.Get(f.State(), "n"); note != "second" {
		t.Errorf("got %q", note)
	}
	f.check(f.run("ALTER TABLE t RENAME a TO z; ALTER TABLE t DROP b CASCADE; DROP ROLE ann; DROP TABLE t"))
	if _, found := notes.Get(f.reopen().State(), "n"); found {
		t.Error("the record outlived its column")
	}
}

func TestAMaterializedViewGoesWithItsParts(t *testing.T) {
	for _, drop := range []string{"DROP MATERIALIZED VIEW m; DROP TABLE t", "DROP TABLE t CASCADE", "DROP SCHEMA public CASCADE"} {
		f := open(t, "")
		f.check(f.run("CREATE TABLE t (a int)"))
		definition := &planner.CreateNative{Name: public("m"), Columns: planner.ColumnsOf([]types.Field{{Name: "a", Type: types.Int32}})}
		rows, err := f.NewTable(definition)
		f.check(err)
		state, err := f.NewTable(definition)
		f.check(err)
		rows.Materialized, rows.Regions, state.Hidden, state.Regions = true, []plan.RegionID{1}, true, []plan.RegionID{1}
		f.check(f.edit(func(d *Draft) error {
			notes.Put(d, "m", "")
			return errors.Join(d.CreateTable(rows, Ties{}),
				d.Tie(notes.Ref("m"), Ties{Needs: []Dependency{{On: TableRef(rows.ID), Bond: PartOf}, {On: TableRef(f.table("t").ID)}}}),
				d.CreateTable(state, Ties{Needs: []Dependency{{On: notes.Ref("m"), Bond: PartOf}}}))
		}))
		for _, sql := range []string{"TRUNCATE m", "DROP TABLE m", "ALTER TABLE m ADD b int"} {
			f.expect(sqlerr.WrongObjectType, f.run(sql))
		}
		f.expect(sqlerr.DependentObjectsExist, f.run("DROP TABLE t"))
		f.check(f.run(drop))
		cleared := 0
		for _, v := range f.State().Undelivered(1, 0) {
			cleared += len(v.Cleared)
		}
		if _, found := notes.Get(f.State(), "m"); found || cleared != 3 || len(slices.Collect(f.State().Tables())) > 0 || f.State().links.Len() > 0 {
			t.Errorf("%s left something behind, and cleared %d tables", drop, cleared)
		}
	}
}
