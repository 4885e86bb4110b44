package parquet

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/parquet/encoding"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A chunkReader goes through the data pages of one chunk. Each is either passed
// over, or loaded as streams of levels and of values.
type chunkReader struct {
	pager
	leaf *leaf
	// keep asks for a dictionary that outlives the reader.
	keep       bool
	dictionary *dictionary // nil until its page is met

	repetitions, definitions encoding.Hybrid
	// The values are codes if the page is encoded, and otherwise plain.
	codes encoding.Hybrid
	plain plainReader

	inflated, rewritten, entries buffer
	lengths                      [2]buffer
	unpacked                     []uint32
}

func (c *chunkReader) init(s *session, l *leaf) {
	c.session, c.leaf = s, l
	c.plain.init(l)
	for _, b := range c.buffers() {
		b.session = s
	}
}

func (c *chunkReader) buffers() [6]*buffer {
	return [...]*buffer{&c.input, &c.inflated, &c.rewritten, &c.entries, &c.lengths[0], &c.lengths[1]}
}

func (c *chunkReader) release() {
	for _, b := range c.buffers() {
		b.release()
	}
	c.plain.release()
	memory.Free(c.unpacked)
}

func (c *chunkReader) open(l *leaf, group *meta.RowGroup, keep bool) error {
	chunk := &group.Chunks[l.index]
	switch {
	case chunk.Encrypted:
		return sqlerr.Unsupported("encryption")
	case chunk.External:
		return sqlerr.Unsupported("a column stored in another file")
	}
	c.leaf, c.plain.leaf, c.keep, c.dictionary = l, l, keep, nil
	c.pager.open(chunk)
	return nil
}

// nextPage moves to the next data page, which may have at most left values, and
// decodes a dictionary on the way.
func (c *chunkReader) nextPage(left int64) error {
	for {
		if err := c.advance(); err != nil {
			return err
		}
		switch c.page.Type {
		case meta.DictionaryPage:
			if err := c.readDictionary(); err != nil {
				return fmt.Errorf("dictionary: %w", err)
			}
		case meta.DataPage, meta.DataPageV2:
			if c.page.Values < 0 || int64(c.page.Values) > left {
				return fmt.Errorf("a page claims %d values, where at most %d remain", c.page.Values, left)
			}
			return nil
		case meta.IndexPage:
		default:
			return sqlerr.Unsupported("page type %d", c.page.Type)
		}
	}
}

// encoded reports whether the page holds dictionary codes.
func (c *chunkReader) encoded() bool { return c.page.Encoding.IsDictionary() && c.dictionary != nil }

// load decompresses the data page and starts its streams.
func (c *chunkReader) load() error {
	src, err := c.stored()
	switch {
	case err != nil:
	case c.page.Type == meta.DataPage:
		src, err = c.loadLevelsV1(src)
	default:
		src, err = c.loadLevelsV2(src)
	}
	if err != nil {
		return err
	}
	if !c.encoded() {
		c.plain.src, err = c.asPlain(src)
		return err
	}
	width := 0
	if len(src) > 0 {
		width, src = int(src[0]), src[1:]
	}
	if width > 32 {
		return encoding.ErrMalformed
	}
	c.codes = encoding.NewHybrid(src, width, uint32(c.dictionary.len()))
	return nil
}

func levelStream(src []byte, highest uint32) encoding.Hybrid {
	return encoding.NewHybrid(src, bits.Len32(highest), highest+1)
}

func (c *chunkReader) loadLevelsV1(stored []byte) (values []byte, err error) {
	src, err := c.decompress(stored, int(c.page.Uncompressed), &c.inflated)
	if err != nil {
		return nil, err
	}
	if c.repetitions, src, err = c.cutLevels(src, c.page.RepetitionEncoding, c.leaf.max.repetition); err != nil {
		return nil, err
	}
	c.definitions, src, err = c.cutLevels(src, c.page.DefinitionEncoding, c.leaf.max.definition)
	return src, err
}

func (c *chunkReader) cutLevels(src []byte, in meta.Encoding, highest uint32) (_ encoding.Hybrid, rest []byte, err error) {
	var runs []byte
	switch {
	case highest == 0:
		rest = src
	case in == meta.RLE:
		runs, rest, err = encoding.CutPrefixed(src)
	case in == meta.BitPacked:
		runs, rest, err = encoding.FromBitPacked(src, int(c.page.Values), bits.Len32(highest))
	default:
		err = sqlerr.Unsupported("%s for levels", in)
	}
	return levelStream(runs, highest), rest, err
}

func (c *chunkReader) loadLevelsV2(stored []byte) (values []byte, err error) {
	middle := int(c.page.RepetitionBytes)
	end := middle + int(c.page.DefinitionBytes)
	if middle < 0 || end < middle || end > len(stored) || end > int(c.page.Uncompressed) {
		return nil, errors.New("a page's levels do not fit in it")
	}
	c.repetitions = levelStream(stored[:middle], c.leaf.max.repetition)
	c.definitions = levelStream(stored[middle:end], c.leaf.max.definition)
	if c.page.Stored {
		return stored[end:], nil
	}
	return c.decompress(stored[end:], int(c.page.Uncompressed)-end, &c.inflated)
}

// asPlain returns the page's values in the PLAIN encoding, with booleans as bytes.
func (c *chunkReader) asPlain(src []byte) ([]byte, error) {
	in, physical, width := c.page.Encoding, c.leaf.Physical, c.leaf.width
	most, alloc := int(c.page.Values), c.rewritten.resize
	switch {
	case len(src) == 0: // all NULL
		return nil, nil
	case physical == meta.Boolean && (in == meta.Plain || in == meta.PlainDictionary && c.page.Type == meta.DictionaryPage):
		return encoding.PlainBooleans(src, most, alloc)
	case physical == meta.Boolean && in == meta.RLE:
		return encoding.RLEBooleans(src, most, alloc)
	case in == meta.Plain, in == meta.PlainDictionary && c.page.Type == meta.DictionaryPage:
		return src, nil
	case in.IsDictionary():
		return nil, nil // with no dictionary, only NULLs can be read
	case in == meta.DeltaBinaryPacked && (physical == meta.Int32 || physical == meta.Int64):
		return encoding.DeltaBinaryPacked(src, width, most, alloc)
	case in == meta.DeltaLengthByteArray && physical == meta.ByteArray:
		return encoding.DeltaLengthByteArray(src, most, alloc, c.lengths[0].resize)
	case in == meta.DeltaByteArray && c.leaf.isBinary():
		return encoding.DeltaByteArray(src, width, most, alloc, [2]encoding.Allocator{c.lengths[0].resize, c.lengths[1].resize})
	case in == meta.ByteStreamSplit && physical != meta.Boolean && width > 0:
		return encoding.ByteStreamSplit(src, width, alloc)
	}
	return nil, sqlerr.Unsupported("%s for %s values", in, physical)
}

// skipValues passes over n values of the loaded page.
func (c *chunkReader) skipValues(n int) error {
	if c.encoded() {
		return c.codes.Skip(n)
	}
	return c.plain.skip(n)
}

// readCodes passes over n codes, and fills dst with those at rows, or with all if rows is nil.
func (c *chunkReader) readCodes(dst []uint32, n int, rows []uint32) error {
	switch {
	case rows == nil:
		return c.codes.Read(dst)
	case isSparse(rows, n):
		return c.codes.Pick(dst, rows, n)
	}
	if err := c.codes.Read(scratch(&c.unpacked, n)); err != nil {
		return err
	}
	simd.Pick(dst, c.unpacked, rows)
	return nil
}

// isSparse reports whether so few of n rows are chosen that finding each costs less
// than decoding all.
func isSparse(rows []uint32, n int) bool { return rows != nil && len(rows) < n/16 }
