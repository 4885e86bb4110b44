package exchange

import (
	"context"
	"errors"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
)

// A reader takes blocks from some of an inlet's feeds, and decodes them on its
// driver's thread.
type reader struct {
	inlet *inlet
	feeds []*feed

	block   *block
	decoder *tsblock.Reader // for a block from another process
	slice   *vector.Batch   // for one from this
	offset  int
}

func (r *reader) Next() (*vector.Batch, error) {
	for {
		if batch := r.nextOfBlock(); batch != nil {
			return batch, nil
		}
		var err error
		if r.block, err = r.inlet.take(r.feeds, r.block); r.block == nil {
			if err == nil && r.decoder != nil {
				r.decoder.Release()
			}
			return nil, err
		}
		if err := r.open(); err != nil {
			return nil, err
		}
	}
}

func (r *reader) open() error {
	if r.block.batch != nil {
		if r.offset = 0; r.slice == nil {
			r.slice = vector.NewBatch(r.inlet.columns)
		}
		return nil
	}
	if r.decoder == nil {
		r.decoder = tsblock.NewReader(r.inlet.columns)
	}
	return r.decoder.Open(r.block.received)
}

func (r *reader) nextOfBlock() *vector.Batch {
	switch {
	case r.block == nil:
		return nil
	case r.block.batch == nil:
		return r.decoder.Next()
	case r.offset == r.block.batch.Rows:
		return nil
	}
	r.slice.Slice(r.block.batch, r.offset, min(vector.MaxRows, r.block.batch.Rows-r.offset))
	r.offset += r.slice.Rows
	return r.slice
}

// A Result reads a query's rows at the coordinator, for one goroutine.
type Result struct {
	endpoint *Endpoint
	reader   cluster.BlockReader
}

// OpenResult starts to receive at the Result of a cluster.Layout. account may be nil.
func (m *Manager) OpenResult(result *cluster.Instance, account *memory.Account) (*Result, error) {
	e, err := m.Open(result, account, func(error) {})
	if err != nil {
		return nil, err
	}
	return &Result{endpoint: e, reader: e.Inlet(plan.ResultExchange).NewReader(cluster.AnySender)}, nil
}

// Next waits for rows and lends them. It returns nil after the last, and the cause of
// ctx when that ends. A failed sender says nothing: its report must cancel ctx.
func (r *Result) Next(ctx context.Context) (*vector.Batch, error) {
	for ctx.Err() == nil {
		batch, err := r.reader.Next()
		blocked, ok := errors.AsType[*wait.Blocked](err)
		if !ok {
			return batch, err
		}
		select {
		case <-blocked.Ready():
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// Close frees everything, and tells the senders that no more is wanted.
func (r *Result) Close() { r.endpoint.Close(nil) }
