package aggregate

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// maxStateBytes bounds what one group of a collecting aggregate may hold.
const maxStateBytes = 1 << 30

var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "the values that an aggregate collects for one group exceed 1 GiB")

// A collector keeps every input of its aggregate, and computes at the end. A group's
// state is its records, each the call's inputs as types.AppendElement writes them.
// An ordered-set aggregate keeps its direct argument once, first, and then only values.
type collector struct {
	blobs
	name     string
	distinct bool
	order    []plan.SortKey
	args     int          // how many inputs are arguments; sort keys follow
	record   []types.Type // the inputs that a record holds
	direct   []types.Type
	done     interrupt

	// What arrange reuses from one group to the next.
	elements []string
	places   []place
}

func newCollector(call *plan.AggregateCall, s expr.AggregateSignature, done interrupt) function {
	c := &collector{done: done, name: s.Name, distinct: call.Distinct, order: call.OrderBy, args: len(call.Args)}
	c.record = expr.TypesOf(Inputs(call))
	if s.OrderedSet {
		c.record, c.direct = c.record[:1], c.record[1:c.args]
	}
	return c
}

func (c *collector) update(groups []uint32, inputs []*vector.Vector) error {
	for i, group := range groups {
		blob := c.groups[group]
		if cap(blob)-len(blob) < cap(blob)/64 {
			blob = slices.Grow(blob, len(blob)) // append would grow it by only a quarter
		}
		if blob == nil {
			for j, t := range c.direct {
				blob = types.AppendElement(blob, t, inputs[1+j].Peek(i))
			}
		}
		for j, t := range c.record {
			blob = types.AppendElement(blob, t, inputs[j].Peek(i))
		}
		if c.set(group, blob); len(blob) > maxStateBytes {
			return errTooLarge
		}
	}
	return nil
}

func (c *collector) merge(groups []uint32, states []*vector.Vector) error {
	views := vector.Values[vector.String](states[0].Flat())
	for i, group := range groups {
		other := views[i].Str()
		if c.groups[group] != nil {
			skip, err := elementsSize(other, c.direct)
			if err != nil {
				return err
			}
			other = other[skip:]
		}
		if c.set(group, append(c.groups[group], other...)); len(c.groups[group]) > maxStateBytes {
			return errTooLarge
		}
	}
	return nil
}

func elementsSize(src string, elements []types.Type) (size int, err error) {
	for _, t := range elements {
		n, err := types.ElementSize(src[size:], t)
		if err != nil {
			return 0, errBadState
		}
		size += n
	}
	return size, nil
}

func (c *collector) result(from, n int, out *vector.Vector) error {
	defer func() { c.elements, c.places = nil, nil }()
	out.Reset(n)
	for i, blob := range c.groups[from : from+n] {
		if blob == nil {
			continue
		}
		finish := c.percentiles
		if c.name == "array_agg" || c.name == "string_agg" {
			finish = c.concatenate
		}
		value, err := finish(memory.AsString(blob), out.Type())
		if err != nil {
			return err
		}
		if c.done.came() {
			return context.Canceled
		}
		out.SetValue(i, value)
	}
	return nil
}

// concatenate finishes array_agg and string_agg.
func (c *collector) concatenate(blob string, _ types.Type) (types.Value, error) {
	if c.distinct || len(c.order) > 0 {
		var err error
		if blob, err = c.arrange(blob); err != nil {
			return types.Null, err
		}
	}
	if c.name == "array_agg" {
		return types.StringValue(blob), nil
	}
	joined := make([]byte, 0, len(blob))
	for first := true; blob != ""; first = false {
		value, rest, err := types.ReadElement(blob, types.Text)
		if err != nil {
			return types.Null, errBadState
		}
		var separator types.Value
		if separator, blob, err = types.ReadElement(rest, types.Text); err != nil {
			return types.Null, errBadState
		}
		if !first {
			joined = append(joined, separator.Str()...)
		}
		joined = append(joined, value.Str()...)
	}
	return types.StringValue(memory.AsString(joined)), nil
}
