package incremental

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

const (
	// pageRows is how many rows are decoded to find one key. With fewer, a large view's page
	// indexes would not stay in the cache.
	pageRows = 1024
	// maxTables bounds the tables of one view, and with them the size of its plans.
	maxTables = 200
)

// A table stores rows so that those with some keys can be found without reading the
// others. Its fields are the rows' columns, then in a bag their weight, and then the
// sort key: the lookupKey of the keys and, in a bag, that of the whole row. The latter
// finds a row to delete among many of one key.
//
// A bag may hold a row several times, so that inserting needs no lookup.
type table struct {
	Layout
	// index is the table's place in View.Tables.
	index int
	width int
	// keys are over the rows' columns.
	keys []*expr.Expr
	bag  bool
}

func (c *circuit) newTable(columns []types.Type, keys []*expr.Expr, bag bool) *table {
	t := &table{Layout: Layout{PageRows: pageRows}, index: len(c.tables), width: len(columns), keys: keys, bag: bag}
	for i, column := range columns {
		t.Fields = append(t.Fields, types.Field{Name: fmt.Sprintf("c%d", i+1), Type: column})
	}
	sortKey := []string{"$key"}
	if bag {
		t.Fields, sortKey = append(t.Fields, types.Field{Name: "$count", Type: types.Int64}), append(sortKey, "$hash")
	}
	for _, name := range sortKey {
		t.SortKey, t.Fields = append(t.SortKey, len(t.Fields)), append(t.Fields, types.Field{Name: name, Type: types.Int64})
	}
	c.describe("table", columns, keys, bag)
	c.tables = append(c.tables, t)
	return t
}

// viewTable returns the table of a view's own rows, in which a row is its own key.
func (c *circuit) viewTable(columns []plan.Column) *table {
	t := c.newTable(plan.Types(columns), positions(plan.Types(columns)), false)
	for i, column := range columns {
		t.Fields[i].Name = column.Name
	}
	key := &t.Fields[len(columns)].Name
	for slices.ContainsFunc(columns, func(c plan.Column) bool { return c.Name == *key }) {
		*key += "$"
	}
	return t
}

// sortKey returns the values by which a row with these columns is stored.
func (t *table) sortKey(columns []*expr.Expr) []*expr.Expr {
	key := []*expr.Expr{lookupKey(allOver(t.keys, columns))}
	if t.bag {
		key = append(key, lookupKey(columns))
	}
	return key
}

// scan returns the stored rows with one more column, which is their id if they are to be
// deleted. It also reads the first sortFields of the sort key.
func (t *table) scan(e *epoch, ids bool, sortFields int) (*flow, *plan.Scan) {
	scan := &plan.Scan{Table: e.tables[t.index]}
	read := func(field int) *expr.Expr {
		c := e.namer.Column(scan.Table.Fields[field].Name, scan.Table.Fields[field].Type)
		scan.Read, scan.Fields = append(scan.Read, c), append(scan.Fields, field)
		return c.Ref()
	}
	f := e.inserted(plan.New(scan), scan.Table.Rows)
	for _, field := range t.SortKey[:sortFields] {
		read(field)
	}
	for field := range t.width {
		f.columns = append(f.columns, read(field))
	}
	if t.bag {
		f.weight = read(t.width)
	}
	if ids {
		scan.Table = scan.Table.With(plan.RowIDField)
		f.columns = append(f.columns, read(len(t.Fields)))
	}
	return f, scan
}

// A search is a way to look rows up in a table.
type search struct {
	// kind is InnerJoin, to pair the stored rows with those that match, or SemiJoin.
	kind plan.JoinKind
	// keys, over the columns of the rows that search, must equal the table's. With none but
	// whole set, those rows must be the very same as the stored ones.
	keys  []*expr.Expr
	whole bool
	// ids adds the id of each stored row after its columns.
	ids bool
}

// find joins the table to a flow. The flow is the side that is stored, and its runtime
// filters keep the scan to the pages that can hold a match.
func (t *table) find(f *flow, s search) *flow {
	if f == nil || f.e.building {
		return nil
	}
	width, wanted := len(f.columns), allOver(s.keys, f.columns)
	sortKey := []*expr.Expr{lookupKey(wanted)}
	if s.whole {
		sortKey, wanted = t.sortKey(f.columns), mapped(f.columns, traits.Exact)
	}
	if s.kind == plan.SemiJoin {
		f, width = f.weighted(bigint(1)), 0
	}
	f = f.with(slices.Concat(f.columns[:width], sortKey, wanted)...).flat()

	stored, scan := t.scan(f.e, s.ids, len(sortKey))
	j := &plan.Join{Kind: s.kind}
	for i, key := range f.columns[width:][:len(sortKey)] {
		f.e.lastFilter++
		j.Keys = append(j.Keys, plan.JoinKey{Left: scan.Read[i].Ref(), Right: key})
		j.RuntimeFilters = append(j.RuntimeFilters, plan.FilterSource{ID: f.e.lastFilter, Key: i})
		scan.RuntimeFilters = append(scan.RuntimeFilters, plan.FilterTarget{ID: f.e.lastFilter, Column: scan.Read[i].ID})
	}
	have := allOver(t.keys, stored.columns)
	if s.whole {
		have = mapped(stored.columns[:t.width], traits.Exact)
	}
	j.Keys = append(j.Keys, alike(have, f.columns[width+len(sortKey):])...)
	stored.rows = f.rows
	return joined(j, stored, f.first(width))
}

// insert stages the rows of f. Only a bag heeds their weights.
func (t *table) insert(e *epoch, f *flow) {
	if f == nil {
		return
	}
	f = f.computed()
	row := f.columns
	if t.bag {
		row = plus(row, f.weight)
	}
	e.write(&plan.Modify{Table: e.tables[t.index], Insert: true}, e.emit(f.node, plus(row, t.sortKey(f.columns)...)))
}

// remove stages the deletion of rows that were found with their ids.
func (t *table) remove(e *epoch, found *flow) {
	if found != nil {
		e.write(&plan.Modify{Table: e.tables[t.index], Delete: true}, e.emit(found.node, found.columns[t.width:][:1]))
	}
}

// apply stages changes to a bag. All the copies of a row that loses some give way to one.
func (t *table) apply(e *epoch, changes *shared) {
	found := t.find(changes.read().deletions(), search{kind: plan.SemiJoin, whole: true, ids: true}).share()
	t.remove(e, found.read())
	t.insert(e, union(changes.read(), found.read().first(t.width)).settled())
}

// show stages changes to a view's own table, which holds each row as often as its weight says.
func (t *table) show(e *epoch, f *flow) {
	changes := f.settled().share()
	if changes == nil {
		return
	}
	if gone := changes.read().deletions(); gone != nil && !e.building {
		// A copy is deleted if its number, among those alike, is within the weight.
		found := t.find(gone, search{kind: plan.InnerJoin, whole: true, ids: true}).first(t.width + 1)
		found = found.running(bigint(1), mapped(found.columns[:t.width], traits.Exact), nil)
		t.remove(e, found.where(not(positive(call("+", found.columns[t.width+1], found.weight)))))
	}
	t.insert(e, repeated(changes.read()))
}

// repeated returns each row of f as often as its weight says.
func repeated(f *flow) *flow {
	if f.weight.Equal(bigint(1)) {
		return f
	}
	// Counting in two steps keeps each list short.
	const step = 4096
	width := len(f.columns)
	f = f.unnested(false, call("generate_series", f.weight, bigint(1), bigint(-step)))
	return f.unnested(false, call("generate_series", bigint(1), call("least", f.columns[width], bigint(step)))).first(width)
}
