package remote

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// A slowCoordinator takes an hour over each statement.
type slowCoordinator struct {
	cluster.Coordinator
	running atomic.Int32
}

func (c *slowCoordinator) Execute(ctx context.Context, _ cluster.Statement, _ func(cluster.Page) error) (string, error) {
	c.running.Add(1)
	defer c.running.Add(-1)
	select {
	case <-time.After(time.Hour):
		return "DONE", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// A cuttable connection loses all that is sent either way once it is cut, even its closing.
type cuttable struct {
	net.Conn
	cut *atomic.Bool
}

func (c cuttable) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c cuttable) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.cut.Load() {
			return n, err
		}
	}
}

func (c cuttable) Close() error {
	if c.cut.Load() {
		return c.SetReadDeadline(time.Now())
	}
	return c.Conn.Close()
}

func connect(t *testing.T, served *slowCoordinator, cut *atomic.Bool, options ...grpc.ServerOption) *Coordinator {
	listener, server := bufconn.Listen(1<<20), NewServer(options...)
	ServeCoordinator(server, served)
	go server.Serve(listener) //nolint:errcheck // it returns only when stopped
	t.Cleanup(server.Stop)
	client, err := newCoordinator("coordinator", nil, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := listener.DialContext(ctx)
		return cuttable{conn, cut}, err
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestAStatementMayBeQuietButItsPeerMayNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served slowCoordinator
		var cut atomic.Bool
		client := connect(t, &served, &cut)
		if tag, err := client.Execute(t.Context(), cluster.Statement{}, nil); tag != "DONE" {
			t.Errorf("a quiet statement gave %v", err)
		}
		time.AfterFunc(time.Second, func() { cut.Store(true) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := client.Execute(ctx, cluster.Statement{}, nil); sqlerr.CodeOf(err) != sqlerr.ConnectionFailure {
			t.Errorf("a statement whose coordinator vanished gave %v", err)
		}
	})
}

func TestTheStatementOfAWorkerThatVanishesEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served slowCoordinator
		var cut atomic.Bool
		go connect(t, &served, &cut).Execute(t.Context(), cluster.Statement{}, nil) //nolint:errcheck // only the other end matters
		time.Sleep(time.Second)
		before := served.running.Load()
		cut.Store(true)
		if time.Sleep(3 * time.Minute); before != 1 || served.running.Load() != 0 {
			t.Errorf("%d statements ran before the cut, and %d long after it", before, served.running.Load())
		}
	})
}

func TestAStatementThatIsTooLargeIsNoLostConnection(t *testing.T) {
	client := connect(t, new(slowCoordinator), new(atomic.Bool), grpc.MaxRecvMsgSize(100))
	if _, err := client.Execute(t.Context(), cluster.Statement{SQL: strings.Repeat(" ", 200)}, nil); sqlerr.CodeOf(err) != sqlerr.ProgramLimitExceeded {
		t.Errorf("got %v", err)
	}
}
