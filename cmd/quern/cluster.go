package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/cluster/remote"
)

type clusterRole struct {
	processFlags
	logFlags
	http      httpFlags
	access    accessFlags
	resources resourceFlags
	broker    brokerFlags
	limits    limitFlags

	workers         int
	readyFile       string
	postgres, ml    string
	flight, control string
}

func clusterCommand() *cobra.Command {
	r := &clusterRole{}
	command := &cobra.Command{
		Use:   "cluster --workers N",
		Short: "Run a coordinator and its workers as processes on loopback, until interrupted",
	}
	flags := command.Flags()
	flags.IntVar(&r.workers, "workers", 1, "start `N` workers")
	flags.StringVar(&r.readyFile, "ready-file", "", "take free ports and, once serving, write the process ids and addresses to `FILE` as JSON")
	flags.StringVar(&r.flight, "flight", defaultFlight, "serve clients with Flight SQL at `HOST:PORT`")
	flags.StringVar(&r.postgres, "postgres", defaultPostgres, "serve clients with PostgreSQL's protocol at `HOST:PORT`")
	flags.StringVar(&r.control, "control", defaultControl, "let further workers join at `HOST:PORT`")
	flags.StringVar(&r.ml, "ml", freePort, mlUsage)
	r.http.register(flags, defaultHTTP, "the web page, metrics and pprof")
	r.logFlags.register(flags)
	registerPartyFile(flags, new(string))
	r.access.register(flags)
	r.resources.register(flags)
	r.broker.registerExpiry(flags)
	r.limits.register(flags)
	return newCommand(command, r)
}

func (r *clusterRole) check() error {
	return errors.Join(checkWorkers(r.workers, 1), r.resources.check(), r.broker.check(), r.limits.check())
}

func (r *clusterRole) run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	removeReadyFile(r.readyFile)
	defer removeReadyFile(r.readyFile)

	directory, remove := nodeArgs(r.access.dataDir)
	defer remove()
	var head, workers children
	defer workers.stop()
	defer head.stop() // first, so that it tells its clients and does not retry
	addresses, err := r.start(ctx, &head, &workers, directory)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if err := writeReadyFile(r.readyFile, addresses); err != nil {
		return err
	}
	fmt.Print(r.welcome(addresses))

	log := r.startLog("cluster", &r.config)
	for _, c := range slices.Concat(head, workers) {
		go func() {
			if <-c.exited; ctx.Err() == nil {
				log.Warn("a process ended, and is not replaced", "name", c.name, "how", c.command.ProcessState)
			}
		}()
	}
	<-ctx.Done()
	return nil
}

func (r *clusterRole) start(ctx context.Context, head, workers *children, directory []string) (addresses clusterReady, err error) {
	ctx, cancel := withStartTimeout(ctx)
	defer cancel()
	shared := r.given(slices.Concat(logFlagNames, accessFlagNames)...)
	if r.config.path != "" {
		shared = append(shared, "--config="+r.config.path)
	}

	var ports []string
	if r.readyFile != "" {
		ports = []string{"--http=" + freePort, "--flight=" + freePort, "--postgres=" + freePort, "--control=" + freePort}
	}
	c, err := r.startChild("coordinator", "coordinator",
		slices.Concat(shared, ports, r.given("flight", "postgres", "control", "ml"), r.given(httpFlagNames...), r.given(limitFlagNames...), r.given(spillFlagNames...)))
	if err != nil {
		return addresses, err
	}
	*head = children{c}
	if addresses.Coordinator, err = c.awaitReady(ctx); err != nil {
		return addresses, err
	}
	args := slices.Concat(shared, directory, r.given(resourceFlagNames...), r.given("broker-expiry"), r.given("party"), []string{"--coordinator=" + addresses.Coordinator.Control})
	if addresses.Workers, err = workers.startWorkers(ctx, r.process(), r.workers, args); err != nil {
		return addresses, err
	}
	ctx, unwatch := workers.whileRunning(ctx)
	defer unwatch()
	return addresses, r.awaitJoined(ctx, addresses.Coordinator.Control)
}

// awaitJoined returns once the coordinator has all the workers. It asks as a node, which
// needs no user's password.
func (r *clusterRole) awaitJoined(ctx context.Context, control string) error {
	set, err := r.access.loadCerts(slog.Default())
	if err != nil {
		return err
	}
	coordinator, err := remote.NewCoordinator(control, set.Node())
	if err != nil {
		return err
	}
	defer coordinator.Close()
	return coordinator.AwaitWorkers(ctx, r.workers)
}

// welcome says how to reach each door. Scripts wait for its first line.
func (r *clusterRole) welcome(addresses clusterReady) string {
	doors, scheme, trust := addresses.Coordinator, "http", ""
	if r.access.certsDir != "" {
		scheme, trust = "https", " --tls-ca "+filepath.Join(r.access.certsDir, certs.AuthorityFile)
	}
	text := "Ready. Connect with: quern sql --connect " + doors.Flight + trust + "\n"
	if doors.Postgres != "" {
		text += "                 or: psql postgresql://quern@" + doors.Postgres + "/quern\n"
	}
	if doors.HTTP != "" {
		text += "   Watch queries at: " + scheme + "://" + doors.HTTP + "\n"
	}
	return text
}
