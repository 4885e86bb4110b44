package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/suite"
)

// standardSuites are the suites that data and run take when none is named.
var standardSuites = []string{"tpch-1", "tpcds-1", "web-10"}

func data(ctx context.Context, args []string) error {
	o := newOptions("data").withSuites()
	if err := o.parse(args, standardSuites...); err != nil {
		return err
	}
	for _, name := range o.suites {
		if err := suite.Generate(ctx, filepath.Join(o.data, name), duck.Options{Threads: o.threads, Memory: o.memory}); err != nil {
			return err
		}
		s, err := o.open(ctx, name)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d queries with their answers\n", s.Dir, len(s.Queries))
	}
	return nil
}

func check(ctx context.Context, args []string) error {
	o := newOptions("check").withSuites().withQuern(time.Minute)
	if err := o.parse(args, "tpch-1"); err != nil {
		return err
	}
	failed := 0
	for _, name := range o.suites {
		s, err := o.open(ctx, name)
		if err != nil {
			return err
		}
		failed += o.checkSuite(ctx, s)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return failures(failed)
}

func (o *options) checkSuite(ctx context.Context, s *suite.Suite) (failed int) {
	session := o.quern(s.Tables()).Open()
	defer session.Close()
	for _, q := range s.Queries {
		result, err := session.Check(ctx, q.SQL, q.Answer)
		switch {
		case ctx.Err() != nil:
			return failed
		case err != nil:
			failed++
			fmt.Printf("FAIL %s %s: %s\n", s.Name(), q.Name, o.describe(err))
		case o.verbose:
			fmt.Printf("ok   %s %s: %d rows, %.1f ms\n", s.Name(), q.Name, len(result.Rows), result.Millis)
		}
	}
	fmt.Printf("%s: %d of %d right\n", s.Name(), len(s.Queries)-failed, len(s.Queries))
	return failed
}

func failures(n int) error {
	if n == 0 {
		return nil
	}
	return fmt.Errorf("%d failed", n)
}
