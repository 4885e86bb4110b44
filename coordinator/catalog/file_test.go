package catalog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

func TestVersion1IsMigratedAtTheFirstChange(t *testing.T) {
	f := &fixture{t: t}
	packed, err := os.ReadFile("testdata/version1.db.gz")
	f.check(err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	f.check(err)
	old, err := io.ReadAll(unpacker)
	path := filepath.Join(t.TempDir(), fileName)
	f.check(errors.Join(err, os.WriteFile(path, old, 0o600)))

	verify := func() {
		t.Helper()
		s := f.State()
		ann, top := s.Policy().Rights("ann"), s.relation(public("top"))
		got := []any{
			s.Owner(objectOf(public("top"))), top.SQL, top.Path, s.relation(public("base")).Columns, s.relation(public("named")).Format,
			s.Policy().Roles["ann"].Password.Matches("correct horse"), s.May(ann, access.Create, access.Object{Schema: "public"}),
			s.May(ann, access.Select, objectOf(public("items"))), s.May(ann, access.Select, objectOf(public("named"))),
		}
		if want := []any{"ann", "SELECT n + 1 AS m FROM base", []string{"public"}, []string{"n"}, plan.CSV, true, true, true, false}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		for _, sql := range []string{"DROP VIEW base", "ALTER VIEW base RENAME TO other", "DROP ROLE ann"} {
			f.expect(sqlerr.DependentObjectsExist, f.run(sql))
		}
	}
	f = open(t, filepath.Dir(path))
	verify()
	if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, old) {
		t.Errorf("reading the catalog changed its file: %v", err)
	}
	f.check(f.run("GRANT pg_write_all_data TO ann"))
	if f = f.reopen(); !f.file.current {
		t.Error("the file is still of version 1")
	}
	verify()
}

func TestANewerOrDamagedFileIsRefused(t *testing.T) {
	for code, spoil := range map[sqlerr.Code]func(*bbolt.Tx) error{
		sqlerr.FeatureNotSupported: func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("3")) },
		sqlerr.DataCorrupted:       func(tx *bbolt.Tx) error { return tx.Bucket(entriesBucket).Put([]byte("table\x00x"), []byte("{")) },
	} {
		f := open(t, t.TempDir())
		f.check(f.run("CREATE SCHEMA s"))
		f.check(errors.Join(f.file.db.Update(spoil), f.Close()))
		_, err := Open(Config{DataDir: f.dir})
		f.expect(code, err)
	}
}

const everything = `CREATE ROLE ann; CREATE SCHEMA s AUTHORIZATION ann;
	CREATE TABLE t (a numeric(20, 2) NOT NULL, b varchar(3) DEFAULT 'x', c timestamptz, d int[][]) WITH (sort_key = 'b, a', time_column = c);
	ALTER TABLE t ADD e interval DEFAULT '1 mon 2 days', ADD f text[] DEFAULT '{a,NULL}', ADD g float8 DEFAULT '-Infinity', ADD h text DEFAULT '';
	CREATE VIEW s.v AS SELECT a FROM t; GRANT INSERT ON t TO ann`

func export(f *fixture) []byte {
	var out bytes.Buffer
	f.check(f.State().Export(&out))
	return out.Bytes()
}

func TestExportAndImport(t *testing.T) {
	from, to := open(t, ""), open(t, t.TempDir())
	from.check(from.run(everything))
	from.check(from.edit(nil, insert(from.table("t"), "a", 1)))
	state, err := ReadExport(bytes.NewReader(export(from)))
	from.check(err)
	restore := func(d *Draft) error { return d.Import(state, map[string][]plan.RegionID{"public": {1, 2}}) }
	to.check(to.edit(restore))
	to = to.reopen()
	if !bytes.Equal(export(to), export(from)) || !reflect.DeepEqual(to.table("t"), from.table("t")) {
		t.Errorf("got %+v in %s, want %+v in %s", to.table("t"), export(to), from.table("t"), export(from))
	}
	if s := to.State(); s.Usage(to.table("t").ID) != (Usage{}) || s.Undelivered(1, 0) != nil {
		t.Error("the other cluster's commits came along")
	}
	to.expect(sqlerr.DependentObjectsExist, to.run("ALTER TABLE t DROP a"))
	to.expect(sqlerr.WrongState, to.edit(restore))
}

func FuzzReadExport(f *testing.F) {
	seed := open(f, "")
	seed.check(seed.run(everything))
	f.Add(export(seed))
	f.Add([]byte(`{"version":"2","entries":[{"kind":"table","name":"x","value":null}]}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		state, err := ReadExport(bytes.NewReader(encoded))
		if err != nil {
			return
		}
		for table := range state.Tables() {
			if slices.Contains(table.Plan().Native.SortKey, -1) {
				t.Errorf("table %q has the options %v", table.Name, table.options())
			}
		}
	})
}
