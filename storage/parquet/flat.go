package parquet

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sort"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A flatColumn decodes a scalar field from its pages.
type flatColumn struct {
	chunk         chunkReader
	rows, pageEnd int64
	row           int64 // where the page's streams stand
	loaded        bool
	// sawNulls keeps a chunk to one of its dictionary's two forms once it has needed NULL.
	sawNulls bool
	// locations, if set, lead straight to a page, past the headers of those before it.
	locations []meta.Location

	out                      *vector.Vector
	picker                   picker
	joiner                   joiner
	codes, packed, pieceRows []uint32
	valueRows                []uint32
	valid, chosenValid       []uint64
	spread                   []byte
}

func newFlatColumn(s *session, f *field) *flatColumn {
	c := &flatColumn{out: vector.New(f.typ), picker: newPicker(f.typ), joiner: newJoiner(s, f.typ)}
	c.chunk.init(s, f.leaves[0])
	return c
}

func (c *flatColumn) release() {
	c.chunk.release()
	c.out.Release()
	c.picker.release()
	c.joiner.release()
	for _, s := range [...][]uint32{c.codes, c.packed, c.pieceRows, c.valueRows} {
		memory.Free(s)
	}
	memory.Free(c.spread)
}

func (c *flatColumn) open(f *field, group *meta.RowGroup, keep bool) error {
	l := f.leaves[0]
	c.rows, c.pageEnd, c.row, c.loaded, c.locations = group.Rows, 0, 0, false, nil
	c.sawNulls = l.max.definition > 0 && group.Chunks[l.index].Statistics.Nulls > 0
	return c.chunk.open(l, group, keep)
}

// findPage moves to the page that holds row, without loading it.
func (c *flatColumn) findPage(row int64) error {
	for row >= c.pageEnd {
		if !c.loaded && c.row < c.pageEnd {
			c.chunk.session.pagesSkipped++
		}
		if len(c.locations) > 0 {
			if err := c.jump(row); err != nil {
				return err
			}
		}
		if err := c.chunk.nextPage(c.rows - c.pageEnd); err != nil {
			return err
		}
		c.row, c.loaded = c.pageEnd, false
		c.pageEnd += int64(c.chunk.page.Values)
	}
	return nil
}

// jump makes the page that holds row the next, and the only one to be fetched.
func (c *flatColumn) jump(row int64) error {
	if c.pageEnd == 0 && c.chunk.next < c.locations[0].Offset {
		if err := c.readLeadingDictionary(); err != nil {
			return err
		}
	}
	i := sort.Search(len(c.locations), func(i int) bool { return c.locations[i].FirstRow > row }) - 1
	if page := c.locations[max(i, 0)]; page.FirstRow >= c.pageEnd {
		c.chunk.next, c.chunk.wantedEnd, c.pageEnd = page.Offset, page.Offset+int64(page.Length), page.FirstRow
		return nil
	}
	return errors.New("the page index does not match the pages")
}

// readLeadingDictionary reads the page that comes before the first of c.locations.
func (c *flatColumn) readLeadingDictionary() error {
	c.chunk.wantedEnd = c.locations[0].Offset
	if err := c.chunk.advance(); err != nil {
		return err
	}
	if err := c.chunk.readDictionary(); err != nil {
		return fmt.Errorf("dictionary: %w", err)
	}
	return nil
}

func (c *flatColumn) dictionaryAt(row int64) (*dictionary, int64, error) {
	if err := c.findPage(row); err != nil || !c.chunk.encoded() {
		return nil, 0, err
	}
	return c.chunk.dictionary, c.pageEnd, nil
}

// seek stands the streams at row.
func (c *flatColumn) seek(row int64) error {
	if err := c.findPage(row); err != nil {
		return err
	}
	if !c.loaded {
		if err := c.chunk.load(); err != nil {
			return err
		}
		c.loaded = true
	}
	for c.row < row {
		values, err := c.readLevels(int(min(row-c.row, maxSpanRows)))
		if err == nil {
			err = c.chunk.skipValues(values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readLevels moves on n rows and counts their values. Unless all have one, c.valid says which.
func (c *flatColumn) readLevels(n int) (values int, err error) {
	c.row += int64(n)
	if c.chunk.leaf.max.definition == 0 || c.chunk.definitions.SkipOnes(n) {
		return n, nil
	}
	return c.chunk.definitions.ReadBits(scratch(&c.valid, n>>6+2), n)
}

func (c *flatColumn) read(first int64, n int, rows []uint32) (*vector.Vector, error) {
	wanted := n
	if rows != nil {
		wanted = len(rows)
	}
	c.joiner.reset()
	for row := first; ; {
		if rows != nil && first+int64(rows[0]) >= c.pageEnd {
			row = first + int64(rows[0])
		}
		if err := c.seek(row); err != nil {
			return nil, err
		}
		start, end := uint32(row-first), uint32(min(c.pageEnd-first, int64(n)))
		var piece []uint32
		if rows != nil {
			cut, _ := slices.BinarySearch(rows, end)
			piece, end, rows = rebase(&c.pieceRows, rows[:cut], start), rows[cut-1]+1, rows[cut:]
		}
		v, err := c.readPiece(int(end-start), piece)
		if err != nil || v.Len() == wanted {
			return v, err
		}
		if err := c.joiner.add(v, c.chunk.dictionary); err != nil || c.joiner.len() == wanted {
			return c.joiner.result(), err
		}
		row = c.row
	}
}

// readPiece is read within the loaded page.
func (c *flatColumn) readPiece(n int, rows []uint32) (*vector.Vector, error) {
	if len(rows) == n {
		rows = nil
	}
	values, err := c.readLevels(n)
	switch {
	case err != nil:
		return nil, err
	case values == n:
		return c.readValues(n, rows)
	case isSparse(rows, n):
		valueRows, valid := c.rank(rows)
		return c.readWithNulls(values, valueRows, len(rows), valid)
	}
	all, err := c.readWithNulls(values, nil, n, c.valid)
	if err != nil || rows == nil {
		return all, err
	}
	return c.picker.pick(all, rows), nil
}

func (c *flatColumn) readValues(n int, rows []uint32) (*vector.Vector, error) {
	if !c.chunk.encoded() {
		return c.chunk.plain.read(n, rows)
	}
	codes := scratch(&c.codes, n)
	if rows != nil {
		codes = codes[:len(rows)]
	}
	return c.encode(codes), c.chunk.readCodes(codes, n, rows)
}

func (c *flatColumn) encode(codes []uint32) *vector.Vector {
	if c.sawNulls {
		c.out.SetDictionary(c.chunk.dictionary.nullable, codes)
	} else {
		c.out.SetDictionary(c.chunk.dictionary.entries, codes)
	}
	return c.out
}

// rank returns where the given rows' values lie among those that c.valid marks,
// and which of the rows have one.
func (c *flatColumn) rank(rows []uint32) (valueRows []uint32, valid []uint64) {
	valueRows, valid = scratch(&c.valueRows, len(rows)), scratch(&c.chosenValid, len(rows)>>6+1)
	clear(valid)
	word, before, found := uint32(0), 0, 0
	for i, row := range rows {
		for ; word < row>>6; word++ {
			before += bits.OnesCount64(c.valid[word])
		}
		bit := c.valid[word] >> (row & 63) & 1
		valid[i>>6] |= bit << (i & 63)
		valueRows[found] = uint32(before + bits.OnesCount64(c.valid[word]&(1<<(row&63)-1)))
		found += int(bit)
	}
	return valueRows[:found], valid
}

// readWithNulls passes over some values, and spreads those at valueRows, or all,
// over the n rows of valid.
func (c *flatColumn) readWithNulls(values int, valueRows []uint32, n int, valid []uint64) (*vector.Vector, error) {
	if c.chunk.encoded() {
		packed := scratch(&c.packed, values)
		if valueRows != nil {
			packed = packed[:len(valueRows)]
		}
		if err := c.chunk.readCodes(packed, values, valueRows); err != nil {
			return nil, err
		}
		c.sawNulls = true
		simd.Spread(scratch(&c.codes, n), packed, valid, uint32(c.chunk.dictionary.len()))
		return c.encode(c.codes), nil
	}
	packed, err := c.chunk.plain.read(values, valueRows)
	if err != nil {
		return nil, err
	}
	packed = packed.Dense()
	width := packed.Layout().Width()
	dst, src := scratch(&c.spread, n*width), packed.Raw()
	switch width {
	case 1:
		simd.Spread(dst, src, valid, 0)
	case 4:
		simd.Spread(memory.Cast[int32](dst), memory.Cast[int32](src), valid, 0)
	case 8:
		simd.Spread(memory.Cast[int64](dst), memory.Cast[int64](src), valid, 0)
	default:
		simd.Spread(memory.Cast[types.Int128](dst), memory.Cast[types.Int128](src), valid, types.Int128{})
	}
	borrow(c.out, dst, width, valid[:vector.ValidityWords(n)])
	return c.out, nil
}
