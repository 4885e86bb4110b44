package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/querndb/quern/coordinator/pipes"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// externsOf returns the users' functions that instances call.
func externsOf(instances []*cluster.Instance) []*function.Extern {
	found := map[string]*function.Extern{}
	note := func(symbol string) {
		if f := function.ExternOf(symbol); f != nil {
			found[symbol] = f
		}
	}
	for _, t := range triggersOf(instances) {
		for _, e := range t.Row { // a default may call one
			e.Walk(func(x *expr.Expr) { note(x.Name) })
		}
	}
	for _, instance := range instances {
		instance.Fragment.Walk(func(n *plan.Node) {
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

// supplyFunctions sends a worker the modules that it lacks.
func (c *Coordinator) supplyFunctions(ctx context.Context, w *member, externs []*function.Extern) error {
	for _, f := range externs {
		if has, _ := w.functions.Load(f.Name); has == f.Module {
			continue
		}
		code := c.catalog.State().Module(f.Module)
		if code == nil {
			return sqlerr.New(sqlerr.UndefinedFunction, "function %s was dropped or replaced before the statement ran", f.Name)
		}
		if err := w.CreateFunction(ctx, f.Name, code); err != nil {
			return err
		}
		w.functions.Store(f.Name, f.Module)
	}
	return nil
}

// doubtFunctions has the worker's modules sent again, for a missing one fails a query as a loss.
func (w *member) doubtFunctions() {
	for name := range w.functions.Range {
		w.functions.Store(name, "")
	}
}

// settleFunctions has the workers follow a statement that may have created or dropped
// functions. It ignores failures: a query sends what it needs, to a new worker too.
func (c *Coordinator) settleFunctions(ctx context.Context, command planner.Command) {
	_, created := command.(*planner.CreateFunction)
	externs := sync.OnceValue(c.catalog.State().Externs)
	workers, _ := c.members.current(false)
	inParallel(workers, func(_ int, w *member) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(w.alive, cancel)()
		for name := range w.functions.Range {
			if externs()[name.(string)] == nil && !pipes.HasPlugin(c.catalog.State(), name.(string)) {
				w.functions.Delete(name)
				_ = w.DropFunction(ctx, name.(string))
			}
		}
		if created {
			_ = c.supplyFunctions(ctx, w, slices.Collect(maps.Values(externs())))
		}
	})
}
