package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/httpd"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/datanode"
	"github.com/querndb/quern/worker/holder"
)

type workerRole struct {
	serverFlags
	resources                       resourceFlags
	coordinator, dataNode, exchange string
	http                            httpFlags
	engine, partyFile               string
	broker                          brokerFlags
	raft, container, views          string
	ownAccess, temporary            bool
}

func workerCommand() *cobra.Command {
	r := &workerRole{}
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run the fragments of queries, and hold native tables",
		Long: `Run the fragments of queries. Give it the coordinator's --tables and --allow.
With --data-dir it also holds native tables, in a folder of its own under DIR/nodes.

On SIGTERM it hands over the regions that it leads, finishes its queries, and exits. On SIGINT it exits at once.`,
	}
	const besideDataNode = " (default: a free port on the host of --datanode)"
	flags := command.Flags()
	flags.StringVar(&r.coordinator, "coordinator", defaultControl, "join the coordinator whose --control address is `HOST:PORT`; \"\" joins none")
	flags.StringVar(&r.dataNode, "datanode", freePort, "take fragments at `HOST:PORT`")
	flags.StringVar(&r.exchange, "exchange", freePort, "exchange blocks at `HOST:PORT`")
	flags.StringVar(&r.engine, "engine", freePort, "take joint queries, and the links of other parties, at `HOST:PORT`")
	flags.StringVar(&r.raft, "raft", "", "with --data-dir, replicate regions at `HOST:PORT`"+besideDataNode)
	flags.StringVar(&r.container, "container", "", "with --data-dir, serve containers with Ozone's protocol at `HOST:PORT`"+besideDataNode)
	flags.StringVar(&r.views, "views", "", "take the epochs of materialized views at `HOST:PORT`"+besideDataNode)
	flags.BoolVar(&r.temporary, "temporary-data", false, "remove the node directory on exit")
	flags.Lookup("temporary-data").Hidden = true
	registerPartyFile(flags, &r.partyFile)
	flags.BoolVar(&r.ownAccess, "own-access", false, "reach every file that the user can")
	flags.Lookup("own-access").Hidden = true
	r.register(flags)
	r.http.register(flags, freePort, "metrics, health and pprof")
	r.resources.register(flags)
	r.broker.register(flags)
	return newCommand(command, r)
}

func (r *workerRole) check() error { return errors.Join(r.resources.check(), r.broker.check()) }

func (r *workerRole) run(ctx context.Context) (err error) {
	ctx, stop := untilSignal(ctx, os.Interrupt)
	defer stop()
	drain, stopDraining := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stopDraining()
	removeReadyFile(r.readyFile)
	defer removeReadyFile(r.readyFile)

	config := datanode.Config{Advertise: r.advertise, Coordinator: r.coordinator, Drain: drain.Done(), Log: r.startLog("worker", &r.config)}
	if err := r.secure(config.Log); err != nil {
		return err
	}
	config.TLS = r.certs.Node()
	within, err := r.reach()
	if err != nil {
		return err
	}
	defer within.table.Close()
	system := within.files()
	if r.ownAccess {
		system = within.table
	}
	if config.DataNode, err = r.listen("datanode", r.dataNode); err != nil {
		return err
	}
	if config.Exchange, err = r.listen("exchange", r.exchange); err != nil {
		return err
	}
	if config.Views, err = r.listenForNodes("views", r.views); err != nil {
		return err
	}
	w, err := r.resources.newWorker(system, config.TLS, holder.Config{DataDir: r.dataDir, Temporary: r.temporary, Log: config.Log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()

	stopHTTP, err := r.operate(ctx, w, &config)
	if err != nil {
		return err
	}
	defer stopHTTP()

	addresses := ready{HTTP: config.HTTP, DataNode: r.address(config.DataNode), Exchange: r.address(config.Exchange), Views: r.address(config.Views)}
	if err := r.openDirectory(w, &config, &addresses); err != nil {
		return err
	}
	var stopEngine func()
	if addresses.Engine, stopEngine, err = r.serveEngine(ctx, w, &config); err != nil {
		return err
	}
	defer stopEngine()
	var stopBroker func()
	if addresses.Broker, stopBroker, err = r.serveBroker(within); err != nil {
		return err
	}
	defer stopBroker()
	config.Log.Info("serving", "broker", addresses.Broker, "datanode", addresses.DataNode, "exchange", addresses.Exchange, "engine", addresses.Engine,
		"views", addresses.Views, "raft", addresses.Raft, "container", addresses.Container, "http", addresses.HTTP, "threads", w.Threads())
	if err := r.announce(addresses); err != nil {
		return err
	}
	return datanode.Serve(ctx, w, config)
}

// listenForNodes is listen for a port that whoever reaches --datanode must reach too.
func (r *workerRole) listenForNodes(flag, address string) (net.Listener, error) {
	host, _, _ := net.SplitHostPort(r.dataNode) // it has been bound
	return r.listen(flag, cmp.Or(address, net.JoinHostPort(host, "0")))
}

// openDirectory claims the node directory, if there is to be one, and binds its ports.
func (r *workerRole) openDirectory(w *worker.Worker, config *datanode.Config, addresses *ready) (err error) {
	if r.dataDir == "" {
		return nil
	}
	if config.Raft, err = r.listenForNodes("raft", r.raft); err != nil {
		return err
	}
	if config.Container, err = r.listenForNodes("container", r.container); err != nil {
		return err
	}
	addresses.Raft, addresses.Container = r.address(config.Raft), r.address(config.Container)
	_, err = w.Directory().Claim()
	return err
}

// operate opens the worker to its operators: the HTTP port, and reloads.
func (r *workerRole) operate(ctx context.Context, w *worker.Worker, config *datanode.Config) (stop func(), err error) {
	joined := new(atomic.Bool)
	ready := func() error {
		health, err := w.Heartbeat(ctx)
		switch {
		case health.Mode == cluster.ModeRemoving:
			return errors.New("the worker is draining")
		case !joined.Load():
			return errors.New("the coordinator does not answer")
		}
		return err
	}
	config.Joined, config.Reload = joined, r.config.reload
	r.config.onReload(func() error {
		w.LimitSpill(int64(r.resources.spillLimit))
		return nil
	})
	r.config.reloadOnHangup(ctx)
	port := httpd.Config{Ready: ready, Log: config.Log}
	port.AdmitByCertificate(r.certs)
	config.HTTP, stop, err = r.serveHTTP(r.http, port, w.Measure)
	return stop, err
}
