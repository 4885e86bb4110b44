package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/measure"
	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

var nativeParts = []string{"load", "queries", "commits", "restart"}

// A nativeSurvey collects the figures of native tables.
type nativeSurvey struct {
	survey
	suite *suite.Suite
	// files are the suite's tables, the largest last.
	files []string
	// dir is a data directory, which holds the suite if loaded is set.
	dir    string
	loaded bool
}

func native(ctx context.Context, args []string) (err error) {
	v := &nativeSurvey{survey: survey{timer: newTimer("native")}}
	name := v.flags.String("suite", "tpch-1", "the suite to load")
	span := v.flags.Duration("commit-for", 3*time.Second, "how long each count of commits takes")
	if err := v.parse(args, nativeParts...); err != nil {
		return err
	}
	parts := map[string]func(context.Context) error{
		"load": v.load, "queries": v.query, "restart": v.restart,
		"commits": func(ctx context.Context) error { return v.commits(ctx, *span) },
	}
	if slices.ContainsFunc(v.suites, func(part string) bool { return parts[part] == nil }) || v.runs < 1 {
		return fmt.Errorf("native takes at least one run, and any of %s", strings.Join(nativeParts, ", "))
	}
	if v.suite, err = v.open(ctx, *name); err != nil {
		return err
	}
	if v.files, err = bySize(v.suite.Tables()); err != nil {
		return err
	}
	if v.dir, err = os.MkdirTemp("", "qbench-native-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(v.dir) }()
	for _, part := range v.suites {
		if err = parts[part](ctx); err != nil {
			break // the figures so far are still worth printing
		}
	}
	v.print()
	return errors.Join(err, v.finish(map[string]any{"figures": v.figures, "reports": v.reports}))
}

// bySize lists the Parquet files in dir, the smallest first.
func bySize(dir string) ([]string, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("no Parquet file in %s", dir)
	}
	slices.SortFunc(paths, func(a, b string) int { return int(diskBytes(a) - diskBytes(b)) })
	return paths, nil
}

// diskBytes sums the files at or under path that it can see.
func diskBytes(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

func tableOf(path string) string { return strings.TrimSuffix(filepath.Base(path), ".parquet") }

// copies returns a statement for each table. form takes the table's name, and a query of its file.
func (v *nativeSurvey) copies(form string) (statements []string) {
	for _, path := range v.files {
		statements = append(statements, fmt.Sprintf(form, tableOf(path), "SELECT * FROM read_parquet("+duck.Quote(path)+")"))
	}
	return statements
}

// stored returns the command that runs Quern on the data directory, with no files as tables.
func (v *nativeSurvey) stored(cache string) shell.Command {
	o := *v.options
	o.cache, o.extra = cache, append([]string{"--data-dir", v.dir}, o.extra...)
	return o.quern("")
}

// A cost is what some statements took, in seconds.
type cost struct{ wall, cpu float64 }

func (c cost) least(other cost) cost { return cost{min(c.wall, other.wall), min(c.cpu, other.cpu)} }

// spend runs statements in a process of their own.
func spend(ctx context.Context, command shell.Command, statements []string) (c cost, err error) {
	session := command.Open()
	defer session.Close()
	for _, statement := range statements {
		result, err := session.Query(ctx, statement)
		if err != nil {
			return c, fmt.Errorf("%s: %w", statement, err)
		}
		c.wall += result.Millis / 1000
	}
	c.cpu = session.CPU().Seconds()
	return c, nil
}

// reload empties the data directory, and loads the suite into it.
func (v *nativeSurvey) reload(ctx context.Context) (cost, error) {
	if err := os.RemoveAll(v.dir); err != nil {
		return cost{}, err
	}
	v.loaded = true
	return spend(ctx, v.stored(v.cache), v.copies("CREATE TABLE %s AS %s"))
}

func (v *nativeSurvey) ensureLoaded(ctx context.Context) (err error) {
	if !v.loaded {
		_, err = v.reload(ctx)
	}
	return err
}

// load times both engines until the suite is on disk, in their own formats.
func (v *nativeSurvey) load(ctx context.Context) error {
	ours := cost{math.Inf(1), math.Inf(1)}
	theirs := ours
	for range v.runs {
		quern, err := v.reload(ctx)
		if err != nil {
			return err
		}
		duckdb, err := spend(ctx, v.duckdb("", "--load"), append(v.copies("CREATE TABLE %s AS %s"), "CHECKPOINT"))
		if err != nil {
			return err
		}
		fmt.Printf("load: quern %.2f s (%.2f s of CPU), duckdb %.2f s (%.2f s of CPU)\n", quern.wall, quern.cpu, duckdb.wall, duckdb.cpu)
		ours, theirs = ours.least(quern), theirs.least(duckdb)
	}
	name := v.suite.Name()
	v.note(ours.wall/theirs.wall, 1.5, "%s, load (%.2f s) over DuckDB's (%.2f s)", name, ours.wall, theirs.wall)
	if theirs.cpu > 0 {
		v.note(ours.cpu/theirs.cpu, 0, "%s, load's CPU time over DuckDB's", name)
	}
	v.note(float64(diskBytes(v.dir))/float64(diskBytes(v.suite.Tables())), 0, "%s, stored size over the Parquet files'", name)
	return nil
}

// query races native tables against the files that they were loaded from.
func (v *nativeSurvey) query(ctx context.Context) error {
	if err := v.ensureLoaded(ctx); err != nil {
		return err
	}
	// With a warm cache both read the same decoded columns, so that ratio is only reported.
	for i, cache := range []string{"0", "default"} {
		o := *v.options
		o.cache = cache
		r, err := v.race(ctx, v.suite, measure.Engine{Name: "native", Command: v.stored(cache)}, measure.Engine{Name: "parquet", Command: o.quern(v.suite.Tables())})
		if err != nil {
			return err
		}
		v.note(r.Against[0].Geomean, []float64{1, 0}[i], "%s, cache %s, native tables over Parquet", v.suite.Name(), cache)
	}
	return nil
}

func (v *nativeSurvey) commits(ctx context.Context, span time.Duration) error {
	writers := []int{1, 32}
	for _, workers := range []int{1, 3} {
		rates, err := measure.Commits(ctx, v.binary, workers, writers, span)
		if err != nil {
			return err
		}
		for i, rate := range rates {
			v.note(rate, 0, "commits per second, workers %d, writers %d", workers, writers[i])
		}
	}
	return nil
}

// restart compares starts on the suite with starts on ten copies of it.
func (v *nativeSurvey) restart(ctx context.Context) error {
	if err := v.ensureLoaded(ctx); err != nil {
		return err
	}
	once, err := v.start(ctx)
	if err != nil {
		return err
	}
	v.loaded = false
	if _, err := spend(ctx, v.stored(v.cache), slices.Repeat(v.copies("INSERT INTO %s %s"), 9)); err != nil {
		return err
	}
	tenfold, err := v.start(ctx)
	if err != nil {
		return err
	}
	v.note(tenfold/once, 2, "restart on ten times %s (%.0f ms) over once (%.0f ms)", v.suite.Name(), tenfold, once)
	return nil
}

// start returns the least milliseconds from a new process to a row of the largest table.
func (v *nativeSurvey) start(ctx context.Context) (float64, error) {
	const startsPerRun = 3
	least := math.Inf(1)
	for range startsPerRun * v.runs {
		session, begun := v.stored(v.cache).Open(), time.Now()
		result, err := session.Query(ctx, "SELECT * FROM "+tableOf(v.files[len(v.files)-1])+" LIMIT 1")
		least = min(least, time.Since(begun).Seconds()*1000)
		if session.Close(); err != nil {
			return 0, err
		} else if len(result.Rows) != 1 {
			return 0, errors.New("the table has no rows after a restart")
		}
	}
	return least, nil
}
