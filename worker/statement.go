package worker

import (
	"context"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// Execute implements cluster.Executor, by asking the coordinator to which w is attached.
func (w *Worker) Execute(ctx context.Context, statement cluster.Statement, receive func(cluster.Page) error) (tag string, err error) {
	w.mu.Lock()
	executor, ok := w.coordinator.(cluster.Executor)
	w.mu.Unlock()
	if !ok {
		return "", sqlerr.New(sqlerr.ConnectionFailure, "the worker has no coordinator")
	}
	return executor.Execute(ctx, statement, receive)
}
