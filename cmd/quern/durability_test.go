//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// A contest is some clients' statements on one table, and their history.
type contest struct {
	*rig
	table   string
	history clientHistory
	ids     atomic.Int64
	tally   *tally

	mu sync.Mutex
	// inserted are the batches whose INSERT was acknowledged.
	inserted []int
}

// A tally sums up runs.
type tally struct{ reads, writes, refused, unknown, mishaps, struck, longestStall atomic.Int64 }

func (t *tally) String() string {
	return fmt.Sprintf("%d mishaps, with %d signals at a step; %d reads; %d writes acknowledged, %d refused and %d unknown; with one worker out, a write and a read took at most %v",
		t.mishaps.Load(), t.struck.Load(), t.reads.Load(), t.writes.Load(), t.refused.Load(), t.unknown.Load(), time.Duration(t.longestStall.Load()).Round(time.Millisecond))
}

// A contestant is one client.
type contestant struct {
	*contest
	random  *rand.Rand
	session *flightsql.Client
}

func (c *contestant) leave() {
	if c.session != nil {
		_ = c.session.Close()
		c.session = nil
	}
}

// The rows of a batch that goes in the log nearly whole, and of one that needs a segment.
const pieceRows, segmentRows = cluster.MaxPieceBytes / paddingBytes * 3 / 4, cluster.MaxPieceBytes / paddingBytes * 5 / 4

func (c *contestant) chooseWrite() action {
	a := action{id: int(c.ids.Add(1))}
	switch n := c.random.IntN(100); {
	case n < 50:
		a.rows = pick(c.random, 1, 1, 1, 2, 7, 20, pieceRows, segmentRows)
		return a
	case n < 80:
		a.verb = updateVerb
	case n < 98:
		a.verb = deleteVerb
	default:
		return action{verb: truncateVerb}
	}
	// An UPDATE or a DELETE does not see the rows inserted while it runs, as in PostgreSQL.
	// So it names either one batch, or only batches from before it began.
	c.mu.Lock()
	defer c.mu.Unlock()
	if recent := c.inserted[max(0, len(c.inserted)-8):]; len(recent) > 0 && c.random.IntN(4) > 0 {
		a.targets = slices.Compact([]int{pick(c.random, recent...), pick(c.random, c.inserted...)})
	} else {
		a.targets = []int{a.id - 1}
	}
	return a
}

// perform records an action, and reports whether it succeeded.
func (c *contestant) perform(a action, limit time.Duration) (got answer, ok bool) {
	ctx, cancel := context.WithTimeout(c.t.Context(), limit)
	defer cancel()
	var rows plainRows
	if c.session == nil { // a write that never left would only slow the checker down
		c.session = must(flightsql.Dial(c.flight))
		if _, err := c.session.Execute(ctx, "RESET ALL", &rows); err != nil {
			c.leave()
			return got, false
		}
	}
	called := instant()
	tag, err := c.session.Execute(ctx, a.sql(c.table), &rows)
	returned := instant()
	switch {
	case err != nil:
		got.unknown = c.judge(a, err, ctx.Err() != nil)
	case a.verb == readVerb:
		c.tally.reads.Add(1)
		if got.seen, err = parseContents(string(rows)); err != nil {
			c.t.Error(err)
		}
	default:
		c.tally.writes.Add(1)
		got.count, _ = strconv.Atoi(tag[strings.LastIndexByte(tag, ' ')+1:]) // TRUNCATE has no count
	}
	if err == nil || got.unknown {
		c.history.add(a, got, called, returned)
	}
	if err == nil && a.verb == insertVerb {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.inserted = append(c.inserted, a.id)
	}
	return got, err == nil
}

// isExcused reports whether a mishap can account for an error.
func isExcused(err error) bool {
	return slices.Contains([]sqlerr.Code{
		sqlerr.ConnectionDoesNotExist, sqlerr.ConnectionFailure, sqlerr.AdminShutdown, sqlerr.QueryCanceled, sqlerr.InsufficientResources, sqlerr.WrongState,
	}, sqlerr.CodeOf(err))
}

// judge reports whether an action that failed may have changed the table. An error that the
// coordinator itself gave promises that it did not.
func (c *contestant) judge(a action, err error, abandoned bool) (unknown bool) {
	c.note("%.60s: %v", a.sql(c.table), err)
	if !isExcused(err) {
		c.t.Errorf("%s: %v (%s)", a.sql(c.table), err, sqlerr.CodeOf(err))
	}
	if unknown = abandoned || strings.Contains(err.Error(), "no answer from a coordinator"); unknown || sqlerr.CodeOf(err) == sqlerr.ConnectionDoesNotExist {
		c.leave()
	}
	switch {
	case a.verb == readVerb:
		return false
	case unknown:
		c.tally.unknown.Add(1)
	default:
		c.tally.refused.Add(1)
	}
	return unknown
}

// compete keeps writing or reading until ctx ends. Now and then it gives up on a statement.
func (c *contestant) compete(ctx context.Context, writes bool, pace time.Duration) {
	defer c.leave()
	for rest(ctx, c.random, pace) {
		a, limit := action{verb: readVerb}, patience
		if writes {
			a = c.chooseWrite()
		}
		if c.random.IntN(50) == 0 {
			limit = time.Duration(c.random.Int64N(int64(10 * time.Millisecond)))
		}
		if begun := time.Now(); !succeeded(c.perform(a, limit)) && time.Since(begun) >= patience {
			c.t.Errorf("%s hung", a.sql(c.table))
		}
	}
}

func succeeded(_ answer, ok bool) bool { return ok }

// read insists on the table's contents.
func (c *contestant) read() (seen contents) {
	eventually(c.t, "a read succeeds", func() bool {
		got, ok := c.perform(action{verb: readVerb}, patience)
		seen = got.seen
		return ok
	})
	return seen
}

// progress insists on a write and a read.
func (c *contestant) progress() {
	begun, rows := time.Now(), pick(c.random, 1, segmentRows)
	eventually(c.t, "a write succeeds", func() bool {
		return succeeded(c.perform(action{id: int(c.ids.Add(1)), rows: rows}, patience))
	})
	c.read()
	took := time.Since(begun)
	c.note("a write and a read took %v", took)
	c.tally.longestStall.Store(max(c.tally.longestStall.Load(), int64(took)))
}

// A campaign is the runs on one rig, whose data directory so grows old.
type campaign struct {
	*rig
	tally *tally
	// last is the table of the run before, which must outlast this one's mishaps.
	last *contestant
}

func startCampaign(t *testing.T, sum *tally) *campaign {
	return &campaign{rig: startRig(t, 4, nil, "--replace-after=2s", "--history-size=1MiB"), tally: sum}
}

// run has three writers, two readers and an operator work through some mishaps.
func (s *campaign) run(t *testing.T, seed uint64, count int) {
	defer func(outer testing.TB) { s.t = outer }(s.t)
	s.t = t
	source := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	c := &contest{rig: s.rig, table: fmt.Sprint("t", seed), tally: s.tally}
	referee := &contestant{contest: c, random: source(0)}
	defer referee.leave()
	o := &ordeal{rig: s.rig, random: source(1), progress: referee.progress}
	s.note("run %d", seed)
	s.await("CREATE TABLE IF NOT EXISTS "+c.table+batchColumns+pick(o.random, "", " WITH (sort_key = 'n')"), "")
	o.awaitWhole()

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i := range uint64(5) {
		clients.Go(func() { (&contestant{contest: c, random: source(2 + i)}).compete(ctx, i < 3, 80*time.Millisecond) })
	}
	clients.Go(func() { meddle(ctx, s.rig, source(7), 150*time.Millisecond) })
	for i := range count {
		o.linger(400 * time.Millisecond)
		if i == 0 {
			o.suffer(mishaps[seed*7%uint64(len(mishaps))]) // each in turn, and early on both kinds
		} else {
			o.suffer(pick(o.random, mishaps...))
		}
	}
	referee.progress()
	stop()
	clients.Wait()
	s.tally.mishaps.Add(int64(count))
	s.tally.struck.Add(int64(o.struckAt))

	o.awaitWhole()
	for _, each := range []*contestant{s.last, referee} {
		if each == nil {
			continue
		}
		each.read()
		each.leave()
		if err := each.history.check(); err != nil {
			t.Fatalf("%s: %v", each.table, err)
		}
	}
	if s.last != nil {
		s.await("DROP TABLE IF EXISTS "+s.last.table, "")
	}
	s.last = referee
}

// Each run is a subtest named by its seed.
func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	t.Parallel()
	runs, lanes, count := uint64(2), uint64(2), 1
	if soaking {
		runs, lanes, count = 200, 6, 2
	} else if testing.Short() {
		runs, lanes = 1, 1
	}
	var sum tally
	var next atomic.Uint64
	var all sync.WaitGroup
	for range lanes {
		all.Go(func() {
			t.Run("rig", func(lane *testing.T) {
				s := startCampaign(lane, &sum)
				for seed := next.Add(1); seed <= runs && !t.Failed(); seed = next.Add(1) {
					lane.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { s.run(t, seed, count) })
				}
			})
		})
	}
	all.Wait()
	t.Log(&sum)
}

// The suite is only worth its time if it fails when a write is lost. Here the whole data
// directory goes back to an earlier state, as if its disk had lied about syncs.
func TestTheSuiteNoticesALostWrite(t *testing.T) {
	t.Parallel()
	r := startRig(t, 1, nil)
	c := &contestant{contest: &contest{rig: r, table: "t", tally: new(tally)}, random: rand.New(rand.NewPCG(1, 1))}
	defer c.leave()
	r.await("CREATE TABLE t "+batchColumns, "")
	replace := func(to, from string) {
		for _, p := range r.all() {
			p.kill()
		}
		must(0, os.RemoveAll(to))
		must(0, os.CopyFS(to, os.DirFS(from)))
		r.heal()
	}
	earlier := filepath.Join(t.TempDir(), "earlier")
	c.progress()
	replace(earlier, r.dataDir)
	c.read()
	c.progress()
	if err := c.history.check(); err != nil {
		t.Fatal(err)
	}
	replace(r.dataDir, earlier)
	if seen := c.read(); c.history.check() == nil {
		t.Errorf("the check passed, with only the batches %v left", slices.Collect(maps.Keys(seen)))
	}
}
