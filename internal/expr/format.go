package expr

import (
	"strings"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
)

// maxFormattedItems is how much of an IN list Format shows.
const maxFormattedItems = 20

var infixNames = map[string]string{Like: "LIKE", "ilike": "ILIKE", NotDistinct: "IS NOT DISTINCT FROM"}

// Format returns e as SQL, for people to read.
func (e *Expr) Format(name func(ColumnID) string) string {
	switch e.Op {
	case OpColumn:
		return name(e.Column)
	case OpConstant:
		return formatConstant(e.Type, e.Value)
	case OpCast:
		return e.Args[0].operand(name) + "::" + e.Type.String()
	case OpAnd:
		return join(e.Args, " AND ", (*Expr).term, name)
	case OpOr:
		return join(e.Args, " OR ", (*Expr).term, name)
	case OpCase:
		text := "CASE"
		for i := 0; i+1 < len(e.Args); i += 2 {
			text += " WHEN " + e.Args[i].Format(name) + " THEN " + e.Args[i+1].Format(name)
		}
		return text + " ELSE " + e.Args[len(e.Args)-1].Format(name) + " END"
	case OpCoalesce:
		return "COALESCE(" + join(e.Args, ", ", (*Expr).Format, name) + ")"
	case OpIn:
		items := join(e.Args[1:min(len(e.Args), 1+maxFormattedItems)], ", ", (*Expr).Format, name)
		if len(e.Args) > 1+maxFormattedItems {
			items += ", ..."
		}
		return e.Args[0].operand(name) + " IN (" + items + ")"
	default:
		return e.formatCall(name)
	}
}

func (e *Expr) formatCall(name func(ColumnID) string) string {
	switch {
	case !e.isOperator():
		return function.Shown(e.Name) + "(" + join(e.Args, ", ", (*Expr).Format, name) + ")"
	case e.Name == Not:
		return "NOT " + e.Args[0].operand(name)
	case e.Name == IsNull:
		return e.Args[0].operand(name) + " IS NULL"
	case e.Name == IsNotNull:
		return e.Args[0].operand(name) + " IS NOT NULL"
	case infixNames[e.Name] != "":
		return join(e.Args, " "+infixNames[e.Name]+" ", (*Expr).operand, name)
	case len(e.Args) == 1:
		return e.Name + e.Args[0].operand(name)
	}
	return join(e.Args, " "+e.Name+" ", (*Expr).operand, name)
}

func (e *Expr) isOperator() bool {
	return e.Op == OpCall && len(e.Args) > 0 &&
		(function.IsOperator(e.Name) || infixNames[e.Name] != "" || e.Name == Not || e.Name == IsNull || e.Name == IsNotNull)
}

// operand formats e to stand beside an operator.
func (e *Expr) operand(name func(ColumnID) string) string {
	if e.isOperator() || e.Op == OpIn {
		return "(" + e.Format(name) + ")"
	}
	return e.term(name)
}

// term formats e to stand beside AND or OR.
func (e *Expr) term(name func(ColumnID) string) string {
	if e.Op == OpAnd || e.Op == OpOr {
		return "(" + e.Format(name) + ")"
	}
	return e.Format(name)
}

func join(exprs []*Expr, separator string, format func(*Expr, func(ColumnID) string) string, name func(ColumnID) string) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = format(e, name)
	}
	return strings.Join(texts, separator)
}

func formatConstant(t types.Type, v types.Value) string {
	switch {
	case v.IsNull():
		return "NULL"
	case t.Kind == types.KindBool && v.Bool():
		return "true"
	case t.Kind == types.KindBool:
		return "false"
	case t.IsNumber():
		return types.Format(t, v, nil)
	}
	return "'" + strings.ReplaceAll(types.Format(t, v, nil), "'", "''") + "'"
}
