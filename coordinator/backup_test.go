package coordinator_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/sqlerr"
)

var toBackUp = []string{
	"CREATE ROLE ann LOGIN PASSWORD 'secret'",
	"CREATE SCHEMA sales AUTHORIZATION ann",
	"CREATE TABLE sales.orders WITH (sort_key = 'id') AS SELECT n AS id, md5(n::text) AS note, 0 AS gone FROM generate_series(1, 30000) g(n)",
	"ALTER TABLE sales.orders DROP COLUMN gone, ADD COLUMN late integer NOT NULL DEFAULT 5",
	"DELETE FROM sales.orders WHERE id % 3 = 0",
	"GRANT SELECT ON sales.orders TO ann",
	"CREATE VIEW total AS SELECT count(*), sum(id), sum(late) AS late, min(note) FROM sales.orders",
	"CREATE TABLE empty (n integer)",
	`CREATE TABLE kinds AS SELECT true AS b, 1::int2 AS "S", 2::int2 AS s, 0.1::real AS r, '-0'::float8 AS z, 'NaN'::float8 AS nan, 1.50::numeric(5,2) AS d,
		'-12345678901234567890.123456789'::numeric AS wide, date '0001-01-01' AS day, time '23:59:59.999999' AS t, timestamp '2020-02-29 01:02:03.000004' AS ts,
		timestamptz '2020-01-01 00:00+05' AS tz, interval '-1 month 2 days -0.000003 seconds' AS i, '' AS text, '\x00ff'::bytea AS raw,
		'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS id, '{"a":  1}'::json AS j, ARRAY[interval '-1 microsecond', NULL] AS list,
		ROW(1, interval '1 microsecond', ARRAY['NULL', NULL]) AS record`,
	"INSERT INTO kinds DEFAULT VALUES",
}

var toCompare = []string{
	"SELECT * FROM total",
	"SELECT * FROM empty",
	"SELECT * FROM kinds ORDER BY b",
	"SELECT table_schema, table_name, column_name, full_data_type, is_nullable, column_default FROM information_schema.columns WHERE table_schema IN ('public', 'sales') ORDER BY 1, 2, 3",
	"SELECT * FROM system.roles ORDER BY 1",
	"SELECT * FROM system.grants ORDER BY 1, 2, 3, 4",
}

func call(t *testing.T, s *coordinator.Session, procedure, location string) {
	t.Helper()
	if _, err := query(t.Context(), s, fmt.Sprintf("CALL %s('%s')", procedure, location)); err != nil {
		t.Fatal(err)
	}
}

func TestABackupRestoresIntoAClusterOfAnotherSize(t *testing.T) {
	for from, to := range map[int]int{0: 3, 3: 0} {
		t.Run(fmt.Sprintf("%d_to_%d", from, to), func(t *testing.T) {
			location := filepath.Join(t.TempDir(), "k=v", "[odd]*")
			source, target := newPool(t, from, coordinator.Config{}).session(toBackUp...), newPool(t, to, coordinator.Config{})
			restored := target.session()
			call(t, source, "backup", location)
			call(t, restored, "restore", location)
			for _, sql := range toCompare {
				expect(t, restored, sql, strings.Join(must(query(t.Context(), source, sql)), "\n"))
			}
			must(target.RunSQL(t.Context(), task.Options{Role: "ann"}, nil, "SELECT count(*) FROM sales.orders"))
			expect(t, restored, "INSERT INTO sales.orders (id) VALUES (-1)", "")
			expect(t, restored, "CREATE TABLE later AS SELECT late FROM sales.orders WHERE id < 2", "")
			expect(t, restored, "SELECT sum(late) FROM later", "10")

			expect(t, source, "CALL backup('"+location+"')", "error 58P02")
			expect(t, restored, "CALL restore('"+location+"')", "error 55000")
		})
	}
}

func TestABackupIsOfOneCommit(t *testing.T) {
	p, dir := newPool(t, 0, coordinator.Config{Upkeep: eager}), t.TempDir()
	s := p.session()
	const tables = 12
	for i := range tables {
		expect(t, s, fmt.Sprintf("CREATE TABLE t%d AS SELECT 0 AS n", i), "")
	}
	// The tables are raised in turn from the last, so at any commit none is above a later one.
	var writer sync.WaitGroup
	started, stop := make(chan struct{}), make(chan struct{})
	writer.Go(func() {
		for i := 0; ; i++ {
			if _, err := query(t.Context(), s, fmt.Sprintf("UPDATE t%d SET n = n + 1", tables-1-i%tables)); err != nil {
				t.Error(err)
			}
			select {
			case started <- struct{}{}:
			case <-stop:
				return
			default:
			}
		}
	})
	<-started
	_, err := query(t.Context(), p.session(), "CALL backup('"+dir+"')")
	close(stop)
	if writer.Wait(); err != nil {
		t.Fatal(err)
	}
	restored := newPool(t, 0, coordinator.Config{}).session()
	call(t, restored, "restore", dir)
	for i := range tables - 1 {
		expect(t, restored, fmt.Sprintf("SELECT a.n <= b.n AND z.n - a.n <= 1 FROM t%d a, t%d b, t%d z", i, i+1, tables-1), "t")
	}
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	dir := t.TempDir()
	call(t, newPool(t, 0, coordinator.Config{}).session(toBackUp...), "backup", dir)
	manifest, parts := filepath.Join(dir, "manifest.json"), must(filepath.Glob(dir+"/tables/*/*"))
	flip := func(b []byte) []byte { b[len(b)/2] ^= 1; return b }
	halve := func(b []byte) []byte { return b[:len(b)/2] }
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(with), 1) }
	}
	s := newPool(t, 0, coordinator.Config{}).session()
	for _, c := range []struct {
		path    string
		damage  func([]byte) []byte // nil removes it
		code    sqlerr.Code
		message string
	}{
		{manifest, nil, "58P01", "no complete backup"},
		{manifest, halve, "XX001", "manifest.json"},
		{manifest, replace(`"version": 1`, `"version": 2`), "0A000", "version 2"},
		{manifest, replace(`"rows": 20000`, `"rows": 20001`), "XX001", "should have 20001"},
		{manifest, replace(`"id": 1`, `"id": 9`), "XX001", "different tables"},
		{manifest, replace(`"catalog.json"`, `"../catalog.json"`), "XX001", "no file in its folder"},
		{filepath.Join(dir, "catalog.json"), flip, "XX001", "catalog.json does not match"},
		{parts[len(parts)-1], flip, "XX001", "checksum"},
		{parts[0], halve, "XX001", "bytes"},
		{parts[0], nil, "XX001", "missing"},
	} {
		whole := must(os.ReadFile(c.path))
		must(0, os.Remove(c.path))
		if c.damage != nil {
			must(0, os.WriteFile(c.path, c.damage(bytes.Clone(whole)), 0o600))
		}
		if _, err := query(t.Context(), s, "CALL restore('"+dir+"')"); sqlerr.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.message) {
			t.Fatalf("got %v, want %s with %q", err, c.code, c.message)
		}
		must(0, os.WriteFile(c.path, whole, 0o600))
	}
	eventually(t, "nothing is left", func() bool {
		const left = "SELECT (SELECT count(*) FROM system.regions WHERE schema_name = 'sales' OR memory_bytes > 0) + (SELECT count(*) FROM system.containers)"
		return outcome(query(t.Context(), s, left)) == "0"
	})
	call(t, s, "restore", dir)
	expect(t, s, "SELECT count FROM total", "20000")
}
