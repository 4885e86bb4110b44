package aggregate

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// A function is one aggregate's state for a dense range of groups. It never sees a
// row that FILTER rejects or that has a NULL among its strict arguments, and need not
// know whether a group had any row.
type function interface {
	// grow adds empty groups, up to the given number in all.
	grow(groups int)
	update(groups []uint32, args []*vector.Vector) error
	merge(groups []uint32, states []*vector.Vector) error
	// state and result fill, or make borrow, flat vectors for n groups. They only read
	// the function, and may be called concurrently.
	state(from, n int, out []*vector.Vector) error
	result(from, n int, out *vector.Vector) error
	size() int64
	// release frees the memory and leaves no group.
	release()
}

// An Accumulator computes one aggregate call for groups numbered from 0. It belongs
// to one driver while it changes; afterwards several may read it.
type Accumulator struct {
	Signature expr.AggregateSignature

	fn     function
	groups int
	// strictArgs counts the leading arguments whose NULLs make a row be ignored.
	strictArgs int
	// nullIfEmpty says that a group with no rows has a NULL result and first state.
	nullIfEmpty bool
	// seen is 1 for each group that has had a row. It is kept only from the first time
	// that it could be 0, and until then the first covered groups have had rows.
	seen    []uint8
	tracked bool
	covered int

	rows, kept []uint32
	selected   []*vector.Vector
}

// NewAccumulator returns an Accumulator with no groups.
// Once env.Done is closed, a long Result fails rather than finish.
func NewAccumulator(call *plan.AggregateCall, env expr.Env) (*Accumulator, error) {
	signature, err := call.Signature()
	if err != nil {
		return nil, err
	}
	a := &Accumulator{Signature: signature, strictArgs: len(call.Args), nullIfEmpty: true}
	switch name := signature.Name; name {
	case "count":
		a.fn, a.nullIfEmpty, a.strictArgs = &count{}, false, 0
	case "sum":
		a.fn = newSum(signature)
	case "avg":
		a.fn = newAverage(signature)
	case "min", "any_value", "bool_and":
		a.fn = newExtreme(signature.Result, false)
	case "max", "bool_or":
		a.fn = newExtreme(signature.Result, true)
	case "first", "last":
		a.fn = newByTime(signature.Result, name == "last")
	case "bit_and", "bit_or", "bit_xor":
		a.fn = newBitwise(name, signature.Result)
	case "approx_count_distinct":
		a.fn, a.nullIfEmpty = &distinctSketch{}, false
	case "exact_sum":
		a.fn = &unroundedSum{}
	case "approx_quantile":
		a.fn = &quantileSketch{}
	default:
		if signature.Extern != nil {
			a.fn = newExtern(signature.Extern, env.Sandbox)
			break
		}
		if !signature.Collects {
			a.fn, a.nullIfEmpty = &moments{name: name, paired: len(call.Args) > 1}, false
			break
		}
		a.fn = newCollector(call, signature, env.Done)
		if a.strictArgs = 1; name == "array_agg" {
			a.strictArgs = 0
		}
	}
	return a, nil
}

// Inputs returns what Update wants evaluated for a call: its arguments, then its
// sort keys. An argument that can fail is guarded by the call's filter.
func Inputs(call *plan.AggregateCall) []*expr.Expr {
	inputs := append([]*expr.Expr(nil), call.Args...)
	for _, key := range call.OrderBy {
		inputs = append(inputs, key.Expr)
	}
	for i, e := range inputs {
		if call.Filter != nil && e.CanFail() {
			inputs[i] = &expr.Expr{Op: expr.OpCase, Type: e.Type, Args: []*expr.Expr{call.Filter, e, expr.Constant(e.Type, types.Null)}}
		}
	}
	return inputs
}

// Grow adds empty groups, up to the given number in all.
func (a *Accumulator) Grow(groups int) {
	a.track()
	a.growAssumingRows(groups)
}

// growAssumingRows is Grow for groups that all occur in the next Update or Merge.
func (a *Accumulator) growAssumingRows(groups int) {
	a.covered = a.groups
	if groups <= a.groups {
		return
	}
	a.groups = groups
	a.fn.grow(groups)
	if a.tracked {
		a.seen = extend(a.seen, groups, 0)
	}
}

func (a *Accumulator) track() {
	if a.nullIfEmpty && !a.tracked {
		a.tracked = true
		a.seen = extend(extend(a.seen, a.covered, 1), a.groups, 0)
	}
}

// Update adds row i of inputs (see Inputs) to group groups[i], for up to
// vector.MaxRows rows. filter, if not nil, is the value of the call's FILTER.
func (a *Accumulator) Update(groups []uint32, inputs []*vector.Vector, filter *vector.Vector) error {
	rows := vector.AllRows(len(groups))
	if filter != nil {
		rows = trueRows(a.scratch(), filter.Flat())
	}
	for _, arg := range inputs[:a.strictArgs] {
		if arg.MayHaveNulls() {
			rows = keys.DropNulls(a.scratch(), rows, arg)
		}
	}
	return a.apply(a.fn.update, groups, inputs, rows)
}

// Merge adds row i of states, as State gave them, to group groups[i].
func (a *Accumulator) Merge(groups []uint32, states []*vector.Vector) error {
	rows := vector.AllRows(len(groups))
	if states[0].MayHaveNulls() {
		rows = keys.DropNulls(a.scratch(), rows, states[0])
	}
	return a.apply(a.fn.merge, groups, states, rows)
}

func (a *Accumulator) scratch() []uint32 {
	if a.rows == nil {
		a.rows, a.kept = memory.Alloc[uint32](vector.MaxRows), memory.Alloc[uint32](vector.MaxRows)
	}
	return a.rows
}

func trueRows(dst []uint32, condition *vector.Vector) []uint32 {
	n := 0
	for row, value := range vector.Values[uint8](condition) {
		dst[n] = uint32(row)
		n += int(value & 1)
	}
	return keys.DropNulls(dst, dst[:n], condition)
}

func (a *Accumulator) apply(add func([]uint32, []*vector.Vector) error, groups []uint32, inputs []*vector.Vector, rows []uint32) error {
	if len(rows) < len(groups) {
		a.track()
		kept := a.kept[:len(rows)]
		for i, row := range rows {
			kept[i] = groups[row]
		}
		groups, inputs = kept, a.selectRows(inputs, rows)
	}
	a.covered = a.groups
	if len(groups) == 0 {
		return nil
	}
	if seen := a.seen; a.tracked && len(seen) == 1 {
		seen[0] = 1
	} else if a.tracked {
		for _, group := range groups {
			seen[group] = 1
		}
	}
	return add(groups, inputs)
}

func (a *Accumulator) selectRows(inputs []*vector.Vector, rows []uint32) []*vector.Vector {
	for i, input := range inputs {
		if i == len(a.selected) {
			a.selected = append(a.selected, vector.New(input.Type()))
		} else if !a.selected[i].Type().Equal(input.Type()) { // states after arguments
			a.selected[i] = vector.New(input.Type())
		}
	}
	vector.SelectAll(a.selected, inputs, rows)
	return a.selected[:len(inputs)]
}

// State sets out, of the types Signature.State, to the partial results of n groups.
// They are valid until the Accumulator changes.
func (a *Accumulator) State(from, n int, out []*vector.Vector) error {
	if err := a.fn.state(from, n, out); err != nil {
		return err
	}
	a.nullEmpty(from, n, out[0])
	return nil
}

// Result is State for the final results.
func (a *Accumulator) Result(from, n int, out *vector.Vector) error {
	if err := a.fn.result(from, n, out); err != nil {
		return err
	}
	a.nullEmpty(from, n, out)
	return nil
}

func (a *Accumulator) nullEmpty(from, n int, out *vector.Vector) {
	if !a.tracked {
		return
	}
	for i, seen := range a.seen[from : from+n] {
		if seen == 0 {
			out.SetNull(i)
		}
	}
}

// Size returns the bytes held.
func (a *Accumulator) Size() int64 { return a.fn.size() + int64(cap(a.seen)) }

// Release frees the memory, and leaves an Accumulator with no groups.
func (a *Accumulator) Release() {
	a.fn.release()
	for _, v := range a.selected {
		v.Release()
	}
	free(&a.seen)
	free(&a.rows)
	free(&a.kept)
	a.groups, a.covered, a.tracked = 0, 0, false
}

// extend grows a pooled slice to n values, setting the new ones to initial.
func extend[T comparable](s []T, n int, initial T) []T {
	old := len(s)
	s = memory.Grow(s, n)
	if added := s[old:]; initial == *new(T) {
		clear(added)
	} else {
		for i := range added {
			added[i] = initial
		}
	}
	return s
}

func free[T any](s *[]T) {
	memory.Free(*s)
	*s = nil
}
