package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

type clusterRole struct {
	processFlags
	logFlags
	http      httpFlags
	access    accessFlags
	resources resourceFlags
	limits    limitFlags

	workers         int
	readyFile       string
	postgres        string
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
	r.http.register(flags, defaultHTTP, "the web page, metrics and pprof")
	r.logFlags.register(flags)
	r.access.register(flags)
	r.resources.register(flags)
	r.limits.register(flags)
	return newCommand(command, r)
}

func (r *clusterRole) check() error {
	return errors.Join(checkWorkers(r.workers, 1), r.resources.check(), r.limits.check())
}

func (r *clusterRole) run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	removeReadyFile(r.readyFile)
	defer removeReadyFile(r.readyFile)

	var head, workers children
	defer workers.stop()
	defer head.stop() // first, so that it tells its clients and does not retry
	addresses, err := r.start(ctx, &head, &workers)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if err := writeReadyFile(r.readyFile, addresses); err != nil {
		return err
	}
	fmt.Printf("Ready. Connect with: quern sql --connect %s\n", addresses.Coordinator.Flight)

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

func (r *clusterRole) start(ctx context.Context, head, workers *children) (addresses clusterReady, err error) {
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
		slices.Concat(shared, ports, r.given("flight", "postgres", "control"), r.given(httpFlagNames...), r.given(limitFlagNames...), r.given(spillFlagNames...)))
	if err != nil {
		return addresses, err
	}
	*head = children{c}
	if addresses.Coordinator, err = c.awaitReady(ctx); err != nil {
		return addresses, err
	}
	args := slices.Concat(shared, r.given(resourceFlagNames...), []string{"--coordinator=" + addresses.Coordinator.Control})
	if addresses.Workers, err = workers.startWorkers(ctx, r.process(), r.workers, args); err != nil {
		return addresses, err
	}
	return addresses, awaitJoined(ctx, addresses.Coordinator.Flight, r.workers)
}

// awaitJoined returns once the coordinator runs queries, and has n workers.
func awaitJoined(ctx context.Context, address string, n int) (err error) {
	client, err := flightsql.Dial(address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	for {
		var joined rowCount
		if _, err := client.Execute(ctx, "SELECT pid FROM system.workers", &joined); err != nil || int(joined) >= n {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

type rowCount int

func (*rowCount) Begin([]types.Field, *time.Location) error { return nil }

func (n *rowCount) Write(b *vector.Batch) error {
	*n += rowCount(b.Rows)
	return nil
}
