package worker

import (
	"context"

	"github.com/querndb/quern/internal/sqlerr"
)

// CreateFunction compiles the module of a user's function, in the place of any earlier.
func (w *Worker) CreateFunction(ctx context.Context, name string, module []byte) error {
	return w.functions.Install(ctx, name, module)
}

// DropFunction forgets a function. Queries that have begun to call it go on.
func (w *Worker) DropFunction(_ context.Context, name string) error {
	if !w.functions.Remove(name) {
		return sqlerr.New(sqlerr.UndefinedFunction, "the worker has no function %.200q", name)
	}
	return nil
}
