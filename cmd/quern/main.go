// Command quern is a distributed SQL engine: the shell, the two server roles, and a local
// cluster of them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"time"

	"github.com/spf13/cobra"

	"github.com/querndb/quern/cmd/quern/internal/render"
	"github.com/querndb/quern/cmd/quern/internal/shell"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
)

// The exit statuses, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	if os.Getenv("QUERN_NO_SIMD") != "" {
		simd.Disable()
	}
	command, err := rootCommand().ExecuteC()
	if _, failed := errors.AsType[*sqlerr.Error](err); failed {
		render.Error(os.Stderr, err, "", 0)
		os.Exit(exitFailure)
	} else if errors.Is(err, shell.ErrReported) {
		os.Exit(exitFailure)
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "quern: %v\nSee \"%s --help\".\n", err, command.CommandPath())
		os.Exit(exitUsage)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "quern",
		Short:         "A distributed SQL engine over files and tables of its own",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(sqlCommand(), workerCommand(), coordinatorCommand(), clusterCommand(), certsCommand(), scqlCommand(), fsCommand(), versionCommand())
	return root
}

// A role is one of the commands. Its fields are its flags.
type role interface {
	// check finds the mistakes in the command line.
	check() error
	run(ctx context.Context) error
	process() *processFlags
}

// newCommand runs r inside what every process has: the configuration, tracing, and the CPU profile.
func newCommand(command *cobra.Command, r role) *cobra.Command {
	command.Args = cobra.NoArgs
	r.process().register(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config := &r.process().config
		config.command, config.child, config.check = command, r.process().supervised, r.check
		if err := config.load(); err != nil {
			return err
		}
		err := runRole(command.Context(), "quern-"+command.Name(), r)
		if err == nil || errors.Is(err, shell.ErrReported) {
			return err
		}
		return sqlerr.From(err)
	}
	return command
}

const traceFlushTimeout = 3 * time.Second

func runRole(ctx context.Context, service string, r role) (err error) {
	if path := r.process().cpuProfile; path != "" {
		file, failure := os.Create(path)
		if failure != nil {
			return sqlerr.New(sqlerr.IOError, "--cpuprofile: %w", failure)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	flushTraces, err := telemetry.Start(ctx, service)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), traceFlushTimeout)
		defer cancel()
		if err := flushTraces(ctx); err != nil {
			slog.Warn("some traces were not exported", "cause", err)
		}
	}()
	if r.process().supervised {
		ctx = untilParentEnds(ctx)
	}
	return r.run(ctx)
}

// untilSignal returns a context that the first of the signals cancels. A second ends
// the process at once.
func untilSignal(ctx context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
