// Package plantest plans queries over an imaginary shop, for the planner's tests.
package plantest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/rewrite"
)

// A field is an integer from 1 to max, or text if max is 0.
type field struct {
	name string
	max  int64
}

func table(name string, rows float64, fields ...field) *plan.Table {
	t := &plan.Table{Name: name, Format: plan.Parquet, Rows: rows, Files: []plan.File{{Path: name, Size: int64(rows) * 20}}}
	for _, f := range fields {
		typ, stats := types.Text, plan.FieldStats{Min: types.Null, Max: types.Null}
		if f.max > 0 {
			typ, stats = types.Int32, plan.FieldStats{Min: types.IntValue(1), Max: types.IntValue(f.max)}
		}
		t.Fields, t.Stats = append(t.Fields, types.Field{Name: f.name, Type: typ}), append(t.Stats, stats)
	}
	return t
}

var shop = []*plan.Table{
	table("sales", 1e7, field{"ticket", 2e6}, field{"item", 2e4}, field{"customer", 1e5}, field{"day", 1000}, field{"quantity", 100}, field{"note", 0}),
	table("refunds", 1e6, field{"ticket", 2e6}, field{"item", 2e4}, field{"amount", 500}),
	table("customers", 1e5, field{"id", 1e5}, field{"region", 5}, field{"age", 100}, field{"name", 0}),
	table("items", 2e4, field{"id", 2e4}, field{"brand", 200}, field{"name", 0}),
	table("days", 1000, field{"id", 1000}, field{"month", 12}),
	table("regions", 5, field{"id", 5}, field{"name", 0}),
}

type catalog struct{ planner.Catalog }

func (catalog) Relation(_ context.Context, name planner.Name) (*planner.Relation, error) {
	for _, t := range shop {
		if t.Name == name.Name {
			return &planner.Relation{Table: t}, nil
		}
	}
	return nil, fmt.Errorf("the shop has no table %s", name)
}

// Bind returns the logical plan of a query.
func Bind(t testing.TB, sql string) *plan.Query {
	t.Helper()
	statements, err := planner.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	command, err := planner.Bind(t.Context(), statements[0], catalog{}, planner.Session{})
	if err != nil {
		t.Fatal(err)
	}
	if c, ok := command.(*planner.Copy); ok {
		return c.Plan
	}
	return command.(*planner.Query).Plan
}

// Optimize returns the rewritten plan of a query, having validated it after each rule.
func Optimize(t testing.TB, sql string, minimal bool) *plan.Query {
	t.Helper()
	q := Bind(t, sql)
	validate := func(_ string, q *plan.Query) error { return q.Validate() }
	if err := rewrite.Optimize(q, rewrite.Options{Minimal: minimal, Trace: validate}); err != nil {
		t.Fatal(err)
	}
	if err := q.Validate(); err != nil {
		t.Fatal(err)
	}
	return q
}

// Shape outlines a tree on one line, without its Projects. A scan is its table's name,
// with a ? for each filter and a ! for each runtime filter.
func Shape(n *plan.Node) string {
	inputs := make([]string, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = Shape(input)
	}
	name := strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", n.Op), "*plan."))
	switch op := n.Op.(type) {
	case *plan.Project:
		return inputs[0]
	case *plan.Scan:
		name = op.Table.Name + strings.Repeat("?", len(op.Filters)) + strings.Repeat("!", len(op.RuntimeFilters))
	case *plan.Join:
		if name = op.Kind.String(); len(op.Keys) == 0 {
			name += " loop"
		}
	case *plan.Aggregate:
		name = [...]string{plan.Complete: "aggregate", plan.Partial: "partial", plan.Final: "final"}[op.Phase]
	case *plan.Send:
		name = [...]string{plan.Gather: "gather", plan.Broadcast: "broadcast", plan.Shuffle: "shuffle", plan.RoundRobin: "spread"}[op.Routing]
	}
	if len(inputs) == 0 {
		return name
	}
	return name + "(" + strings.Join(inputs, ", ") + ")"
}
