package aggregate

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A place stands for a record while it is sorted.
type place struct {
	lead  uint64 // orders as the first key does, but may tie where that does not
	first int    // the record's first element
}

// arrange applies the call's DISTINCT and ORDER BY to a state, and returns the arguments
// of its records. Those whose keys are equal keep their order.
func (c *collector) arrange(blob string) (string, error) {
	if err := c.split(blob); err != nil {
		return "", err
	}
	places := c.places
	record := func(p place) []string { return c.elements[p.first:][:len(c.record)] }
	tied := func(a, b place) int { return a.first - b.first }
	if c.distinct {
		tied = func(a, b place) int { return slices.Compare(record(a), record(b)) }
		slices.SortFunc(places, until(c.done, tied))
		places = slices.CompactFunc(places, func(a, b place) bool { return slices.Equal(record(a)[:c.args], record(b)[:c.args]) })
	}
	if len(c.order) > 0 {
		for i, p := range places {
			places[i].lead = leadOf(c.elements[p.first+c.args], c.order[0])
		}
		slices.SortFunc(places, until(c.done, func(a, b place) int {
			if a.lead != b.lead {
				return cmp.Compare(a.lead, b.lead)
			}
			if order := c.compareKeys(record(a)[c.args:], record(b)[c.args:]); order != 0 {
				return order
			}
			return tied(a, b)
		}))
	}
	if c.done.came() {
		return "", context.Canceled
	}
	arranged := make([]byte, 0, len(blob))
	for _, p := range places {
		for _, arg := range record(p)[:c.args] {
			arranged = append(arranged, arg...)
		}
	}
	return memory.AsString(arranged), nil
}

// split sets elements to the encoded inputs of a state, and places to its records.
func (c *collector) split(blob string) error {
	elements, places := c.elements[:0], c.places[:0]
	for blob != "" {
		if c.done.cameBy(len(places)) {
			return context.Canceled
		}
		places = append(places, place{first: len(elements)})
		for _, t := range c.record {
			size, err := types.ElementSize(blob, t)
			if err != nil {
				return errBadState
			}
			elements, blob = append(elements, blob[:size]), blob[size:]
		}
	}
	c.elements, c.places = elements, places
	return nil
}

// encodedNull is greater than any other element.
var encodedNull = string(types.AppendElement(nil, types.Bool, types.Null))

// leadOf returns the eight bytes after an element's tag, in the direction of key.
func leadOf(element string, key plan.SortKey) uint64 {
	lead, reversed := uint64(math.MaxUint64), key.NullsFirst
	if element != encodedNull {
		var padded [8]byte
		copy(padded[:], element[1:])
		lead, reversed = binary.BigEndian.Uint64(padded[:]), key.Descending
	}
	if reversed {
		return ^lead
	}
	return lead
}

func (c *collector) compareKeys(a, b []string) int {
	for i, key := range c.order {
		order := strings.Compare(a[i], b[i])
		if order == 0 {
			continue
		}
		reversed := key.Descending
		if a[i] == encodedNull || b[i] == encodedNull {
			reversed = key.NullsFirst
		}
		if reversed {
			return -order
		}
		return order
	}
	return 0
}
