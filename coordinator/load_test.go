package coordinator_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/pgwire"
)

func writeText(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCopyReadsCSVAsPeopleSaveIt(t *testing.T) {
	session := newPool(t, 0, coordinator.Config{}).session(
		"CREATE TABLE sales (zip text, price numeric(8,2), day date)", "CREATE TABLE words (a text, b text)")
	const sale = "007|1234.50|2024-01-31"
	for _, c := range []struct{ table, name, options, text, want string }{
		{"sales", "f.csv", "", "007,1234.5,2024-01-31\n\n", sale},
		{"sales", "f.csv", "", "Sales\r\n\r\nDay;ZIP ;Price\r\n31.01.2024;007;1.234,50\r\n;;\r\n", sale},
		{"sales", "f.csv", "", `"zip","price","day"` + "\r" + `"007","","2024-01-31"`, "007|NULL|2024-01-31"},
		{"sales", "f.csv", "(header)", "Code,Price,When\n007,1234.5,2024-01-31\n", sale},
		{"sales", "f.csv", "", "", ""},
		{"sales", "f.csv", "", "007,1,03/04/2024\n", "error 22007"},
		{"sales", "f.csv", "(date_order dmy, null 'n/a')", "007,n/a,03/04/2024\n", "007|NULL|2024-04-03"},
		{"sales", "f.csv", "(format csv)", "007,1,03/04/2024\n", "007|1.00|2024-03-04"},
		{"sales", "f.csv", "", "zip;price;day\n007;1.234;2024-01-31\n", "007|1.23|2024-01-31"},
		{"sales", "f.csv", "(force_null (zip))", `"",1,2024-01-31`, "NULL|1.00|2024-01-31"},
		{"words", "f.csv", "", "x,y\n,\n", "x|y\nNULL|NULL"},
		{"words", "f.csv", "", "B,A\ny,x\n", "x|y"},
		{"words", "f.csv", "", "a,c\nx,y\n", "error 22P04"},
		{"words", "f.csv", "(header)", "b,c\nx,y\n", "error 22P04"},
		{"words", "f.csv", "(header false)", "a,c\n", "a|c"},
		{"words", "f.csv", "", "a\nx\n", "error 22P04"},
		{"words", "f.csv", "", "a,b,c\nx,y,z\n", "error 22P04"},
		{"words", "f.csv", "", "x,y,z\n", "error 22P04"},
		{"words", "f.tsv", "", "a\tb\n\"x\"\"\"\t\n", `x"|NULL`},
		{"words", "f.tsv", "", "\"x\"\t\\N\n", `"x"|NULL`},
	} {
		want, wantErr := c.want, ""
		if strings.HasPrefix(want, "error") {
			want, wantErr = "", want
		}
		t.Logf("%q", c.text)
		expect(t, session, fmt.Sprintf("COPY %s FROM '%s' %s", c.table, writeText(t, c.name, c.text), c.options), wantErr)
		expect(t, session, "TABLE "+c.table+" ORDER BY 1", want)
		expect(t, session, "TRUNCATE "+c.table, "")
	}
}

// The bad row comes so late that segments of the statement have been written.
func TestALateBadRowHasItsLineAndLeavesNothing(t *testing.T) {
	const good = 150_000
	p := newPool(t, 0, coordinator.Config{})
	session := p.session(createStock)
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	lines, place := strings.Repeat("1,a,1\n", good), fmt.Sprint("line ", good+1)
	for bad, code := range map[string]string{"x,a,1": "22P02", ",a,1": "23502", "1,a,1,1": "22P04", "1,a": "22P04", "1,abcdef,1": "22001", "1,a,10000": "22003"} {
		text := lines + bad + "\n2,b,2\n"
		path := writeText(t, "f.csv", text)
		for _, sql := range []string{"COPY stock FROM '" + path + "'", "COPY stock FROM '" + path + "' (format csv)", "COPY stock FROM STDIN (format csv)"} {
			_, err := conn.CopyFrom(t.Context(), strings.NewReader(text[:len(text)*strings.Count(sql, "STDIN")]), sql)
			if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != code || !strings.Contains(e.Message, place) {
				t.Errorf("%s with %s: got %v, want %s at %s", sql, bad, err, code, place)
			}
		}
	}
	sql := fmt.Sprintf("INSERT INTO stock SELECT nullif(n, %d), 'a' FROM generate_series(1, %[1]d) n", good)
	if _, err := query(t.Context(), session, sql); err == nil || !strings.Contains(err.Error(), "(null, a, 1.00)") {
		t.Errorf("%s: got %v", sql, err)
	}
	expect(t, session, "SELECT count(*) FROM stock", "0")
}

func TestExplainCountsPrunedSegmentsWhereverTheyAre(t *testing.T) {
	for _, workers := range []int{0, 4} {
		session := newPool(t, workers, coordinator.Config{}).session(
			"SET join_distribution = 'shuffle'", // so that even a small scan runs on every worker
			"CREATE TABLE t (k integer, n integer) WITH (sort_key = 'k')")
		for n := range 3 { // one key, so one region
			expect(t, session, fmt.Sprintf("INSERT INTO t SELECT 0, %d FROM generate_series(1, 10)", n), "")
			expect(t, session, "CALL flush('t')", "")
		}
		explained, err := query(t.Context(), session, "EXPLAIN ANALYZE SELECT * FROM t WHERE n = 1")
		if text := fmt.Sprint(explained); err != nil || !strings.Contains(text, "segments pruned 2") || !strings.Contains(text, "Scan t  (rows 10,") {
			t.Errorf("%d workers: %v, %v", workers, text, err)
		}
	}
}
