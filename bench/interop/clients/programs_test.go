package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestPsql(t *testing.T) {
	c, file := startShop(t), filepath.Join(t.TempDir(), "cheap.csv")
	for command, want := range map[string]string{
		`\dt`:       "public|items|table|quern",
		`\d`:        "public|cheap|view|quern\npublic|items|table|quern",
		`\d items`:  "id|integer|||\nname|text|||\nprice|numeric(10,2)|||\nday|date|||\ntags|integer[]|||",
		`\d+ cheap`: "id|integer||||plain|\nname|text||||plain|",
		`\dn`:       "public|quern\nsystem|quern",
		`\sv cheap`: "CREATE OR REPLACE VIEW public.cheap AS\nSELECT id, name FROM items WHERE price < 3",
		`\du`:       "quern|Superuser, Create role|{}",

		`SELECT * FROM items WHERE id = 2`:                            "2|item 2|2.50|2024-01-03|{2,NULL}",
		`\copy (TABLE cheap ORDER BY 1) TO stdout`:                    "1\titem 1\n2\titem 2",
		`\copy (TABLE cheap ORDER BY 1) TO '` + file + `' CSV HEADER`: "COPY 2",
	} {
		if got := c.psql(t, command); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", command, got, want)
		}
	}
	if got := string(must(os.ReadFile(file))); got != "id,name\n1,item 1\n2,item 2\n" {
		t.Errorf(`\copy wrote %q`, got)
	}
	if got := c.psql(t, `\set FETCH_COUNT 2`, "SELECT id FROM items ORDER BY 1 LIMIT 5"); got != "1\n2\n3\n4\n5" {
		t.Errorf("through a cursor: got %q", got)
	}
}

func TestPsqlWrites(t *testing.T) {
	c, file := startShop(t), filepath.Join(t.TempDir(), "items.csv")
	got := c.psql(t, "CREATE TABLE copied AS TABLE items WITH NO DATA", `\copy items TO '`+file+`' CSV HEADER`, `\copy copied FROM '`+file+`' CSV HEADER`,
		"UPDATE copied SET price = 0 WHERE id <= 10", "SELECT count(*) FROM (TABLE items EXCEPT TABLE copied) changed")
	if want := "CREATE TABLE AS\nCOPY 5000\nCOPY 5000\nUPDATE 10\n10"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPsycopgAndSQLAlchemy(t *testing.T) {
	run(t, cmp.Or(os.Getenv("QUERN_PYTHON"), "python3"), "testdata/check_python.py", startShop(t).Coordinator.Postgres)
}

func TestJDBC(t *testing.T) {
	driver := cmp.Or(os.Getenv("QUERN_JDBC"), "/usr/share/java/postgresql.jar")
	run(t, "java", "-cp", driver, "testdata/CheckJdbc.java", startShop(t).Coordinator.Postgres)
}
