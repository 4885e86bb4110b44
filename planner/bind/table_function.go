package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// tableFunction binds a function call, or ROWS FROM, as a FROM item.
func (b *binder) tableFunction(s *scope, n *pg.RangeFunction) source {
	defer s.block.enter(clause{name: "functions in FROM"})()
	calls := functionsOf(n)
	name, _ := columnName(calls[0])
	if format, ok := fileReaders[name]; ok && calls[0].GetFuncCall() != nil {
		if len(calls) > 1 || n.Ordinality {
			refuse(locate(calls[0]), "%s in ROWS FROM or WITH ORDINALITY", name)
		}
		return aliased(b.readFiles(s, format, calls[0].GetFuncCall()), name, n.Alias)
	}
	if name == matchSeries && calls[0].GetFuncCall() != nil {
		if len(calls) > 1 || n.Ordinality {
			refuse(locate(calls[0]), "%s in ROWS FROM or WITH ORDINALITY", name)
		}
		return aliased(b.matchSeries(s, calls[0].GetFuncCall()), name, n.Alias)
	}

	unnest, t := &plan.Unnest{}, &table{name: name}
	for _, call := range calls {
		name, _ := columnName(call)
		list := b.rowsOf(s, call)
		element := b.namer.Column(name, list.Type.Elem())
		unnest.Lists = append(unnest.Lists, plan.Assignment{Column: element, Expr: list})
		switch {
		case element.Type.Kind == types.KindStruct:
			t.columns = append(t.columns, b.members(element.Ref(), locate(call))...)
		case valueFunctions[name]:
			t.columns = append(t.columns, variable{"value", element.Ref()})
		case len(calls) == 1 && n.Alias != nil:
			t.columns = append(t.columns, variable{n.Alias.Aliasname, element.Ref()})
		default:
			t.columns = append(t.columns, variable{name, element.Ref()})
		}
		if len(calls) == 1 && !n.Ordinality {
			t.row = element.Ref()
		}
	}
	if n.Ordinality {
		unnest.Ordinality = b.namer.Column("ordinality", types.Int64)
		t.columns = append(t.columns, variable{"ordinality", unnest.Ordinality.Ref()})
	}
	t.node = b.unnest(oneRow(), unnest)
	t.rename(n.Alias)
	return source{namespace: namespace{[]*table{t}, t.columns}, node: t.node}
}

// valueFunctions are the set-returning functions whose column is named "value".
var valueFunctions = map[string]bool{
	"json_array_elements": true, "json_array_elements_text": true,
	"jsonb_array_elements": true, "jsonb_array_elements_text": true,
}

// functionsOf returns the calls of n. An unnest of several arrays is one call for each.
func functionsOf(n *pg.RangeFunction) []*pg.Node {
	var calls []*pg.Node
	for _, function := range n.Functions {
		parts := function.GetList().Items
		if len(n.Coldeflist) > 0 || len(parts[1].GetList().GetItems()) > 0 {
			refuse(locate(parts[0]), "a column definition list")
		}
		call := parts[0].GetFuncCall()
		if len(call.GetArgs()) < 2 || lastName(call.Funcname) != "unnest" {
			calls = append(calls, parts[0])
			continue
		}
		checkPlainCall("unnest", call)
		for _, arg := range call.Args {
			single := &pg.FuncCall{Funcname: call.Funcname, Args: []*pg.Node{arg}, Location: call.Location}
			calls = append(calls, &pg.Node{Node: &pg.Node_FuncCall{FuncCall: single}})
		}
	}
	return calls
}

// rowsOf returns, as a list, the rows that a function in FROM makes.
func (b *binder) rowsOf(s *scope, n *pg.Node) *expr.Expr {
	if call := n.GetFuncCall(); call != nil {
		if name := functionName(call.Funcname, call.Location); returnsSet(name) {
			return b.setAsList(s, name, call)
		}
	}
	return b.call(locate(n), "array", b.typed(b.expr(s, n)))
}

func returnsSet(name string) bool {
	return name == "unnest" || expr.ReturnsSet(name) || slices.Contains(setMacros, name)
}

func (b *binder) setAsList(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	checkPlainCall(name, n)
	args := b.arguments(s, name, n)
	if list := b.macro(s, name, args, n.Location); list != nil {
		return list
	}
	if name != "unnest" {
		return b.call(n.Location, name, args...)
	}
	if len(args) != 1 || args[0].Type.Kind != types.KindList {
		fail(n.Location, sqlerr.UndefinedFunction, "function unnest(%s) does not exist", typeList(args))
	}
	return args[0]
}

// setCall binds a set-returning call in an expression.
func (b *binder) setCall(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	return b.addSet(s.block, name, b.setAsList(s, name, n), n.Location)
}

// addSet returns the column that has each element of list in turn.
func (b *binder) addSet(k *block, name string, list *expr.Expr, at location) *expr.Expr {
	if !k.clause.sets {
		refuse(at, "a set-returning function in %s", k.clause.name)
	}
	shares := k.clause == groupByClause || k.mayShare(&plan.Unnest{Lists: []plan.Assignment{{Expr: list}}})
	for _, earlier := range k.sets {
		if shares && earlier.Expr.Equal(list) {
			return earlier.Column.Ref()
		}
	}
	element := b.namer.Column(name, list.Type.Elem())
	k.sets = append(k.sets, plan.Assignment{Column: element, Expr: list})
	return element.Ref()
}

// takeSets removes and returns the set-returning calls that exprs need.
func (k *block) takeSets(exprs []*expr.Expr) []plan.Assignment {
	var taken []plan.Assignment
	exprs = slices.Clone(exprs)
	// A call comes after those in its arguments.
	for i := len(k.sets) - 1; i >= 0; i-- {
		set := k.sets[i]
		if slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return slices.Contains(e.Columns(), set.Column.ID) }) {
			taken, exprs, k.sets = append(taken, set), append(exprs, set.Expr), slices.Delete(k.sets, i, i+1)
		}
	}
	return taken
}

// expandSets runs set-returning calls side by side, after those in their arguments.
func (b *binder) expandSets(node *plan.Node, sets []plan.Assignment) *plan.Node {
	for len(sets) > 0 {
		pending := plan.ColumnSet{}
		for _, set := range sets {
			pending[set.Column.ID] = true
		}
		var now, later []plan.Assignment
		for _, set := range sets {
			if traits.Reads(set.Expr, pending) {
				later = append(later, set)
			} else {
				now = append(now, set)
			}
		}
		node, sets = b.unnest(node, &plan.Unnest{Lists: now}), later
	}
	return node
}

// unnest applies op to input. A lone series of constant integers is never held as a list.
func (b *binder) unnest(input *plan.Node, op *plan.Unnest) *plan.Node {
	row, ok := input.Op.(*plan.Values)
	if ok && len(row.Out) == 0 && len(row.Rows) == 1 && len(op.Lists) == 1 && op.Ordinality.ID == 0 {
		if series := b.constantSeries(op.Lists[0]); series != nil {
			return plan.New(series)
		}
	}
	return plan.New(op, b.attach(input, exprsOf(op)...))
}

func (b *binder) constantSeries(list plan.Assignment) *plan.Series {
	if !list.Expr.IsCall("generate_series") || !list.Column.Type.IsInteger() {
		return nil
	}
	args := [3]int64{2: 1}
	for i, arg := range list.Expr.Args {
		if arg = b.fold(arg); arg.Op != expr.OpConstant || arg.Value.IsNull() {
			return nil
		}
		args[i] = arg.Value.Int()
	}
	if args[2] == 0 {
		return nil
	}
	return &plan.Series{Out: list.Column, Start: args[0], Stop: args[1], Step: args[2]}
}
