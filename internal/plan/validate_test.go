package plan

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

func TestValidateNamesTheFault(t *testing.T) {
	a, b := Column{ID: 1, Name: "a", Type: types.Int32}, Column{ID: 2, Name: "b", Type: types.Int64}
	values := func(columns ...Column) *Node { return New(&Values{Out: columns}) }
	table := &Table{Fields: []types.Field{{Name: "a", Type: types.Int32}}}
	count := AggregateCall{Name: "count", Args: []*expr.Expr{a.Ref()}, Distinct: true, Out: b}
	for want, root := range map[string]*Node{
		"":                              New(&Project{Out: Pass(a)}, values(a, b)),
		"a node is missing":             New(&Limit{}, nil),
		"cannot have 1 inputs":          New(&Join{}, values(a)),
		"an expression is missing":      New(&Filter{}, values(a)),
		"column 2 is not produced":      New(&Project{Out: Pass(b)}, values(a)),
		"is integer but is read as":     New(&Filter{Condition: expr.Column(a.ID, types.Bool)}, values(a)),
		"a condition is integer":        New(&Filter{Condition: a.Ref()}, values(a)),
		"not have an id of its own":     New(&Join{}, values(a), values(a)),
		"compares integer with bigint":  New(&Join{Keys: []JoinKey{{Left: a.Ref(), Right: b.Ref()}}}, values(a), values(b)),
		"has no usable key":             New(&Join{RuntimeFilters: []FilterSource{{ID: 1}}}, values(a), values(b)),
		"has no field 3":                New(&Scan{Table: table, Read: []Column{a}, Fields: []int{3}}),
		"fields and columns do not":     New(&Scan{Table: table, FilterOnly: 1}),
		"spool 4 is not defined":        New(&SpoolScan{Spool: 4}),
		"0 columns supply 1":            New(&Union{Out: []Column{b}, From: [][]expr.ColumnID{nil}}, values(a)),
		"a row does not match":          New(&Values{Out: []Column{a}, Rows: [][]*expr.Expr{{}}}),
		"DISTINCT is not lowered":       New(&Aggregate{Calls: []AggregateCall{count}}, values(a)),
		"not an aggregation that can":   New(&Aggregate{Sets: [][]int{{}}}, values(a)),
		"state columns have the wrong ": New(&Aggregate{Phase: Final, Calls: []AggregateCall{{Name: "count", Out: b}}}, values(a)),
	} {
		err := (&Fragment{Roots: []*Node{New(&Send{Exchange: ResultExchange}, root)}}).Validate()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
