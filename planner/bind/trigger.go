package bind

import (
	"context"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
)

// Carry binds the way of a table's column through a module. Both expressions read the given
// column: in turns the table's value into its carrier, and out stores a carrier as INSERT would.
func Carry(ctx context.Context, column expr.ColumnID, field types.Field, rule ColumnRule, session Session) (in, out *expr.Expr, err error) {
	defer catch(&err)
	b, carrier := newBinder(ctx, nil, session), function.Carrier(field.Type)
	in = b.cast(expr.Column(column, field.Type), carrier, nowhere)
	return in, b.assign(b.cast(expr.Column(column, carrier), field.Type, nowhere), newSlot(field, rule), nowhere), nil
}

// ParseRelationName reads a name as a statement would have it, with its quotes and perhaps a schema.
func ParseRelationName(written string) (_ Name, ok bool) {
	query := parseSelect("TABLE " + written)
	if from := query.GetFromClause(); len(from) == 1 && from[0].GetRangeVar() != nil && query.SortClause == nil && query.LimitCount == nil && query.LimitOffset == nil {
		name, err := NameOf(from[0].GetRangeVar())
		return name, err == nil
	}
	return Name{}, false
}
