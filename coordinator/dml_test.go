package coordinator_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/pgwire"
)

const createStock = "CREATE TABLE stock (id integer NOT NULL, code varchar(5), price numeric(6,2) DEFAULT 1)"

func TestWritesThroughPostgres(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	p.session(createStock)
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	type messages = []pgproto3.FrontendMessage
	simple := func(sql string, then ...pgproto3.FrontendMessage) messages {
		return append(messages{&pgproto3.Query{String: sql}}, then...)
	}
	data := func(text string) *pgproto3.CopyData { return &pgproto3.CopyData{Data: []byte(text)} }
	done, sync := &pgproto3.CopyDone{}, &pgproto3.Sync{}
	for _, step := range []struct {
		messages
		want string
	}{
		{simple("INSERT INTO stock VALUES (1), (2); UPDATE stock SET code = 'a'; DELETE FROM stock WHERE id = 2"), "[INSERT 0 2] [UPDATE 2] [DELETE 1] I"},
		{simple("CREATE TABLE a AS TABLE stock; SELECT * INTO b FROM a; CREATE TABLE c AS TABLE a WITH NO DATA"), "[SELECT 1] [SELECT 1] [CREATE TABLE AS] I"},
		{simple("INSERT INTO stock VALUES (3), (NULL)"), "23502@32 I"},
		{simple("PREPARE add AS INSERT INTO stock VALUES ($1, $2); EXECUTE add(1 + 2, 'x')"), "[PREPARE] [INSERT 0 1] I"},
		{messages{&pgproto3.Parse{Query: "UPDATE stock SET price = $1, code = $2 WHERE id = $3"}, &pgproto3.Describe{ObjectType: 'S'}, sync}, "[1700 25 23] NoData I"},

		{simple("COPY stock (id, code) FROM STDIN; SELECT 1", data("4\t0"), data("07\n5\t\\N"), done), "[COPY 2] 1 [SELECT 1] I"},
		{simple("COPY stock FROM STDIN (FORMAT csv) WHERE id > 6", data("6,,\n7,,\n"), done), "[COPY 1] I"},
		{simple("COPY stock FROM STDIN", done), "[COPY 0] I"},
		{messages{&pgproto3.Parse{Query: "COPY stock (id) FROM STDIN"}, &pgproto3.Bind{}, &pgproto3.Execute{}, sync, data("8\n"), done, sync}, "[COPY 1] I"},
		{simple("COPY stock (id) FROM STDIN", data("9\n"), &pgproto3.CopyFail{Message: "never mind"}), "57014@0 I"},
		{simple("COPY stock (id) FROM STDIN", data("9\nten\n"), done), "22P02@0 I"},
		{simple("COPY missing FROM STDIN", data("9\n"), done), "42P01@6 I"},
		{simple("BEGIN; COPY stock (id) FROM STDIN; ROLLBACK", data("9\n"), done), "[BEGIN] [COPY 1] [ROLLBACK] I"},
		{simple("BEGIN READ ONLY; COPY stock (id) FROM STDIN"), "[BEGIN] 25006@0 E"},
		{simple("ROLLBACK; SELECT id, code, price FROM stock ORDER BY id"), "[ROLLBACK] 1|a|1.00 3|x|1.00 4|007|1.00 5||1.00 7|| 8||1.00 [SELECT 6] I"},
		{simple("COPY stock FROM STDIN", &pgproto3.Query{String: "SELECT 1"}), "08P01@0 closed:true"},
	} {
		if got := transcript(conn, step.messages...); got != step.want {
			t.Errorf("%+v\ngot  %s\nwant %s", step.messages[0], got, step.want)
		}
	}
}

// Each format carries more than the coordinator holds in memory to workers that share no file with it.
func TestCopyFromClientReadsWhatCopyToClientWrites(t *testing.T) {
	p := newPool(t, 3, coordinator.Config{})
	session := p.session(`CREATE TABLE source AS SELECT n, n % 2 = 0 AS even, (n / 8.0)::numeric(9, 3) AS part, date '2024-01-01' + n % 99 AS day,
		timestamptz '2024-01-01' + n * interval '1 second' AS at, nullif(repeat(E'é\t"\\\n,', n % 3), '') || repeat('x', 1500) AS words,
		ARRAY[n / 4.0, NULL]::numeric(9, 2)[] AS list, '{}'::int[] AS nothing FROM generate_series(1, 20000) n`)
	conn := must(dialPostgres(t, p.openPostgres(pgwire.Config{}), ""))
	for _, format := range []string{"text", "csv", "binary"} {
		var data strings.Builder
		must(conn.CopyTo(t.Context(), &data, "COPY source TO STDOUT (FORMAT "+format+")"))
		expect(t, session, "CREATE TABLE target AS TABLE source WITH NO DATA", "")
		into := "COPY target FROM STDIN (FORMAT " + format + ")"
		if _, err := conn.CopyFrom(t.Context(), io.MultiReader(strings.NewReader(data.String()[:data.Len()/2]), iotest.ErrReader(io.ErrClosedPipe)), into); err == nil {
			t.Errorf("%s: half of the data was taken", format)
		}
		if tag, err := conn.CopyFrom(t.Context(), strings.NewReader(data.String()), into); tag.String() != "COPY 20000" {
			t.Fatalf("%s: %v, %v", format, tag, err)
		}
		expect(t, session, "SELECT (SELECT count(*) FROM target), (SELECT count(*) FROM (TABLE source EXCEPT TABLE target) d)", "20000|0")
		expect(t, session, "DROP TABLE target", "")
	}
}

func TestBadRowsHaveAPlace(t *testing.T) {
	p, dir := newPool(t, 0, coordinator.Config{}), t.TempDir()
	session := p.session(createStock, "CREATE TABLE prices (price numeric(6,2))",
		"COPY (SELECT nullif(n, 2500) AS id, n / 0.2 AS price FROM generate_series(1, 3000) n) TO '"+dir+"/f.parquet' (row_group_size 1000)")
	for name, text := range map[string]string{"f.csv": "1,a,1\n2,\"b\nb\",2\n3,too long,3\n", "f.json": "{\"id\": 1}\n\n{\"code\": \"a\"}\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for sql, want := range map[string]string{
		"INSERT INTO stock VALUES (1, 'a'), (2, 'b'), (NULL, 'c')": `VALUES row 3, column "id": null value`,
		"INSERT INTO stock VALUES (1, 'a', 1), (2, 'b', 1 / 0)":    `VALUES row 2, column "price": division by zero`,
		"COPY stock FROM '$DIR/f.csv'":                             `f.csv", line 4, column "code": value too long`,
		"COPY stock FROM '$DIR/f.json'":                            `f.json", line 3, column "id": null value`,
		"COPY stock (id) FROM '$DIR/f.parquet'":                    `f.parquet", row 2500, column "id": null value`,
		"COPY prices FROM '$DIR/f.parquet'":                        `f.parquet", row 2000, column "price": numeric field overflow`,
	} {
		if _, err := query(t.Context(), session, strings.ReplaceAll(sql, "$DIR", dir)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
	expect(t, session, "SELECT count(*) FROM stock", "0")
}

func TestWritesNeedTheirPrivileges(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	admin := p.session(createStock, "CREATE USER clerk PASSWORD 'secret'", "GRANT INSERT, UPDATE ON stock TO clerk")
	clerk := p.NewSessionAs(must(p.Gate().Password(access.Login{User: "clerk"}, "secret")))
	defer clerk.Close()
	for sql, want := range map[string]string{
		"INSERT INTO stock VALUES (1)":                                   "",
		"UPDATE stock SET code = 'a' FROM (SELECT 1 AS n) s WHERE n = 1": "",
		"UPDATE stock SET code = 'a' WHERE id = 1":                       "error 42501",
		"UPDATE stock SET id = (SELECT id + 1)":                          "error 42501",
		"UPDATE stock SET code = left(stock::text, 1)":                   "error 42501",
		"UPDATE stock SET code = 'a' WHERE 1 IN (SELECT id)":             "error 42501",
		"DELETE FROM stock":                                              "error 42501",
		"COPY stock FROM 'absent.csv'":                                   "error 42501",
	} {
		expect(t, clerk, sql, want)
	}
	expect(t, admin, "GRANT SELECT ON stock TO clerk", "")
	expect(t, clerk, "UPDATE stock SET id = id + 1", "")
}

func TestFlightUpdates(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	session, address := p.session(createStock), p.serveFlight()
	client, ctx := stockClient(t, address), t.Context()
	check := func(sql, rows, want string, columns ...arrow.DataType) {
		t.Helper()
		statement := must(client.Prepare(ctx, sql))
		defer statement.Close(ctx)
		fields := make([]arrow.Field, len(columns))
		for i, column := range columns {
			fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: column, Nullable: true}
		}
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
		statement.SetParameters(record)
		count, failure := statement.ExecuteUpdate(ctx)
		if err = errors.Join(err, failure); fmt.Sprint(count) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %d, %v; want %s", sql, count, err, want)
		}
	}
	text, bigint := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	const insert = "INSERT INTO stock (id, code) VALUES ($1, $2)"
	check(insert, "["+strings.Repeat(`{"a":9,"b":"many"},`, 4999)+`{"a":1,"b":"007"}]`, "5000", bigint, text)
	check(insert, `[{"a":2,"b":"a"},{"a":null,"b":"b"}]`, "row 2 of the parameters", bigint, text)
	check(insert, `[]`, "0", bigint, text)
	check("INSERT INTO stock SELECT n, $2 FROM generate_series(2, $1) n", `[{"a":3,"b":"x"},{"a":2,"b":"y"}]`, "3", bigint, text)
	check("UPDATE stock SET price = $1 WHERE id = $2", `[{"a":"2.505","b":1},{"a":"3","b":2},{"a":"4","b":77}]`, "3", text, bigint)
	check("UPDATE stock SET price = price + $1 WHERE id = $2", `[{"a":1,"b":1},{"a":1,"b":1}]`, "21000", bigint, bigint)
	check("DELETE FROM stock WHERE code = $1", `[{"a":"many"},{"a":"y"},{"a":"many"}]`, "5000", text)
	expect(t, session, "SELECT * FROM stock ORDER BY id", "1|007|2.51\n2|x|3.00\n3|x|1.00")

	if count, err := client.ExecuteUpdate(ctx, "DELETE FROM stock WHERE id > 1"); count != 2 {
		t.Errorf("deleted %d rows: %v", count, err)
	}
	if tag, err := ourClient(t, address).Execute(ctx, "UPDATE stock SET id = 0", nil); tag != "UPDATE 1" {
		t.Errorf("got the tag %q: %v", tag, err)
	}
}
