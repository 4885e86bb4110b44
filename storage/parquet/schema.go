package parquet

import (
	"errors"
	"fmt"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A field is a column of the table, or a part of a nested one: a scalar, a list
// or a struct. The wrappers that Parquet puts around lists and maps are gone.
type field struct {
	name    string
	typ     types.Type
	members []*field // of a struct, or the element of a list
	leaves  []*leaf  // the stored columns under it; one for a scalar
	// defined is the definition level from which the value is not NULL. A list has
	// elements from the next level on.
	defined uint32
	// repeats is the repetition level of a list's elements after the first.
	repeats uint32
	// unreadable says why reading the field must fail, if it must.
	unreadable error
	// supplied is set, instead of leaves, for a field that a segment does not store.
	supplied *supplied
}

// isNested reports whether the field's values are put together from several levels.
func (f *field) isNested() bool { return len(f.members) > 0 }

// levels counts a node's ancestors that may be absent, and those that repeat.
type levels struct{ definition, repetition uint32 }

// A schemaNode is an element of the footer's schema with its children.
type schemaNode struct {
	*meta.Element
	children []schemaNode
}

// A schemaBuilder turns the footer's schema into fields.
type schemaBuilder struct {
	file   *meta.File
	next   int // the element to be read next
	leaves []*leaf
}

// setSchema fills in the footer's fields, and returns the number of stored columns.
func (f *footer) setSchema(file *meta.File) (int, error) {
	b := schemaBuilder{file: file}
	root, err := b.tree(0)
	if err != nil {
		return 0, err
	}
	f.fields = b.members(root, levels{})
	f.byName = make(map[string]*field, len(f.fields))
	for _, field := range f.fields {
		f.byName[field.name] = field
	}
	return len(b.leaves), nil
}

func (b *schemaBuilder) tree(depth int) (schemaNode, error) {
	if depth > maxSchemaDepth {
		return schemaNode{}, sqlerr.New(sqlerr.ProgramLimitExceeded, "the schema is nested more than %d deep", maxSchemaDepth)
	}
	if b.next == len(b.file.Schema) {
		return schemaNode{}, errors.New("the schema ends too soon")
	}
	node := schemaNode{Element: &b.file.Schema[b.next]}
	b.next++
	if depth > 0 && (node.Repetition < meta.Required || node.Repetition > meta.Repeated) {
		return schemaNode{}, fmt.Errorf("field %q has unknown repetition %d", node.Name, node.Repetition)
	}
	for range node.Children {
		child, err := b.tree(depth + 1)
		if err != nil {
			return schemaNode{}, err
		}
		node.children = append(node.children, child)
	}
	return node, nil
}

// members returns a group's fields. A name that repeats gets a number after it.
func (b *schemaBuilder) members(group schemaNode, at levels) []*field {
	fields := make([]*field, len(group.children))
	seen := make(map[string]int, len(fields))
	for i, child := range group.children {
		fields[i] = b.field(child, at)
		for seen[fields[i].name] > 0 {
			fields[i].name = fmt.Sprintf("%s_%d", child.Name, seen[child.Name])
			seen[child.Name]++
		}
		seen[fields[i].name] = 1
	}
	return fields
}

func (b *schemaBuilder) field(node schemaNode, at levels) *field {
	switch node.Repetition {
	case meta.Repeated: // outside a list or map, it is a list that is never NULL
		return listOf(node.Name, at, b.value(node, at.repeated()))
	case meta.Optional:
		at.definition++
	case meta.Required:
	}
	return b.value(node, at)
}

func (at levels) repeated() levels { return levels{at.definition + 1, at.repetition + 1} }

// value describes one occurrence of a node, whose own repetition is counted in at.
func (b *schemaBuilder) value(node schemaNode, at levels) *field {
	kind := node.Logical.Kind
	switch {
	case len(node.children) == 0 && node.Physical != meta.Group:
		return b.scalar(node, at)
	case kind != meta.List && kind != meta.Map || len(node.children) != 1 || node.children[0].Repetition != meta.Repeated:
		return b.structure(node, at)
	}
	entry := node.children[0]
	switch {
	case kind == meta.Map && len(entry.children) > 0:
		return listOf(node.Name, at, b.structure(entry, at.repeated()))
	case isElement(entry, node.Name):
		return listOf(node.Name, at, b.value(entry, at.repeated()))
	}
	return listOf(node.Name, at, b.field(entry.children[0], at.repeated()))
}

// isElement reports whether the repeated child of a list is the element itself,
// as in older files, rather than a wrapper around it.
func isElement(entry schemaNode, list string) bool {
	return len(entry.children) != 1 || entry.children[0].Repetition == meta.Repeated ||
		entry.Name == "array" || entry.Name == list+"_tuple"
}

func listOf(name string, at levels, element *field) *field {
	return &field{
		name: name, typ: types.List(element.typ), members: []*field{element}, leaves: element.leaves,
		defined: at.definition, repeats: at.repetition + 1, unreadable: element.unreadable,
	}
}

func (b *schemaBuilder) structure(node schemaNode, at levels) *field {
	first := len(b.leaves)
	f := &field{name: node.Name, members: b.members(node, at), defined: at.definition}
	f.leaves = b.leaves[first:len(b.leaves):len(b.leaves)]
	members := make([]types.Field, len(f.members))
	for i, member := range f.members {
		members[i] = types.Field{Name: member.name, Type: member.typ}
		if member.unreadable != nil {
			f.unreadable = member.unreadable
		}
	}
	f.typ = types.Struct(members...)
	switch {
	case len(members) == 0:
		f.typ, f.unreadable = types.Bytes, sqlerr.Unsupported("a group with no fields")
	case node.Logical.Kind == meta.Variant:
		f.unreadable = sqlerr.Unsupported("the %s type", meta.Variant)
	}
	return f
}

func (b *schemaBuilder) scalar(node schemaNode, at levels) *field {
	column, err := newLeaf(node.Element)
	column.index, column.max = len(b.leaves), at
	column.trust = trustOf(b.file, column)
	b.leaves = append(b.leaves, column)
	return &field{name: node.Name, typ: column.typ, leaves: []*leaf{column}, defined: at.definition, unreadable: err}
}
