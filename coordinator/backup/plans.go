package backup

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// storedName is a column's name in the files. Its own may be one that they cannot keep apart.
func storedName(field plan.NativeField) string { return fmt.Sprintf("c%d", field.ID) }

// storedType is t with text for every interval, as Parquet holds only some intervals.
func storedType(t types.Type) types.Type {
	switch t.Kind {
	case types.KindInterval:
		return types.Text
	case types.KindList:
		return types.List(storedType(t.Elem()))
	case types.KindStruct:
		members := slices.Clone(t.Fields())
		for i := range members {
			members[i].Type = storedType(members[i].Type)
		}
		return types.Struct(members...)
	}
	return t
}

// converted returns the columns of input in other types.
func converted(namer *plan.Namer, input *plan.Node, to func(i int, from types.Type) types.Type) *plan.Node {
	out := plan.Pass(input.Columns()...)
	for i, a := range out {
		if t := to(i, a.Column.Type); !t.Equal(a.Column.Type) {
			out[i] = plan.Assignment{Column: namer.Column(a.Column.Name, t), Expr: &expr.Expr{Op: expr.OpCast, Type: t, Args: []*expr.Expr{a.Expr}}}
		}
	}
	return plan.New(&plan.Project{Out: out}, input)
}

// exportPlan writes a table as a folder of Parquet files.
func exportPlan(source *plan.Table, path string) *plan.Query {
	namer := new(plan.Namer)
	rows := converted(namer, task.Scan(namer, source), func(_ int, from types.Type) types.Type { return storedType(from) })
	write := &plan.Write{
		Format: plan.Parquet, Path: path, Options: map[string]string{"compression": "zstd"},
		Out: []plan.Column{namer.Column("path", types.Text), namer.Column("rows", types.Int64)},
	}
	for _, field := range source.Native.Fields {
		write.Names = append(write.Names, storedName(field))
	}
	return &plan.Query{Root: plan.New(write, rows), Namer: namer}
}

// importPlan inserts into target what exportPlan wrote.
func importPlan(source, target *plan.Table) (*plan.Query, error) {
	matches := func(f types.Field, native plan.NativeField) bool { return f.Name == storedName(native) }
	if !slices.EqualFunc(source.Fields, target.Native.Fields, matches) {
		return nil, damaged("the files of table %s do not have its columns", target.Name)
	}
	namer := new(plan.Namer)
	rows := converted(namer, task.Scan(namer, source), func(i int, _ types.Type) types.Type { return target.Fields[i].Type })
	return &plan.Query{Root: task.Modify(namer, plan.Modify{Table: target, Insert: true}, rows), Namer: namer}, nil
}
