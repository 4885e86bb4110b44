package worker

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/operators"
	"github.com/querndb/quern/storage/native"
)

// An execution is the drivers of one instance. It ends when the instance's context does.
type execution interface {
	Done() <-chan struct{}
	Err() error
	Profile() *plan.Profile
	Progress() float64
}

func (w *Worker) startOperators(in *instance) (execution, error) {
	return operators.Start(in.ctx, operators.Instance{
		Fragment: in.Fragment, Index: int(in.ID.Index), Count: in.Count, Splits: in.Splits, Settings: in.Settings,
		Memory: in.memory, Scheduler: w.scheduler, Store: w.store, Spill: w.spill, Exchange: in.endpoint,
		Functions: &w.functions, Triggers: w.triggers, Turns: in.turns, Native: w.nativeNode,
	})
}

// nativeNode does not block: the coordinator has the replicas started before it sends a query.
func (w *Worker) nativeNode() (native.Node, error) {
	node := w.holder.Running()
	if node == nil {
		return native.Node{}, sqlerr.New(sqlerr.ConnectionFailure, "the worker holds no regions")
	}
	return native.Node{Regions: node, Containers: node.Containers}, nil
}
