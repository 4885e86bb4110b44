package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// Start begins the instances, but for those that it has seen before, and returns without
// waiting for rows. Either all are admitted or none. It returns the error of the first
// that cannot be planned, which is reported too.
func (w *Worker) Start(_ context.Context, descriptions ...*cluster.Instance) error {
	admitted, err := w.admit(descriptions)
	if err != nil {
		return err
	}
	return w.launchAll(admitted)
}

func (w *Worker) launchAll(admitted []*instance) (err error) {
	for _, in := range admitted {
		launchErr := in.launch(w)
		if launchErr != nil && err == nil {
			if state, cause := in.outcome(launchErr); state == cluster.Failed {
				err = cause
			}
		}
		go w.supervise(in, launchErr)
	}
	return err
}

func (w *Worker) admit(descriptions []*cluster.Instance) ([]*instance, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire()
	return w.enroll(descriptions)
}

// enroll is admit, under the lock.
func (w *Worker) enroll(descriptions []*cluster.Instance) ([]*instance, error) {
	for _, d := range descriptions {
		if err := w.refusal(d); err != nil {
			return nil, err
		}
	}
	var admitted []*instance
	for _, d := range descriptions {
		if w.knows(d.ID) {
			continue
		}
		q := w.queries[d.ID.Query]
		if q == nil {
			allowed := w.allow(d.Settings.Quota)
			q = &query{allowance: allowed, memory: allowed.memory.Child(fmt.Sprintf("query %s", d.ID.Query)), instances: map[cluster.InstanceID]*instance{}}
			w.queries[d.ID.Query] = q
		}
		in := newInstance(d, q.memory)
		in.turns, q.instances[d.ID] = q.allowance.turns, in
		w.applyCancels(in)
		admitted = append(admitted, in)
		w.unsettle()
	}
	return admitted, nil
}

func (w *Worker) knows(id cluster.InstanceID) bool {
	_, ended := w.records.Get(id)
	return ended || w.running(id) != nil
}

func (w *Worker) running(id cluster.InstanceID) *instance {
	if q := w.queries[id.Query]; q != nil {
		return q.instances[id]
	}
	return nil
}

// refusal returns why the worker, in its present mode, does not take d.
func (w *Worker) refusal(d *cluster.Instance) error {
	switch {
	case w.knows(d.ID):
		return nil
	case w.closed, w.mode == cluster.ModeRemoving && w.queries[d.ID.Query] == nil:
		return errShutdown
	case w.mode == cluster.ModeReadOnly && (has[*plan.Write](d.Fragment.Roots) || has[*plan.Modify](d.Fragment.Roots)):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the worker is read-only")
	case w.holder.Full() && has[*plan.Modify](d.Fragment.Roots):
		return sqlerr.New(sqlerr.DiskFull, "the worker is read-only until its disk has room")
	}
	return nil
}

// has reports whether there is an operator of some type in the trees.
func has[Op any](trees []*plan.Node) bool {
	return slices.ContainsFunc(trees, func(n *plan.Node) bool {
		_, is := n.Op.(Op)
		return is || has[Op](n.Inputs)
	})
}

// Status describes an instance.
func (w *Worker) Status(_ context.Context, id cluster.InstanceID) (cluster.Status, error) {
	w.mu.Lock()
	w.expire()
	record, ended := w.records.Get(id)
	in := w.running(id)
	w.mu.Unlock()
	switch {
	case ended:
		return record, nil
	case in != nil:
		return in.status(), nil
	}
	return cluster.Status{State: cluster.NoSuchInstance}, nil
}
