package planner

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

// Each case is a habit from another engine, a part of its hint, and what the hint leads to.
func TestOtherDialectsGetAHintThatWorks(t *testing.T) {
	for _, c := range [][3]string{
		{"SELECT * FROM 'a.csv'", "read_csv('path')", "SELECT * FROM read_csv('a.csv')"},
		{`SELECT * FROM "data/a.parquet"`, "read_parquet('path')", ""},
		{"SELECT * FROM sales.csv", "read_csv('path')", ""},
		{"SELECT * FROM read_csv_auto('a.csv')", "read_csv", ""},
		{"SELECT * FROM read_csv(['a', 'b'])", "ARRAY[", "SELECT * FROM read_csv(ARRAY['a', 'b'])"},
		{"SELECT * FROM read_csv('a', types = {'a': 'int'})", "types =>", "SELECT * FROM read_csv('a', types => 'a int')"},
		{`SELECT * FROM read_csv("a.csv")`, "single quotes", ""},
		{`SELECT * FROM a WHERE k::text = "Carl"`, "single quotes", ""},
		{"SELECT * FROM read_csv('a', decimal => ',')", "keyword", `SELECT * FROM read_csv('a', "decimal" => ',', trim = true)`},
		{"SELECT * FROM read_csv('a', null => 'NA')", "keyword", `SELECT * FROM read_csv('a', "null" => 'NA')`},
		{"SELECT `k` FROM a", "double quotes", `SELECT "k" FROM a`},
		{"FROM a", "SELECT * FROM", "TABLE a"},
		{"SELECT 1;DESCRIBE a", `\d NAME`, ""},
		{"SHOW COLUMNS FROM a", `\d NAME`, ""},
		{".tables", `\?`, ""},
		{"USE public", "search_path", "SET search_path = public"},
		{"SELECT k, count(*) FROM a GROUP BY ALL", "GROUP BY 1", "SELECT k, count(*) FROM a GROUP BY 1"},
		{"SELECT k, count(*) FROM a GROUP BY /* keys */ ALL ORDER BY 1", "GROUP BY 1", ""},
		{"SELECT * FROM a ORDER BY ALL", "GROUP BY 1", ""},
		{"SELECT * EXCLUDE (id) FROM a", "List the columns", ""},
		{"SELECT id, k, FROM a", "comma", ""},
		{"CREATE TABLE t (n int,)", "comma", ""},
		{"SELECT * FROM a QUALIFY rank() OVER () = 1", "subquery", ""},
		{"SELECT * FROM a WHERE k > 1 QUALIFY rank() OVER () = 1", "subquery", ""},
		{"SELECT TOP 1 * FROM a", "LIMIT", ""},
		{"SELECT * FROM a LIMIT 1, 2", "OFFSET", "SELECT * FROM a LIMIT 2 OFFSET 1"},
		{"SELECT try_cast(k AS int) FROM a", "CASE", ""},
		{"SELECT now() + INTERVAL 1 DAY", "'1 day'", "SELECT now() + interval '1 day'"},
		{"CREATE OR REPLACE TABLE t AS SELECT 1", "DROP TABLE IF EXISTS", ""},
		{"SELECT 1 == 1", "Use =", ""},
		{"SELECT 7 // 2", "div(", "SELECT div(7, 2)"},
		{"SELECT year(now())", "extract(year FROM x)", "SELECT extract(year FROM now())"},
		{"SELECT strftime(now(), '%Y')", "to_char", "SELECT to_char(now(), 'YYYY-MM-DD')"},
		{"SELECT ifnull(k, 0) FROM a", "coalesce", ""},
		{"SELECT arg_max(k, id) FROM a", "array_agg", "SELECT (array_agg(k ORDER BY id DESC NULLS LAST))[1] FROM a"},
		{"SELECT list(DISTINCT k) FROM a", "array_agg", ""},
		{"SELECT count_if(k > 0) OVER () FROM a", "FILTER", ""},
		{"SELECT * FROM range(3)", "generate_series", ""},
		{"SELECT k::double FROM a", "double precision", ""},
		{"CREATE TABLE t (at datetime)", "timestamp", ""},
		{"SELECT sum(k::text) FROM a", "nullstr", "SELECT sum(k::text::numeric) FROM a"},
		{"SELECT avg(k::text) OVER () FROM a", "nullstr", ""},
		{"SELECT * FROM pg_stat_activity", "system.queries", ""},

		// A near name is the better guess, and a plain slip gets no advice.
		{`SELECT "Amont" FROM a`, `the column "Amount"`, ""},
		{"SELECT nothing_like_it FROM a", "", ""},
		{"SELECT * FROM a WHERE", "", ""},
		{"SELECT 'top' 1", "", ""},
	} {
		_, err := bindText(c[0], Session{})
		if err == nil {
			t.Errorf("%s: no error", c[0])
		} else if hint := sqlerr.From(err).Hint; !strings.Contains(hint, c[1]) || (hint == "") != (c[1] == "") {
			t.Errorf("%s: %v has the hint %q, want %q", c[0], err, hint, c[1])
		}
		if c[2] != "" {
			if _, err := bindText(c[2], Session{}); err != nil {
				t.Errorf("%s: %v", c[2], err)
			}
		}
	}
}
