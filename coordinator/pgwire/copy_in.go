package pgwire

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/pgcopy"
)

// A rowDecoder turns the data of a COPY FROM into batches.
type rowDecoder interface {
	Open(ctx context.Context, data io.Reader) error
	// Next lends some rows, or returns nil after the last.
	Next() (*vector.Batch, error)
	Close()
}

// copyIn runs COPY … FROM STDIN.
func (c *connection) copyIn(ctx context.Context, statement *coordinator.Statement) (tag string, err error) {
	input := statement.Input()
	decoder, err := newRowDecoder(input, statement.Zone())
	if err != nil {
		return "", err
	}
	response := &pgproto3.CopyInResponse{}
	if input.Format == "binary" {
		response.OverallFormat = pgproto3.BinaryFormat
	}
	response.ColumnFormatCodes = slices.Repeat([]uint16{uint16(response.OverallFormat)}, len(input.Fields))
	return statement.Load(ctx, func(ctx context.Context, emit coordinator.Emit) error {
		defer decoder.Close()
		c.send(response)
		if err := c.flush(); err != nil {
			return err
		}
		if err := decoder.Open(ctx, &copyData{c: c, ctx: ctx}); err != nil {
			return err
		}
		for {
			b, err := decoder.Next()
			if b == nil {
				return err
			}
			if err := emit(ctx, b); err != nil {
				return err
			}
		}
	})
}

func newRowDecoder(input *planner.Input, zone *time.Location) (rowDecoder, error) {
	table := &plan.Table{Name: input.Table.Name}
	if err := format.Declare(table, input.Fields); err != nil {
		return nil, err
	}
	switch name := cmp.Or(input.Format, "text"); {
	case name == "text", name == "csv":
		return pgcopy.NewDecoder(table, name == "csv", input.Options, zone)
	case name != "binary":
		return nil, sqlerr.Unsupported("COPY from the client in format %q", name).WithHint("The formats are text, csv and binary.")
	case len(input.Options) > 0:
		return nil, sqlerr.New(sqlerr.SyntaxError, "COPY takes no other option in the binary format")
	}
	return newTupleDecoder(table)
}

// copyData reads the bodies of CopyData messages, up to CopyDone.
type copyData struct {
	c    *connection
	ctx  context.Context
	rest []byte
	err  error
}

func (d *copyData) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		d.rest, d.err = d.receive()
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func (d *copyData) receive() ([]byte, error) {
	// The session is busy, so its own limits on idleness do not apply.
	f, err := d.c.nextFrame(d.ctx, d.c.server.config.IdleTimeout, sqlerr.IdleSessionTimeout)
	if err != nil {
		return nil, sqlerr.From(err)
	}
	switch f.kind {
	case 'd':
		return f.body, nil
	case 'c':
		return nil, io.EOF
	case 'f':
		return nil, sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", f.body[:max(len(f.body)-1, 0)])
	case 'H', 'S': // a client may send these before it knows that the statement is a COPY
		return nil, nil
	}
	err = sqlerr.New(sqlerr.ProtocolViolation, "unexpected message type %q during COPY from stdin", f.kind)
	d.c.end(err)
	return nil, err
}
