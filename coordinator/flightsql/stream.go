package flightsql

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	"github.com/apache/arrow/go/v15/arrow/ipc"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	// Batches are gathered into a record until it has recordBytes or recordRows, unless
	// they come slowly: one that arrives recordDelay after the last record goes at once.
	// Larger records cost a client less, up to gRPC's largest pooled buffer of 1 MiB.
	recordBytes = 896 << 10
	recordRows  = 1 << 17
	recordDelay = 50 * time.Millisecond
	// maxBatchBytes keeps a record of several rows under the 4 MiB that gRPC clients
	// accept by default.
	maxBatchBytes = 2 << 20
)

// A resultWriter turns a statement's batches into records.
type resultWriter struct {
	stream flight.FlightService_DoGetServer
	// schema is nil once it is sent.
	schema  *arrow.Schema
	columns []*arrayBuilder
	rows    int
	last    time.Time
}

// streamResult runs a statement no faster than the client reads. One without a result
// sends an empty schema that holds its tag.
func streamResult(ctx context.Context, statement *coordinator.Statement, stream flight.FlightService_DoGetServer) error {
	w := &resultWriter{stream: stream, schema: schemaOf(statement), columns: newArrayBuilders(statement.Columns), last: time.Now()}
	defer func() {
		for _, column := range w.columns {
			column.release()
		}
	}()
	tag, err := statement.Run(ctx, w.write)
	if err != nil {
		return err
	}
	if !statement.ReturnsRows {
		w.schema = tagSchema(tag)
	}
	return w.take()()
}

func (w *resultWriter) write(ctx context.Context, b *vector.Batch) error {
	if b.Rows > 1 && encodedSize(b) > maxBatchBytes {
		part, half := vector.NewBatch(b.Types()), b.Rows/2
		defer part.Release()
		part.Slice(b, 0, half)
		if err := w.write(ctx, part); err != nil {
			return err
		}
		part.Slice(b, half, b.Rows-half)
		return w.write(ctx, part)
	}
	size := 0
	for i, column := range w.columns {
		if err := column.append(b.Columns[i]); err != nil {
			return err
		}
		size += column.size()
	}
	if w.rows += b.Rows; size < recordBytes && w.rows < recordRows && time.Since(w.last) < recordDelay {
		return nil
	}
	// Nothing but the handler's return interrupts a send to a client that has stopped
	// reading, so the wait for one must be apart from it.
	send, sent := w.take(), make(chan error, 1)
	go func() { sent <- send() }()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take empties w, and returns the function that sends what it held.
func (w *resultWriter) take() (send func() error) {
	schema, record := w.schema, &recordMessage{rows: w.rows}
	for i := 0; i < len(w.columns) && w.rows > 0; i++ {
		w.columns[i].finish(record)
	}
	w.schema, w.rows, w.last = nil, 0, time.Now()
	return func() (err error) {
		if schema != nil {
			err = flight.NewRecordWriter(w.stream, ipc.WithSchema(schema)).Close()
		}
		if err == nil && record.rows > 0 {
			err = w.stream.SendMsg(record)
		}
		if err != nil {
			return sqlerr.New(sqlerr.ConnectionFailure, "could not send the result: %w", err)
		}
		return nil
	}
}

func encodedSize(b *vector.Batch) (size int) {
	for _, column := range b.Columns {
		if column.Type().Kind == types.KindDecimal {
			size += b.Rows * types.LayoutInt128.Width()
		} else if size += b.Rows * column.Layout().Width(); column.Layout() == types.LayoutString {
			size += stringBytes(vector.Values[vector.String](column.Flat()))
		}
	}
	return size
}
