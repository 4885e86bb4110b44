package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/querndb/quern/cmd/quern/internal/shell"
	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/peers"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/worker/holder"
)

type sqlRole struct {
	processFlags
	resources resourceFlags
	folders   accessFlags
	login     loginFlags
	shell     shell.Shell

	commands      []string
	file, connect string
	workers       int
}

func sqlCommand() *cobra.Command {
	r := &sqlRole{shell: shell.Shell{Out: os.Stdout, Err: os.Stderr}}
	command := &cobra.Command{
		Use:   "sql [-c SQL | -f FILE]",
		Short: "Run SQL: a shell on a terminal, otherwise statements from standard input",
		Example: `  quern sql -c "SELECT count(*) FROM read_parquet('logs/*.parquet')"
  quern sql --tables data --workers 3
  quern sql --connect 127.0.0.1:32010 --format csv -f report.sql`,
	}
	flags := command.Flags()
	flags.StringArrayVarP(&r.commands, "command", "c", nil, "run the statements in `SQL`; may be repeated")
	flags.StringVarP(&r.file, "file", "f", "", "run the statements in `FILE`")
	flags.IntVar(&r.workers, "workers", 0, "start `N` worker processes on loopback for this run (default: embedded)")
	flags.StringVar(&r.connect, "connect", "", "use the running coordinator whose Flight SQL address is `HOST:PORT`")
	flags.StringVar(&r.shell.Format, "format", shell.FormatTable, "print results as `FORMAT`: table, csv or json")
	flags.StringVar(&r.shell.Null, "null", "", "print NULL as `TEXT` in table and csv")
	flags.BoolVar(&r.shell.Timer, "timer", false, "print each statement's time on standard error")
	r.login.register(flags)
	r.folders.registerFolders(flags)
	r.resources.register(flags)
	command = newCommand(command, r)
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New("sql takes only flags: -c for statements, -f for a script, --tables for a folder of files, --data-dir for a database")
		}
		return nil
	}
	return command
}

func (r *sqlRole) check() error {
	local := r.given(slices.Concat([]string{"workers", "tables", "data-dir", "locations", "peers"}, resourceFlagNames)...)
	local = slices.DeleteFunc(local, func(arg string) bool { // the environment may be a server's
		name, _, _ := strings.Cut(arg[len("--"):], "=")
		return !r.config.typed[name]
	})
	switch {
	case len(r.commands) > 0 && r.file != "":
		return errors.New("give -c or -f, not both")
	case !slices.Contains(shell.Formats, r.shell.Format):
		return fmt.Errorf("--format must be one of %s", strings.Join(shell.Formats, ", "))
	case r.connect == "" && slices.ContainsFunc(loginFlagNames, func(name string) bool { return r.config.typed[name] }):
		return errors.New("--user, --password-file, --tls, --tls-ca and --insecure need --connect")
	case r.connect != "" && len(local) > 0:
		return fmt.Errorf("%s has no effect with --connect: give it to the cluster", local[0])
	}
	return errors.Join(checkWorkers(r.workers, 0), r.resources.check())
}

func (r *sqlRole) run(ctx context.Context) error {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGHUP}
	interactive := len(r.commands) == 0 && r.file == "" && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	if !interactive {
		signals = append(signals, os.Interrupt)
	}
	ctx, stop := untilSignal(telemetry.Join(ctx, os.Getenv("TRACEPARENT")), signals...)
	defer stop()

	use := func(session shell.Session) error {
		if r.shell.Session = session; interactive {
			return r.shell.Interact(ctx)
		}
		return r.runScripts(ctx)
	}
	switch {
	case r.connect != "":
		return r.connected(ctx, use)
	case r.workers > 0:
		return r.withWorkers(ctx, use)
	}
	return r.embedded(use)
}

func (r *sqlRole) runScripts(ctx context.Context) error {
	for _, text := range r.commands {
		if err := r.shell.RunScript(ctx, strings.NewReader(text)); err != nil {
			return err
		}
	}
	if len(r.commands) > 0 {
		return nil
	}
	input := os.Stdin
	if r.file != "" && r.file != "-" {
		var err error
		if input, err = os.Open(r.file); err != nil {
			return sqlerr.New(sqlerr.UndefinedFile, "could not read statements: %w", err)
		}
		defer input.Close() //nolint:errcheck // it is only read
	}
	// The pipe lets Ctrl-C end a wait for input.
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(context.Canceled) })()
	err := r.shell.RunScript(ctx, reader)
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	return err
}

func (r *sqlRole) connected(ctx context.Context, use func(shell.Session) error) (err error) {
	login, err := r.login.login(ctx, r.connect)
	if err != nil {
		return err
	}
	client, err := login.Dial(r.connect)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	if err := client.LogIn(ctx); err != nil {
		return err
	}
	return use(client)
}

func (r *sqlRole) coordinatorConfig() (coordinator.Config, error) {
	others, err := peers.Open(r.folders.peers)
	return coordinator.Config{
		Tables: r.folders.tables, DataDir: r.folders.dataDir, OwnWorkers: true, Peers: others,
		SpillDir: r.resources.spillDir, SpillLimit: int64(r.resources.spillLimit),
	}, err
}

func (r *sqlRole) embedded(use func(shell.Session) error) (err error) {
	table, err := mountAll(r.folders.locations, nil)
	if err != nil {
		return err
	}
	defer table.Close()
	w, err := r.resources.newWorker(table, nil, holder.In(r.folders.dataDir))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	config, err := r.coordinatorConfig()
	if err != nil {
		return err
	}
	config.Store, config.Exchange = w.Store(), w.Exchange()
	c, err := coordinator.New(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	w.Attach(c)
	c.Embed(w, w.Threads(), w.Memory().Limit())

	session := c.NewSession()
	defer session.Close()
	return use(session)
}

func (r *sqlRole) withWorkers(ctx context.Context, use func(shell.Session) error) (err error) {
	table, err := mountAll(r.folders.locations, nil)
	if err != nil {
		return err
	}
	defer table.Close()
	config, err := r.coordinatorConfig()
	if err != nil {
		return err
	}
	config.Store = storage.New(storage.Config{Files: table})
	defer config.Store.Close()
	node, err := startCoordinator(config, &serverFlags{}, freePort, freePort)
	if err != nil {
		return err
	}
	directory, remove := nodeArgs(r.folders.dataDir)
	defer remove()
	var workers children
	defer func() { err = errors.Join(err, node.close(workers.stop)) }()

	starting, cancel := withStartTimeout(ctx)
	defer cancel()
	args := append(slices.Concat(r.given(resourceFlagNames...), directory),
		"--coordinator="+node.Control, "--own-access", "--locations="+r.folders.locations, "--http=", "--log-level=error")
	if _, err := workers.startWorkers(starting, r.process(), r.workers, args); err != nil {
		return err
	}
	starting, unwatch := workers.whileRunning(starting)
	defer unwatch()
	if err := node.AwaitWorkers(starting, r.workers); err != nil {
		return err
	}
	session := node.NewSession()
	defer session.Close()
	return use(session)
}
