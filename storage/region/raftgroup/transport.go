package raftgroup

import (
	"context"
	"log/slog"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/querndb/quern/internal/sleep"
)

const (
	callTimeout = 10 * time.Second
	// callBytes bounds the entries of a call, after its first. Raft bounds only their number,
	// and a call that a slow link cannot carry within callTimeout would be repeated for ever.
	callBytes = 4 << 20
	// idleConnections is enough for a peer's entries and its heartbeats.
	idleConnections = 2
	// retryPause is the most by which a follower that comes back is late for entries.
	retryPause = 50 * time.Millisecond
)

// A transport is Raft's own, with additions: the node can call its own election, entries
// are resent at a steady pace and may come twice, and a call's size and commit index are bounded.
type transport struct {
	*raft.NetworkTransport
	lane  *lane
	calls chan raft.RPC
	// leads reports whether the node still leads in a term, with a peer among its members.
	leads func(term uint64, peer raft.ServerID) bool
	// log is shown the entries that come, before Raft is.
	log *logStore
}

func newTransport(l *lane, logger hclog.Logger, leads func(uint64, raft.ServerID) bool, log *logStore) *transport {
	inner := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: l, Logger: logger, MaxPool: idleConnections, Timeout: callTimeout,
		MaxRPCsInFlight:         1, // no pipeline, which would bypass AppendEntries
		MsgpackUseNewTimeFormat: true,
	})
	return &transport{NetworkTransport: inner, lane: l, calls: make(chan raft.RPC), leads: leads, log: log}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// relay passes on the calls of other nodes until the transport closes.
func (t *transport) relay() {
	for {
		select {
		case call := <-t.NetworkTransport.Consumer():
			if entries, ok := call.Command.(*raft.AppendEntriesRequest); ok {
				t.prepare(entries)
			}
			t.deliver(call)
		case <-t.lane.ctx.Done():
			return
		}
	}
}

// prepare mends a leader's call where Raft would take it wrongly.
func (t *transport) prepare(call *raft.AppendEntriesRequest) {
	t.log.hear(call)
	// Raft would commit up to the end of its log, which past the call's entries may be a
	// former leader's.
	call.LeaderCommitIndex = min(call.LeaderCommitIndex, call.PrevLogEntry+uint64(len(call.Entries)))
	// Raft looks for the previous entry in the log, which lacks it if a snapshot stood for
	// it. A repeated call would be refused, and so would all that the leader tried next.
	if t.log.agreesBefore(call) {
		call.PrevLogEntry = 0 // which Raft does not check
	}
}

func (t *transport) deliver(call raft.RPC) {
	select {
	case t.calls <- call:
	case <-t.lane.ctx.Done():
	}
}

// campaign starts an election without waiting for a timeout, as a departing leader would.
func (t *transport) campaign() {
	t.deliver(raft.RPC{
		Command:  &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}},
		RespChan: make(chan raft.RPCResponse, 1),
	})
}

// AppendEntries repeats a call that the follower did not get, or could not store. Told of
// such failures, Raft would back off for up to ten seconds, and a follower that restarted
// would learn of no commit for as long.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	request.Entries = fitting(request.Entries) // Raft learns from the request what was sent
	for {
		*response = raft.AppendEntriesResponse{}
		err := t.redial(func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) })
		answered := err == nil && (response.Success || response.NoRetryBackoff || response.Term > request.Term)
		if answered || isHeartbeat(request) || !t.leads(request.Term, id) || !sleep.For(t.lane.ctx, retryPause) {
			return err
		}
	}
}

func fitting(entries []*raft.Log) []*raft.Log {
	bytes := 0
	for i, entry := range entries {
		if bytes += len(entry.Data); bytes > callBytes && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return t.redial(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.redial(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

// redial gets past the idle connections to a peer that has restarted, each of which fails
// one call at once.
func (t *transport) redial(call func() error) (err error) {
	start := time.Now()
	for range idleConnections + 1 {
		if err = call(); err == nil || time.Since(start) > retryPause {
			break
		}
	}
	return err
}

// newLogger passes Raft's messages on at debug level: even its errors are routine, such as
// one for each heartbeat to a node that is down. The group logs what an operator needs.
func newLogger(log *slog.Logger) hclog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Info, DisableTime: true, Output: slog.NewLogLogger(log.Handler(), slog.LevelDebug).Writer()})
}
