package main

import (
	"cmp"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

// options are the flags that the commands share.
type options struct {
	flags *flag.FlagSet

	data, queries string
	suites        []string

	binary, cache, memory string
	threads, workers      int
	settings, extra       []string
	timeout               time.Duration
	verbose               bool
}

func newOptions(command string) *options {
	o := &options{flags: flag.NewFlagSet("qbench "+command, flag.ContinueOnError)}
	o.flags.IntVar(&o.threads, "threads", 2, "threads per process")
	o.flags.StringVar(&o.memory, "memory", "", "memory limit per process, such as 512MiB")
	return o
}

// withSuites adds the flags that find and filter suites.
func (o *options) withSuites() *options {
	o.flags.StringVar(&o.data, "data", cmp.Or(os.Getenv("QBENCH_DATA"), "bench/data"), "folder of suites; also $QBENCH_DATA")
	o.flags.StringVar(&o.queries, "q", "", "queries to take, such as 1,6,10-12 (default all)")
	return o
}

// withQuern adds the flags that say how Quern is run.
func (o *options) withQuern(timeout time.Duration) *options {
	o.flags.StringVar(&o.binary, "quern", cmp.Or(os.Getenv("QUERN_BIN"), "bin/quern"), "the binary to test; also $QUERN_BIN")
	o.flags.IntVar(&o.workers, "workers", 0, "worker processes (default embedded)")
	o.flags.StringVar(&o.cache, "cache", "0", `cache size, or "default" for Quern's own`)
	o.flags.DurationVar(&o.timeout, "timeout", timeout, "limit for one query")
	o.flags.BoolVar(&o.verbose, "v", false, "print every query's outcome, and errors in full")
	o.flags.Func("set", "`NAME=VALUE` to SET in Quern first; may be repeated", func(s string) error {
		name, value, _ := strings.Cut(s, "=")
		o.settings = append(o.settings, "SET "+name+" = "+duck.Quote(strings.Trim(value, " '")))
		return nil
	})
	return o
}

// parse accepts flags and suite names in any order. What follows "--" is Quern's.
func (o *options) parse(args []string, defaultSuites ...string) error {
	if i := slices.Index(args, "--"); i >= 0 {
		args, o.extra = args[:i], args[i+1:]
	}
	for {
		if err := o.flags.Parse(args); err != nil {
			return err
		}
		if o.flags.NArg() == 0 {
			break
		}
		o.suites, args = append(o.suites, o.flags.Arg(0)), o.flags.Args()[1:]
	}
	if o.suites == nil {
		o.suites = defaultSuites
	}
	if o.binary == "" {
		return nil
	}
	_, err := exec.LookPath(o.binary)
	return err
}

func (o *options) open(ctx context.Context, name string) (*suite.Suite, error) {
	return suite.Open(ctx, filepath.Join(o.data, name), o.queries, duck.Options{Threads: o.threads})
}

func (o *options) quern(tables string) shell.Command {
	flags := []string{"--threads", strconv.Itoa(o.threads)}
	if tables != "" {
		flags = append(flags, "--tables", tables)
	}
	if o.cache != "default" {
		flags = append(flags, "--cache", o.cache)
	}
	if o.workers > 0 {
		flags = append(flags, "--workers", strconv.Itoa(o.workers))
	}
	if o.memory != "" {
		flags = append(flags, "--memory", o.memory)
	}
	command := shell.Quern(o.binary, append(flags, o.extra...)...)
	command.Setup, command.Timeout = o.settings, o.timeout
	return command
}

// duckdb returns the command that runs DuckDB with as many threads as Quern has in all.
func (o *options) duckdb(tables string, flags ...string) shell.Command {
	threads := strconv.Itoa(o.threads * max(o.workers, 1))
	args := append([]string{"peer", "--tables", tables, "--threads", threads, "--memory", o.memory}, flags...)
	return shell.Command{Path: self(), Args: args, Timeout: o.timeout}
}

// describe returns the gist of an error, or with -v all of it.
func (o *options) describe(err error) string {
	if o.verbose {
		return err.Error()
	}
	gist, _, _ := strings.Cut(err.Error(), "\n")
	return gist
}

func self() string {
	path, _ := os.Executable()
	return cmp.Or(path, os.Args[0])
}
