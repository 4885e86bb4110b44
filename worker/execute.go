package worker

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// An execution is the drivers of one instance. It ends when the instance's context does.
type execution interface {
	Done() <-chan struct{}
	Err() error
	Profile() *plan.Profile
	Progress() float64
}

func (w *Worker) startOperators(*instance) (execution, error) {
	return nil, sqlerr.Unsupported("running a fragment")
}
