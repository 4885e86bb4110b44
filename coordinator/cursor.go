package coordinator

import (
	"context"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// A Cursor hands out a statement's result as its reader asks for it. The statement
// runs at most one batch ahead. A Cursor serves one goroutine, and must be closed.
type Cursor struct {
	cancel context.CancelCauseFunc
	// batches is unbuffered, so a receive also says that the reader is done with the
	// batch before. That lets two copies take turns.
	batches chan *vector.Batch
	copies  [2]*vector.Batch

	// These are set before batches is closed.
	tag string
	err error
}

// Open starts the statement, which runs until it or ctx ends.
func (s *Statement) Open(ctx context.Context) *Cursor {
	c := &Cursor{batches: make(chan *vector.Batch)}
	ctx, c.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(c.batches)
		turn := 0
		c.tag, c.err = s.Run(ctx, func(ctx context.Context, b *vector.Batch) error {
			if b.Rows == 0 {
				return nil
			}
			if turn ^= 1; c.copies[turn] == nil {
				c.copies[turn] = vector.NewBatch(b.Types())
			}
			c.copies[turn].Reset(0)
			c.copies[turn].Append(b)
			select {
			case c.batches <- c.copies[turn]:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	}()
	return c
}

// Next lends a batch of flat vectors until the next call or Close. At the end it
// returns nil, and the statement's error.
func (c *Cursor) Next() (*vector.Batch, error) {
	if b, ok := <-c.batches; ok {
		return b, nil
	}
	return nil, c.err
}

// Tag returns the command tag, once Next has returned nil.
func (c *Cursor) Tag() string { return c.tag }

// Cancel makes the statement fail with cause. Any goroutine may call it.
func (c *Cursor) Cancel(cause error) { c.cancel(cause) }

// Close ends the statement, and waits for it.
func (c *Cursor) Close() {
	c.cancel(sqlerr.New(sqlerr.QueryCanceled, "the result was closed before its end"))
	for open := true; open; {
		_, open = <-c.batches
	}
	for i, b := range c.copies {
		if b != nil {
			b.Release()
			c.copies[i] = nil
		}
	}
}
