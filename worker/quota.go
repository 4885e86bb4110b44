package worker

import (
	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/operators/pipeline"
)

// An allowance is what the queries of one user share under a plan.Quota. It lasts while
// there are any, and is guarded by the worker's lock.
type allowance struct {
	quota  plan.Quota
	memory *memory.Account
	// turns is nil unless threads are limited.
	turns   *pipeline.Turns
	queries int
}

// allow returns the allowance of a new query, which must be given to disallow.
func (w *Worker) allow(q plan.Quota) *allowance {
	if q == (plan.Quota{}) {
		return &w.unlimited
	}
	a := w.allowances[q]
	if a == nil {
		refusal := quota.Memory.Exceeded("the queries of user %q may hold %s on a worker, and this one cannot spill enough", q.User, bytesize.Format(q.Memory))
		a = &allowance{quota: q, memory: w.memory.ChildWithin("user "+q.User, q.Memory, refusal)}
		if q.Threads > 0 {
			a.turns = pipeline.NewTurns(q.Threads)
		}
		w.allowances[q] = a
	}
	a.queries++
	return a
}

func (w *Worker) disallow(a *allowance) {
	if a == &w.unlimited {
		return
	}
	if a.queries--; a.queries == 0 {
		delete(w.allowances, a.quota)
		a.memory.Close()
	}
}

// quotaUse returns cluster.Health.QuotaUse. A user whose quota has just changed has two allowances.
func (w *Worker) quotaUse() (uses []plan.Quota) {
	index := map[string]int{}
	for q, a := range w.allowances {
		i, found := index[q.User]
		if !found {
			i, index[q.User], uses = len(uses), len(uses), append(uses, plan.Quota{User: q.User})
		}
		if uses[i].Memory += a.memory.Used(); a.turns != nil {
			uses[i].Threads += a.turns.Taken()
		}
	}
	return uses
}
