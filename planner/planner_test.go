package planner

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// The answers to queries are tested by the scripts in testdata. These tests cover
// what answers do not show.

type testCatalog struct{}

var testFields = []types.Field{{Name: "id", Type: types.Int32}, {Name: "k", Type: types.Int32}, {Name: "Amount", Type: types.Int64}}

func (testCatalog) Relation(_ context.Context, name Name) (*Relation, error) {
	return map[string]*Relation{
		"a":      {Table: &plan.Table{Name: "a", Fields: testFields}},
		"b":      {Table: &plan.Table{Name: "b", Fields: testFields}},
		"keys":   {View: &View{SQL: "SELECT k FROM a", Columns: []string{"key"}}},
		"broken": {View: &View{SQL: "SELECT gone FROM a"}},
		"loop":   {View: &View{SQL: "SELECT * FROM loop"}},
	}[name.Name], nil
}

// Files returns a table whose one column is named after the arguments.
func (testCatalog) Files(_ context.Context, format plan.Format, paths []string, options map[string]string) (*plan.Table, error) {
	return &plan.Table{Fields: []types.Field{{Name: fmt.Sprint(format, paths, options), Type: types.Text}}}, nil
}

func (testCatalog) Function(context.Context, Name) (*Function, error) { return nil, nil }

func (testCatalog) Names(context.Context, string) []string { return []string{"a", "b", "keys"} }

func bindText(sql string, session Session) (Command, error) {
	statements, err := Parse(sql)
	if err != nil {
		return nil, err
	}
	return Bind(context.Background(), statements[0], testCatalog{}, session)
}

func bindQuery(t *testing.T, sql string, session Session) *Query {
	t.Helper()
	command, err := bindText(sql, session)
	if err == nil {
		err = command.(*Query).Plan.Validate()
	}
	if err != nil {
		t.Fatalf("%.200s: %v", sql, err)
	}
	return command.(*Query)
}

// shape writes a plan's tree without its projections and filters.
func shape(n *plan.Node) string {
	name := strings.ToLower(reflect.TypeOf(n.Op).Elem().Name())
	switch op := n.Op.(type) {
	case *plan.Project, *plan.Filter:
		return shape(n.Inputs[0])
	case *plan.Scan:
		return op.Table.Name
	case *plan.Join:
		name = op.Kind.String()
	}
	var inputs []string
	for _, input := range n.Inputs {
		inputs = append(inputs, shape(input))
	}
	if inputs == nil {
		return name
	}
	return name + "(" + strings.Join(inputs, " ") + ")"
}

func TestPlanShapes(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.k AND b.id <> a.id LIMIT 1)", "semi(a b)"},
		{"SELECT FROM a WHERE NOT EXISTS (SELECT DISTINCT id FROM b WHERE b.k < a.k)", "anti(a b)"},
		{"SELECT FROM a WHERE k NOT IN (SELECT k FROM b)", "mark(a b)"},
		{"SELECT (SELECT id FROM b WHERE b.k = a.k) FROM a", "single(a b)"},
		{"SELECT FROM a WHERE id > (SELECT avg(id) FROM b)", "inner(a aggregate(b))"},
		{"SELECT (SELECT count(*) FROM b, b c WHERE b.k = a.k AND c.id = b.id) FROM a", "left(a aggregate(inner(b b)))"},
		{"SELECT FROM a, LATERAL (SELECT FROM b WHERE b.k = a.k ORDER BY id LIMIT 3) l", "inner(a window(b))"},
		{"SELECT FROM a, LATERAL (SELECT k + 1) l, generate_series(1, k) g", "unnest(a)"},
		{"SELECT (SELECT count(*) FROM b WHERE b.k < a.k) FROM a", "left(a aggregate(inner(b aggregate(a))))"},
		{
			"SELECT (SELECT count(*) FROM b WHERE b.k < x.k) FROM a x, a y",
			"inner(a a); left(spoolscan aggregate(inner(b aggregate(spoolscan))))",
		},
		{"SELECT (SELECT id FROM b WHERE b.k = a.k AND b.id <= a.id ORDER BY id DESC LIMIT 1) FROM a", "window(union(a b))"},
		{"SELECT FROM a, LATERAL (SELECT k FROM b WHERE a.\"Amount\" < id AND id < a.id + 5 ORDER BY id, k LIMIT 1) l", "window(union(a b))"},
		{"SELECT generate_series(1, 10 * 10)", "series"},
		{"SELECT k FROM a UNION SELECT k FROM b UNION SELECT * FROM keys", "aggregate(union(a b a))"},
		{"WITH t AS (SELECT count(*) FROM a), unused AS (SELECT FROM t) SELECT FROM t", "aggregate(a)"},
		{"WITH t AS (SELECT count(*) FROM a) SELECT FROM t, t u", "aggregate(a); inner(spoolscan spoolscan)"},
		{"WITH t AS NOT MATERIALIZED (SELECT count(*) FROM a) SELECT FROM t, t u", "inner(aggregate(a) aggregate(a))"},
		{"WITH t AS (SELECT k + 1 FROM a) SELECT FROM t, t u", "inner(a a)"},
		{"WITH t AS (SELECT random() FROM a) SELECT FROM t, t u", "a; inner(spoolscan spoolscan)"},
	} {
		q, got := bindQuery(t, c[0], Session{}).Plan, ""
		for _, spool := range q.Spools {
			got += shape(spool.Root) + "; "
		}
		if got += shape(q.Root); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestColumnNames(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT 1, k::text, 1::int, abs(k), CASE WHEN true THEN 1 END, (SELECT max(id) FROM b), EXISTS (SELECT) FROM a",
			"?column?|k|int4|abs|case|max|exists"},
		{"SELECT * FROM a JOIN b x(p, q, k) USING (k), keys", "k|id|Amount|p|q|key"},
		{"SELECT * FROM generate_series(1, 2) WITH ORDINALITY, generate_series(1, 2) g, (VALUES (1)) v", "generate_series|ordinality|g|column1"},
		{"SELECT * FROM read_csv(ARRAY['p', 'q' || 1], header => false, skip = 2, names => ARRAY['x'])", "csv[p q1] map[header:false names:{x} skip:2]"},
	} {
		var names []string
		for _, column := range bindQuery(t, c[0], Session{}).Columns {
			names = append(names, column.Name)
		}
		if got := strings.Join(names, "|"); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestParameterTypes(t *testing.T) {
	const sql = `SELECT $1, $2::date, coalesce($3, "Amount") FROM a WHERE k = $4 AND $5 AND id IN ($6, 1) LIMIT $7`
	got := fmt.Sprint(bindQuery(t, sql, Session{Describe: true}).Parameters)
	if want := "[text date bigint integer boolean integer bigint]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrors(t *testing.T) {
	// A ^ marks the error's place. The last string is part of its message or hint.
	for _, c := range [][3]string{
		{"SELECT ^amount FROM a", "42703", `"Amount", which needs its double quotes`},
		{"SELECT ^a.idd FROM a", "42703", `column "id"`},
		{"SELECT * FROM ^keyz", "42P01", `table "keys"`},
		{"SELECT ^coutn(*) FROM a", "42883", `function "count"`},
		{"SELECT 1::^tezt", "42704", `type "text"`},
		{"SELECT ^k FROM a, b", "42702", "ambiguous"},
		{"SELECT 1 + ^id FROM a GROUP BY k", "42803", `"a.id" must appear`},
		{"SELECT ^$1", "42P02", "$1"},
		{"SELECT * FROM ^broken", "42703", "in view broken"},
		{"SELECT * FROM ^loop", "42P17", "itself"},
		{"SELECT * FROM a TABLESAMPLE ^system (1)", "0A000", "TABLESAMPLE"},
		{"SELECT * FROM a FOR UPDATE", "0A000", "FOR UPDATE"},
		{"SELECT ^xmlelement(name x)", "0A000", "XML"},
		{"SELECT 'a' ^COLLATE \"en_US\"", "0A000", "en_US"},
		{"EXPLAIN (^BUFFERS) SELECT 1", "0A000", "BUFFERS"},
		{"^CREATE UNIQUE INDEX ON a (k)", "0A000", "CREATE INDEX"},
		{"^COPY a FROM PROGRAM 'f'", "0A000", "COPY FROM PROGRAM"},
		{"^COMMIT AND CHAIN", "0A000", "AND CHAIN"},
		{"COPY a TO 'f.csv' (partition_by (gone))", "42703", "gone"},
		{"CREATE VIEW v AS SELECT k, k FROM a", "42701", `"k"`},
	} {
		_, err := bindText(strings.Replace(c[0], "^", "", 1), Session{})
		if err == nil {
			t.Errorf("%s: no error", c[0])
		} else if e := sqlerr.From(err); string(e.Code) != c[1] || e.Position != strings.Index(c[0], "^")+1 || !strings.Contains(e.Message+e.Hint, c[2]) {
			t.Errorf("%s: got %#v", c[0], e)
		}
	}
}

func TestCommands(t *testing.T) {
	keys, err := testCatalog{}.Relation(t.Context(), Name{Name: "keys"})
	if err != nil {
		t.Fatal(err)
	}
	for sql, want := range map[string]Command{
		"SET TIME ZONE 'Asia/Tokyo'": &Set{Name: "timezone", Value: "Asia/Tokyo"},
		"SET a.b TO x, 0":            &Set{Name: "a.b", Value: "x, 0"},
		"RESET ALL":                  &Set{Reset: true},
		"SHOW ALL":                   &Show{},
		"END":                        &Transaction{Action: Commit},
		"DROP VIEW IF EXISTS s.v":    &Drop{Names: []Name{{Schema: "s", Name: "v"}}, Kind: ViewKind, IfExists: true},
		"CREATE TABLE t () WITH (location = 'x/*', format = csv, header = false)": &CreateTable{
			Name: Name{Name: "t"}, Location: "x/*", Format: plan.CSV, Options: map[string]string{"header": "false"},
		},
		"CREATE VIEW v (n) AS TABLE keys": &CreateView{
			Name: Name{Name: "v"}, View: View{SQL: "TABLE keys", Columns: []string{"n"}},
			Columns: []types.Field{{Name: "n", Type: types.Int32}}, Sources: []Source{{Written: Name{Name: "keys"}, Relation: keys}},
		},
	} {
		if got, err := bindText(sql, Session{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", sql, got, err)
		}
	}
}

func TestCopyDestinations(t *testing.T) {
	for sql, want := range map[string]string{
		"COPY a TO 'f.csv.gz' (header, delimiter ';')":               "csv [id k Amount] [] true map[delimiter:; header:true]",
		"COPY a (k) TO 'out' (format json)":                          "json [k] [] false map[]",
		`COPY (TABLE a) TO 'f.parquet' (partition_by ("Amount", k))`: "parquet [id k Amount] [2 1] false map[]",
	} {
		command, err := bindText(sql, Session{})
		if err != nil {
			t.Fatal(sql, err)
		}
		w := command.(*Copy).Write
		if got := fmt.Sprint(w.Format, " ", w.Names, w.PartitionBy, w.OneFile, w.Options); got != want {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}

func TestLongListsAreFlat(t *testing.T) {
	for _, parts := range [][3]string{
		{"SELECT FROM a WHERE k IN (0", ", -%d", ")"}, {"VALUES (0)", ", (%d + 1)", ""}, {"SELECT FROM a WHERE false", " OR k = %d AND id > 0", ""},
	} {
		sql := []byte(parts[0])
		for i := range 10_000 {
			sql = fmt.Appendf(sql, parts[1], i)
		}
		bindQuery(t, string(sql)+parts[2], Session{})
	}
}

func TestExponentialExpansionIsRefused(t *testing.T) {
	nested := "SELECT " + strings.Repeat("(", 40) + "true" + strings.Repeat(" BETWEEN false AND true)", 40)
	if _, err := bindText(nested, Session{}); sqlerr.CodeOf(err) != sqlerr.StatementTooComplex {
		t.Errorf("nested BETWEEN: got %v", err)
	}
	sql := []byte("WITH t0 AS (SELECT k" + strings.Repeat(", 1", 500) + " FROM a)")
	for i := range 40 {
		sql = fmt.Appendf(sql, ", t%d AS NOT MATERIALIZED (SELECT x.* FROM t%d x, t%[2]d y)", i+1, i)
	}
	if _, err := bindText(string(sql)+" TABLE t40", Session{}); sqlerr.CodeOf(err) != sqlerr.StatementTooComplex {
		t.Errorf("got %v", err)
	}
}
