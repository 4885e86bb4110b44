// Package holder keeps a worker's node directory: its identity, its replicas and its
// containers. It is not a supported API.
//
// Nothing is made or opened until it is needed. Claim takes a directory and opens its
// containers; the replicas start once the node knows who it is.
package holder

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/region"
)

// Config sets up a Holder.
type Config struct {
	// DataDir has the node directories, of which the holder claims one. With "", it holds nothing.
	DataDir string
	// Temporary removes the directory at Close, and so never waits for the disk.
	Temporary bool
	// Disk is nil for the machine's.
	Disk durable.Disk
	// Deleted, if set, is told of each table's container that has been deleted.
	Deleted func(container int64)
	// Log may be nil.
	Log *slog.Logger
}

// TemporaryDir names a DataDir that no other has. It is made only if it is used.
func TemporaryDir() string { return filepath.Join(os.TempDir(), "quern-"+rand.Text()) }

// In returns the Config for a data directory, or for "" a temporary one.
func In(dataDir string) Config {
	if dataDir == "" {
		return Config{DataDir: TemporaryDir(), Temporary: true}
	}
	return Config{DataDir: dataDir}
}

// A Network joins a holder to those of other processes.
type Network struct {
	// Raft is closed with the holder. TLS, if set, secures it.
	Raft  net.Listener
	TLS   *tls.Config
	Peers container.Peers
	// Dial returns the worker at a DataNode address.
	Dial func(address string) cluster.Regions
}

// A Holder implements cluster.Holder. It is safe for concurrent use.
type Holder struct {
	config      Config
	memoryBytes int64
	disk        *watchedDisk
	running     atomic.Pointer[Node]
	// enrolled is the directory's identity once that is binding: if it has regions, or has
	// started. Until then another cluster may take it over.
	enrolled atomic.Pointer[identity]

	// opening guards what follows. It is held while the disk is waited for.
	opening    sync.Mutex
	network    Network
	directory  *directory
	containers *container.Store
	scrubber   *container.Scrubber
	closed     bool

	closing sync.Once

	routes  routeTable
	schemas schemaCache
}

// A Node is the open directory, as a query uses it.
type Node struct {
	*region.Host
	Containers *container.Store
}

// New returns a holder whose replicas keep about memoryBytes of rows in memory. It must
// be closed.
func New(config Config, memoryBytes int64) *Holder {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Disk == nil {
		config.Disk = durable.OS{}
	}
	h := &Holder{config: config, memoryBytes: memoryBytes, disk: &watchedDisk{Disk: config.Disk, skipSync: config.Temporary, log: config.Log}}
	h.enrolled.Store(new(identity))
	return h
}

// Claim takes a node directory if the holder has none yet, and returns its containers.
func (h *Holder) Claim() (*container.Store, error) {
	h.opening.Lock()
	defer h.opening.Unlock()
	err := h.claim()
	return h.containers, err
}

func (h *Holder) claim() error {
	switch {
	case h.closed:
		return sqlerr.New(sqlerr.AdminShutdown, "the worker is shutting down")
	case h.directory != nil:
		return nil
	case h.config.DataDir == "":
		return sqlerr.New(sqlerr.WrongState, "the worker has no data directory, and so no native tables").WithHint("Start it with --data-dir.")
	}
	d, err := claim(h.disk, h.config.DataDir)
	if err != nil {
		return err
	}
	if h.containers, err = container.Open(h.disk, filepath.Join(d.path, containersName)); err != nil {
		return errors.Join(err, d.lock.Close())
	}
	h.directory = d
	if hasRegions(h.disk, d.path) {
		h.enrolled.Store(new(d.identity))
	}
	h.disk.watch(d.path)
	return nil
}

// Connect comes before any call of cluster.Holder. Without it, the holder has no peers.
func (h *Holder) Connect(network Network) {
	h.opening.Lock()
	defer h.opening.Unlock()
	h.network = network
}

// Identity returns what the directory says of itself; "" and 0 until it is enrolled.
func (h *Holder) Identity() (name string, node cluster.NodeID) {
	id := h.enrolled.Load()
	return id.Cluster, id.Node
}

// Enroll implements cluster.Holder.
func (h *Holder) Enroll(_ context.Context, name string, offer cluster.NodeID) (cluster.NodeID, error) {
	if name == "" || offer < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a cluster needs a name, and a node an id above 0")
	}
	h.opening.Lock()
	defer h.opening.Unlock()
	if err := h.claim(); err != nil {
		return 0, err
	}
	switch d := h.directory; {
	case d.Cluster == name:
	case h.enrolled.Load().Node != 0:
		return 0, sqlerr.New(sqlerr.ForeignDirectory, "the node directory %q belongs to another cluster than the catalog", d.path).
			WithHint("Use it with the catalog.db beside which it was made, or move it away.")
	case offer == 0:
		return 0, nil
	default:
		if err := d.enroll(name, offer); err != nil {
			return 0, err
		}
	}
	_, err := h.start()
	return h.directory.Node, err
}

// start opens the replicas of a directory that is enrolled. The caller holds opening.
func (h *Holder) start() (*Node, error) {
	if node := h.running.Load(); node != nil {
		return node, nil
	}
	d := h.directory
	host, err := region.Open(region.Config{
		Dir: filepath.Join(d.path, regionsName), Disk: h.disk, Node: d.Node, Cluster: d.Cluster,
		Containers: h.containers, Deleted: h.config.Deleted, MemoryBytes: h.memoryBytes,
		Listener: h.network.Raft, ServerTLS: h.network.TLS, ClientTLS: h.network.TLS, Dial: h.network.Dial, Peers: h.network.Peers,
	})
	if err != nil {
		return nil, err
	}
	node := &Node{Host: host, Containers: h.containers}
	h.scrubber = container.NewScrubber(h.containers, container.ScrubConfig{Replicas: host.ContainerPeers, Peers: h.network.Peers, Log: h.config.Log})
	h.enrolled.Store(new(d.identity))
	h.running.Store(node)
	return node, h.routes.edit(node, func() error { return nil })
}

// Running returns the node if its replicas have started, and otherwise nil. It never blocks.
func (h *Holder) Running() *Node { return h.running.Load() }

// node starts the replicas if it must, and can.
func (h *Holder) node() (*Node, error) {
	if node := h.running.Load(); node != nil {
		return node, nil
	}
	h.opening.Lock()
	defer h.opening.Unlock()
	if err := h.claim(); err != nil {
		return nil, err
	}
	if h.directory.Node == 0 {
		return nil, errEmpty
	}
	return h.start()
}

var errEmpty error = sqlerr.New(sqlerr.ConnectionFailure, "the worker holds no regions")

// Full reports whether the directory's disk is out of room. It never blocks.
func (h *Holder) Full() bool { return h.disk.full.Load() }

// Close stops the replicas, and lets go of the directory.
func (h *Holder) Close() (err error) {
	h.closing.Do(func() { err = h.close() })
	return err
}

// close waits without opening, which the copies and repairs under way may ask for. Nothing
// that it guards changes once closed is set.
func (h *Holder) close() (err error) {
	h.opening.Lock()
	h.closed = true
	h.opening.Unlock()
	if node := h.running.Swap(nil); node != nil {
		h.scrubber.Close()
		err = node.Close()
	} else if h.network.Raft != nil {
		_ = h.network.Raft.Close() // nothing was accepted on it
	}
	if h.directory == nil {
		return err
	}
	h.disk.stopWatching()
	if h.config.Temporary {
		err = errors.Join(err, os.RemoveAll(h.directory.path))
		// These stay while other workers share them.
		_ = os.Remove(filepath.Dir(h.directory.path))
		_ = os.Remove(h.config.DataDir)
	}
	return errors.Join(err, h.directory.lock.Close())
}
