package holder_test

import (
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/worker/holder"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func open(t *testing.T, config holder.Config) *holder.Holder {
	h := holder.New(config, 1<<20)
	t.Cleanup(func() { check(t, h.Close()) })
	return h
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func enroll(t *testing.T, h *holder.Holder, offer, want cluster.NodeID) {
	t.Helper()
	if got, err := h.Enroll(t.Context(), "ours", offer); got != want || err != nil {
		t.Fatalf("offered %d, the node is %d (%v), want %d", offer, got, err, want)
	}
}

func TestWorkersShareADataDirectoryAndTheDataIsFoundFirst(t *testing.T) {
	config := holder.Config{DataDir: t.TempDir()}
	first, second := open(t, config), open(t, config)
	enroll(t, first, 0, 0)
	enroll(t, first, 7, 7)
	enroll(t, first, 8, 7)
	enroll(t, second, 9, 9)
	check(t, second.CreateRegion(t.Context(), cluster.Route{Region: 1, Kind: cluster.DataRegion, Replicas: []cluster.Node{{ID: 9}}}))
	check(t, first.Close())
	check(t, second.Close())

	used := open(t, config)
	if _, err := used.Enroll(t.Context(), "theirs", 1); sqlerr.CodeOf(err) != sqlerr.ForeignDirectory {
		t.Fatalf("another cluster got %v", err)
	}
	enroll(t, used, 0, 9)
	empty := open(t, config)
	enroll(t, empty, 0, 7)
	check(t, empty.Close())
	if node, err := open(t, config).Enroll(t.Context(), "theirs", 1); node != 1 || err != nil {
		t.Fatalf("in another cluster, a directory with no regions is node %d: %v", node, err)
	}
}

func TestABadIdentityIsRefusedAndLeftAlone(t *testing.T) {
	for text, want := range map[string]sqlerr.Code{
		`{"version": 2, "node": {"of": "another shape"}}`: sqlerr.FeatureNotSupported,
		`{"version": 1, "cluster": "ours"}`:               sqlerr.DataCorrupted,
		`{"version": 1, "clus`:                            sqlerr.DataCorrupted,
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "nodes", "1", "node.json")
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := open(t, holder.Config{DataDir: dir}).Enroll(t.Context(), "ours", 1)
		if after, _ := os.ReadFile(path); sqlerr.CodeOf(err) != want || string(after) != text {
			t.Errorf("%s gave %v, and became %s", text, err, after)
		}
	}
}

func TestATemporaryDirectoryExistsOnlyWhileItIsUsed(t *testing.T) {
	config := holder.In("")
	exists := func() bool { _, err := os.Stat(config.DataDir); return err == nil }
	h := open(t, config)
	before := exists()
	enroll(t, h, 1, 1)
	during := exists()
	check(t, h.Close())
	if before || !during || exists() {
		t.Fatalf("it exists before: %t, during: %t, after: %t", before, during, exists())
	}
}

// A busyDisk cannot list the regions, while it is short of descriptors.
type busyDisk struct {
	durable.OS
	short atomic.Bool
}

func (d *busyDisk) List(folder string) ([]string, error) {
	if d.short.Load() {
		return nil, files.Failure("list", folder, syscall.EMFILE)
	}
	return d.OS.List(folder)
}

func TestANodeThatStartsAtItsSecondTryHearsItsPeers(t *testing.T) {
	disk, listener := new(busyDisk), rpctest.Listen(t)
	h := open(t, holder.Config{DataDir: t.TempDir(), Disk: disk})
	h.Connect(holder.Network{Raft: listener})
	_, err := h.Claim()
	check(t, err)
	disk.short.Store(true)
	if _, err := h.Enroll(t.Context(), "ours", 1); sqlerr.CodeOf(err) != sqlerr.InsufficientResources {
		t.Fatalf("the first try gave %v", err)
	}
	disk.short.Store(false)
	enroll(t, h, 1, 1)

	conn, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	const greetingBytes = 29
	_, err = conn.Write(make([]byte, greetingBytes))
	check(t, err)
	_, err = conn.Read(make([]byte, 1))
	check(t, err)
}
