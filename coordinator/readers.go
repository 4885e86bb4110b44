package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// replicaPause is the time between looks for a replica on a worker that takes queries.
	replicaPause = 50 * time.Millisecond
	// ruledOut is the weight of a failure that names its replica. Any other weighs 1.
	ruledOut = 1 << 10
)

// readers decide which replica reads each region in a query's attempts.
type readers struct {
	// replicas are those that the latest attempt could use, the leader first, and used
	// those that it did.
	replicas map[plan.RegionID][]*member
	used     map[replica]struct{}
	failures map[replica]int
}

type replica struct {
	region plan.RegionID
	host   *member
}

// regionsOf returns the regions that a fragment reads.
func (q *query) regionsOf(fragment *plan.Fragment) (regions []plan.RegionID) {
	for _, n := range scans(fragment) {
		if n.Op.(*plan.Scan).Table.Native == nil {
			continue
		}
		for _, split := range q.splits[n.ID] {
			if !slices.Contains(regions, split.Region) {
				regions = append(regions, split.Region)
			}
		}
	}
	return regions
}

// readsScattered reports whether the regions that a plan reads are on different sets of nodes.
// No one worker can then be counted on to have them all, now or after a loss.
func (q *query) readsScattered(logical *plan.Query) bool {
	if q.native == nil {
		return false
	}
	var regions []plan.RegionID
	reads, _ := nativeNodes(logical)
	for _, scan := range reads {
		regions = append(regions, scan.Table.Native.Regions...)
	}
	return !q.c.regions.Together(regions)
}

// candidates returns the workers that can run the query, once there is one.
func (q *query) candidates(ctx context.Context) ([]*member, error) {
	if !q.modifies() {
		return q.c.members.available(ctx, q.write != nil)
	}
	nodes, err := q.c.regions.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := q.c.members.available(ctx, true)
	if err != nil {
		return nil, err
	}
	if holders := q.c.hosts(nodes, workers); len(holders) > 0 {
		return holders, nil
	}
	return nil, sqlerr.New(sqlerr.InsufficientResources, "the workers that hold native tables have just been lost")
}

// hosts returns the workers that are nodes, in the order of those.
func (c *Coordinator) hosts(nodes []cluster.Node, workers []*member) (hosts []*member) {
	for _, node := range nodes {
		if w := c.members.holder(node); slices.Contains(workers, w) {
			hosts = append(hosts, w)
		}
	}
	return hosts
}

// crew returns the workers of the next attempt. Among them is a replica of every region
// that the query reads, for which it waits a while.
func (q *query) crew(ctx context.Context, avoided *suspects) ([]*member, error) {
	for deadline := time.Now().Add(q.c.config.WorkerWait); ; {
		all, err := q.candidates(ctx)
		if err != nil {
			return nil, err
		}
		trusted := avoided.without(slices.Clone(all))
		if q.native == nil {
			return trusted[:min(len(trusted), q.width)], nil
		}
		var lacking plan.RegionID
		for _, workers := range [][]*member{trusted, all} {
			var found bool
			if lacking, found, err = q.findReplicas(ctx, workers); found || err != nil {
				return workers, err
			}
		}
		if time.Now().After(deadline) {
			return nil, sqlerr.New(sqlerr.InsufficientResources, "no worker that holds region %d could take the query within %v", lacking, q.c.config.WorkerWait).
				WithHint("system.regions and system.workers show where it is, and which workers are draining or read-only.")
		}
		if !sleep.For(ctx, replicaPause) {
			return nil, context.Cause(ctx)
		}
	}
}

func (q *query) findReplicas(ctx context.Context, workers []*member) (lacking plan.RegionID, found bool, err error) {
	r := &q.native.readers
	r.replicas, r.used = make(map[plan.RegionID][]*member), make(map[replica]struct{})
	for _, fragment := range q.fragments {
		for _, region := range q.regionsOf(fragment) {
			if r.replicas[region] != nil {
				continue
			}
			nodes, err := q.c.regions.Replicas(ctx, region)
			if err != nil {
				return region, false, err
			}
			if r.replicas[region] = q.c.hosts(nodes, workers); len(r.replicas[region]) == 0 {
				return region, false, nil
			}
		}
	}
	return 0, true, nil
}

// gather returns the one worker that is to read all of regions: of those that hold them,
// one that has failed least, and then leads most.
func (r *readers) gather(regions []plan.RegionID) (*member, error) {
	holders := slices.DeleteFunc(slices.Clone(r.replicas[regions[0]]), func(w *member) bool {
		return slices.ContainsFunc(regions, func(region plan.RegionID) bool { return !slices.Contains(r.replicas[region], w) })
	})
	if len(holders) == 0 {
		return nil, sqlerr.New(sqlerr.SerializationFailure, "no one worker holds all the regions that a part of the query reads").WithHint("Run the statement again.")
	}
	cost := func(w *member) (cost int) {
		for _, region := range regions {
			cost += r.failures[replica{region, w}]*(len(regions)+1) + min(slices.Index(r.replicas[region], w), 1)
		}
		return cost
	}
	best := slices.MinFunc(holders, func(a, b *member) int { return cost(a) - cost(b) })
	for _, region := range regions {
		r.used[replica{region, best}] = struct{}{}
	}
	return best, nil
}

// spread shares the splits of one scan among workers. A region goes to the replica that
// has failed least. Among those it goes to its leader, which is first to apply a commit,
// unless that already has its share.
func (r *readers) spread(splits []plan.Split, workers []*member) [][]plan.Split {
	hosts := make(map[*member]bool)
	for _, split := range splits {
		for _, w := range r.replicas[split.Region] {
			hosts[w] = true
		}
	}
	shares := make([][]plan.Split, len(workers))
	load := func(w *member) int { return len(shares[slices.Index(workers, w)]) }
	give := func(split plan.Split, w *member) {
		i := slices.Index(workers, w)
		shares[i], r.used[replica{split.Region, w}] = append(shares[i], split), struct{}{}
	}
	var left []plan.Split
	for _, split := range splits {
		if leader := r.replicas[split.Region][0]; r.failures[replica{split.Region, leader}] == 0 && load(leader)*len(hosts) < len(splits) {
			give(split, leader)
		} else {
			left = append(left, split)
		}
	}
	for _, split := range left {
		give(split, slices.MinFunc(r.replicas[split.Region], func(a, b *member) int {
			return cmp.Or(r.failures[replica{split.Region, a}]-r.failures[replica{split.Region, b}], load(a)-load(b))
		}))
	}
	return shares
}

// A replica that cannot be read says which it is, in words.
var namedRegion = regexp.MustCompile(`\bregion (\d+)`)

// blame counts a failed attempt against the replicas that culprit read, or against all that
// were read if it read none. Far more goes to one that its failure names. It reports whether
// that rules out the replica for the first time, and leaves its region another.
func (r *readers) blame(culprit *member, failure error) (narrowed bool) {
	if r.failures == nil {
		r.failures = make(map[replica]int)
	}
	used := slices.Collect(maps.Keys(r.used))
	if own := slices.DeleteFunc(slices.Clone(used), func(u replica) bool { return u.host != culprit }); len(own) > 0 {
		used = own
	}
	named := namedRegion.FindStringSubmatch(fmt.Sprint(failure))
	for _, u := range used {
		if r.failures[u]++; u.host == culprit && named != nil && named[1] == fmt.Sprint(u.region) {
			isOpen := func(w *member) bool { return r.failures[replica{u.region, w}] < ruledOut }
			wasOpen := isOpen(culprit)
			r.failures[u] += ruledOut
			narrowed = wasOpen && slices.ContainsFunc(r.replicas[u.region], isOpen)
		}
	}
	return narrowed
}
