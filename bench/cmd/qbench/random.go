package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/querndb/quern/bench/internal/randsql"
)

func random(ctx context.Context, args []string) error {
	o := newOptions("random").withQuern(10 * time.Second)
	first := o.flags.Uint64("seed", 1, "seed of the first query; the others follow it")
	count := o.flags.Uint64("n", 1000, "number of queries")
	tableSeed := o.flags.Uint64("table-seed", 1, "seed of the tables")
	rows := o.flags.Int("rows", randsql.DefaultRows, "rows in the largest table")
	dir := o.flags.String("tables", "", "write the tables to this `folder` and keep them (default temporary)")
	limit := o.flags.Int("max-failures", 10, "stop after this many disagreements")
	attempts := o.flags.Int("shrink", 200, "queries to try in shrinking each disagreement")
	if err := o.parse(args); err != nil {
		return err
	}
	if *dir == "" {
		scratch, err := os.MkdirTemp("", "qbench-random-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(scratch) }()
		*dir = scratch
	}
	tester, err := randsql.NewTester(ctx, *dir, *tableSeed, *rows, o.quern(*dir))
	if err != nil {
		return err
	}
	defer tester.Close()
	start := time.Now()
	for seed := *first; seed < *first+*count && tester.Tally.Disagreed < *limit; seed++ {
		d := tester.Try(ctx, seed, *attempts)
		if ctx.Err() != nil {
			break
		}
		switch {
		case d == nil:
		case !d.Excused:
			fmt.Printf("FAIL seed %d: %s\n  %s;\n", seed, o.describe(d.Err), d.SQL)
		case o.verbose:
			fmt.Printf("excused seed %d: %v\n  %s;\n", seed, d.Err, d.SQL)
		}
	}
	fmt.Printf("%v in %v\n", tester.Tally, time.Since(start).Round(time.Second))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if tester.Tally.Skipped > tester.Tally.Agreed/10 && tester.Tally.Disagreed == 0 {
		return errors.New("DuckDB answered too few queries for the run to count; -v says why")
	}
	return failures(tester.Tally.Disagreed)
}
