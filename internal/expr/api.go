package expr

import (
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

var errNoEvaluator = sqlerr.Unsupported("evaluating expressions")

// Call resolves a function or operator, and casts the arguments to what it takes.
func Call(string, ...*Expr) (*Expr, error) { return nil, errNoEvaluator }

// ReturnsSet reports whether the named function's list stands for a set of rows.
func ReturnsSet(string) bool { return false }

// FunctionNames returns the name of every scalar function, sorted.
func FunctionNames() []string { return nil }

// Cast converts e as CAST does.
func Cast(*Expr, types.Type) (*Expr, error) { return nil, errNoEvaluator }

// Coerce converts e if that needs no explicit cast.
func Coerce(*Expr, types.Type) (*Expr, error) { return nil, errNoEvaluator }

// Unify casts exprs to their common type.
func Unify(...*Expr) ([]*Expr, error) { return nil, errNoEvaluator }

// Case takes when, then, when, then, ..., and an optional else.
func Case(...*Expr) (*Expr, error) { return nil, errNoEvaluator }

// Coalesce returns the first argument that is not NULL.
func Coalesce(...*Expr) (*Expr, error) { return nil, errNoEvaluator }

// In tests x against any expressions.
func In(*Expr, ...*Expr) (*Expr, error) { return nil, errNoEvaluator }

// Fold computes the constant parts of e.
func Fold(e *Expr, _ Env) *Expr { return e }

// IsVolatile reports whether e may differ between two evaluations on one row.
func (e *Expr) IsVolatile() bool { return false }

// CanFail reports whether some row could make e raise an error.
func (e *Expr) CanFail() bool { return true }

// IsStrictIn reports whether e is NULL whenever all the chosen columns are.
func (e *Expr) IsStrictIn(func(ColumnID) bool) bool { return false }

// Format returns e as SQL.
func (e *Expr) Format(func(ColumnID) string) string { return e.Name }

// An Evaluator computes expressions over batches.
type Evaluator struct{}

// NewEvaluator compiles exprs for batches with the given columns.
func NewEvaluator([]*Expr, []ColumnID, Env) (*Evaluator, error) { return nil, errNoEvaluator }

// Eval lends the value of each expression.
func (*Evaluator) Eval(*vector.Batch) ([]*vector.Vector, error) { return nil, errNoEvaluator }

// A Filter finds the rows for which a condition is true.
type Filter struct{}

// NewFilter compiles cond for batches with the given columns.
func NewFilter(*Expr, []ColumnID, Env) (*Filter, error) { return nil, errNoEvaluator }

// Select lends the numbers of the rows that pass, in ascending order.
func (*Filter) Select(*vector.Batch) ([]uint32, error) { return nil, errNoEvaluator }

// Bounds is what statistics say of a column. A NULL Min or Max is unknown.
type Bounds struct {
	Min, Max          types.Value
	HasNulls, AllNull bool
}

// Unbounded says nothing.
var Unbounded = Bounds{Min: types.Null, Max: types.Null, HasNulls: true}

// MayHold reports false only if cond is true for no row within the bounds.
func MayHold(*Expr, func(ColumnID) Bounds) bool { return true }
