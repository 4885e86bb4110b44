package parquet

import (
	"cmp"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A source gives the values of one field in one row group. It only moves forward:
// no call names a row before the last that an earlier call named.
type source interface {
	// read lends the n rows from first on, or only those at the ascending offsets in
	// rows, which is nil or not empty. The result may borrow rows.
	read(first int64, n int, rows []uint32) (*vector.Vector, error)
	// dictionaryAt returns the dictionary that encodes row, and the rows after it at
	// least up to end, or nil. It decompresses no data page.
	dictionaryAt(row int64) (d *dictionary, end int64, err error)
}

// A pagedSource decodes a file's pages.
type pagedSource interface {
	source
	// open starts on a row group. If keep is set, dictionaries outlive the source.
	open(f *field, group *meta.RowGroup, keep bool) error
	release()
}

// A rowGroup is the one that a reader is in.
type rowGroup struct {
	*meta.RowGroup
	footer *footer
	index  int
	cache  *cache // nil if chunks are not to be cached
	// fill is false if the scan is too large for keeping its chunks to be of use.
	fill     bool
	isRemote bool
	// first is the number in the file of its first row.
	first int64
	// sparse says that few pages of a segment's group are wanted. They are found by the
	// page index, and read alone.
	sparse bool
}

// A column is one that a scan reads. It chooses between the cache and the file when
// its rows in a group are first asked for.
type column struct {
	plan.Column
	session *session
	group   *rowGroup
	field   *field

	source source // nil until chosen
	pages  pagedSource
	cached *cachedColumn
	given  *suppliedColumn

	// span holds all rows of the current span, once a filter has asked for them.
	span *vector.Vector
	// dictionary encodes the span's first row, and the rows up to encodedEnd.
	dictionary *dictionary
	encodedEnd int64
	picker     picker
}

// setField is called for each file, whose field has the column's type.
func (c *column) setField(f *field) {
	if c.pages != nil && f != c.field && f.isNested() {
		c.pages.release()
		c.pages = nil
	}
	c.field = f
}

func (c *column) startGroup() {
	c.source, c.span, c.dictionary, c.encodedEnd, c.cached.chunk = nil, nil, nil, 0, nil
}

func (c *column) release() {
	if c.pages != nil {
		c.pages.release()
	}
	if c.given != nil {
		c.given.out.Release()
	}
	c.cached.release()
	c.picker.release()
}

func (c *column) choose() error {
	if c.source != nil {
		return nil
	}
	if given := cmp.Or(c.field.supplied, c.constant()); given != nil {
		if c.given == nil {
			c.given = &suppliedColumn{out: vector.New(c.Type), group: c.group}
		}
		c.given.supplied, c.source = given, c.given
		return nil
	}
	if c.cached.chunk = c.fromCache(); c.cached.chunk != nil {
		c.source = c.cached
		return nil
	}
	err := c.openPages(false)
	if flat, ok := c.pages.(*flatColumn); ok && err == nil && c.group.sparse {
		if flat.locations, err = c.pageLocations(); err == nil {
			err = c.recallDictionary(flat)
		}
	}
	if err == nil {
		c.source = c.pages
	}
	return err
}

// constant returns the one integer that a sparse group's statistics allow, or nil.
func (c *column) constant() *supplied {
	if layout := c.Type.Layout(); !c.group.sparse || c.field.supplied != nil || layout != types.LayoutInt32 && layout != types.LayoutInt64 {
		return nil
	}
	if b := c.field.bounds(c.group.RowGroup); !b.HasNulls && !b.Min.IsNull() && b.Min == b.Max {
		return &supplied{value: b.Min}
	}
	return nil
}

// recallDictionary spares a lookup the reading of a small dictionary, which is cached with
// the page index.
func (c *column) recallDictionary(flat *flatColumn) error {
	size := flat.locations[0].Offset - flat.chunk.next
	if size <= 0 || size > maxLookupDictionaryBytes {
		return nil
	}
	key := indexKey(c, smallDictionary)
	d, cached := c.session.cache.metadata(key).(*dictionary)
	if !cached {
		flat.chunk.keep = true
		if err := flat.readLeadingDictionary(); err != nil {
			return err
		}
		d = flat.chunk.dictionary
		c.session.cache.putIndex(key, d, int(d.size)+dictionaryOverhead)
	}
	flat.chunk.dictionary, flat.chunk.next = d, flat.locations[0].Offset
	return nil
}

// dictionaryOverhead is about the bytes of a dictionary with no entries.
const dictionaryOverhead = 512

func (c *column) openPages(keep bool) error {
	switch {
	case c.pages != nil:
	case c.field.isNested():
		c.pages = newNestedColumn(c.session, c.field)
	default:
		c.pages = newFlatColumn(c.session, c.field)
	}
	return c.pages.open(c.field, c.group.RowGroup, keep)
}

// fromCache returns the decoded chunk if the cache has it or wants it, and otherwise nil.
func (c *column) fromCache() *decodedChunk {
	g := c.group
	if g.cache == nil {
		return nil
	}
	key := chunkKey(g.footer, g.index, c.field)
	if chunk := g.cache.chunk(key); chunk != nil {
		c.session.cacheHits++
		return chunk
	}
	if !g.fill || g.sparse || !g.cache.admits(key, decodedSize(c.field, g.RowGroup)) || c.openPages(true) != nil {
		return nil
	}
	chunk := decodeChunk(c.pages, c.Type, int(g.Rows), g.cache.budget/maxChunkShare)
	if chunk != nil {
		g.cache.putChunk(key, chunk)
	}
	return chunk
}

// read is source.read, with errors that name the place.
func (c *column) read(first int64, n int, rows []uint32) (*vector.Vector, error) {
	if err := c.choose(); err != nil {
		return nil, c.locate(err)
	}
	v, err := c.source.read(first, n, rows)
	return v, c.locate(err)
}

// findDictionary sets c.dictionary for a span that starts at first.
func (c *column) findDictionary(first int64) error {
	if c.span != nil || first < c.encodedEnd {
		return nil
	}
	err := c.choose()
	if err == nil {
		c.dictionary, c.encodedEnd, err = c.source.dictionaryAt(first)
	}
	return c.locate(err)
}

// loadSpan sets c.span.
func (c *column) loadSpan(s *span) (err error) {
	if err = c.findDictionary(s.first); err == nil && c.span == nil {
		c.span, err = c.read(s.first, s.n, nil)
	}
	return err
}

func (c *column) locate(err error) error {
	if err == nil {
		return nil
	}
	return located(err, "Parquet file %q, row group %d, column %q", c.group.footer.path, c.group.index, c.field.name)
}
