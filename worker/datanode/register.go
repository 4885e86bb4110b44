package datanode

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// stayRegistered offers the worker again and again, so a coordinator that restarts
// learns of it. The answers show whether the owner of each query is still there. It
// fails only if the coordinator is that of another cluster.
func (n *node) stayRegistered(ctx context.Context) error {
	ticker := time.NewTicker(cluster.RegisterInterval)
	defer ticker.Stop()
	var known cluster.Incarnation
	for complained := false; ; {
		current, err := n.register(ctx)
		_, addresses := n.coordinators.current()
		alone := errors.Is(err, errNoCoordinator)
		n.config.Joined.Store(err == nil || alone)
		switch {
		case ctx.Err() != nil:
			return nil
		case sqlerr.CodeOf(err) == sqlerr.ForeignDirectory:
			return err
		case alone:
		case err != nil && !complained:
			n.config.Log.Warn("the coordinator does not answer", "address", addresses, "error", err)
		case err == nil && current != known:
			n.config.Log.Debug("registered with the coordinator", "address", addresses)
		}
		if !alone {
			known, complained = current, err != nil
			n.worker.AbortOrphans(current)
		}
		select {
		case <-ticker.C:
		case <-n.registerDue:
		case <-ctx.Done():
			return nil
		}
	}
}

// takeLeave tells the coordinator that the worker is Removing, which a drain that ends
// at once leaves no time for. Otherwise the coordinator would find out by a failed call.
func (n *node) takeLeave(ctx context.Context) {
	const brief = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	_, _ = n.register(ctx)
}

// register waits for the coordinator as long as the worker's patience lasts.
func (n *node) register(ctx context.Context) (cluster.Incarnation, error) {
	ctx, cancel := context.WithTimeout(ctx, n.config.Patience)
	defer cancel()
	health, err := n.worker.Heartbeat(ctx)
	if err != nil {
		return "", err
	}
	self := n.self()
	registration := cluster.Registration{
		Incarnation: health.Incarnation, Mode: health.Mode,
		DataNode: self.DataNode, Exchange: self.Exchange, Raft: self.Raft, Container: self.Container,
		Routes: n.holder.RoutesVersion(), Disabled: n.disabled.Load(),
		PID: os.Getpid(), Threads: n.worker.Threads(), Memory: n.worker.Budget().Queries, HTTP: n.config.HTTP,
	}
	registration.Cluster, registration.Node = n.holder.Identity()
	if n.config.Views != nil {
		registration.Views = n.advertised(n.config.Views)
	}
	if n.config.Jobs != nil {
		registration.Jobs = n.config.Jobs()
	}
	return n.coordinators.Register(ctx, registration)
}

// advertised returns the address by which others reach a listener.
func (n *node) advertised(listener net.Listener) string {
	address := listener.Addr().String()
	if _, port, err := net.SplitHostPort(address); err == nil && n.config.Advertise != "" {
		return net.JoinHostPort(n.config.Advertise, port)
	}
	return address
}

func (n *node) setMode(mode cluster.Mode) {
	n.worker.SetMode(mode)
	n.registerSoon()
}

// registerSoon has stayRegistered tell the coordinator now what has changed.
func (n *node) registerSoon() {
	select {
	case n.registerDue <- struct{}{}:
	default:
	}
}
