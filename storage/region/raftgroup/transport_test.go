package raftgroup

import (
	"net"
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// followerOf returns a leader's transport, and the calls that its follower's Raft is given.
func followerOf(t *testing.T) (*transport, <-chan raft.AppendEntriesRequest) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	open := func(config NetworkConfig) *transport {
		network := NewNetwork(config)
		t.Cleanup(network.Close)
		opened := newTransport(network.open(1), hclog.NewNullLogger(), func(uint64, raft.ServerID) bool { return true }, store(t, newFolder(t, durabletest.New(1))))
		t.Cleanup(func() { _ = opened.Close() }) // it cannot fail
		return opened
	}
	follower, given := open(NetworkConfig{Node: 2}), make(chan raft.AppendEntriesRequest, 16)
	follower.lane.network.Serve(listener)
	go follower.relay()
	go func() {
		for {
			select {
			case call := <-follower.Consumer():
				given <- *call.Command.(*raft.AppendEntriesRequest)
				call.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-follower.lane.ctx.Done():
				return
			}
		}
	}()
	return open(NetworkConfig{Node: 1, Resolve: func(cluster.NodeID) string { return listener.Addr().String() }}), given
}

func TestAFollowerCommitsOnlyWhatACallVouchesFor(t *testing.T) {
	leader, given := followerOf(t)
	for want, entries := range map[uint64][]*raft.Log{5: nil, 7: batch(3, 6, 7), 9: batch(3, 6, 7, 8, 9, 10)} {
		call := &raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 5, PrevLogTerm: 2, Entries: entries, LeaderCommitIndex: 9}
		must(t, leader.AppendEntries("2", "2", call, new(raft.AppendEntriesResponse)))
		if got := (<-given).LeaderCommitIndex; got != want {
			t.Errorf("after entry 5 and %d more it would commit up to %d, and should up to %d", len(entries), got, want)
		}
	}
}

func TestACallIsBoundedInBytes(t *testing.T) {
	leader, given := followerOf(t)
	for _, c := range []struct{ bytes, want int }{{10, batchEntries}, {1 << 20, 4}, {5 << 20, 1}} {
		entries := slices.Repeat([]*raft.Log{{Index: 2, Term: 1, Data: make([]byte, c.bytes)}}, min(batchEntries, 2*c.want))
		call := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1, Entries: entries}
		must(t, leader.AppendEntries("2", "2", call, new(raft.AppendEntriesResponse)))
		// Raft takes what the request has after the call for what the follower has.
		if got := len((<-given).Entries); got != c.want || len(call.Entries) != got {
			t.Errorf("%d entries of %d bytes were sent and %d are taken as sent, want %d", got, c.bytes, len(call.Entries), c.want)
		}
	}
}
