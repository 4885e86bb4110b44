package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// externsOf returns the users' functions that fragments call.
func externsOf(fragments []*plan.Fragment) []*function.Extern {
	found := map[string]*function.Extern{}
	note := func(symbol string) {
		if f := function.ExternOf(symbol); f != nil {
			found[symbol] = f
		}
	}
	for _, fragment := range fragments {
		fragment.Walk(func(n *plan.Node) {
			n.EachExpr(func(e **expr.Expr) { (*e).Walk(func(x *expr.Expr) { note(x.Name) }) })
			switch op := n.Op.(type) {
			case *plan.Aggregate:
				for _, call := range op.Calls {
					note(call.Name)
				}
			case *plan.Window:
				for _, call := range op.Calls {
					note(call.Name)
				}
			}
		})
	}
	return slices.Collect(maps.Values(found))
}

// supplyFunctions sends each worker the modules that it lacks. again sends them all, for a
// worker may have been told by someone else to drop one.
func (c *Coordinator) supplyFunctions(ctx context.Context, workers []*member, externs []*function.Extern, again bool) error {
	for _, f := range externs {
		code, failures := c.catalog.State().Module(f.Module), make([]error, len(workers))
		if code == nil {
			return sqlerr.New(sqlerr.UndefinedFunction, "function %s was dropped or replaced before the statement ran", f.Name)
		}
		inParallel(workers, func(i int, w *member) {
			if has, _ := w.functions.Load(f.Name); has == f.Module && !again {
				return
			}
			if failures[i] = w.CreateFunction(ctx, f.Name, code); failures[i] == nil {
				w.functions.Store(f.Name, f.Module)
			}
		})
		if err := cmp.Or(failures...); err != nil {
			return err
		}
	}
	return nil
}

// settleFunctions has the workers drop the functions that are gone and, if all is set, compile
// the others. It ignores failures: a query sends what it needs, to a new worker too.
func (c *Coordinator) settleFunctions(ctx context.Context, all bool) {
	workers, _ := c.members.current(false)
	externs := c.catalog.State().Externs()
	inParallel(workers, func(_ int, w *member) {
		for name := range w.functions.Range {
			if externs[name.(string)] == nil {
				w.functions.Delete(name)
				_ = w.DropFunction(ctx, name.(string))
			}
		}
	})
	if all {
		_ = c.supplyFunctions(ctx, workers, slices.Collect(maps.Values(externs)), false)
	}
}
