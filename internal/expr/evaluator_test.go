package expr

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

var (
	testNames   = []string{"", "n", "day", "price", "rate", "note"}
	testInput   = []ColumnID{1, 2, 3, 4, 5}
	testTypes   = []types.Type{types.Int32, types.Date, types.Decimal(15, 2), types.Decimal(15, 2), types.Text}
	testColumns = func() map[string]*Expr {
		columns := map[string]*Expr{}
		for i, id := range testInput {
			columns[testNames[id]] = Column(id, testTypes[i])
		}
		return columns
	}()
)

func testExpr(sql string) *Expr { return must(parse(sql, testColumns)) }

func testBatch(rows int) *vector.Batch {
	r, b := rand.New(rand.NewPCG(1, 2)), vector.NewBatch(testTypes)
	words := []string{"quiet ", "mill ", "stone ", "turns ", "slowly ", "over ", "the ", "grain "}
	for b.Rows = 0; b.Rows < rows; b.Rows++ {
		for i, limit := range []int64{100, 12000, 10_000_000, 11} {
			b.Columns[i].AppendValue(types.IntValue(r.Int64N(limit)))
		}
		note := ""
		for range 4 + r.IntN(8) {
			note += words[r.IntN(len(words))]
		}
		b.Columns[4].AppendValue(types.StringValue(note))
	}
	return b
}

func TestFold(t *testing.T) {
	for sql, want := range map[string]string{
		"day <= date '1998-12-01' - interval '90 days'": "day <= '1998-09-02'",
		"day < timestamp '2024-01-01 12:00'":            "day <= '2024-01-01'",
		"24 > price":                                    "price < 24.00",
		"price > 99.495":                                "price >= 99.50",
		"n = 1.5":                                       "n::numeric(11,1) = 1.5",
		"not (n < 1 or note is null)":                   "n >= 1 AND note IS NOT NULL",
		"n = 1 or n = 1 + 1 or n in (3, 4)":             "n IN (1, 2, 3, 4)",
		"n <> all (array[1, 2])":                        "NOT (n IN (1, 2))",
		"n + null > 1 and true":                         "NULL",
		"case when false then 1 when true then n end":   "n",
		"coalesce(null, n, 1, 2)":                       "COALESCE(n, 1)",
		"case when n > 0 then 1 / 0 end":                "CASE WHEN n > 0 THEN 1 / 0 ELSE NULL END",
		"random() * (1 + 1)":                            "random() * 2",
	} {
		if got := Fold(testExpr(sql), Env{}).Format(func(id ColumnID) string { return testNames[id] }); got != want {
			t.Errorf("%s folds to %s, want %s", sql, got, want)
		}
	}
}

func TestProperties(t *testing.T) {
	for sql, want := range map[string][2]bool{ // whether it can fail, and is NULL when n is
		"n > 1":                      {false, true},
		"n / 2":                      {false, true},
		"2 / n":                      {true, true},
		"note || n":                  {false, true},
		"array[1] || n":              {false, false},
		"note like 'a%' or n = 1":    {false, false},
		"note ~ note":                {true, false},
		"coalesce(n, n + 1)":         {true, true},
		"n is null":                  {false, false},
		"price * (1 - rate)":         {false, false},
		"case when true then n end":  {false, true},
		"extract(year from day) = n": {false, true},
	} {
		e := testExpr(sql)
		if got := [2]bool{e.CanFail(), e.IsStrictIn(func(id ColumnID) bool { return id == 1 })}; got != want {
			t.Errorf("%s: got %v, want %v", sql, got, want)
		}
	}
}

func TestMayHoldPrunes(t *testing.T) {
	bounds := map[ColumnID]Bounds{
		1: {Min: types.IntValue(10), Max: types.IntValue(20)},
		2: {Min: types.Null, Max: types.Null, AllNull: true},
		3: Unbounded,
		5: {Min: types.StringValue("bat"), Max: types.StringValue("cat"), HasNulls: true},
	}
	for sql, want := range map[string]bool{
		"n < 10": false, "n <= 10": true, "n > 20.5": false, "n in (1, 30)": false, "n is null": false, "n = 1 or price = 1": true,
		"day + 1 > '2024-01-01'": false, "day is null": true, "note like 'ba%'": true, "note like 'cb%'": false, "note = 'a' and n = 15": false,
	} {
		if got := MayHold(testExpr(sql), func(id ColumnID) Bounds { return bounds[id] }); got != want {
			t.Errorf("%s: got %v", sql, got)
		}
	}
}

func TestErrorsHavePositions(t *testing.T) {
	e := must(Call("+", testExpr("1 / (n - n)").At(7), testExpr("1"))).At(3)
	_, err := must(NewEvaluator([]*Expr{e}, testInput, Env{})).Eval(testBatch(5))
	if got := sqlerr.From(err); got.Code != sqlerr.DivisionByZero || got.Position != 7 {
		t.Errorf("got %+v", got)
	}
}

func TestMalformedTreesAreRefused(t *testing.T) {
	n, deep := testColumns["n"], Bool(true)
	for range MaxDepth + 1 {
		deep = Predicate(Not, deep)
	}
	for name, e := range map[string]*Expr{
		"nil argument":    Predicate(Equal, n, nil),
		"unknown column":  Column(99, types.Int32),
		"unknown form":    {Op: 99, Type: types.Bool},
		"unknown name":    Predicate("wombat", n),
		"too few":         Predicate(Equal, n),
		"wrong result":    {Op: OpCall, Type: types.Text, Name: "+", Args: []*Expr{n, n}},
		"case of numbers": {Op: OpCase, Type: types.Int32, Args: []*Expr{n, n, n}},
		"varying list":    {Op: OpIn, Type: types.Bool, Args: []*Expr{n, n}},
		"bad decimal":     {Op: OpCast, Type: types.Decimal(99, 50), Args: []*Expr{n}},
		"too deep":        deep,
	} {
		if _, err := NewEvaluator([]*Expr{e}, testInput, Env{}); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestResultsAreSharedAndStayCompact(t *testing.T) {
	b := testBatch(100)
	entries := vector.Of(types.Text, types.StringValue("a"), types.Null).Freeze()
	b.Columns[4].SetDictionary(entries, slices.Repeat([]uint32{0, 1}, 50))
	exprs := []*Expr{testExpr("upper(note)"), testExpr("price * (1 - rate)"), testExpr("price * (1 - rate)"), testExpr("n")}
	ev := must(NewEvaluator(exprs, testInput, Env{}))
	first, _ := must(ev.Eval(b))[0].Dictionary()
	results := must(ev.Eval(b))
	if again, _ := results[0].Dictionary(); first == nil || first.ID() == 0 || again != first {
		t.Error("a function of a frozen dictionary is not one frozen dictionary")
	}
	if results[1] != results[2] || results[3] != b.Columns[0] {
		t.Error("a result was computed twice, or copied")
	}
	if results[1].Layout() != types.LayoutInt64 {
		t.Error("a product of small decimals is not narrow")
	}
}

func TestFilterKeepsItsAnswerAsItAdapts(t *testing.T) {
	b := testBatch(3*vector.MaxRows + 5)
	e := testExpr("note like '%mill%' and price > 5 and n <> 0 and 100 / n > 10 and rate < 0.03")
	var want []uint32
	truth := must(must(NewEvaluator([]*Expr{e}, testInput, Env{})).Eval(b))[0]
	for row := range b.Rows {
		if truth.Value(row).Bool() {
			want = append(want, uint32(row))
		}
	}
	filter := must(NewFilter(e, testInput, Env{}))
	for range 3 * timingInterval {
		if got := must(filter.Select(b)); len(got) == 0 || !slices.Equal(got, want) {
			t.Fatalf("selected %d rows, want %d", len(got), len(want))
		}
	}
}

func benchmarkRows(b *testing.B, cases map[string]string, prepare func(*Expr) func(*vector.Batch)) {
	batch, fresh := testBatch(vector.MaxRows), vector.NewBatch(testTypes)
	for name, sql := range cases {
		b.Run(name, func(b *testing.B) {
			run := prepare(testExpr(sql))
			for b.Loop() {
				fresh.Slice(batch, 0, batch.Rows)
				run(fresh)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Rows), "ns/row")
		})
	}
}

func BenchmarkFilter(b *testing.B) {
	benchmarkRows(b, map[string]string{
		"ranges": "day >= '1994-01-01' and day < '1995-01-01' and rate >= 0.05 and rate <= 0.07 and n < 24",
		"in":     "n in (3, 14, 15, 92)",
		"or":     "n < 5 and rate = 0.01 or n > 95 and rate = 0.02",
		"like":   "note like '%water%wheel%'",
		"regexp": "note ~ '^m.*(grain|stone) $'",
	}, func(e *Expr) func(*vector.Batch) {
		filter := must(NewFilter(e, testInput, Env{}))
		return func(batch *vector.Batch) { must(filter.Select(batch)) }
	})
}

func BenchmarkEval(b *testing.B) {
	benchmarkRows(b, map[string]string{
		"decimals":  "price * (1 - rate) * (1 + rate)",
		"quotient":  "price / (rate + 1)",
		"integers":  "n + 1",
		"case":      "case when n < 20 then price else 0 end",
		"year":      "extract(year from day)",
		"substring": "substring(note, 1, 2)",
		"length":    "length(note)",
		"replace":   `regexp_replace(note, '^(?:the )?([^ ]+) .*$', '\1')`,
	}, func(e *Expr) func(*vector.Batch) {
		ev := must(NewEvaluator([]*Expr{e}, testInput, Env{}))
		return func(batch *vector.Batch) { must(ev.Eval(batch)) }
	})
}
