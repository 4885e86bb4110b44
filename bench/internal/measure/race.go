// Package measure times engines against each other and reports the figures.
package measure

import (
	"context"
	"math"

	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

// An Engine is one named way to run a suite.
type Engine struct {
	Name    string
	Command shell.Command
	// DuckDB says that it takes that spelling of a query.
	DuckDB bool
}

// A Report holds the times of several engines on one suite. Ratios are the
// first engine's time over another's.
type Report struct {
	Suite   string    `json:"suite"`
	Runs    int       `json:"runs"`
	Engines []Usage   `json:"engines"`
	Queries []Timing  `json:"queries"`
	Against []Summary `json:"against"` // one for each engine after the first
}

// Usage is what one engine needed over the whole suite.
type Usage struct {
	Name      string   `json:"name"`
	Args      []string `json:"args"`
	TotalMs   float64  `json:"total_ms"`
	PeakBytes int64    `json:"peak_bytes"`
}

// A Timing is each engine's best time for one query, or else why there is none.
type Timing struct {
	Query  string    `json:"query"`
	Millis []float64 `json:"ms,omitempty"`
	Error  string    `json:"error,omitempty"`
}

// A Summary sums up the ratios against one engine, over the queries that passed.
type Summary struct {
	Engine     string  `json:"engine"`
	Geomean    float64 `json:"geomean"`
	Worst      float64 `json:"worst"`
	WorstQuery string  `json:"worst_query"`
}

// Race runs each query on every engine in turn, runs times over, so that a
// noisy moment hits all alike. Every run's answer is checked. Race calls
// progress after each query.
func Race(ctx context.Context, s *suite.Suite, engines []Engine, runs int, progress func(Timing)) (*Report, error) {
	r := &Report{Suite: s.Name(), Runs: runs}
	var sessions []*shell.Session
	for _, e := range engines {
		r.Engines = append(r.Engines, Usage{Name: e.Name, Args: e.Command.Args})
		sessions = append(sessions, e.Command.Open())
	}
	defer func() {
		for _, session := range sessions {
			session.Close()
		}
	}()
	for _, q := range s.Queries {
		timing := r.time(ctx, engines, sessions, q)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for i, session := range sessions {
			r.Engines[i].PeakBytes = max(r.Engines[i].PeakBytes, session.PeakMemory())
		}
		for i, ms := range timing.Millis {
			r.Engines[i].TotalMs += ms
		}
		r.Queries = append(r.Queries, timing)
		progress(timing)
	}
	for i := 1; i < len(engines); i++ {
		r.Against = append(r.Against, r.Compare(0, i))
	}
	return r, nil
}

func (r *Report) time(ctx context.Context, engines []Engine, sessions []*shell.Session, q suite.Query) Timing {
	best := make([]float64, len(sessions))
	for run := range r.Runs {
		for i, session := range sessions {
			sql := q.SQL
			if engines[i].DuckDB {
				sql = q.DuckSQL
			}
			result, err := session.Check(ctx, sql, q.Answer)
			if err != nil {
				return Timing{Query: q.Name, Error: r.Engines[i].Name + ": " + err.Error()}
			}
			if run == 0 || result.Millis < best[i] {
				best[i] = max(result.Millis, 0.001) // the timer's resolution
			}
		}
	}
	return Timing{Query: q.Name, Millis: best}
}

// Compare sums up the times of engine a over those of engine b.
func (r *Report) Compare(a, b int) Summary {
	s := Summary{Engine: r.Engines[b].Name}
	var logs, n float64
	for _, t := range r.Queries {
		if t.Error != "" {
			continue
		}
		ratio := t.Millis[a] / t.Millis[b]
		logs += math.Log(ratio)
		n++
		if ratio > s.Worst {
			s.Worst, s.WorstQuery = ratio, t.Query
		}
	}
	if n > 0 {
		s.Geomean = math.Exp(logs / n)
	}
	return s
}

// Failed counts the queries that some engine got wrong or did not finish.
func (r *Report) Failed() (n int) {
	for _, t := range r.Queries {
		if t.Error != "" {
			n++
		}
	}
	return n
}

// Growth returns the geometric mean of the first engine's times in r over its
// times in base, a report of the same queries on other data.
func (r *Report) Growth(base *Report) float64 {
	paired := &Report{Engines: make([]Usage, 2)}
	for i, t := range r.Queries {
		if before := base.Queries[i]; t.Error == "" && before.Error == "" {
			paired.Queries = append(paired.Queries, Timing{Millis: []float64{t.Millis[0], before.Millis[0]}})
		}
	}
	return paired.Compare(0, 1).Geomean
}
