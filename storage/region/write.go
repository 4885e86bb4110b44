package region

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

const (
	// retainedShare is how many times Config.MemoryBytes all rows may take, when those that
	// are staged or kept for the horizon count too. No flush frees those.
	retainedShare = 4

	// leadCheckPause is the time between looks at a leader that has yet to answer a write.
	leadCheckPause = 250 * time.Millisecond
)

// offerBackoff paces a write's search for the leader of its region.
var offerBackoff = sleep.Backoff{First: 2 * time.Millisecond, Longest: 100 * time.Millisecond}

// Stage implements cluster.Regions. A segment's container must be on this node, which
// copies it to a quorum first. Rows wait while memory is short, and then fail with 53200.
// No other piece waits, so a flush and a deletion can always go ahead.
func (h *Host) Stage(ctx context.Context, piece *cluster.Piece) error {
	if err := codec.CheckPiece(piece); err != nil {
		return err
	}
	r, err := h.leading(ctx, piece.Region, cluster.DataRegion)
	if err != nil {
		return err
	}
	if err := h.folder.Problem(); err != nil {
		return err
	}
	if piece.Rows != nil {
		if err := h.awaitMemory(ctx); err != nil {
			return err
		}
	}
	if piece.Segment != nil {
		h.pins.pin(piece.Segment.Container)
		defer h.pins.unpin(piece.Segment.Container)
		if err := r.spread(ctx, piece.Segment.Container); err != nil {
			return err
		}
	}
	return r.propose(ctx, stageCommand(piece))
}

// Decide implements cluster.Regions. It goes on when the disk is full, out of a reserve.
func (h *Host) Decide(ctx context.Context, verdicts *cluster.Verdicts) error {
	if err := codec.CheckVerdicts(verdicts); err != nil {
		return err
	}
	r, err := h.leading(ctx, verdicts.Region, cluster.DataRegion)
	if err != nil {
		return err
	}
	return r.propose(ctx, decideCommand(verdicts))
}

func (h *Host) awaitMemory(ctx context.Context) error {
	if h.hasMemory() {
		return nil
	}
	expired := time.After(h.config.Patience)
	for {
		freed := h.decided.Wait(wait.Memory).Ready()
		if h.hasMemory() {
			return nil
		}
		select {
		case <-freed:
		case <-expired:
			return sqlerr.New(sqlerr.OutOfMemory, "node %d has more recent rows in memory than its limit of %d bytes allows", h.config.Node, h.config.MemoryBytes).
				WithHint("Try again once they have been flushed.")
		case <-h.ctx.Done():
			return errClosed
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (h *Host) hasMemory() bool {
	var rows, unflushed int64
	for _, r := range h.all() {
		if r.data != nil {
			used := r.data.usage()
			rows, unflushed = rows+used.rows, unflushed+used.unflushed
		}
	}
	return unflushed < h.config.MemoryBytes && rows/retainedShare < h.config.MemoryBytes
}

// spread returns once a quorum of voters has a container. The other copies go on.
func (r *replica) spread(ctx context.Context, id int64) error {
	h := r.host
	if err := h.checkOwner(id, r.Region); err != nil {
		return err
	}
	voters, _ := r.Members()
	copies, needed := len(voters), len(voters)/2+1
	others := slices.DeleteFunc(voters, func(node cluster.NodeID) bool { return node == h.config.Node })
	copies -= len(others)
	results := make(chan error, len(others))
	for _, node := range others {
		h.pins.pin(id)
		go func() {
			defer h.pins.unpin(id)
			ctx, cancel := context.WithTimeout(r.ctx, h.config.OrphanAge/3)
			defer cancel()
			results <- h.push(ctx, h.routes.node(node), id)
		}()
	}
	var failure error
	for pending := len(others); copies < needed; pending-- {
		if pending == 0 {
			code := sqlerr.ConnectionFailure
			if sqlerr.CodeOf(failure) == sqlerr.DiskFull {
				code = sqlerr.DiskFull
			}
			return sqlerr.New(code, "container %d reached only %d of the %d replicas of region %d that it must: %v", id, copies, needed, r.Region, failure)
		}
		select {
		case err := <-results:
			if failure = cmp.Or(err, failure); err == nil {
				copies++
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// checkOwner makes sure that a container, which the caller has pinned, is here to stay,
// and that the region may in the end delete it.
func (h *Host) checkOwner(id int64, region plan.RegionID) error {
	store := h.config.Containers
	if store == nil || h.pins.deleting(id) || !store.Has(id) {
		return sqlerr.New(sqlerr.UndefinedFile, "container %d is not on node %d", id, h.config.Node)
	}
	info, err := store.Describe(id)
	switch {
	case err != nil:
		return err
	case !store.Healthy(id):
		return sqlerr.New(sqlerr.DataCorrupted, "container %d is damaged on node %d", id, h.config.Node)
	case info.Owner != region:
		return sqlerr.New(sqlerr.InvalidParameterValue, "container %d does not belong to region %d", id, region)
	}
	return nil
}

func (h *Host) push(ctx context.Context, to cluster.Node, id int64) error {
	if h.config.Peers == nil || to.Container == "" {
		return errNoAddress(to.ID)
	}
	return h.config.Peers.Push(ctx, to.Container, id)
}

// Submit stages a piece at its region's leader, wherever that is, trying through elections
// for as long as Config.Patience. It takes over a segment's container, even if it fails.
func (h *Host) Submit(ctx context.Context, piece *cluster.Piece) error {
	if piece.Segment != nil {
		id := piece.Segment.Container
		h.pins.pin(id)
		defer func() {
			h.pins.unpin(id)
			if !h.holds(piece.Region) {
				h.pins.doom(piece.Region, id)
			}
		}()
	}
	// A copy that has been sent must be named before it can be taken for an orphan.
	ctx, cancel := context.WithTimeoutCause(ctx, max(h.config.OrphanAge/2, h.config.Patience), errSubmitTimeout)
	defer cancel()
	var deadline time.Time
	for attempt := 0; ; attempt++ {
		err := h.offer(ctx, piece)
		if !elsewhere(err) || errors.Is(err, errClosed) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(h.config.Patience)
		}
		if time.Now().After(deadline) {
			return sqlerr.New(sqlerr.ConnectionFailure, "no leader of region %d took a write in %v: %v", piece.Region, h.config.Patience, err)
		}
		if !sleep.For(ctx, offerBackoff.Pause(attempt)) {
			return context.Cause(ctx)
		}
	}
}

var errSubmitTimeout = sqlerr.New(sqlerr.ConnectionFailure, "a write took too long to reach its region")

// elsewhere reports whether a call might succeed at another node, or a little later.
func elsewhere(err error) bool {
	code := sqlerr.CodeOf(err)
	return code == sqlerr.NotLeader || code == sqlerr.ConnectionFailure
}

// offer tries each replica once.
func (h *Host) offer(ctx context.Context, piece *cluster.Piece) error {
	err := h.Stage(ctx, piece)
	if !elsewhere(err) || errors.Is(err, errClosed) {
		return err
	}
	for _, node := range h.others(piece.Region) {
		if err = h.offerTo(ctx, node, piece); err == nil {
			h.routes.noteLeader(piece.Region, node.ID)
		}
		if !elsewhere(err) {
			break
		}
	}
	return err
}

// offerTo sends a container only to a node that turns out to lead, and to lack it.
func (h *Host) offerTo(ctx context.Context, node cluster.Node, piece *cluster.Piece) error {
	peer, err := h.dial(node)
	if err != nil {
		return err
	}
	ctx, stop := h.whileLeads(ctx, node.ID, piece.Region)
	defer stop()
	if err := peer.Stage(ctx, piece); piece.Segment == nil || sqlerr.CodeOf(err) != sqlerr.UndefinedFile {
		return err
	}
	if err := h.push(ctx, node, piece.Segment.Container); err != nil {
		return err
	}
	return peer.Stage(ctx, piece)
}

// whileLeads returns a context for a call to a region's leader. Such a call may rightly take
// long, so what ends it is that the node stops answering questions, or stops leading.
func (h *Host) whileLeads(ctx context.Context, node cluster.NodeID, region plan.RegionID) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := time.AfterFunc(leadCheckPause, func() {
		for {
			if state, ok := h.ask(ctx, node, region); !ok || state.Leader != node {
				cancel(sqlerr.New(sqlerr.ConnectionFailure, "node %d does not answer as the leader of region %d", node, region))
			}
			if !sleep.For(ctx, leadCheckPause) {
				return
			}
		}
	})
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}
