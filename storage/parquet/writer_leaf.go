package parquet

import (
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// leafData is the entries of one stored column of a row group.
type leafData struct {
	// values is flat, with a row for each entry; NULL unless that is fully defined.
	values *vector.Vector
	// The levels are nil for a column that is not nested.
	definitions, repetitions []uint32
}

// shred takes a flat vector apart into its stored columns.
func shred(v *vector.Vector) []leafData {
	if !v.Type().IsNested() {
		return []leafData{{values: v}}
	}
	leaves := appendLeaves(nil, v.Type())
	for i := range v.Len() {
		shredValue(leaves, v.Type(), v.Peek(i), place{})
	}
	return leaves
}

func appendLeaves(leaves []leafData, t types.Type) []leafData {
	if !t.IsNested() {
		return append(leaves, leafData{values: vector.New(t)})
	}
	for _, f := range t.Fields() {
		leaves = appendLeaves(leaves, f.Type)
	}
	return leaves
}

// A place is where a value lies in its row: the levels of its first entries, were it
// NULL, and the number of lists around it.
type place struct{ definition, repetition, lists uint32 }

// shredValue adds value to the leaves of t, which start the list, and returns the others.
func shredValue(leaves []leafData, t types.Type, value types.Value, at place) []leafData {
	if value.IsNull() {
		return addEntries(leaves, t, value, at)
	}
	at.definition++
	switch {
	case !t.IsNested():
		return addEntries(leaves, t, value, at)
	case t.Kind == types.KindStruct:
		fields := t.Fields()
		for member := range types.Elements(t, value.Str()) {
			leaves, fields = shredValue(leaves, fields[0].Type, member, at), fields[1:]
		}
		return leaves
	case value.Str() == "":
		return addEntries(leaves, t, types.Null, at)
	}
	var rest []leafData
	at.definition, at.lists = at.definition+1, at.lists+1
	for element := range types.Elements(t, value.Str()) {
		rest = shredValue(leaves, t.Elem(), element, at)
		at.repetition = at.lists
	}
	return rest
}

// addEntries gives each leaf of t one entry, and returns the other leaves.
func addEntries(leaves []leafData, t types.Type, value types.Value, at place) []leafData {
	if t.IsNested() {
		for _, f := range t.Fields() {
			leaves = addEntries(leaves, f.Type, value, at)
		}
		return leaves
	}
	l := &leaves[0]
	l.values.AppendValue(value)
	l.definitions, l.repetitions = append(l.definitions, at.definition), append(l.repetitions, at.repetition)
	return leaves[1:]
}
