package catalog

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

func TestTypesAndViewsSurviveARestartAndAnImport(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run(`CREATE TYPE ty AS (at timestamp(3), a varchar(4), b numeric(5, 2)[]); CREATE TABLE t OF ty;
		CREATE VIEW v AS SELECT NULL n, ROW(NULL) r, ARRAY[at] ats, at FROM t`))
	table, view := f.State().Device(public("t")), f.State().Device(public("v"))
	if table.TimeColumn != "at" || table.TemplateID == 0 || view.TimeColumn != "at" || len(view.Series) != 3 {
		t.Fatalf("got %+v and %+v", table, view)
	}
	var exported bytes.Buffer
	f.check(f.State().Export(&exported))
	saved, err := ReadExport(&exported)
	f.check(err)
	restored := open(t, "")
	restored.check(restored.edit(func(d *Draft) error { return d.Import(saved, map[string][]plan.RegionID{"public": {1}}) }))
	for _, again := range []*fixture{f.reopen(), restored} {
		if !reflect.DeepEqual(again.State().Device(public("t")), table) || !reflect.DeepEqual(again.State().Device(public("v")), view) {
			t.Fatalf("got %+v and %+v", again.State().Device(public("t")), again.State().Device(public("v")))
		}
		again.expect(sqlerr.DependentObjectsExist, again.run("DROP TYPE ty"))
		again.check(again.run("CREATE TYPE other AS (a int)"))
		if again.State().Template(public("other")).ID == table.TemplateID {
			t.Fatal("two types have one id")
		}
	}
}
