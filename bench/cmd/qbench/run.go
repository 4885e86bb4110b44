package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/measure"
	"github.com/querndb/quern/bench/internal/suite"
)

// A timer runs races and keeps their reports.
type timer struct {
	*options
	runs              int
	jsonPath, svgPath string
	reports           []*measure.Report
}

func newTimer(command string) *timer {
	t := &timer{options: newOptions(command).withSuites().withQuern(5 * time.Minute)}
	t.flags.IntVar(&t.runs, "runs", 3, "runs of each query, of which the best counts")
	t.flags.StringVar(&t.jsonPath, "json", "", "write the figures to this `file`")
	t.flags.StringVar(&t.svgPath, "svg", "", "draw the ratios against DuckDB in this `file`")
	return t
}

func run(ctx context.Context, args []string) error {
	t := newTimer("run")
	against := t.flags.String("against", "duckdb", "comma-separated rivals: duckdb (on the same files), "+
		"duckdb-native (on its own storage), the path of another Quern binary, or none")
	if err := t.parse(args, standardSuites...); err != nil {
		return err
	}
	for _, name := range t.suites {
		s, err := t.open(ctx, name)
		if err != nil {
			return err
		}
		engines := []measure.Engine{{Name: "quern", Command: t.quern(s.Tables())}}
		for rival := range strings.SplitSeq(*against, ",") {
			if rival != "none" {
				engines = append(engines, t.rival(rival, s))
			}
		}
		if _, err := t.race(ctx, s, engines...); err != nil {
			return err
		}
	}
	return t.finish(t.reports)
}

func (o *options) rival(name string, s *suite.Suite) measure.Engine {
	switch name {
	case "duckdb":
		return measure.Engine{Name: name, Command: o.duckdb(s.Tables()), DuckDB: true}
	case "duckdb-native":
		return measure.Engine{Name: name, Command: o.duckdb(s.Tables(), "--load"), DuckDB: true}
	}
	command := o.quern(s.Tables())
	command.Path = name
	return measure.Engine{Name: name, Command: command}
}

// race times the engines and prints their table.
func (t *timer) race(ctx context.Context, s *suite.Suite, engines ...measure.Engine) (*measure.Report, error) {
	if t.runs < 1 {
		return nil, errors.New("--runs must be at least 1")
	}
	fmt.Println(measure.Header(engines))
	report, err := measure.Race(ctx, s, engines, t.runs, func(timing measure.Timing) {
		fmt.Println(timing)
		if t.verbose && timing.Error != "" {
			fmt.Println(timing.Error)
		}
	})
	if err != nil {
		return nil, err
	}
	fmt.Print(report.Footer(), "\n\n")
	t.reports = append(t.reports, report)
	return report, nil
}

// finish writes the files asked for, and reports any query that failed.
func (t *timer) finish(figures any) error {
	var errs []error
	if t.jsonPath != "" {
		text, err := json.MarshalIndent(figures, "", "  ")
		errs = append(errs, err, os.WriteFile(t.jsonPath, append(text, '\n'), 0o600))
	}
	failed := 0
	var charted []*measure.Report
	for _, r := range t.reports {
		failed += r.Failed()
		if len(r.Against) > 0 && strings.HasPrefix(r.Against[0].Engine, "duckdb") {
			charted = append(charted, r)
		}
	}
	if t.svgPath != "" {
		errs = append(errs, os.WriteFile(t.svgPath, measure.Chart(charted), 0o600))
	}
	return errors.Join(append(errs, failures(failed))...)
}

// peer runs DuckDB in a process of its own, so that its memory can be measured.
func peer(ctx context.Context, args []string) error {
	o := newOptions("peer")
	tables := o.flags.String("tables", "", "folder of Parquet tables")
	load := o.flags.Bool("load", false, "keep a database on disk, and first copy the tables into it")
	if err := o.parse(args); err != nil {
		return err
	}
	db, err := duck.Open(ctx, duck.Options{Threads: o.threads, Memory: o.memory, OnDisk: *load})
	if err != nil {
		return err
	}
	defer db.Close()
	define := db.Mount
	if *load {
		define = db.Load
	}
	if *tables != "" {
		if err := define(ctx, *tables); err != nil {
			return err
		}
	}
	return db.Serve(ctx, os.Stdin, os.Stdout, os.Stderr)
}

func echo(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("echo takes one address")
	}
	return measure.Echo(ctx, args[0])
}
