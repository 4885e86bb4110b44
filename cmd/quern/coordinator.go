package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/coordinator/ml"
	"github.com/querndb/quern/coordinator/peers"
	"github.com/querndb/quern/coordinator/pgwire"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/coordinator/web"
	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/httpd"
	"github.com/querndb/quern/storage"
)

const (
	defaultFlight   = "127.0.0.1:32010"
	defaultPostgres = "127.0.0.1:32432"
	defaultControl  = "127.0.0.1:32011"

	mlUsage = "serve series to programs that train models at `HOST:PORT`, with an administrator's rights"

	defaultIdleTimeout = 5 * time.Minute
	defaultSlowQuery   = 10 * time.Second
)

// limitFlags tune how a coordinator shares its workers, and how long it waits for them.
type limitFlags struct{ config coordinator.Config }

var limitFlagNames = []string{"max-running", "max-queued", "idle-timeout", "worker-timeout", "worker-wait", "replace-after",
	"slow-query", "history-queries", "history-size", "history-age"}

func (f *limitFlags) register(flags *pflag.FlagSet) {
	c := &f.config
	flags.IntVar(&c.MaxRunning, "max-running", coordinator.DefaultMaxRunning, "run at most `N` queries at once")
	flags.IntVar(&c.MaxQueued, "max-queued", coordinator.DefaultMaxQueued, "refuse a query when `N` already wait")
	flags.DurationVar(&c.IdleTimeout, "idle-timeout", defaultIdleTimeout, "cancel a query whose result goes unread for this long; 0 never does")
	flags.DurationVar(&c.WorkerTimeout, "worker-timeout", coordinator.DefaultWorkerTimeout, "give up on a worker that is silent for this long")
	flags.DurationVar(&c.WorkerWait, "worker-wait", coordinator.DefaultWorkerWait, "fail a query that finds no worker for this long")
	flags.DurationVar(&c.ReplaceAfter, "replace-after", regions.DefaultReplaceAfter, "copy a worker's replicas to others once it has been lost for this long")
	flags.DurationVar(&c.SlowQuery, "slow-query", defaultSlowQuery, "log a query that takes this long; 0 logs none for that")
	flags.IntVar(&c.History.Queries, "history-queries", history.DefaultQueries, "keep at most `N` past queries")
	flags.Var((*size)(&c.History.Bytes), "history-size", "the most that past queries may take (default: 64MiB; with no --data-dir, 4MiB of memory)")
	flags.DurationVar(&c.History.Age, "history-age", history.DefaultAge, "forget a past query after this long")
}

func (f *limitFlags) check() error {
	if h := f.config.History; h.Queries < 1 || h.Age <= 0 || f.config.SlowQuery < 0 {
		return errors.New("--history-queries and --history-age must be above 0, and --slow-query not below")
	}
	if c := f.config; c.MaxRunning < 1 || c.MaxQueued < 1 || c.WorkerTimeout <= 0 || c.WorkerWait <= 0 || c.ReplaceAfter <= 0 || c.IdleTimeout < 0 {
		return errors.New("--max-running, --max-queued, --worker-timeout, --worker-wait and --replace-after must be above 0, and --idle-timeout not below")
	}
	return nil
}

type coordinatorRole struct {
	serverFlags
	limits                    limitFlags
	spill                     spillFlags
	http                      httpFlags
	drainTimeout              time.Duration
	postgres, ml              string
	flight, control, exchange string
}

func coordinatorCommand() *cobra.Command {
	r := &coordinatorRole{}
	command := &cobra.Command{Use: "coordinator", Short: "Serve SQL, and run it on the workers that join"}
	flags := command.Flags()
	flags.StringVar(&r.flight, "flight", defaultFlight, "serve clients with Flight SQL at `HOST:PORT`")
	flags.StringVar(&r.postgres, "postgres", defaultPostgres, "serve clients with PostgreSQL's protocol at `HOST:PORT`")
	flags.StringVar(&r.control, "control", defaultControl, "let workers join at `HOST:PORT`")
	flags.StringVar(&r.exchange, "exchange", freePort, "take results from workers at `HOST:PORT`")
	flags.StringVar(&r.ml, "ml", freePort, mlUsage)
	flags.DurationVar(&r.drainTimeout, "drain-timeout", 0, "when told to stop, let running queries go on for this long")
	r.register(flags)
	r.http.register(flags, defaultHTTP, "the web page, metrics, health and pprof")
	r.limits.register(flags)
	r.spill.register(flags)
	return newCommand(command, r)
}

func (r *coordinatorRole) check() error { return errors.Join(r.limits.check(), r.spill.check()) }

func (r *coordinatorRole) run(ctx context.Context) (err error) {
	ctx, stop := untilSignal(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	removeReadyFile(r.readyFile)
	defer removeReadyFile(r.readyFile)
	config := r.limits.config
	config.Tables, config.DataDir, config.Log = r.tables, r.dataDir, r.startLog("coordinator", &r.config)
	if err := r.secure(&config); err != nil {
		return err
	}
	if config.Peers, err = peers.Open(r.peers); err != nil {
		return err
	}
	config.SpillDir, config.SpillLimit = r.spill.spillDir, int64(r.spill.spillLimit)
	within, err := r.reach()
	if err != nil {
		return err
	}
	defer within.table.Close()
	config.Store = storage.New(storage.Config{Files: within.files()})
	defer config.Store.Close()

	listener, err := r.listen("flight", r.flight)
	if err != nil {
		return err
	}
	postgresListener, err := r.listen("postgres", r.postgres)
	if err != nil {
		return err
	}
	mlListener, err := r.listen("ml", r.ml)
	if err != nil {
		return err
	}
	node, err := startCoordinator(config, &r.serverFlags, r.control, r.exchange)
	if err != nil {
		return err
	}
	stopHTTP, err := r.operate(ctx, node, config.Log)
	if err != nil {
		return errors.Join(err, node.close(func() {}))
	}
	defer stopHTTP()
	front := flightsql.NewServer(node.Coordinator, serveTLS(r.certs.Door()))
	defer func() { err = errors.Join(err, node.close(func() { stopSoon(front) })) }()
	failed := make(chan error, 4)
	go func() { failed <- front.Serve(listener) }()
	postgres := pgwire.New(node.Coordinator, pgwire.Config{TLS: r.certs.Door(), Log: config.Log})
	defer postgres.Close()
	go func() { failed <- postgres.Serve(postgresListener) }()
	defer ml.Serve(mlListener, node.Coordinator, ml.Config{TLS: r.certs.Node()}).Close()

	node.Flight, node.Postgres, node.ML = r.address(listener), r.address(postgresListener), r.address(mlListener)
	config.Log.Info("serving", "flight", node.Flight, "postgres", node.Postgres, "control", node.Control, "http", node.HTTP, "ml", node.ML)
	if err := r.announce(node.ready); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(context.Background(), r.drainTimeout)
		defer cancel()
		node.Drain(draining)
		return nil
	}
}

// operate opens the coordinator to its operators: the HTTP port, and reloads.
func (r *coordinatorRole) operate(ctx context.Context, node *coordinatorNode, log *slog.Logger) (stop func(), err error) {
	if r.readyFile != "" && !r.flags.Changed("http") {
		r.http.httpAddress = freePort
	}
	r.config.onReload(func() error {
		config := r.limits.config
		config.SpillLimit = int64(r.spill.spillLimit)
		node.Reconfigure(config)
		return nil
	})
	r.config.reloadOnHangup(ctx)
	config := httpd.Config{TLS: r.certs.Door(), Login: web.Login(node.Coordinator), Ready: node.Ready, Site: web.New(node.Coordinator, version()), Log: log}
	node.HTTP, stop, err = r.serveHTTP(r.http, config, node.Measure)
	return stop, err
}

// stopSoon gives the calls that have just failed a moment to say why.
func stopSoon(server *grpc.Server) {
	defer time.AfterFunc(200*time.Millisecond, server.Stop).Stop()
	server.GracefulStop()
}

// A coordinatorNode is a coordinator that workers in other processes can join.
type coordinatorNode struct {
	*coordinator.Coordinator
	ready
	results *exchange.Manager
	server  *grpc.Server
}

func startCoordinator(config coordinator.Config, f *serverFlags, controlAddress, exchangeAddress string) (*coordinatorNode, error) {
	var control, results net.Listener
	control, err := f.listen("control", controlAddress)
	if err != nil {
		return nil, err
	}
	if results, err = f.listen("exchange", exchangeAddress); err != nil {
		return nil, err
	}
	node := &coordinatorNode{
		ready:   ready{Control: f.address(control), Exchange: f.address(results)},
		results: exchange.New(exchange.Config{TLS: f.certs.Node()}),
		server:  remote.NewServer(serveTLS(f.certs.Node())),
	}
	config.Exchange, config.Address = node.results, node.Exchange
	config.Dial = func(address string) coordinator.RemoteWorker { return remote.NewWorker(address, f.certs.Node()) }
	if node.Coordinator, err = coordinator.New(config); err != nil {
		return nil, err
	}
	node.results.Serve(results)
	remote.ServeCoordinator(node.server, node.Coordinator)
	go node.server.Serve(control) //nolint:errcheck // it returns only when stopped
	return node, nil
}

// close ends the queries, calls then, and stops listening to the workers.
func (n *coordinatorNode) close(then func()) error {
	err := n.Close()
	then()
	n.server.Stop()
	n.results.Close()
	return err
}
