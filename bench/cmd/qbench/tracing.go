package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

// tracingTarget is the most that tracing should add to a suite's time, in percent.
const tracingTarget = 3

// tracing compares an engine that exports every span with one that exports none. It times
// whole passes over the suite, since spans leave in the background during later queries,
// and the best run of each query would hide that.
func tracing(ctx context.Context, args []string) error {
	o := newOptions("tracing").withSuites().withQuern(0)
	rounds := o.flags.Int("rounds", 15, "pairs of passes over the suite")
	if err := o.parse(args, "tpch-1"); err != nil {
		return err
	}
	if len(o.suites) != 1 || *rounds < 1 {
		return errors.New("tracing takes one suite, and at least one round")
	}
	s, err := o.open(ctx, o.suites[0])
	if err != nil {
		return err
	}
	var received atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body) // a broken request counts as far as it came
		received.Add(n)
	}))
	defer sink.Close()

	plain, traced := o.quern(s.Tables()), o.quern(s.Tables())
	plain.Env = []string{"OTEL_TRACES_EXPORTER=none"}
	// A short delay keeps one engine's exports out of the other's pass.
	traced.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + sink.URL, "OTEL_TRACES_SAMPLER=always_on", "OTEL_BSP_SCHEDULE_DELAY=100"}
	costs, err := tracingCosts(ctx, s, *rounds, plain, traced)
	if err != nil {
		return err
	}
	if received.Load() == 0 {
		return errors.New("no span was exported")
	}
	slices.Sort(costs)
	n := len(costs)
	fmt.Printf("tracing adds %+.1f%% (median of %d rounds; middle half %+.1f%% to %+.1f%%; target under %d%%), and exported %d KiB\n",
		costs[n/2], n, costs[n/4], costs[n-1-n/4], tracingTarget, received.Load()>>10)
	return nil
}

// tracingCosts returns each round's cost in percent, after one round to warm up. The
// engines take turns at going first.
func tracingCosts(ctx context.Context, s *suite.Suite, rounds int, plain, traced shell.Command) (costs []float64, err error) {
	sessions := [2]*shell.Session{plain.Open(), traced.Open()}
	defer sessions[0].Close()
	defer sessions[1].Close()
	for round := range rounds + 1 {
		var millis [2]float64
		for _, engine := range []int{round % 2, 1 - round%2} {
			for _, q := range s.Queries {
				result, err := sessions[engine].Check(ctx, q.SQL, q.Answer)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", q.Name, err)
				}
				millis[engine] += result.Millis
			}
		}
		if round > 0 {
			costs = append(costs, 100*(millis[1]/millis[0]-1))
			fmt.Printf("round %2d  %9.1f ms  %9.1f ms traced  %+5.1f%%\n", round, millis[0], millis[1], costs[round-1])
		}
	}
	return costs, nil
}
