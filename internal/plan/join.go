package plan

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// JoinKind says which rows a join emits. The numbers travel in plans.
type JoinKind uint8

// The kinds of join.
const (
	InnerJoin     JoinKind = iota // left columns, then right
	LeftJoin                      // also left rows with no match
	RightJoin                     // also right rows with no match
	FullJoin                      // also both
	SemiJoin                      // left rows with a match, once
	AntiJoin                      // left rows with no match
	RightSemiJoin                 // right rows with a match, once
	RightAntiJoin                 // right rows with no match
	MarkJoin                      // every left row, once, with Mark
	SingleJoin                    // a left join that fails with 21000 on a second match
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "right semi", "right anti", "mark", "single"}[k]
}

// A JoinKey is an equality between the two inputs. Both sides have the same layout
// and scale.
type JoinKey struct {
	Left, Right *expr.Expr
	// NullsEqual makes it IS NOT DISTINCT FROM.
	NullsEqual bool
}

// Join matches the rows of its first (left) input against a table built from its
// second (right). Two rows match if all Keys are equal and Condition is true. With
// no keys it is a nested-loop join.
type Join struct {
	Kind JoinKind
	// Keys are found by the optimizer; the binder puts everything in Condition.
	Keys      []JoinKey
	Condition *expr.Expr // nil means true

	// Mark is the boolean that a MarkJoin adds. With a nil Test it says whether the
	// row has a match (EXISTS). Otherwise it is the three-valued OR of Test over the
	// row's matches (IN, ANY), and false with none. When Test is one equality and
	// there is nothing else to match on, it is hashed.
	Mark Column
	Test *expr.Expr

	// Lateral says that the right input may refer to the left's columns. No such
	// join survives decorrelation.
	Lateral bool

	RuntimeFilters []FilterSource
	// Skew, if set, is that of the Send of the left input.
	Skew *Skew
	// Scatter, if set, is that of the Sends of both inputs.
	Scatter *Scatter
}

func (j *Join) columns(inputs []*Node) []Column {
	switch j.Kind {
	case SemiJoin, AntiJoin:
		return inputs[0].Columns()
	case RightSemiJoin, RightAntiJoin:
		return inputs[1].Columns()
	case MarkJoin:
		return slices.Concat(inputs[0].Columns(), []Column{j.Mark})
	default:
		return slices.Concat(inputs[0].Columns(), inputs[1].Columns())
	}
}
