package bind

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// once returns what has the value of e, however often it is read for one row. A volatile e
// waits as a subquery does, to be computed by an operator of its own.
func (b *binder) once(s *scope, e *expr.Expr) *expr.Expr {
	if !e.IsVolatile() || s.block.clause.standalone {
		return e
	}
	column := b.namer.Column("operand", e.Type)
	b.subqueries[column.ID] = &subquery{value: e, results: []plan.Column{column}}
	b.noteOperand(s.block, plan.Assignment{Column: column, Expr: e})
	return column.Ref()
}

// noteOperand remembers what a column of once stands for.
func (b *binder) noteOperand(k *block, operand plan.Assignment) {
	k.unshared++
	i := slices.IndexFunc(k.operands, func(earlier plan.Assignment) bool { return b.same(earlier.Expr, operand.Expr) })
	if i < 0 {
		k.operands = append(k.operands, operand)
		return
	}
	if b.twins == nil {
		b.twins = map[expr.ColumnID]*expr.Expr{}
	}
	b.twins[operand.Column.ID] = k.operands[i].Column.Ref()
}

// same is Equal for where one clause must repeat another: it sees through the columns of once.
func (b *binder) same(x, y *expr.Expr) bool {
	return x.Equal(y) || b.twins != nil && x.Substitute(b.twins).Equal(y.Substitute(b.twins))
}

// indexOf returns the place of the first in the list that is the same as e, or -1.
func (b *binder) indexOf(list []*expr.Expr, e *expr.Expr) int {
	return slices.IndexFunc(list, func(other *expr.Expr) bool { return b.same(other, e) })
}
