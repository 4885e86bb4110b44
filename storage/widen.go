package storage

import (
	"slices"
	"time"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// widen returns the type that holds a column which is a in one file and b in
// another. Unlike types.Common, it matches the members of records by name.
func widen(a, b types.Type) (types.Type, bool) {
	switch {
	case a.Equal(b):
		return a, true
	case a.Kind == types.KindList && b.Kind == types.KindList:
		elem, ok := widen(a.Elem(), b.Elem())
		return types.List(elem), ok
	case a.Kind == types.KindStruct && b.Kind == types.KindStruct:
		members := slices.Clone(a.Fields())
		for _, member := range b.Fields() {
			var ok bool
			if at := fieldIndex(members, member.Name); at < 0 {
				members = append(members, member)
			} else if members[at].Type, ok = widen(members[at].Type, member.Type); !ok {
				return types.Unknown, false
			}
		}
		return types.Struct(members...), true
	}
	return types.Common(a, b)
}

func fieldIndex(fields []types.Field, name string) int {
	return slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == name })
}

// widenNested fills dst with the lists or records of src, in dst's wider type.
func widenNested(dst, src *vector.Vector, zone *time.Location) error {
	dst.Reset(src.Len())
	for i := range src.Len() {
		value, err := widenValue(src.Peek(i), src.Type(), dst.Type(), zone)
		if err != nil {
			return err
		}
		dst.SetValue(i, value)
	}
	return nil
}

func widenValue(value types.Value, from, to types.Type, zone *time.Location) (types.Value, error) {
	switch {
	case value.IsNull(), from.Equal(to), from.IsFloat(), from.IsInteger() && to.IsInteger():
		return value, nil
	case !from.IsNested():
		return types.Parse(to, types.Format(from, value, zone), zone)
	}
	elements := slices.Collect(types.Elements(from, value.Str()))
	widened := elements
	if to.Kind == types.KindStruct {
		widened = slices.Repeat([]types.Value{types.Null}, len(to.Fields()))
	}
	for i, element := range elements {
		member := from.Fields()[min(i, len(from.Fields())-1)]
		wider := fieldIndex(to.Fields(), member.Name)
		if to.Kind == types.KindStruct {
			i = wider
		}
		var err error
		if widened[i], err = widenValue(element, member.Type, to.Fields()[wider].Type, zone); err != nil {
			return types.Null, err
		}
	}
	return types.NestedValue(to, widened...), nil
}
