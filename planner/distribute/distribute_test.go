package distribute_test

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/internal/plantest"
)

// cut distributes a query, and checks that its fragments fit together.
func cut(t *testing.T, sql string, minimal bool, options distribute.Options) []*plan.Fragment {
	t.Helper()
	fragments, err := distribute.Fragments(plantest.Optimize(t, sql, minimal), options)
	if err != nil {
		t.Fatal(err)
	}
	routings := map[plan.ExchangeID]plan.Routing{}
	senders, receivers := map[plan.ExchangeID]*plan.Fragment{}, map[plan.ExchangeID]*plan.Fragment{plan.ResultExchange: {Single: true}}
	for _, f := range fragments {
		if err := f.Validate(); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		f.Walk(func(n *plan.Node) {
			switch op := n.Op.(type) {
			case *plan.Send:
				senders[op.Exchange], routings[op.Exchange] = f, op.Routing
			case *plan.Receive:
				receivers[op.Exchange] = f
			}
		})
	}
	for id, from := range senders {
		if to := receivers[id]; to == nil || to == from || to.Single != (routings[id] == plan.Gather) {
			t.Errorf("%s: exchange %d does not lead to a fitting fragment", sql, id)
		}
	}
	if len(senders) != len(receivers) {
		t.Errorf("%s: %d senders for %d receivers", sql, len(senders), len(receivers))
	}
	return fragments
}

// check compares the shapes of a query's fragments on three workers; a single one starts
// with "1:". It also cuts the query in every other way.
func check(t *testing.T, mode, sql string, want ...string) {
	t.Helper()
	var got []string
	for _, f := range cut(t, sql, false, distribute.Options{Workers: 3, JoinDistribution: mode}) {
		var trees []string
		for _, root := range f.Roots {
			trees = append(trees, plantest.Shape(root))
		}
		for _, spool := range f.Spools {
			trees = append(trees, plantest.Shape(spool.Root))
		}
		if f.Single {
			trees[0] = "1:" + trees[0]
		}
		got = append(got, strings.Join(trees, "; "))
	}
	if got, want := strings.Join(got, "\n\t"), strings.Join(want, "\n\t"); got != want {
		t.Errorf("%s\ngot\t%s\nwant\t%s", sql, got, want)
	}
	for _, mode := range []string{distribute.Auto, distribute.Broadcast, distribute.Shuffle} {
		cut(t, sql, true, distribute.Options{Workers: 2, JoinDistribution: mode})
		cut(t, sql, false, distribute.Options{Workers: 50, JoinDistribution: mode})
	}
	if alone := cut(t, sql, false, distribute.Options{Workers: 1}); len(alone) != 1 || !alone[0].Single {
		t.Errorf("%s: %d fragments for one worker", sql, len(alone))
	}
}

func TestJoins(t *testing.T) {
	const lookup = `select note, name from sales, items where item = id`
	check(t, "", lookup, "gather(inner(sales, receive))", "broadcast(items)")
	check(t, "shuffle", lookup, "gather(inner(receive, receive))", "shuffle(items)", "shuffle(sales)")
	check(t, "broadcast", `select note, name from sales full join items on item = id`,
		"gather(full(receive, receive))", "shuffle(items)", "shuffle(sales)")
	check(t, "broadcast", `select note, name from items left join sales on item = id`,
		"gather(right(receive, items))", "broadcast(sales)")
	check(t, "shuffle", `select note from sales where item not in (select id from items)`,
		"gather(filter(mark loop(sales, receive)))", "broadcast(items)")
	check(t, "shuffle", `select 1 from days full join items on month < brand`,
		"1:gather(full loop(receive, receive))", "gather(items)", "gather(days)")
	check(t, "", `select month, count(*) from days, regions where month = regions.id group by 1 order by 2`,
		"1:gather(sort(aggregate(inner(aggregate(days!), regions))))")
}

func TestPartitioningIsReused(t *testing.T) {
	check(t, "shuffle", `select id, avg(age * day) from sales, customers where customer = id group by id`,
		"gather(aggregate(inner(receive, receive)))", "shuffle(customers)", "shuffle(sales)")
	// Rows that found no match have a NULL id, and may be in any instance.
	check(t, "shuffle", `select id, avg(age * day) from sales left join customers on customer = id group by id`,
		"gather(final(receive))", "shuffle(partial(left(receive, receive)))", "shuffle(customers)", "shuffle(sales)")
	check(t, "", `select customer, rank() over (partition by customer order by sum(item)) from sales group by customer`,
		"gather(window(final(receive)))", "shuffle(partial(sales))")
}

func TestOperatorsRunInTwoSteps(t *testing.T) {
	check(t, "", `select day, sum(item) from sales group by day`, "1:gather(final(receive))", "gather(partial(sales))")
	check(t, "", `select array_agg(note) from sales group by item`, "gather(aggregate(receive))", "shuffle(sales)")
	check(t, "", `select note from sales order by day`, "1:gather(receive)", "gather(sort(sales))")
	check(t, "", `select note from sales order by day limit 3`, "1:gather(topn(receive))", "gather(topn(sales!))")
	check(t, "", `select note from sales limit 3 offset 1`, "1:gather(limit(receive))", "gather(limit(sales))")
	check(t, "", `select item from sales union all select 1 union all select max(id) from days`,
		"gather(union(sales, values, receive))", "1:spread(aggregate(days))")
}

func TestSpools(t *testing.T) {
	const totals = `with recursive t as (select customer c, sum(item) s from sales group by 1) `
	check(t, "", totals+`select a.s from t a, t b where a.c = b.c and a.s > b.s`,
		"gather(inner(spoolscan, spoolscan)); final(receive)", "shuffle(partial(sales))")
	check(t, "", totals+`select c from t where s = (select max(s) from t)`,
		"gather(inner(receive, receive))", "1:broadcast(final(receive))", "shuffle(partial(sales))",
		"shuffle(spoolscan); gather(partial(spoolscan)); final(receive)")
	check(t, "", totals+`, r(n) as (select min(c) from t union select c from r, t where s = n) select * from r`,
		"1:gather(recursive(final(receive), inner(spoolscan, spoolscan))); receive", "shuffle(partial(sales))",
		"gather(spoolscan); gather(partial(spoolscan)); final(receive)")
}

func TestRuntimeFiltersCrossFragments(t *testing.T) {
	for mode, remote := range map[string]bool{distribute.Broadcast: false, distribute.Shuffle: true} {
		var source plan.FilterSource
		var target plan.FilterTarget
		for _, f := range cut(t, `select note from sales, items where item = id and brand = 1`, false, distribute.Options{Workers: 3, JoinDistribution: mode}) {
			f.Walk(func(n *plan.Node) {
				if j, ok := n.Op.(*plan.Join); ok {
					source = j.RuntimeFilters[0]
				} else if s, ok := n.Op.(*plan.Scan); ok && s.Table.Name == "sales" {
					target = s.RuntimeFilters[0]
				}
			})
		}
		if source.ID != target.ID || remote != (target.Exchange != 0) || remote != (len(source.Exchanges) == 1 && source.Exchanges[0] == target.Exchange) {
			t.Errorf("%s: %+v does not lead to %+v", mode, source, target)
		}
	}
}

func TestHotKeysAreSpreadOnlyWhereRowsMayMove(t *testing.T) {
	for sql, want := range map[string]bool{
		`select note, name from sales, items where item = id`:                                 true,
		`select brand, avg(id * day) from sales left join items on item = id group by 1`:      true,
		`select note, name from sales full join items on item = id`:                           true,
		`select note, name from items left join sales on item = id`:                           true,
		`select id, avg(age * day) from sales, customers where customer = id group by id`:     false,
		`select rank() over (partition by id order by day) from sales, items where item = id`: false,
	} {
		var text []string
		got := false
		for _, f := range cut(t, sql, false, distribute.Options{Workers: 3, JoinDistribution: distribute.Shuffle}) {
			text = append(text, plantest.Shape(f.Roots[0]))
			f.Walk(func(n *plan.Node) {
				if j, ok := n.Op.(*plan.Join); ok && j.Skew != nil {
					got = true
				}
			})
		}
		if got != want {
			t.Errorf("%s: spread is %v in %v", sql, got, text)
		}
	}
}
