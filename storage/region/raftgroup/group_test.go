package raftgroup

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// stateless is a machine that takes anything.
type stateless struct{}

func (stateless) Apply([]byte) (refusal, unreadable error) { return nil, nil }
func (stateless) Snapshot() proto.Message                  { return new(pb.LogFrame) }
func (stateless) Restore([]byte) error                     { return nil }

// learnerOf returns node 2's empty replica, and a transport by which a test plays its leader.
func learnerOf(t *testing.T) (*Group, *transport) {
	folder, _, err := OpenFolder(durabletest.New(1), t.TempDir(), Limits{Entries: 1 << 20, Bytes: 1 << 30})
	must(t, err)
	must(t, folder.Create(Identity{Region: 1, Kind: cluster.DataRegion}, nil))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	own := NewNetwork(NetworkConfig{Node: 2})
	t.Cleanup(own.Close)
	own.Serve(listener)
	g, err := Open(folder, own, 1, func(Identity) Machine { return stateless{} })
	must(t, err)
	t.Cleanup(func() { must(t, g.Close()) })

	other := NewNetwork(NetworkConfig{Node: 1, Resolve: func(cluster.NodeID) string { return listener.Addr().String() }})
	t.Cleanup(other.Close)
	leader := newTransport(other.open(1), hclog.NewNullLogger(), func(uint64, raft.ServerID) bool { return false }, nil)
	t.Cleanup(func() { _ = leader.Close() }) // it cannot fail
	return g, leader
}

// A leader that is refused here sends its snapshot again, and is then refused again, for ever.
func TestTheEntriesAfterASnapshotMayComeTwice(t *testing.T) {
	g, leader := learnerOf(t)
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("1"), Addr: []byte("1")}
	var installed raft.InstallSnapshotResponse
	must(t, leader.InstallSnapshot("2", "2", &raft.InstallSnapshotRequest{
		RPCHeader: header, SnapshotVersion: raft.SnapshotVersionMax, Term: 3, LastLogIndex: 10, LastLogTerm: 2, Size: 1,
		Configuration: raft.EncodeConfiguration(configurationOf([]int32{1}, []int32{2})), ConfigurationIndex: 1,
	}, &installed, strings.NewReader("s")))
	if !installed.Success {
		t.Fatal("the snapshot was refused")
	}
	send := func(what string, want bool, term, previousTerm, commit uint64, entries ...*raft.Log) {
		t.Helper()
		var reply raft.AppendEntriesResponse
		must(t, leader.AppendEntries("2", "2", &raft.AppendEntriesRequest{
			RPCHeader: header, Term: term, PrevLogEntry: 10, PrevLogTerm: previousTerm, Entries: entries, LeaderCommitIndex: commit,
		}, &reply))
		if reply.Success != want {
			t.Fatalf("%s: accepted is %v", what, reply.Success)
		}
	}
	send("the first entries", true, 3, 2, 10, batch(3, 11, 12)...)
	send("the same again", true, 3, 2, 10, batch(3, 11, 12)...)
	send("entries that follow another log", false, 4, 1, 10, batch(4, 11)...)
	send("a new leader's, in their place", true, 4, 2, 12, batch(4, 11, 12, 13)...)
	wantTerms(t, g.entries, 11, 4, 4, 4)

	for deadline := time.Now().Add(time.Minute); g.Applied() < 12; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the entries were not applied")
		}
	}
	must(t, g.raft.Snapshot().Error())
	send("those again, after a snapshot of its own", true, 4, 2, 12, batch(4, 11, 12, 13)...)
}
