package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/bench/internal/measure"
)

// A figure is one measured ratio and the most that it should be.
type figure struct {
	Measure string  `json:"measure"`
	Value   float64 `json:"value"`
	AtMost  float64 `json:"at_most,omitempty"` // zero if it is only reported
}

// A survey collects the figures of the performance targets.
type survey struct {
	*timer
	small, large string // the two scales of TPC-H
	figures      []figure
}

var surveyParts = []string{"tpch", "tpcds", "web", "warm", "workers", "threads", "scale", "latency"}

func targets(ctx context.Context, args []string) error {
	v := &survey{timer: newTimer("targets")}
	v.flags.StringVar(&v.small, "tpch", "tpch-1", "the TPC-H suite")
	v.flags.StringVar(&v.large, "tpch-large", "tpch-10", "the TPC-H suite ten times as large")
	tpcds := v.flags.String("tpcds", "tpcds-1", "the TPC-DS suite")
	web := v.flags.String("web", "web-10", "the web-analytics suite")
	if err := v.parse(args, surveyParts...); err != nil {
		return err
	}
	parts := map[string]func(context.Context) error{
		"tpch":    func(ctx context.Context) error { return v.cold(ctx, v.small, 2) },
		"tpcds":   func(ctx context.Context) error { return v.cold(ctx, *tpcds, 3) },
		"web":     func(ctx context.Context) error { return v.cold(ctx, *web, 0) },
		"warm":    v.warm,
		"workers": v.splitWorkers,
		"threads": v.speedUp,
		"scale":   v.scale,
		"latency": v.latency,
	}
	for _, name := range v.suites {
		if parts[name] == nil {
			return fmt.Errorf("unknown target %q: want any of %s", name, strings.Join(surveyParts, ", "))
		}
	}
	var err error
	for _, name := range v.suites {
		if err = parts[name](ctx); err != nil {
			break // the figures so far are still worth printing
		}
	}
	v.print()
	if err != nil {
		return err
	}
	return v.finish(map[string]any{"figures": v.figures, "reports": v.reports})
}

func (v *survey) note(value, atMost float64, format string, args ...any) {
	v.figures = append(v.figures, figure{Measure: fmt.Sprintf(format, args...), Value: value, AtMost: atMost})
}

func (v *survey) print() {
	complete := !slices.ContainsFunc(v.reports, func(r *measure.Report) bool { return r.Failed() > 0 })
	for _, f := range v.figures {
		verdict := ""
		switch {
		case f.AtMost == 0:
		case f.Value > f.AtMost:
			verdict = fmt.Sprintf("MISSED, target %.2f", f.AtMost)
		case !complete:
			verdict = fmt.Sprintf("not judged as queries failed, target %.2f", f.AtMost)
		default:
			verdict = fmt.Sprintf("met, target %.2f", f.AtMost)
		}
		fmt.Printf("%-72s %6.2f  %s\n", f.Measure, f.Value, verdict)
	}
}

// A contender is an engine under settings that differ from the command line's.
type contender struct {
	name, engine     string // engine is as for --against, or empty for Quern
	threads, workers int
	cache            string
}

var (
	coldQuern  = contender{name: "quern", threads: 2, cache: "0"}
	coldDuckDB = contender{name: "duckdb", engine: "duckdb", threads: 2}
)

func (v *survey) contest(ctx context.Context, suiteName string, contenders ...contender) (*measure.Report, error) {
	s, err := v.open(ctx, suiteName)
	if err != nil {
		return nil, err
	}
	var engines []measure.Engine
	for _, c := range contenders {
		o := *v.options
		o.threads, o.workers, o.cache = c.threads, c.workers, c.cache
		command := o.quern(s.Tables())
		if c.engine != "" {
			command = o.rival(c.engine, s).Command
		}
		engines = append(engines, measure.Engine{Name: c.name, Command: command})
	}
	return v.race(ctx, s, engines...)
}

func (v *survey) cold(ctx context.Context, suiteName string, worstAtMost float64) error {
	r, err := v.contest(ctx, suiteName, coldQuern, coldDuckDB)
	if err != nil {
		return err
	}
	v.note(r.Against[0].Geomean, 1, "%s, no cache, over DuckDB", suiteName)
	v.note(r.Against[0].Worst, worstAtMost, "%s, worst query (%s)", suiteName, r.Against[0].WorstQuery)
	return nil
}

func (v *survey) warm(ctx context.Context) error {
	r, err := v.contest(ctx, v.small, contender{name: "warm quern", threads: 2, cache: "default"},
		coldDuckDB, contender{name: "duckdb-native", engine: "duckdb-native", threads: 2})
	if err != nil {
		return err
	}
	v.note(r.Against[0].Geomean, 0.5, "%s, warm cache, over DuckDB", v.small)
	v.note(r.Against[1].Geomean, 0, "%s, warm cache, over DuckDB on its own storage", v.small)
	return nil
}

func (v *survey) splitWorkers(ctx context.Context) error {
	r, err := v.contest(ctx, v.small, contender{name: "2 workers x 1", threads: 1, workers: 2, cache: "0"},
		contender{name: "1 worker x 2", threads: 2, workers: 1, cache: "0"})
	if err != nil {
		return err
	}
	v.note(r.Against[0].Geomean, 1.3, "two workers of one thread over one worker of two")
	return nil
}

func (v *survey) speedUp(ctx context.Context) error {
	r, err := v.contest(ctx, v.small, coldQuern, contender{name: "quern x 1", threads: 1, cache: "0"},
		coldDuckDB, contender{name: "duckdb x 1", engine: "duckdb", threads: 1})
	if err != nil {
		return err
	}
	ours, theirs := r.Compare(1, 0).Geomean, r.Compare(3, 2).Geomean
	v.note(theirs/ours, 1, "DuckDB's speed-up on two threads (%.2f) over Quern's (%.2f)", theirs, ours)
	return nil
}

func (v *survey) scale(ctx context.Context) error {
	small, err := v.contest(ctx, v.small, coldQuern)
	if err != nil {
		return err
	}
	if err := v.cold(ctx, v.large, 2); err != nil {
		return err
	}
	large := v.reports[len(v.reports)-1]
	v.note(large.Growth(small), 11, "%s over %s", v.large, v.small)
	v.note(float64(large.Engines[0].PeakBytes)/float64(max(large.Engines[1].PeakBytes, 1)), 1.5, "%s, peak memory over DuckDB's", v.large)
	return nil
}

func (v *survey) latency(ctx context.Context) error {
	query, trips, err := measure.Latency(ctx, v.binary, []string{self(), "echo"})
	if err != nil {
		return err
	}
	v.note(query/trips, 1, "tiny query on a cluster (%.2f ms) over 100 round trips (%.2f ms)", query, trips)
	return nil
}
