package ml

import (
	"math"
	"sort"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A cursor turns a result into TsBlocks. Its columns are the time, the series and, if it has
// windows, the place of each row's. It serves one call at a time.
type cursor struct {
	id      int64
	session *coordinator.Session
	rows    *coordinator.Cursor
	series  []series
	// windows is 0 if it has none, and place counts those that have been read.
	windows, place int

	// batch has been sent up to from. It is nil at the start and the end.
	batch *vector.Batch
	from  int

	// idle runs between calls, and is nil during one. cursors.mu guards it.
	idle *time.Timer
}

type size struct{ rows, bytes int }

func (c *cursor) header() (names, wire []string, places map[string]int32) {
	places = map[string]int32{}
	for i, s := range c.series {
		name := seriespath.Format(s.name.Schema, s.name.Name, s.Name)
		names, wire, places[name] = append(names, name), append(wire, wireTypes[s.sent().Kind]), int32(i)
	}
	return names, wire, places
}

// hasRow moves to the next batch if this one has been sent.
func (c *cursor) hasRow() (_ bool, err error) {
	if c.batch == nil || c.from == c.batch.Rows {
		c.from = 0
		c.batch, err = c.rows.Next()
	}
	return c.batch != nil, err
}

func (c *cursor) hasMore() (bool, error) {
	if c.windows > 0 {
		return c.place < c.windows, nil
	}
	return c.hasRow()
}

// page returns the next rows, or fewer if they fill pageBytes.
func (c *cursor) page(rows int) ([][]byte, error) {
	blocks, _, err := c.read(size{rows, pageBytes}, func() int { return c.batch.Rows - c.from })
	return blocks, err
}

// window returns the next window. An empty one has no block.
func (c *cursor) window() ([][]byte, size, error) {
	c.place++
	blocks, sent, err := c.read(size{math.MaxInt, windowBytes}, func() int {
		places := vector.Values[int64](c.batch.Columns[len(c.series)+1])[c.from:c.batch.Rows]
		return sort.Search(len(places), func(i int) bool { return places[i] > int64(c.place) })
	})
	if sent.bytes >= windowBytes {
		return nil, sent, sqlerr.New(sqlerr.ProgramLimitExceeded, "a window can have at most %d MiB", windowBytes>>20).WithHint("Read it with fetchTimeseries.")
	}
	return blocks, sent, err
}

// read makes blocks up to a limit, for as long as wanted counts some rows of the batch.
func (c *cursor) read(limit size, wanted func() int) (blocks [][]byte, sent size, err error) {
	for blocks = [][]byte{}; sent.rows < limit.rows && sent.bytes < limit.bytes; {
		if more, err := c.hasRow(); !more || wanted() == 0 {
			return blocks, sent, err
		}
		n := min(wanted(), limit.rows-sent.rows)
		block := c.block(n)
		blocks, sent, c.from = append(blocks, block), size{sent.rows + n, sent.bytes + len(block)}, c.from+n
	}
	return blocks, sent, nil
}

// block encodes the next n rows, with each time rounded down to milliseconds.
func (c *cursor) block(n int) []byte {
	all := &vector.Batch{Rows: c.batch.Rows, Columns: c.batch.Columns[1 : len(c.series)+1]}
	values, times := vector.NewBatch(all.Types()), vector.New(types.Int64)
	defer values.Release()
	defer times.Release()
	values.Slice(all, c.from, n)
	times.Reset(n)
	millis := vector.Values[int64](times)
	for i, micros := range vector.Values[int64](c.batch.Columns[0])[c.from : c.from+n] {
		millis[i] = time.UnixMicro(micros).UnixMilli()
	}
	builder := tsblock.NewBuilder(all.Types())
	builder.AppendTimed(times, values)
	block := builder.Finish()
	defer block.Free()
	return block.Bytes()
}

func (c *cursor) close() {
	if c.rows != nil {
		c.rows.Close()
	}
	c.session.Close()
}
