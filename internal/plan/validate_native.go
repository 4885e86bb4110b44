package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/types"
)

// maxRegions is how many regions a row id has room to tell apart.
const maxRegions = 1 << (63 - RowNumberBits)

func checkNative(t *Table) error {
	n := t.Native
	if len(n.Fields) != len(t.Fields) || t.Format != "" || t.PathFields != 0 || n.PageRows < 0 || len(n.Regions) > maxRegions {
		return errors.New("the native table does not match its description")
	}
	seen := make(map[FieldID]bool, len(n.Fields))
	for i, f := range n.Fields {
		unstored := CommitField <= f.ID && f.ID <= RowIDField && t.Fields[i].Type.Kind == types.KindInt64
		if seen[f.ID] || f.ID <= 0 && !unstored {
			return fmt.Errorf("field %q cannot have the id %d", t.Fields[i].Name, f.ID)
		}
		seen[f.ID] = true
	}
	unsortable := func(i int) bool { return i < 0 || i >= len(n.Fields) || n.Fields[i].ID < 0 }
	return require(!slices.ContainsFunc(n.SortKey, unsortable), "the sort key is not of stored fields")
}

func checkModify(m *Modify, input []Column) error {
	if m.Table == nil || m.Table.Native == nil {
		return errors.New("the table is not native")
	}
	if err := checkNative(m.Table); err != nil {
		return err
	}
	var want []types.Type
	if m.Insert {
		for _, f := range m.Table.Fields {
			want = append(want, f.Type)
		}
	}
	if m.Delete {
		want = append(want, types.Int64)
	}
	notCount := func(c Column) bool { return c.Type.Kind != types.KindInt64 }
	switch {
	case slices.ContainsFunc(m.Table.Native.Fields, func(f NativeField) bool { return f.ID < 0 }):
		return errors.New("the table has a field that is not stored")
	case !m.Insert && !m.Delete, m.Replaces != nil && m.Delete:
		return errors.New("it is not an insertion, a deletion, both or a rewrite")
	case !slices.EqualFunc(want, Types(input), types.Type.Equal):
		return errors.New("the input does not match the table")
	}
	for _, r := range m.Times {
		if !m.Insert || r.Field < 0 || r.Field >= len(m.Table.Fields) || m.Table.Fields[r.Field].Type.Layout() != types.LayoutInt64 {
			return errors.New("a range of times is not on a new row's timestamp")
		}
	}
	if err := checkTriggers(m); err != nil {
		return err
	}
	return require(len(m.Out) == len(modifyOutputs) && !slices.ContainsFunc(m.Out, notCount), "the output is not five bigints")
}
