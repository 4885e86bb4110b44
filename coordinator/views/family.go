package views

import (
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
)

// families returns the sets of views that are linked by reading one another. In each, a
// view comes after those that it reads.
func families(state *catalog.State) (all [][]Record) {
	ordered := withSources(state, tablesOf(Records(state)))
	leaders := make(map[plan.TableID]plan.TableID, len(ordered))
	var leader func(plan.TableID) plan.TableID
	leader = func(view plan.TableID) plan.TableID {
		if leaders[view] != view {
			leaders[view] = leader(leaders[view])
		}
		return leaders[view]
	}
	for _, r := range ordered {
		leaders[r.Table] = r.Table
		for source := range r.Offsets {
			if _, isView := leaders[source]; isView {
				leaders[leader(source)] = r.Table
			}
		}
	}
	places := map[plan.TableID]int{}
	for _, r := range ordered {
		i, found := places[leader(r.Table)]
		if !found {
			i, all = len(all), append(all, nil)
			places[leader(r.Table)] = i
		}
		all[i] = append(all[i], r)
	}
	return all
}

// withSources returns those of the tables that are views, and all the views that they read,
// each after those that it reads.
func withSources(state *catalog.State, tables []plan.TableID) (ordered []Record) {
	seen := map[plan.TableID]bool{}
	var visit func(plan.TableID)
	visit = func(table plan.TableID) {
		if seen[table] {
			return
		}
		seen[table] = true
		if r, isView := RecordOf(state, table); isView {
			for _, source := range r.sources() {
				visit(source)
			}
			ordered = append(ordered, r)
		}
	}
	for _, table := range tables {
		visit(table)
	}
	return ordered
}

// relatives returns every view in the family of one of the tables.
func relatives(state *catalog.State, tables []plan.TableID) (views []Record) {
	for _, family := range families(state) {
		if slices.ContainsFunc(family, func(r Record) bool { return slices.Contains(tables, r.Table) }) {
			views = append(views, family...)
		}
	}
	return views
}

func tablesOf(views []Record) []plan.TableID {
	tables := make([]plan.TableID, len(views))
	for i, r := range views {
		tables[i] = r.Table
	}
	return tables
}
