package files

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// eachAlone is the most calls made on the caller's goroutine alone: for so few,
	// waking other threads takes longer than cached work does.
	eachAlone   = 4
	eachWorkers = 8
	// eachRemote is larger, as remote calls spend their time waiting.
	eachRemote = 32
)

// Each calls visit for 0 to n-1, several at a time, as for the files of a table.
// It stops at a failure, and returns that of the lowest number. near is a path like
// those that the calls reach.
func Each(ctx context.Context, near string, n int, visit func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if errs[i] = visitOne(ctx, i, visit); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	workers := 1
	if IsRemote(near) {
		workers = eachRemote
	} else if n > eachAlone {
		workers = eachWorkers
	}
	var helpers sync.WaitGroup
	for range min(n, workers) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return cmp.Or(errs...)
}

// visitOne turns a panic into an error: the query's own recovery cannot see it here.
func visitOne(ctx context.Context, i int, visit func(int) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.Internal, "internal error while reading a file: %v", cause)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return visit(i)
}
