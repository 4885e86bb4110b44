package function

import (
	"fmt"
	"math"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func arrays() []definition {
	return []definition{
		def("array(T?...) T[]", "`ARRAY[…]`.", appending(appendMembers)).with(SeesNulls).safe(),
		def("subscript(T[], bigint) T", "`array[i]`, counted from 1; NULL outside it.", overConstantList(subscript, indexedSubscript)).safe(),
		def("slice(T[], bigint, bigint) T[]", "`array[from:to]`.", editing(sliceList)).safe(),
		def("cardinality(T[]) integer", "The number of elements.", perRow(cardinality)).safe(),
		def("array_length array_upper array_lower(T[], integer) integer", "The length or a bound of a dimension; NULL if it is empty.", perRow(dimension)).safe(),
		def("array_ndims(T[]) integer", "The number of dimensions.", perRow(dimensions)).safe(),
		def("array_dims(T[]) text", "Their bounds.", perRow(dimensions)).safe(),
		def("|| array_cat(T[], T[]) T[]", "Joins two arrays.", perRow(joinLists)).with(SeesNulls).safe(),
		def("|| array_append(T[], T) T[]", "Adds an element at the end.", perRow(joinLists)).with(SeesNulls).safe(),
		def("|| array_prepend(T, T[]) T[]", "Adds an element at the start.", perRow(joinLists)).with(SeesNulls).safe(),
		def("array_position(T[], T, integer?) integer", "Where a value first is, from a position on.", overConstantList(arrayPosition, indexedPosition)).with(SeesNulls).safe(),
		def("array_positions(T[], T) integer[]", "Everywhere that it is.", editing(arrayPositions)).with(SeesNulls).safe(),
		def("array_remove(T[], T) T[]", "Removes a value.", editing(removeElements)).with(SeesNulls).safe(),
		def("array_replace(T[], T, T) T[]", "Replaces a value.", editing(replaceElements)).with(SeesNulls).safe(),
		def("array_reverse(T[]) T[]", "In reverse order.", editing(reverseList)).safe(),
		def("array_sort(T[], boolean?, boolean?) T[]", "Sorted; descending, and with NULLs first, if asked.", editing(sortList)).safe(),
		def("trim_array(T[], integer) T[]", "Without its last n elements.", editing(trimList)),
		def("array_fill(T, integer[]) T[]", "A value repeated, in one dimension.", perRow(fillList)).with(SeesNulls),
		def("array_to_string(T[], text, text?) text", "Joins the elements; NULLs are left out, or written as the third argument.", perRow(listToText)).with(SeesNulls),
		def("@> <@ &&(T[], T[]) boolean", "Contains, is contained by, and has an element in common with.", perRow(compareLists)).safe(),
		def("generate_subscripts(T[], integer) integer[]", "The subscripts of a dimension.", perRow(subscripts)).with(ReturnsSet).safe(),
		def("any_op all_op(T, T[], text) boolean", "", quantified).typed(typeQuantified).with(SeesNulls),
	}
}

// elements returns the elements of an array argument; none if it is NULL.
func (c *Call) elements(a row, i int) []types.Value {
	return slices.Collect(types.Elements(c.Args[i], a.str(i)))
}

// same reports whether two elements of the first argument are not distinct.
func (c *Call) same(x, y types.Value) bool { return types.Compare(c.Args[0].Elem(), x, y) == 0 }

// editing is perRow for a function that makes a list of the elements of its first argument.
func editing(f func(c *Call, elements []types.Value, a row) ([]types.Value, error)) builder {
	return perRow(func(c *Call, a row) (types.Value, error) {
		if a[0].IsNull() {
			return types.Null, nil
		}
		elements, err := f(c, c.elements(a, 0), a)
		return types.NestedValue(c.Result, elements...), err
	})
}

func appendMembers(dst []byte, c *Call, a row) ([]byte, error) {
	for i, v := range a {
		if dst = types.AppendElement(dst, c.Args[i], v); len(dst) > MaxValueSize {
			return nil, errTooLarge
		}
	}
	return dst, nil
}

// member returns the nth element of a list or member of a record, or NULL.
func member(t types.Type, encoded string, n int64) types.Value {
	rest, skipped := skipElements(t, encoded, n-1)
	if n < 1 || rest == "" {
		return types.Null
	}
	v, _, _ := types.ReadElement(rest, t.Fields()[min(skipped, len(t.Fields())-1)].Type) // NULL if it is malformed
	return v
}

// skipElements passes over at most n elements, without decoding them. Like
// types.Elements, it takes malformed bytes for the end.
func skipElements(t types.Type, encoded string, n int64) (rest string, skipped int) {
	fields := t.Fields()
	if len(fields) == 0 {
		return "", 0
	}
	for ; int64(skipped) < n && encoded != ""; skipped++ {
		size, err := types.ElementSize(encoded, fields[min(skipped, len(fields)-1)].Type)
		if err != nil {
			return "", skipped
		}
		encoded = encoded[size:]
	}
	return encoded, skipped
}

func subscript(c *Call, a row) (types.Value, error) {
	return member(c.Args[0], a.str(0), a[1].Int()), nil
}

func sliceList(_ *Call, elements []types.Value, a row) ([]types.Value, error) {
	end := min(max(a.int(2), 0), len(elements))
	return elements[min(max(a.int(1), 1)-1, end):end], nil
}

func countElements(t types.Type, encoded string) int {
	_, n := skipElements(t, encoded, math.MaxInt64)
	return n
}

func cardinality(c *Call, a row) (types.Value, error) {
	return integer(countElements(c.Args[0], a.str(0)))
}

// lengths returns the length of a list, of its first element if that is a list, and so on.
func lengths(t types.Type, encoded string) (all []int) {
	for ; t.Kind == types.KindList && encoded != ""; t, encoded = t.Elem(), member(t, encoded, 1).Str() {
		all = append(all, countElements(t, encoded))
	}
	return all
}

func dimension(c *Call, a row) (types.Value, error) {
	switch all, n := lengths(c.Args[0], a.str(0)), a.int(1); {
	case n < 1 || n > len(all):
		return types.Null, nil
	case c.name == "array_lower":
		return integer(1)
	default:
		return integer(all[n-1])
	}
}

func dimensions(c *Call, a row) (types.Value, error) {
	all := lengths(c.Args[0], a.str(0))
	switch {
	case len(all) == 0:
		return types.Null, nil
	case c.name == "array_ndims":
		return integer(len(all))
	}
	var bounds []byte
	for _, n := range all {
		bounds = fmt.Appendf(bounds, "[1:%d]", n)
	}
	return built(bounds)
}

func subscripts(c *Call, a row) (types.Value, error) {
	n, err := dimension(c, a)
	var list []byte
	for i := range n.Int() {
		list = types.AppendElement(list, types.Int32, types.IntValue(i+1))
	}
	return types.StringValue(string(list)), err
}

func joinLists(c *Call, a row) (types.Value, error) {
	if a[0].IsNull() && a[1].IsNull() && c.Args[0].Equal(c.Args[1]) {
		return types.Null, nil
	}
	var list []byte
	for i, v := range a {
		if c.Args[i].Equal(c.Result) {
			list = append(list, v.Str()...)
		} else {
			list = types.AppendElement(list, c.Args[i], v)
		}
	}
	return built(list)
}

func arrayPosition(c *Call, a row) (types.Value, error) {
	for i, v := range c.elements(a, 0) {
		if i+1 >= a.intOr(2, 1) && c.same(v, a[1]) {
			return integer(i + 1)
		}
	}
	return types.Null, nil
}

func arrayPositions(c *Call, elements []types.Value, a row) (positions []types.Value, _ error) {
	for i, v := range elements {
		if c.same(v, a[1]) {
			positions = append(positions, types.IntValue(int64(i+1)))
		}
	}
	return positions, nil
}

func removeElements(c *Call, elements []types.Value, a row) ([]types.Value, error) {
	return slices.DeleteFunc(elements, func(v types.Value) bool { return c.same(v, a[1]) }), nil
}

func replaceElements(c *Call, elements []types.Value, a row) ([]types.Value, error) {
	size := 0
	for i, v := range elements {
		if c.same(v, a[1]) {
			elements[i], size = a[2], size+len(a.str(2))
		}
	}
	if size > MaxValueSize {
		return nil, errTooLarge
	}
	return elements, nil
}

func reverseList(_ *Call, elements []types.Value, _ row) ([]types.Value, error) {
	slices.Reverse(elements)
	return elements, nil
}

func sortList(c *Call, elements []types.Value, a row) ([]types.Value, error) {
	descending := a.intOr(1, 0)
	nullsFirst := a.intOr(2, descending)
	slices.SortStableFunc(elements, func(x, y types.Value) int {
		order := types.Compare(c.Result.Elem(), x, y)
		if x.IsNull() || y.IsNull() {
			return order * (1 - 2*nullsFirst)
		}
		return order * (1 - 2*descending)
	})
	return elements, nil
}

func trimList(_ *Call, elements []types.Value, a row) ([]types.Value, error) {
	if a.int(1) < 0 || a.int(1) > len(elements) {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "number of elements to trim must be between 0 and %d", len(elements))
	}
	return elements[:len(elements)-a.int(1)], nil
}

func fillList(c *Call, a row) (types.Value, error) {
	sizes := c.elements(a, 1)
	if len(sizes) != 1 || sizes[0].IsNull() {
		return types.Null, sqlerr.Unsupported("array_fill with other than one dimension")
	}
	list, err := appendRepeated(nil, types.NestedValue(c.Result, a[0]).Str(), int(sizes[0].Int()))
	return types.StringValue(string(list)), err
}

func listToText(c *Call, a row) (types.Value, error) {
	if a[0].IsNull() || a[1].IsNull() {
		return types.Null, nil
	}
	var joined []byte
	separator := ""
	var add func(t types.Type, v types.Value)
	add = func(t types.Type, v types.Value) {
		switch {
		case len(joined) > MaxValueSize, v.IsNull() && (len(a) < 3 || a[2].IsNull()):
		case v.IsNull():
			add(types.Text, a[2])
		case t.Kind == types.KindList:
			for element := range types.Elements(t, v.Str()) {
				add(t.Elem(), element)
			}
		default:
			joined, separator = types.AppendText(append(joined, separator...), t, v, c.Zone), a.str(1)
		}
	}
	add(c.Args[0], a[0])
	return built(joined)
}

func compareLists(c *Call, a row) (types.Value, error) {
	whole, part := c.elements(a, 0), c.elements(a, 1)
	if c.name == "<@" {
		whole, part = part, whole
	}
	order := func(x, y types.Value) int { return types.Compare(c.Args[0].Elem(), x, y) }
	slices.SortFunc(whole, order)
	overlap := c.name == "&&"
	for _, v := range part {
		if _, found := slices.BinarySearchFunc(whole, v, order); (found && !v.IsNull()) == overlap {
			return boolean(overlap)
		}
	}
	return boolean(!overlap)
}
