package ozone

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable/durabletest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

type node struct {
	*container.Store
	peers        *Peers
	server       *Server
	disk         *durabletest.Disk
	dir, address string
}

func startNode(t testing.TB, secret string, security *tls.Config) *node {
	n := &node{disk: durabletest.New(1), dir: t.TempDir()}
	n.reopen(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	config := Config{Store: func() (*container.Store, error) { return n.Store, nil }, Secret: func() string { return secret }, TLS: security}
	n.server, n.peers, n.address = Serve(listener, config), NewPeers(config), listener.Addr().String()
	t.Cleanup(n.server.Close)
	t.Cleanup(n.peers.Close)
	return n
}

func (n *node) reopen(t testing.TB) {
	var err error
	n.Store, err = container.Open(n.disk, n.dir)
	must(t, err)
}

const region = 4

func (n *node) write(t testing.TB, data []byte) int64 {
	id := n.NewTableID()
	w, err := n.CreateTable(id, region)
	must(t, err)
	_, err = w.Write(data)
	must(t, err)
	must(t, w.Close())
	return id
}

func (n *node) expect(t *testing.T, id int64, want []byte) {
	t.Helper()
	_, got, err := n.ReadWhole(container.BlockID{Container: id, Block: container.TableBlock})
	if err != nil || !bytes.Equal(got, want) || !n.Healthy(id) {
		t.Fatalf("read %d bytes of %d: %v; healthy: %v", len(got), len(want), err, n.Healthy(id))
	}
}

func (n *node) flip(t *testing.T, id int64, name string) {
	path := filepath.Join(n.dir, container.Entry{ID: id, Owner: region}.Folder(), name)
	data, err := os.ReadFile(path)
	must(t, err)
	data[len(data)/2]++
	must(t, os.WriteFile(path, data, 0o600))
}

func expectCode(t *testing.T, err error, code sqlerr.Code) {
	t.Helper()
	if sqlerr.CodeOf(err) != code {
		t.Errorf("got %s (%v), want %s", sqlerr.CodeOf(err), err, code)
	}
}

func TestContainersArePushedAndPulled(t *testing.T) {
	a, b, c := startNode(t, "s", nil), startNode(t, "s", nil), startNode(t, "s", nil)
	data := noise(5<<20 + 1)
	id := a.write(t, data)
	expectCode(t, c.peers.Pull(t.Context(), b.address, id), sqlerr.UndefinedFile)
	b.disk.SetFree(1 << 20)
	expectCode(t, a.peers.Push(t.Context(), b.address, id), sqlerr.DiskFull)
	b.disk.SetFree(-1)
	for range 2 {
		must(t, a.peers.Push(t.Context(), b.address, id))
		must(t, c.peers.Pull(t.Context(), b.address, id))
	}
	for _, n := range []*node{b, c} {
		n.disk = n.disk.PowerCut()
		n.reopen(t)
		if n.expect(t, id, data); n.List()[0].Owner != region {
			t.Errorf("listed %v", n.List())
		}
	}
	b.server.Close()
	expectCode(t, a.peers.Push(t.Context(), b.address, id), sqlerr.ConnectionFailure)
}

func TestDamageIsNotCopied(t *testing.T) {
	a, b := startNode(t, "s", nil), startNode(t, "s", nil)
	id := a.write(t, noise(5<<20))
	a.flip(t, id, "1.block")
	expectCode(t, a.peers.Push(t.Context(), b.address, id), sqlerr.DataCorrupted)
	expectCode(t, b.peers.Pull(t.Context(), a.address, id), sqlerr.DataCorrupted)
	if b.Has(id) {
		t.Error("it arrived")
	}
}

func TestOnlyTheClusterMayPush(t *testing.T) {
	for _, secrets := range [][2]string{{"ours", "theirs"}, {"", "theirs"}, {"", ""}} {
		a, b := startNode(t, secrets[0], nil), startNode(t, secrets[1], nil)
		expectCode(t, a.peers.Push(t.Context(), b.address, a.write(t, noise(10))), sqlerr.InsufficientPrivilege)
	}
}

func TestMutualTLS(t *testing.T) {
	security := func() *tls.Config {
		dir := t.TempDir()
		must(t, certs.Make(dir, nil, time.Hour))
		set, err := certs.Load(dir, slog.New(slog.DiscardHandler))
		must(t, err)
		return set.Node()
	}
	ours := security()
	a, b := startNode(t, "s", ours), startNode(t, "s", ours)
	id := a.write(t, noise(10))
	must(t, b.peers.Pull(t.Context(), a.address, id))
	anonymous := ours.Clone()
	anonymous.Certificates, anonymous.GetClientCertificate = nil, nil
	for _, other := range []*tls.Config{nil, security(), anonymous} {
		expectCode(t, startNode(t, "s", other).peers.Pull(t.Context(), a.address, id), sqlerr.ConnectionFailure)
	}
}

func TestDamageIsRepairedFromAReplica(t *testing.T) {
	for _, file := range []string{"1.block", "descriptor"} {
		for _, foundByRead := range []bool{false, true} {
			a, down, b := startNode(t, "s", nil), startNode(t, "s", nil), startNode(t, "s", nil)
			down.server.Close()
			data := noise(2<<20 + 5)
			id := a.write(t, data)
			must(t, a.peers.Push(t.Context(), b.address, id))
			a.flip(t, id, file)
			a.reopen(t)
			scrubber := container.NewScrubber(a.Store, container.ScrubConfig{Peers: a.peers, Replicas: func(r plan.RegionID) []string {
				return map[plan.RegionID][]string{region: {down.address, b.address}}[r]
			}})
			if foundByRead {
				_, _, err := a.ReadWhole(container.BlockID{Container: id, Block: container.TableBlock})
				expectCode(t, err, sqlerr.DataCorrupted)
				for deadline := time.Now().Add(30 * time.Second); !a.Healthy(id) && time.Now().Before(deadline); {
					time.Sleep(5 * time.Millisecond)
				}
			} else if report, err := scrubber.Scrub(t.Context()); err != nil || report.Damaged != 1 || report.Repaired != 1 {
				t.Errorf("%s: %+v, %v", file, report, err)
			}
			scrubber.Close()
			a.expect(t, id, data)
		}
	}
}
