package function

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/internal/types"
)

// overConstantList is perRow for a function whose first argument is a list. If that is a
// constant, every row but the first is given to what index makes of its elements. The
// functions of pg_catalog look each relation up in a list of them all.
func overConstantList(general rowFunc, index func(c *Call, elements []types.Value) rowFunc) builder {
	return func(c *Call) Kernel {
		list, constant := c.constant(0)
		if !constant {
			return perRow(general)(c)
		}
		var indexed rowFunc
		first := true
		return perRow(func(c *Call, a row) (types.Value, error) {
			if first {
				first = false
				return general(c, a)
			}
			if indexed == nil {
				indexed = index(c, slices.Collect(types.Elements(c.Args[0], list.Str())))
			}
			return indexed(c, a)
		})(c)
	}
}

func indexedSubscript(_ *Call, elements []types.Value) rowFunc {
	return func(_ *Call, a row) (types.Value, error) {
		if n := a[1].Int(); n >= 1 && n <= int64(len(elements)) {
			return elements[n-1], nil
		}
		return types.Null, nil
	}
}

func indexedPosition(c *Call, elements []types.Value) rowFunc {
	t, order := c.Args[0].Elem(), make([]int, len(elements))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(types.Compare(t, elements[i], elements[j]), i-j) })
	return func(c *Call, a row) (types.Value, error) {
		from := max(a.intOr(2, 1), 1) - 1
		at, _ := slices.BinarySearchFunc(order, a[1], func(i int, wanted types.Value) int {
			return cmp.Or(types.Compare(t, elements[i], wanted), i-from)
		})
		if at < len(order) && c.same(elements[order[at]], a[1]) {
			return integer(order[at] + 1)
		}
		return types.Null, nil
	}
}
