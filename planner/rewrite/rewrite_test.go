package rewrite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/plantest"
	"github.com/querndb/quern/planner/rewrite"
)

// check compares the shape of a query's plan, followed by those of its spools.
func check(t *testing.T, sql, want string) {
	t.Helper()
	q := plantest.Optimize(t, sql, false)
	got := plantest.Shape(q.Root)
	for _, spool := range q.Spools {
		got += "; " + plantest.Shape(spool.Root)
	}
	if got != want {
		t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
	bound := plan.Types(plantest.Bind(t, sql).Root.Columns())
	for _, rewritten := range []*plan.Query{q, plantest.Optimize(t, sql, true)} {
		if types := plan.Types(rewritten.Root.Columns()); fmt.Sprint(types) != fmt.Sprint(bound) {
			t.Errorf("%s\nyields %v, want %v", sql, types, bound)
		}
	}
}

func TestFiltersReachScans(t *testing.T) {
	check(t, `select * from (select item, sum(quantity) q from sales group by item) s where item < 9 and q > 5`,
		"filter(aggregate(sales?))")
	check(t, `select * from (select item from sales union all select item from refunds) s where item = 3`,
		"union(sales?, refunds?)")
	check(t, `select * from (select item, day, rank() over (partition by item order by day) from sales) s where item = 3 and day = 4`,
		"filter(window(sales?))")
	check(t, `select * from (select item from sales limit 5) s where item = 3`,
		"filter(limit(sales))")
	check(t, `select note from sales full join items on item = id where coalesce(brand, 1) = 1`,
		"filter(full(sales, items))")
	check(t, `select note from sales left join items on item = id and day = 1 and brand = 2`,
		"left(sales, items?)")
	check(t, `select note from sales left join items on item = id where item between 5 and 9 and brand is null`,
		"filter(left(sales??, items??))")
	check(t, `select note from sales, items where item = id and brand = 1 and day = 2 or item = id and brand = 3 and day = 4`,
		"inner(sales?!, items?)")
}

func TestFailingAndVolatileTermsStayPut(t *testing.T) {
	check(t, `select note from sales join items on item = id where 10 / (quantity - 1) > 1`,
		"inner(sales, items)")
	check(t, `select * from (select note from sales where day = 1) s where note::int > 1`,
		"filter(sales?)")
	check(t, `select * from (select item from sales group by item having count(*) > 1) s where 10 / item > 1`,
		"filter(aggregate(sales))")
	check(t, `select * from (select random() r from sales) s where r < 0.5`,
		"filter(sales)")
}

func TestJoinsGetCheaperKinds(t *testing.T) {
	check(t, `select note from sales left join items on item = id where brand = 2`,
		"inner(sales!, items?)")
	check(t, `select note, brand from sales left join items on item = id where id is null`,
		"anti(sales, items)")
	check(t, `select * from (select note, item in (select id from items) as known from sales) s where known`,
		"semi(sales, items)")
	check(t, `select note from sales where item not in (select id from items)`,
		"filter(mark loop(sales, items))")
	check(t, `select note from sales where item = (select max(id) from items)`,
		"inner(sales!, aggregate(items))")
	check(t, `select name from items where brand = 1 and not exists (select from sales where item = id)`,
		"right anti(sales!, items?)")
	check(t, `select name from items left join (select distinct item from sales) s on item = id`,
		"items")
	check(t, `select note from sales, items where item = id and 1 = 2`,
		"values")
}

func TestJoinOrder(t *testing.T) {
	check(t, `select sum(quantity * age) from regions r, days d, customers c, sales
		where customer = c.id and day = d.id and region = r.id and r.name = 'north' and month = 1`,
		"aggregate(inner(inner(sales!!, days?), inner(customers!, regions?)))")
	// The selective side is stored, so its filter spares the subquery most of its input.
	check(t, `select name from items where brand = 7 and id < (select avg(quantity) from sales where item = id)`,
		"inner(aggregate(sales!), items?)")
	check(t, `select note from sales, days where day = id and month = (select id from regions where name = 'x')`,
		"inner(sales!, filter(single loop(days, regions?)))")
}

func starQuery(dimensions int) string {
	from, where := []string{"sales"}, []string{"true"}
	for i := range dimensions {
		from = append(from, fmt.Sprintf("items i%d", i))
		where = append(where, fmt.Sprintf("i%d.id = item + %[1]d and i%[1]d.brand > %[1]d", i))
	}
	return "select note from " + strings.Join(from, ", ") + " where " + strings.Join(where, " and ")
}

func TestManyJoinsNeedNoCrossProduct(t *testing.T) {
	for _, dimensions := range []int{10, 20, 80} {
		shape := plantest.Shape(plantest.Optimize(t, starQuery(dimensions), false).Root)
		if strings.Count(shape, "inner(") != dimensions {
			t.Errorf("%d dimensions: %s", dimensions, shape)
		}
	}
}

func TestAggregates(t *testing.T) {
	check(t, `select day, count(distinct item), sum(quantity) from sales group by day`,
		"aggregate(aggregate(sales))")
	check(t, `select count(distinct item), count(distinct day), avg(quantity) from sales`,
		"inner loop(inner loop(aggregate(sales), aggregate(aggregate(sales))), aggregate(aggregate(sales)))")
	check(t, `select count(distinct item), count(distinct day), avg(quantity) from sales group by ticket`,
		"aggregate(aggregate(expand(sales)))")
	check(t, `select day, count(distinct item), count(distinct note) from sales group by day`,
		"inner(aggregate(aggregate(sales)), aggregate(aggregate(sales)))")
	check(t, `select sum(-item) from sales`, "aggregate(sales)")
	check(t, `select day, item, stddev(quantity) from sales group by rollup (day, item)`,
		"final(union(expand(partial(sales)), expand(partial(values))))")
	check(t, `select day, item, avg(quantity) from sales group by rollup (day, item)`,
		"union(spoolscan, spoolscan, aggregate(spoolscan)); aggregate(sales); aggregate(spoolscan)")
	check(t, `select day, array_agg(note) from sales group by grouping sets (day, item)`,
		"aggregate(expand(sales))")
	check(t, `select id, count(note) from customers left join sales on customer = id group by id`,
		"aggregate(left(customers, aggregate(sales)))")
	check(t, `select name, avg(quantity) from sales, items where item = id group by name`,
		"final(inner(items, partial(sales)))")
	check(t, `select name, avg(quantity) from sales, items where item = id group by grouping sets (name, brand)`,
		"final(expand(inner(items, partial(sales))))")
	check(t, `select id, count(*) from customers left join sales on customer = id group by id`,
		"aggregate(right(sales, customers))")

	q := plantest.Optimize(t, `select 1, day, day - 1, sum(item + 1), sum(item + 2), sum(item - 3), sum(item) from sales group by 1, 2, 3`, false)
	q.Root.Walk(func(n *plan.Node) {
		if a, ok := n.Op.(*plan.Aggregate); ok && (len(a.Keys) != 1 || len(a.Calls) != 2) {
			t.Errorf("%d keys and %d calls, want 1 and 2", len(a.Keys), len(a.Calls))
		}
	})
}

func TestSharing(t *testing.T) {
	check(t, `select (select count(*) from sales where day = 1), (select avg(quantity) from sales where day = 2)`,
		"inner loop(spoolscan, spoolscan); aggregate(sales?)")
	check(t, `select day, sum(item) from sales where quantity = 1 group by day union all select day, max(item) from sales where quantity = 1 group by day`,
		"union(spoolscan, spoolscan); aggregate(sales?)")
	check(t, `select day, sum(item) from sales where quantity = 1 group by day union all select day, max(item) from sales group by day`,
		"union(aggregate(sales?), aggregate(sales))")
	check(t, `with t as (select day, sum(item) s from sales group by day) select s from t where day = 1 union all select s from t where day = 2`,
		"union(filter(spoolscan), filter(spoolscan)); aggregate(sales?)")
	check(t, `with t as (select * from sales) select item from t where day = 1 union all select item from t`,
		"union(sales?, sales)")
	check(t, `with t as (select random() r from days) select r from t union all select r from t`,
		"union(spoolscan, spoolscan); days")
}

func TestSortsAndLimits(t *testing.T) {
	check(t, `select note from sales order by day limit 5`, "topn(sales!)")
	check(t, `select note from sales order by day limit 5 offset 2`, "limit(topn(sales!))")
	check(t, `select count(*) from (select * from sales order by day) s`, "aggregate(sales)")
	check(t, `select row_number() over () from (select * from sales order by day) s`, "window(sort(sales))")
}

func TestOnlyWantedColumnsAreReadAndStored(t *testing.T) {
	q := plantest.Optimize(t, `select note, c.name from sales, customers c, regions r
		where customer = c.id and region = r.id and age = 30 and r.name = 'north'`, false)
	var stored, filterOnly []string
	q.Root.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Join:
			stored = append(stored, names(n.Inputs[1].Columns()))
		case *plan.Scan:
			filterOnly = append(filterOnly, names(op.Read[len(op.Read)-op.FilterOnly:]))
		}
	})
	if !slices.Equal(stored, []string{"id name", "id"}) || !slices.Equal(filterOnly, []string{"", "age", "name"}) {
		t.Errorf("joins store %q, and scans read %q only to filter", stored, filterOnly)
	}
}

func names(columns []plan.Column) string {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return strings.Join(names, " ")
}

func BenchmarkTwentyTables(b *testing.B) {
	sql := starQuery(19)
	for b.Loop() {
		b.StopTimer()
		q := plantest.Bind(b, sql)
		b.StartTimer()
		if err := rewrite.Optimize(q, rewrite.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
