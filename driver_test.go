package quern_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern"
)

func open(t *testing.T, name string) *sql.DB {
	db, err := sql.Open("quern", name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func code(err error) string {
	if failure, ok := errors.AsType[*quern.Error](err); ok {
		return failure.Code
	}
	return fmt.Sprint(err)
}

func TestValuesGoInAndComeOut(t *testing.T) {
	db, instant := open(t, "threads=2&memory=256MiB&cache=0"), time.Date(1969, 7, 20, 20, 17, 40, 1000, time.UTC)
	check := func(query string, want any, arguments ...any) {
		t.Helper()
		var got any
		if err := db.QueryRow(query, arguments...).Scan(&got); err != nil {
			got = code(err)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s with %v: got %#v, want %#v", query, arguments, got, want)
		}
	}
	for _, value := range []any{nil, true, int64(-1 << 62), 0.1, "longer than a view's own bytes", []byte{0, 255}, instant} {
		check("SELECT $1", value, value)
	}
	check("SELECT $1 * $2", int64(1<<40), 1<<20, 1<<20)
	check("SELECT date '1969-07-19' + $1", instant.Truncate(24*time.Hour), 1)
	check("SELECT $1 = date '2020-01-02'", true, "2020-1-2")
	check("SELECT $1", "01:30:00", 90*time.Minute)
	check("SELECT $1", "{1,NULL}", []any{1, nil})
	check("SELECT 3 = ANY ($1)", false, []int{})
	check("SELECT ($1::text[])[2]", `b"`, []string{"NULL", `b"`})
	check("SELECT 12345678901234567890.120", "12345678901234567890.120")
	check("SELECT 'infinity'::date", "infinity")
	check("SELECT $1", "22021", "\xff")
	check("SELECT $1", "42804", []any{1, "x"})
	check("SELECT $2", "42P02", 1)
	check("SELECT $1", "0A000", sql.Named("x", 1))
	check("SELECT 1; SELECT 2", "42601")
}

func TestRowsStreamAndStop(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	db := open(t, "threads=2")
	defer db.Close()
	rows, err := db.Query("SELECT n, n::numeric(20,2) FROM generate_series(1, 900000000000) g(n)")
	if err != nil {
		t.Fatal(err)
	}
	columns, _ := rows.ColumnTypes()
	if _, scale, _ := columns[1].DecimalSize(); columns[0].DatabaseTypeName() != "INT8" || columns[0].ScanType().Kind() != reflect.Int64 || scale != 2 {
		t.Errorf("the columns are %+v and %+v", columns[0], columns[1])
	}
	for range 10000 {
		var n, same float64
		if !rows.Next() || rows.Scan(&n, &same) != nil || n != same {
			t.Fatalf("got %v and %v: %v", n, same, rows.Err())
		}
	}
	rows.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err = db.ExecContext(ctx, "SELECT max(n % 977) FROM generate_series(1, 900000000000) g(n)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a query past its deadline gave %v", err)
	}
}

func TestTransactionsAndTheDataDirectory(t *testing.T) {
	name := "data_dir=" + t.TempDir()
	db := open(t, name)
	write := func(options *sql.TxOptions, view string, end func(*sql.Tx) error) string {
		tx, err := db.BeginTx(t.Context(), options)
		if err != nil {
			return code(err)
		}
		_, err = tx.Exec("CREATE VIEW " + view + " AS SELECT 1")
		return code(errors.Join(err, end(tx)))
	}
	got := fmt.Sprint([]string{
		write(nil, "kept", (*sql.Tx).Commit), write(nil, "undone", (*sql.Tx).Rollback),
		write(&sql.TxOptions{ReadOnly: true}, "refused", (*sql.Tx).Commit), write(&sql.TxOptions{Isolation: sql.LevelSerializable}, "", nil),
	})
	if got != "[<nil> <nil> 25006 0A000]" {
		t.Errorf("got %s", got)
	}
	db.Close()
	if err := open(t, name).QueryRow("SELECT string_agg(viewname, ',') FROM pg_views WHERE schemaname = 'public'").Scan(&got); got != "kept" {
		t.Errorf("after a restart the views are %q: %v", got, err)
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, name := range []string{"some/folder", "threads=many", "memory=1", "threads=1&threads=2", "%"} {
		if _, err := sql.Open("quern", name); code(err) != "22023" {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestTheHostsRuntimeIsLeftAlone(t *testing.T) {
	read := func() string {
		runtime.GC()
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}, {Name: "/sched/gomaxprocs:threads"}}
		metrics.Read(samples)
		return fmt.Sprint(samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64())
	}
	before := read()
	if _, err := open(t, "threads=64&memory=128MiB").Exec("SET TimeZone = 'UTC'; SELECT count(DISTINCT n) FROM generate_series(1, 100000) g(n)"); err != nil {
		t.Fatal(err)
	}
	if after := read(); after != before {
		t.Errorf("GOGC, GOMEMLIMIT and GOMAXPROCS went from %s to %s", before, after)
	}
}

func TestWritesCountTheirRows(t *testing.T) {
	db := open(t, "")
	for _, step := range []struct {
		query     string
		arguments []any
		want      int64
	}{
		{"CREATE TABLE t AS SELECT n, date '2024-01-01' AS day FROM generate_series(1, 3) n", nil, 3},
		{"INSERT INTO t VALUES ($1, $2), ($1 + 1, $3)", []any{4, "2024-02-02", time.Now()}, 2},
		{"UPDATE t SET day = day + $1 WHERE n > $2", []any{1, 1}, 4},
		{"DELETE FROM t WHERE day = $1", []any{"2024-02-03"}, 1},
	} {
		result, err := db.Exec(step.query, step.arguments...)
		if err != nil {
			t.Fatalf("%s: %v", step.query, err)
		}
		if got, err := result.RowsAffected(); got != step.want {
			t.Errorf("%s: got %d rows (%v), want %d", step.query, got, err, step.want)
		}
	}
}
