package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
)

// targets binds a select list.
func (b *binder) targets(s *scope, list []*pg.Node) []variable {
	defer s.block.enter(selectClause)()
	targets := make([]variable, 0, len(list))
	for _, n := range list {
		target := n.GetResTarget()
		if expanded, ok := b.expandStar(s, target.Val); ok {
			targets = append(targets, expanded...)
		} else {
			unshared := s.block.unshared
			e, name := b.expr(s, target.Val), target.Name
			if name == "" {
				name, _ = columnName(target.Val)
			}
			targets = append(targets, variable{name, e})
			if b.waits(e) || s.block.unshared != unshared {
				s.block.written = append(s.block.written, writtenTarget{target.Val, e})
			}
		}
		if len(targets) > MaxColumns {
			fail(target.Location, sqlerr.TooManyColumns, "target lists can have at most %d entries", MaxColumns)
		}
	}
	return targets
}

type writtenTarget struct {
	tree  *pg.Node
	value *expr.Expr
}

// sameTree reports whether two parse trees are the same, wherever they were written.
func sameTree(a, b protoreflect.Message) bool {
	fields := a.Descriptor().Fields()
	for i := range fields.Len() {
		f := fields.Get(i)
		switch x, y := a.Get(f), b.Get(f); {
		case f.Name() == "location":
		case a.Has(f) != b.Has(f):
			return false
		case !a.Has(f):
		case f.Message() == nil:
			if !x.Equal(y) {
				return false
			}
		case f.IsList():
			if !sameTrees(x.List(), y.List()) {
				return false
			}
		case !sameTree(x.Message(), y.Message()):
			return false
		}
	}
	return true
}

func sameTrees(a, b protoreflect.List) bool {
	same := a.Len() == b.Len()
	for i := 0; same && i < a.Len(); i++ {
		same = sameTree(a.Get(i).Message(), b.Get(i).Message())
	}
	return same
}

// expandStar returns what n selects, if it ends in a star.
func (b *binder) expandStar(s *scope, n *pg.Node) ([]variable, bool) {
	if ref := n.GetColumnRef(); endsInStar(ref.GetFields()) {
		return b.star(s, ref).columns, true
	}
	if path := n.GetAIndirection(); endsInStar(path.GetIndirection()) {
		record := b.indirection(s, path.Arg, path.Indirection[:len(path.Indirection)-1])
		return b.members(record, locate(path.Arg)), true
	}
	return nil, false
}

func endsInStar(path []*pg.Node) bool { return len(path) > 0 && path[len(path)-1].GetAStar() != nil }

// members returns each member of a struct.
func (b *binder) members(record *expr.Expr, at location) []variable {
	requireRecord(record, "*", at)
	var members []variable
	for _, f := range record.Type.Fields() {
		members = append(members, variable{f.Name, b.field(record, f.Name, at)})
	}
	return members
}

const anonymous = "?column?"

// columnName returns PostgreSQL's name for a column that has no alias. A name that
// is not firm gives way to that of a cast around it.
func columnName(n *pg.Node) (name string, firm bool) {
	switch n := n.GetNode().(type) {
	case *pg.Node_ColumnRef:
		if name := lastName(n.ColumnRef.Fields); name != "" {
			return name, true
		}
	case *pg.Node_AIndirection:
		if name := lastName(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return columnName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		if name, firm := columnName(n.TypeCast.Arg); firm {
			return name, true
		}
		return lastName(n.TypeCast.TypeName.Names), false
	case *pg.Node_CollateClause:
		return columnName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		if name, firm := columnName(n.CaseExpr.Defresult); firm {
			return name, true
		}
		return "case", false
	case *pg.Node_SubLink:
		return subqueryName(n.SubLink)
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return minMaxName(n.MinMaxExpr), true
	case *pg.Node_SqlvalueFunction:
		return valueFunctionName(n.SqlvalueFunction), true
	}
	return anonymous, false
}

func subqueryName(link *pg.SubLink) (string, bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		q := link.Subselect.GetSelectStmt()
		for q.Larg != nil {
			q = q.Larg
		}
		if len(q.TargetList) == 0 {
			return "column1", true
		}
		target := q.TargetList[0].GetResTarget()
		if target.Name != "" {
			return target.Name, true
		}
		name, _ := columnName(target.Val)
		return name, true
	default:
		return anonymous, false
	}
}

func lastName(path []*pg.Node) string {
	name := ""
	for _, n := range path {
		if s := n.GetString_(); s != nil {
			name = s.Sval
		}
	}
	return name
}

func minMaxName(n *pg.MinMaxExpr) string {
	if n.Op == pg.MinMaxOp_IS_GREATEST {
		return "greatest"
	}
	return "least"
}

func valueFunctionName(n *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(n.Op.String(), "SVFOP_"), "_N"))
}
