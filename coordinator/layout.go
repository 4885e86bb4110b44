package coordinator

import (
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// lay decides where each instance runs and which splits it reads.
func (q *query) lay(fragments []*plan.Fragment, workers []*member) (*cluster.Layout, error) {
	everywhere := make([]string, len(workers))
	for i, w := range workers {
		everywhere[i] = w.registration.Exchange
	}
	template := cluster.Instance{
		ID:       cluster.InstanceID{Query: q.record.nextAttempt()},
		Settings: q.settings.worker,
		Trace:    q.trace,
		Owner:    q.c.incarnation,
		Address:  q.c.config.Address,
	}
	template.Settings.Now = q.env.Now
	if q.modifies() {
		template.Settings.Statement = q.native.staged.ID
	}

	// Single instances share a worker, which saves hops, and queries take turns.
	turn := int(q.c.turns.Add(1) % uint64(len(workers)))
	places := make([][]string, len(fragments))
	for f, fragment := range fragments {
		if places[f] = everywhere; fragment.Single {
			at := turn
			if regions := q.regionsOf(fragment); len(regions) > 0 {
				holder, err := q.native.readers.gather(regions)
				if err != nil {
					return nil, err
				}
				at = slices.Index(workers, holder)
			}
			places[f] = everywhere[at : at+1]
		}
		if q.sendsInput(f) {
			places[f] = []string{template.Address}
		}
	}
	layout, err := cluster.Lay(template, fragments, places)
	if err != nil {
		return nil, err
	}
	for f, fragment := range fragments {
		for _, n := range scans(fragment) {
			var shares [][]plan.Split
			if n.Op.(*plan.Scan).Table.Native == nil || fragment.Single {
				shares = placeSplits(q.splits[n.ID], places[f])
			} else {
				shares = q.native.readers.spread(q.splits[n.ID], workers)
			}
			for i, share := range shares {
				layout.Instances[f][i].Splits[n.ID] = share
			}
		}
	}
	return layout, nil
}
