package plan

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// Phase says which part of an aggregation a node does. The numbers travel in plans.
type Phase uint8

// The phases.
const (
	Complete Phase = iota // rows in, results out
	Partial               // rows in, states out; a group may come out many times
	Final                 // states in, results out
)

// Aggregate groups its input by Keys. It emits the keys, then each call's Out or,
// if Partial, its State. With no keys it emits one row even for no input.
type Aggregate struct {
	Phase Phase
	Keys  []Assignment
	Calls []AggregateCall

	// Sets, if not nil, are grouping sets, as indexes into Keys. A key outside a
	// row's set is NULL, so every key has a new column id, and the integer SetIndex
	// is emitted last. They are lowered to an Expand before the plan runs.
	Sets     [][]int
	SetIndex Column
}

// An AggregateCall is one aggregate function over a group.
type AggregateCall struct {
	// Name and the types of Args are those of an expr.AggregateSignature. A Final
	// call keeps Args and OrderBy for their types, and evaluates neither.
	Name   string
	Args   []*expr.Expr
	Filter *expr.Expr // nil means every row
	// Distinct and OrderBy reach a worker only on a call that Collects. WITHIN GROUP
	// sets OrderBy too, on the same expression as Args[0].
	Distinct bool
	OrderBy  []SortKey

	Out Column
	// State is written by the Partial phase and read by the Final.
	State []Column
}

// Signature resolves the call's function.
func (c *AggregateCall) Signature() (expr.AggregateSignature, error) {
	return expr.ResolveAggregate(c.Name, expr.TypesOf(c.Args))
}

// Counts reports whether the call gives 0 for no rows, rather than NULL.
func (c *AggregateCall) Counts() bool {
	return c.Name == "count" || c.Name == "regr_count" || c.Name == "approx_count_distinct"
}

func (a *Aggregate) columns([]*Node) []Column {
	out := Assigned(a.Keys)
	for _, call := range a.Calls {
		if a.Phase == Partial {
			out = append(out, call.State...)
		} else {
			out = append(out, call.Out)
		}
	}
	if a.Sets != nil {
		out = append(out, a.SetIndex)
	}
	return out
}

// Window emits its input's columns and then each call's, in no promised order.
type Window struct {
	PartitionBy []*expr.Expr
	OrderBy     []SortKey
	Calls       []WindowCall
}

func (w *Window) columns(inputs []*Node) []Column {
	out := slices.Clone(inputs[0].Columns())
	for _, call := range w.Calls {
		out = append(out, call.Out)
	}
	return out
}

// A WindowCall is an aggregate, typed as in AggregateCall, or one of:
//
//	row_number() rank() dense_rank()     bigint
//	percent_rank() cume_dist()           double precision
//	ntile(bigint)                        integer
//	lag(T, bigint, T) lead(T, bigint, T) T; the binder fills in the defaults
//	first_value(T) last_value(T)         T
//	nth_value(T, bigint)                 T
//	PresentUpTo(T, any) and its like     T
type WindowCall struct {
	Name   string
	Args   []*expr.Expr
	Filter *expr.Expr
	Frame  Frame
	Out    Column
}

// The window calls that return their first argument in the nearest row of the partition
// whose second is not NULL. They take no notice of the frame.
const (
	PresentUpTo   = "present_up_to" // the current row, or an earlier one
	PresentBefore = "present_before"
	PresentAfter  = "present_after"
)

// A Frame is the rows around the current one that a window call sees.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    FrameExclusion
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units.
const (
	FrameRange FrameUnit = iota
	FrameRows
	FrameGroups
)

// A FrameBound is one end of a frame.
type FrameBound struct {
	Kind BoundKind
	// Offset is set for Preceding and Following. Under ROWS and GROUPS it is a bigint
	// constant, not negative. Under RANGE it is the bound itself, computed from the
	// current row (such as key - 5), in the type of the one ORDER BY key.
	Offset *expr.Expr
}

// BoundKind says where a frame starts or ends.
type BoundKind uint8

// The bounds.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameExclusion is a frame's EXCLUDE clause.
type FrameExclusion uint8

// The exclusions.
const (
	ExcludeNothing FrameExclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)
