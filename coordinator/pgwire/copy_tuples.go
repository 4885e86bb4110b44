package pgwire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

const (
	binaryCopySignature = len("PGCOPY\n\xff\r\n\x00")
	// tupleBatchBytes ends a batch of long rows.
	tupleBatchBytes = 1 << 20
)

// A tupleDecoder reads the binary format of COPY.
type tupleDecoder struct {
	table *plan.Table
	rules []format.Rule
	// known has the PostgreSQL type of each column or, for an array, of its elements.
	known []catalog.PostgresType
	data  *bufio.Reader
	raw   []byte
	batch *vector.Batch
	// row counts those before the batch.
	row   int64
	ended bool
}

func newTupleDecoder(table *plan.Table) (d *tupleDecoder, err error) {
	d = &tupleDecoder{table: table, batch: &vector.Batch{}}
	for _, f := range table.Fields {
		oid, _, _ := catalog.DescribeType(f.Type)
		known, ok := catalog.FindType(oid)
		if !ok || known.Type.Kind == types.KindStruct {
			return nil, sqlerr.Unsupported("binary COPY into a column of type %s", f.Type)
		}
		d.known, d.batch.Columns = append(d.known, known), append(d.batch.Columns, vector.New(f.Type))
	}
	d.rules, err = format.RulesOf(table)
	return d, err
}

func (d *tupleDecoder) Open(_ context.Context, data io.Reader) error {
	d.data = bufio.NewReaderSize(data, flushBytes)
	header, err := d.read(len(binaryCopyHeader))
	if err != nil {
		return err
	}
	flags, extension := header[binaryCopySignature:], network.Uint32(header[binaryCopySignature+4:])
	if string(header[:binaryCopySignature]) != binaryCopyHeader[:binaryCopySignature] || network.Uint16(flags) != 0 {
		return sqlerr.New(sqlerr.BadFileFormat, "COPY file signature or flags not recognized")
	}
	_, err = io.CopyN(io.Discard, d.data, int64(extension))
	return cutShort(err)
}

// read lends the next n bytes.
func (d *tupleDecoder) read(n int) ([]byte, error) {
	d.raw = slices.Grow(d.raw[:0], n)[:n]
	_, err := io.ReadFull(d.data, d.raw)
	return d.raw, cutShort(err)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return sqlerr.New(sqlerr.BadFileFormat, "unexpected EOF in COPY data")
	}
	return err
}

func (d *tupleDecoder) Next() (*vector.Batch, error) {
	d.row += int64(d.batch.Rows)
	d.batch.Reset(0)
	for size := 0; d.batch.Rows < vector.MaxRows && size < tupleBatchBytes; d.batch.Rows++ {
		if more, err := d.startTuple(); err != nil {
			return nil, fmt.Errorf("COPY %s, line %d: %w", d.table.Name, d.row+int64(d.batch.Rows)+1, err)
		} else if !more {
			break
		}
		for i, column := range d.batch.Columns {
			value, err := d.value(i)
			if err != nil {
				return nil, d.errorAt(d.batch.Rows, i, err)
			}
			column.AppendValue(value)
			size += len(d.raw)
		}
	}
	for i, column := range d.batch.Columns {
		if row, err := d.rules[i].Check(column); err != nil {
			return nil, d.errorAt(row, i, err)
		}
	}
	if d.batch.Rows == 0 {
		return nil, nil
	}
	return d.batch, nil
}

func (d *tupleDecoder) errorAt(row, column int, cause error) error {
	return fmt.Errorf("COPY %s, line %d, column %q: %w", d.table.Name, d.row+int64(row)+1, d.table.Fields[column].Name, cause)
}

// startTuple reports whether there is another. Some clients send no trailer.
func (d *tupleDecoder) startTuple() (bool, error) {
	for {
		switch _, err := d.data.Peek(1); {
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case d.ended:
			return false, sqlerr.New(sqlerr.BadFileFormat, "received copy data after EOF marker")
		}
		raw, err := d.read(len(binaryCopyTrailer))
		if d.ended = string(raw) == binaryCopyTrailer; err != nil {
			return false, err
		} else if d.ended {
			continue
		}
		if count := int(network.Uint16(raw)); count != len(d.known) {
			return false, sqlerr.New(sqlerr.BadFileFormat, "row field count is %d, expected %d", count, len(d.known))
		}
		return true, nil
	}
}

func (d *tupleDecoder) value(column int) (types.Value, error) {
	raw, err := d.read(4)
	size := network.Uint32(raw)
	switch {
	case err != nil, size == nullLength:
		return types.Null, err
	case size > textfile.MaxRowBytes:
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "the value is longer than the limit of %d MiB", textfile.MaxRowBytes>>20)
	}
	if raw, err = d.read(int(size)); err != nil {
		return types.Null, err
	}
	decode, t := decodeScalar, d.table.Fields[column].Type
	if t.Kind == types.KindList {
		decode = decodeArray
	}
	p, err := decode(d.known[column], raw)
	if err != nil || p.Type.Equal(t) || t.Kind == types.KindList && p.Value.Str() == "" {
		return p.Value, err
	}
	convert, err := function.Converter(p.Type, t, function.Session{})
	if err != nil {
		return types.Null, err
	}
	return convert(p.Value)
}

func (d *tupleDecoder) Close() { d.batch.Release() }
