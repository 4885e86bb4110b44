package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/internal/scantest"
)

// newStore returns a Store, and moves to an empty working directory.
func newStore(t *testing.T) *Store {
	t.Chdir(t.TempDir())
	s := New(Config{})
	t.Cleanup(s.Close)
	return s
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func writeText(t *testing.T, path, text string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
}

type column struct {
	name   string
	t      types.Type
	values []string
}

func writeParquet(t *testing.T, s *Store, path string, columns ...column) {
	var fields []types.Field
	batch := &vector.Batch{Rows: len(columns[0].values)}
	for _, c := range columns {
		v := vector.New(c.t)
		for _, text := range c.values {
			value, err := types.Parse(c.t, text, nil)
			must(t, err)
			v.AppendValue(value)
		}
		fields, batch.Columns = append(fields, types.Field{Name: c.name, Type: c.t}), append(batch.Columns, v)
	}
	var file strings.Builder
	writer, err := s.NewWriter(plan.Parquet, &file, fields, nil, expr.Env{})
	must(t, err)
	must(t, writer.Write(batch), writer.Close())
	writeText(t, path, file.String())
}

// read scans a table. Each condition is a column, an operator and a literal.
func read(t *testing.T, s *Store, spec Spec, conditions ...[3]string) (scantest.Result, error) {
	table, err := s.Table(t.Context(), spec)
	if err != nil {
		return scantest.Result{}, err
	}
	scan := scantest.All(table)
	for _, c := range conditions {
		filter, err := expr.Call(c[1], scan.Read[fieldIndex(table.Fields, c[0])].Ref(), expr.Constant(types.Unknown, types.StringValue(c[2])))
		must(t, err)
		scan.Filters = append(scan.Filters, filter)
	}
	splits, err := s.Splits(t.Context(), scan, expr.Env{})
	must(t, err)
	reader, err := s.NewReader(format.Request{Scan: scan, BatchRows: vector.MaxRows})
	must(t, err)
	return scantest.Drain(t.Context(), reader, scan, splits)
}

func expect(t *testing.T, s *Store, path, want string, conditions ...[3]string) scantest.Result {
	t.Helper()
	got, err := read(t, s, Spec{Paths: []string{path}}, conditions...)
	if err != nil || got.String() != want {
		t.Errorf("%s %v: got error %v and\n%s\nwant\n%s", path, conditions, err, got, want)
	}
	return got
}

func TestParquetFilesDiffer(t *testing.T) {
	s := newStore(t)
	writeParquet(t, s, "t/1.parquet", column{"n", types.Int32, []string{"1", "2"}}, column{"p", types.Decimal(5, 1), []string{"0.5", "1.5"}})
	writeParquet(t, s, "t/2.parquet", column{"s", types.Text, []string{"x"}}, column{"N", types.Int64, []string{"5000000000"}})
	writeParquet(t, s, "t/3.parquet", column{"s", types.Text, []string{"y"}}, column{"p", types.Decimal(6, 2), []string{"0.25"}}, column{"n", types.Int64, []string{"3"}})
	const columns = "n bigint|p numeric(6,2)|s text\n"
	expect(t, s, "t", columns+"1|0.50|NULL\n2|1.50|NULL\n5000000000|NULL|x\n3|0.25|y")
	expect(t, s, "t", columns+"5000000000|NULL|x", [3]string{"n", ">", "3000000000"})
	expect(t, s, "t", columns+"3|0.25|y", [3]string{"p", "<", "1"}, [3]string{"s", "<>", ""})

	table, err := s.Table(t.Context(), Spec{Paths: []string{"t"}})
	must(t, err)
	if n, text := table.Stats[0], table.Stats[2]; table.Rows != 4 || n.Min.Int() != 1 || n.Max.Int() != 5e9 || text.NullFraction != 0.5 {
		t.Errorf("got %v rows and %+v", table.Rows, table.Stats)
	}

	writeParquet(t, s, "t/4.parquet", column{"s", types.Date, []string{"2024-01-31"}})
	_, err = s.Table(t.Context(), Spec{Paths: []string{"t"}})
	scantest.Refused(t, err, "42804 2.parquet")
	scantest.Refused(t, err, "42804 4.parquet")
}

func TestRecordsWidenByName(t *testing.T) {
	a := types.List(types.Struct(types.Field{Name: "x", Type: types.Int32}, types.Field{Name: "y", Type: types.Text}))
	b := types.List(types.Struct(types.Field{Name: "z", Type: types.Bool}, types.Field{Name: "x", Type: types.Decimal(3, 1)}))
	wide, ok := widen(a, b)
	value, err := types.Parse(b, `{"(t,1.5)",NULL}`, nil)
	must(t, err)
	value, err = widenValue(value, b, wide, nil)
	if got := types.Format(wide, value, nil); !ok || err != nil || got != `{"(1.5,,t)",NULL}` {
		t.Errorf("got %s of type %s, and %v", got, wide, err)
	}
}

func TestPartitions(t *testing.T) {
	s := newStore(t)
	odd := PartitionFolder("town", types.Text, types.StringValue("../a=%"))
	writeText(t, "k=v/t/yr=2023/m=01/"+odd+"/0.csv", "n\n1\n")
	writeText(t, "k=v/t/yr=2024/m=12/"+PartitionFolder("town", types.Text, types.Null)+"/0.csv", "n\n2\n3\n")
	writeText(t, "k=v/t/README.md", "notes")
	const columns = "n bigint|yr bigint|m text|town text\n"
	expect(t, s, "k=v/t", columns+"1|2023|01|../a=%\n2|2024|12|NULL\n3|2024|12|NULL")
	expect(t, s, "k=v/t/yr=2023/*/*/*.csv", columns+"1|2023|01|../a=%")
	if got := expect(t, s, "k=v/t", columns+"3|2024|12|NULL", [3]string{"yr", ">", "2023"}, [3]string{"n", "=", "3"}); got.Splits != 1 {
		t.Errorf("got %d splits, want the one that the filter leaves", got.Splits)
	}
	got, err := read(t, s, Spec{Paths: []string{"k=v/t/yr=2023"}, Options: map[string]string{"hive_types": "m int"}})
	if err != nil || got.Rows[0] != "1|2023|1|../a=%" {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestChangedFileIsSeen(t *testing.T) {
	s := newStore(t)
	writeText(t, "a.csv", "n\n1\n")
	expect(t, s, "a.csv", "n bigint\n1")
	writeText(t, "b.csv", "m\nx\n")
	must(t, os.Rename("b.csv", "a.csv"))
	expect(t, s, "a.csv", "m text\nx")
	for path, want := range map[string]string{"b.csv": "58P01 b.csv", "*.json": "58P01 *.json"} {
		_, err := read(t, s, Spec{Format: plan.CSV, Paths: []string{"a.csv", path}})
		scantest.Refused(t, err, want)
	}
}

func TestDiscover(t *testing.T) {
	s := newStore(t)
	for _, path := range []string{"a.csv.gz", "a.parquet", "b/0.jsonl", "notes.txt", "_x.csv", ".git/y.csv"} {
		writeText(t, path, "")
	}
	specs, err := s.Discover(t.Context(), ".")
	var got []string
	for _, spec := range specs {
		got = append(got, spec.Name+":"+string(spec.Format))
	}
	if want := "a:csv a.parquet:parquet b:"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}

func TestCopy(t *testing.T) {
	s := newStore(t)
	expectFiles := func(want string) {
		t.Helper()
		var got []string
		must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
			got = append(got, path)
			return err
		}))
		if strings.Join(got[1:], " ") != want {
			t.Errorf("got %v, want %s", got[1:], want)
		}
	}
	stage := func(write plan.Write, name string) *plan.Write {
		t.Helper()
		must(t, s.Stage(t.Context(), &write))
		writeText(t, write.Staging+"/"+name, "n\n1\n")
		return &write
	}
	folder := plan.Write{Format: plan.CSV, Path: "a/b"}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, s.Abort(cancelled, stage(folder, "0.csv")))
	scantest.Refused(t, s.Publish(t.Context(), stage(folder, "0.csv"), []string{"0.csv", "lost.csv"}), "58030 lost.csv")
	expectFiles("")

	first, second := stage(folder, "0.csv"), stage(folder, "1.csv")
	must(t, s.Publish(t.Context(), first, []string{"0.csv"}), s.Abort(t.Context(), first))
	scantest.Refused(t, s.Publish(t.Context(), second, []string{"1.csv"}), "58P02 not empty")
	folder.Options = map[string]string{"overwrite": "true"}
	must(t, s.Abort(t.Context(), stage(folder, "2.csv")))
	expectFiles("a a/b a/b/0.csv")

	must(t, s.Publish(t.Context(), stage(folder, "k=1/3.csv"), []string{"k=1/3.csv"}))
	must(t, s.Publish(t.Context(), stage(plan.Write{Format: plan.CSV, Path: "a/b/notes.md", OneFile: true}, "0.csv"), []string{"0.csv"}))
	scantest.Refused(t, s.Stage(t.Context(), &folder), "58P02 notes.md")
	scantest.Refused(t, s.Stage(t.Context(), &plan.Write{Format: plan.CSV, Path: "a", OneFile: true}), "42809 is a folder")
	scantest.Refused(t, s.Stage(t.Context(), &plan.Write{Format: plan.JSON, Path: "c", Options: map[string]string{"header": "true"}}), "22023 header")
	expectFiles("a a/b a/b/k=1 a/b/k=1/3.csv a/b/notes.md")
}
