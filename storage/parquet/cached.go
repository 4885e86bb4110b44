package parquet

import (
	"math"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A decodedChunk is a field's values in one row group, as the cache holds them. It
// is immutable, and the collector frees it when its last reader has moved on.
type decodedChunk struct {
	rows int
	// values is frozen. It has a value for each row, or is a form of dictionary.
	values     *vector.Vector
	dictionary *dictionary
	codes      []byte // of codeBytes each, with padding
	codeBytes  int
}

// decodedSize estimates what a field's chunks would take in the cache.
func decodedSize(f *field, group *meta.RowGroup) int64 {
	const usualCodeBytes = 2
	if f.supplied != nil {
		return 0
	}
	first := &group.Chunks[f.leaves[0].index]
	perRow := int64(f.typ.Layout().Width())
	if !f.isNested() && (first.Uses(meta.RLEDictionary) || first.Uses(meta.PlainDictionary)) && first.Uncompressed < 4*group.Rows {
		perRow = usualCodeBytes
	}
	size := perRow * group.Rows
	if f.typ.Layout() == types.LayoutString {
		for _, l := range f.leaves {
			size += min(max(group.Chunks[l.index].Uncompressed, 0), math.MaxInt32)
		}
	}
	return size
}

// decodeChunk reads all the rows of pages. It returns nil if they take more than
// limit, or if any is damaged: a query should fail only on the rows that it reads.
func decodeChunk(pages source, t types.Type, rows int, limit int64) *decodedChunk {
	chunk := &decodedChunk{}
	for chunk.rows < rows {
		piece, err := pages.read(int64(chunk.rows), min(rows-chunk.rows, vector.MaxRows), nil)
		if err != nil {
			return nil
		}
		if chunk.rows == 0 {
			d, _, _ := pages.dictionaryAt(int64(piece.Len() - 1))
			chunk.start(t, d, rows)
		}
		if chunk.add(piece, rows); chunk.size() > limit {
			return nil
		}
	}
	if chunk.dictionary == nil {
		chunk.values.Freeze()
	}
	return chunk
}

func (c *decodedChunk) start(t types.Type, d *dictionary, rows int) {
	c.values, c.dictionary = vector.New(t), d
	switch {
	case d == nil:
		return
	case d.len() <= math.MaxUint8:
		c.codeBytes = 1
	case d.len() <= math.MaxUint16:
		c.codeBytes = 2
	default:
		c.codeBytes = 4
	}
	c.codes = make([]byte, rows*c.codeBytes+2*padding)
}

func (c *decodedChunk) add(piece *vector.Vector, rows int) {
	if codes := c.dictionary.codesOf(piece); codes != nil {
		c.values, _ = piece.Dictionary()
		switch dst := c.codes[c.rows*c.codeBytes:]; c.codeBytes {
		case 1:
			narrow(dst, codes)
		case 2:
			narrow(memory.Cast[uint16](dst), codes)
		default:
			copy(memory.Cast[uint32](dst), codes)
		}
	} else {
		if c.dictionary != nil {
			c.flatten()
		}
		c.values.Append(piece)
		c.values.Reserve(rows)
	}
	c.rows += piece.Len()
}

func narrow[T uint8 | uint16](dst []T, codes []uint32) {
	dst = dst[:len(codes)]
	for i, code := range codes {
		dst[i] = T(code)
	}
}

// flatten gives up on codes, when a page comes that does not use the dictionary.
func (c *decodedChunk) flatten() {
	earlier := newCachedColumn(c.values.Type())
	defer earlier.release()
	earlier.chunk = c
	flat := vector.New(c.values.Type())
	for row := 0; row < c.rows; row += vector.MaxRows {
		flat.Append(earlier.slice(row, min(c.rows-row, vector.MaxRows)))
	}
	*c = decodedChunk{rows: c.rows, values: flat}
}

func (c *decodedChunk) size() int64 {
	if c.dictionary != nil {
		return c.dictionary.size + int64(len(c.codes))
	}
	return c.values.Size()
}

// A cachedColumn lends the rows of a decodedChunk.
type cachedColumn struct {
	chunk  *decodedChunk
	out    *vector.Vector
	picker picker
	codes  []uint32
}

func newCachedColumn(t types.Type) *cachedColumn {
	return &cachedColumn{out: vector.New(t), picker: newPicker(t)}
}

func (c *cachedColumn) release() {
	c.out.Release()
	c.picker.release()
	memory.Free(c.codes)
}

func (c *cachedColumn) dictionaryAt(int64) (*dictionary, int64, error) {
	return c.chunk.dictionary, int64(c.chunk.rows), nil
}

func (c *cachedColumn) read(first int64, n int, rows []uint32) (*vector.Vector, error) {
	chunk := c.chunk
	switch {
	case rows == nil:
		return c.slice(int(first), n), nil
	case chunk.dictionary == nil || !isSparse(rows, n):
		return c.picker.pick(c.slice(int(first), n), rows), nil
	}
	codes, src, width := scratch(&c.codes, len(rows)), chunk.codes[int(first)*chunk.codeBytes:], 8*chunk.codeBytes
	for i, row := range rows {
		codes[i] = simd.UnpackOne(src, int(row)*width, width)
	}
	c.out.SetDictionary(chunk.values, codes)
	return c.out, nil
}

func (c *cachedColumn) slice(first, n int) *vector.Vector {
	chunk := c.chunk
	if chunk.dictionary == nil {
		c.out.Slice(chunk.values, first, n)
		return c.out
	}
	simd.Unpack(scratch(&c.codes, n), chunk.codes[first*chunk.codeBytes:], 0, 8*chunk.codeBytes, math.MaxUint32)
	c.out.SetDictionary(chunk.values, c.codes)
	return c.out
}
