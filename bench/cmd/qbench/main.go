// Command qbench makes benchmark data, checks Quern's answers against DuckDB's,
// and times the two.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

const usage = `Usage: qbench COMMAND [flags] [SUITE...] [-- more flags for "quern sql"]

  data     make suites: tpch-SCALE, tpcds-SCALE, web-MILLIONS (of rows)
  check    compare Quern's answers with DuckDB's
  run      check and time both engines, query by query
  targets  measure every performance target
  native   measure native tables: load, queries, commits, restart
  tracing  measure what exporting traces costs
  random   compare the engines on generated queries

"qbench COMMAND -h" lists the flags of a command.`

var commands = map[string]func(context.Context, []string) error{
	"data":    data,
	"check":   check,
	"run":     run,
	"targets": targets,
	"native":  native,
	"tracing": tracing,
	"random":  random,
	// These two are the child processes of the others.
	"peer": peer,
	"echo": echo,
}

func main() {
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands[os.Args[1]](ctx, os.Args[2:])
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "qbench:", err)
		os.Exit(1)
	}
}
