// Package datanode serves a worker to other processes, as IoTDB's IDataNodeRPCService
// and MPPDataExchangeService, and keeps it registered with its coordinator. It is not a
// supported API; docs/protocols-iotdb.md describes the calls.
package datanode

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/holder"
	"github.com/querndb/quern/worker/starrocks"
)

const (
	// DrainTimeout is how long stopDataNode lets running queries go on.
	DrainTimeout = 5 * time.Minute
	// sweepInterval is how often an idle worker forgets old instances.
	sweepInterval = time.Minute
)

// Config says where a worker is served, and to whom.
type Config struct {
	// DataNode and Exchange are the listeners of the two services. Serve closes them.
	DataNode, Exchange net.Listener
	// Raft and Container are those of the node directory, which it closes too. Both are nil
	// if the worker has none.
	Raft, Container net.Listener
	// Views is that of the tasks of materialized views, which it closes too. It may be nil.
	Views net.Listener
	// Advertise is the host by which others reach the listeners; "" means their own.
	Advertise string
	// Coordinator is the HOST:PORT with which to register; "" means none.
	Coordinator string
	// Patience is how long the coordinator may be silent before its queries are aborted;
	// 0, or anything longer, means remote.Patience.
	Patience time.Duration
	// TLS, if set, secures those calls and the calls to the coordinator, but for the
	// exchange, which has worker.Config.TLS.
	TLS *tls.Config
	// Drain, when it is closed, acts as stopDataNode does. It may be nil.
	Drain <-chan struct{}
	// Reload carries out loadConfiguration, and returns the settings that wait for a
	// restart. It may be nil.
	Reload func() (waiting []string, err error)
	// HTTP and Jobs are passed on to the coordinator, for display. Both may be unset.
	HTTP string
	Jobs func() []cluster.Job
	// Joined, if set, is kept true while the coordinator answers, or there is none.
	Joined *atomic.Bool
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A node is a worker that is being served.
type node struct {
	worker *worker.Worker
	config Config
	server atomic.Pointer[rpc.Server]
	load   loadSampler

	coordinators coordinators

	holder *holder.Holder
	peers  *remote.Holders
	scrubs scrubs
	// disabled asks the coordinator to take the replicas elsewhere.
	disabled atomic.Bool

	registerDue chan struct{} // holds one notice
	stop        context.CancelFunc
}

// Serve serves w until ctx ends, or until stopDataNode is called and the running queries
// have ended. It then closes w, while the coordinator can still be told.
func Serve(ctx context.Context, w *worker.Worker, config Config) error {
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Patience = cmp.Or(config.Patience, remote.Patience)
	config.Joined = cmp.Or(config.Joined, new(atomic.Bool))
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	n := &node{worker: w, config: config, registerDue: make(chan struct{}, 1), stop: stop}
	n.holder, n.peers = w.Directory(), remote.NewHolders(config.TLS)
	defer n.peers.Close()
	homes := rpc.NewWideClient(config.TLS, triggerConnections)
	defer homes.Close()
	w.TriggerHost().Connect(n.advertised(config.DataNode), func(address string) cluster.Triggers { return remote.TriggersAt(homes, address) })

	n.coordinators.tls = config.TLS
	defer n.coordinators.close()
	if config.Coordinator != "" {
		if err := n.coordinators.replace([]string{config.Coordinator}); err != nil {
			return config.abandon(err)
		}
	}
	stopDirectory, err := n.serveDirectory()
	if err != nil {
		return config.abandon(err)
	}
	defer stopDirectory()
	upkeep, endUpkeep := context.WithCancel(ctx)
	n.scrubs.alive = upkeep
	defer n.scrubs.running.Wait()
	w.Attach(&n.coordinators)
	w.Exchange().Serve(config.Exchange)
	n.server.Store(rpc.Serve(config.DataNode, n.service(), config.TLS))
	defer n.server.Load().Close()
	if config.Views != nil {
		defer rpc.Serve(config.Views, starrocks.Service(w), config.TLS).Close()
	}

	var chores sync.WaitGroup
	var refused error
	chores.Go(func() { n.sweep(upkeep) })
	chores.Go(func() {
		refused = n.stayRegistered(upkeep)
		stop()
	})
	select {
	case <-stopping.Done():
	case <-config.Drain:
		n.setMode(cluster.ModeRemoving)
	}
	if ctx.Err() == nil {
		n.handOver(ctx)
	}
	n.drain(ctx)
	endUpkeep()
	chores.Wait()
	if ctx.Err() == nil {
		n.takeLeave(ctx)
		n.handOver(ctx) // again, in case an election has made it a leader since
	}
	return errors.Join(refused, w.Close())
}

// abandon closes the listeners of a worker that cannot be served, and returns why.
func (c Config) abandon(why error) error {
	for _, listener := range []net.Listener{c.DataNode, c.Exchange, c.Raft, c.Container, c.Views} {
		if listener != nil {
			_ = listener.Close() // why is the error to report
		}
	}
	return why
}

// drain returns at once if ctx has ended.
func (n *node) drain(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, DrainTimeout)
	defer cancel()
	if err := n.worker.Drain(limited); err != nil && ctx.Err() == nil {
		n.config.Log.Warn("stopping with queries still running", "waited", DrainTimeout)
	}
}

func (n *node) sweep(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			n.worker.Sweep()
		case <-ctx.Done():
			return
		}
	}
}
