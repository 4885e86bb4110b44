package datanode

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// MaxCoordinators bounds the list that updateConfigNodeGroup takes.
const MaxCoordinators = 16

var errNoCoordinator = sqlerr.New(sqlerr.ConnectionFailure, "the worker has no coordinator")

// coordinators are the addresses at which the worker looks for its coordinator. It stays
// with the first, and moves that one to the back when it does not answer.
type coordinators struct {
	tls *tls.Config

	mu        sync.Mutex
	addresses []string
	first     *remote.Coordinator // nil if there are none
}

// replace keeps the present connection if its address is still listed.
func (c *coordinators) replace(addresses []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.addresses) > 0 {
		if i := slices.Index(addresses, c.addresses[0]); i >= 0 {
			c.addresses = slices.Concat(addresses[i:], addresses[:i])
			return nil
		}
	}
	return c.connect(addresses)
}

func (c *coordinators) connect(addresses []string) (err error) {
	var first *remote.Coordinator
	if len(addresses) > 0 {
		if first, err = remote.NewCoordinator(addresses[0], c.tls); err != nil {
			return err
		}
	}
	if c.first != nil {
		c.first.Close()
	}
	c.addresses, c.first = addresses, first
	return nil
}

func (c *coordinators) close() { _ = c.replace(nil) } // only connecting can fail

func (c *coordinators) current() (first *remote.Coordinator, addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first, c.addresses
}

// Register tries each address for an equal share of the time that ctx has, which must
// have a deadline.
func (c *coordinators) Register(ctx context.Context, r cluster.Registration) (cluster.Incarnation, error) {
	deadline, _ := ctx.Deadline()
	patience := time.Until(deadline)
	for tried := 1; ; tried++ {
		first, addresses := c.current()
		if first == nil {
			return "", errNoCoordinator
		}
		turn, cancel := context.WithTimeout(ctx, patience/time.Duration(len(addresses)))
		incarnation, err := first.Register(turn, r)
		cancel()
		if err == nil || !c.moveOn(first) || ctx.Err() != nil || tried > len(addresses) {
			return incarnation, err
		}
	}
}

// moveOn leaves a coordinator that failed, and reports whether there is another to try.
func (c *coordinators) moveOn(failed *remote.Coordinator) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first != failed {
		return true
	}
	return len(c.addresses) > 1 && c.connect(slices.Concat(c.addresses[1:], c.addresses[:1])) == nil
}

// Report tells the present coordinator, if there is one.
func (c *coordinators) Report(ctx context.Context, reports ...cluster.Report) error {
	if first, _ := c.current(); first != nil {
		return first.Report(ctx, reports...)
	}
	return nil
}

// ReportEpoch tells the present coordinator, if there is one.
func (c *coordinators) ReportEpoch(ctx context.Context, report *cluster.EpochReport) error {
	if first, _ := c.current(); first != nil {
		return first.ReportEpoch(ctx, report)
	}
	return nil
}

// Execute has the present coordinator run a statement.
func (c *coordinators) Execute(ctx context.Context, statement cluster.Statement, receive func(cluster.Page) error) (string, error) {
	if first, _ := c.current(); first != nil {
		return first.Execute(ctx, statement, receive)
	}
	return "", errNoCoordinator
}

func (n *node) updateConfigNodeGroup(_ context.Context, request *idl.TUpdateConfigNodeGroupReq) (rpc.Message, error) {
	if count := len(request.ConfigNodeLocations); count == 0 || count > MaxCoordinators {
		return statusOf(rpc.StatusFailed, "the group must have from 1 to %d coordinators, not %d", MaxCoordinators, count), nil
	}
	var addresses []string
	for i, location := range request.ConfigNodeLocations {
		end := location.GetInternalEndPoint()
		if end == nil || end.IP == "" || end.Port < 1 || end.Port > 65535 {
			return statusOf(rpc.StatusFailed, "the internalEndPoint of coordinator %d needs a host and a port", i), nil
		}
		addresses = append(addresses, net.JoinHostPort(end.IP, strconv.Itoa(int(end.Port))))
	}
	if err := n.coordinators.replace(addresses); err != nil {
		return statusOf(rpc.StatusFailed, "%v", err), nil
	}
	n.config.Log.Info("the coordinator's addresses have changed", "addresses", strings.Join(addresses, ","))
	n.registerSoon()
	return success(), nil
}

func (n *node) loadConfiguration(context.Context) (rpc.Message, error) {
	if n.config.Reload == nil {
		return success(), nil
	}
	switch waiting, err := n.config.Reload(); {
	case err != nil:
		return statusOf(rpc.StatusFailed, "%v", err), nil
	case len(waiting) > 0:
		return statusOf(rpc.StatusSuccess, "these take effect after a restart: %s", strings.Join(waiting, ", ")), nil
	}
	return success(), nil
}
