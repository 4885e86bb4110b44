package parquet

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A pageBounds is a chunk's decoded column index. It is immutable.
type pageBounds struct {
	pages []boundedPage
	// ascending says that all pages have bounds, and that neither ever falls.
	ascending bool
}

type boundedPage struct {
	rowRange
	expr.Bounds
}

// search appends the rows of those of some pages whose bounds pass the test. It rules out
// ascending pages by halves.
func (x *pageBounds) search(kept []rowRange, from, to int, test func(expr.Bounds) bool) []rowRange {
	if to-from > 1 {
		if x.ascending && !test(expr.Bounds{Min: x.pages[from].Min, Max: x.pages[to-1].Max, HasNulls: true}) {
			return kept
		}
		return x.search(x.search(kept, from, (from+to)/2, test), (from+to)/2, to, test)
	}
	switch page := &x.pages[from]; {
	case !test(page.Bounds):
	case len(kept) > 0 && kept[len(kept)-1].end == page.begin:
		kept[len(kept)-1].end = page.end
	default:
		kept = append(kept, page.rowRange)
	}
	return kept
}

// An indexPart tells the parts of a page index from each other, and from paths, in the cache.
type indexPart byte

const (
	offsetIndex indexPart = iota
	columnIndex
	smallDictionary
	indexParts // their number
)

// key names this part of the index of the chunk that has a chunkKey.
func (p indexPart) key(chunk string) string { return string(rune(p)) + chunk }

func indexKey(c *column, part indexPart) string {
	return part.key(chunkKey(c.group.footer, c.group.index, c.field))
}

// cachedIndex returns what load makes of one part of the chunk's page index.
func cachedIndex[T any](c *column, part indexPart, extent meta.Extent, load func(src []byte) (index T, cost int, err error)) (index T, err error) {
	f, key := c.group.footer, indexKey(c, part)
	if cached, ok := c.session.cache.metadata(key).(T); ok {
		return cached, nil
	}
	if size := int64(uint32(extent.Length)); size > maxIndexBytes {
		return index, tooLarge("the page index", size, maxIndexBytes)
	}
	src, cost := make([]byte, extent.Length), 0
	if err = c.session.read(src, extent.Offset); err == nil {
		index, cost, err = load(src)
	}
	if err != nil {
		return index, fmt.Errorf("page index: %w", err)
	}
	if f.version != "" {
		c.session.cache.putIndex(key, index, cost)
	}
	return index, nil
}

var errUncovered = errors.New("its pages do not cover the row group")

// pageLocations returns the chunk's data pages, of which there is at least one.
func (c *column) pageLocations() ([]meta.Location, error) {
	return cachedIndex(c, offsetIndex, c.group.Chunks[c.field.leaves[0].index].OffsetIndex, func(src []byte) ([]meta.Location, int, error) {
		pages, err := meta.DecodeOffsetIndex(src)
		if err != nil {
			return nil, 0, err
		}
		for i, page := range pages {
			if page.FirstRow > c.group.Rows || page.FirstRow < pages[max(i-1, 0)].FirstRow {
				return nil, 0, errUncovered
			}
		}
		if len(pages) == 0 || pages[0].FirstRow != 0 {
			return nil, 0, errUncovered
		}
		return pages, len(pages) * int(unsafe.Sizeof(pages[0])), nil
	})
}

func (c *column) pageBounds() (*pageBounds, error) {
	l := c.field.leaves[0]
	chunk := &c.group.Chunks[l.index]
	locations, err := c.pageLocations()
	if err != nil {
		return nil, err
	}
	return cachedIndex(c, columnIndex, chunk.ColumnIndex, func(src []byte) (*pageBounds, int, error) {
		index, err := meta.DecodeColumnIndex(src)
		if err != nil {
			return nil, 0, err
		}
		if len(index.AllNull) != len(locations) {
			return nil, 0, errUncovered
		}
		x, end := &pageBounds{pages: make([]boundedPage, len(locations)), ascending: true}, c.group.Rows
		for i, location := range slices.Backward(locations) {
			stats := meta.Statistics{Nulls: -1, NaNs: chunk.Statistics.NaNs}
			if len(index.Nulls) > 0 {
				stats.Nulls = index.Nulls[i]
			}
			// Some writers also mark a page that merely lacks bounds as all NULL.
			if !index.AllNull[i] {
				stats.Min, stats.Max = index.Min[i], index.Max[i]
			}
			page := &x.pages[i]
			*page, end = boundedPage{rowRange{location.FirstRow, end}, l.bounds(&stats, end-location.FirstRow)}, location.FirstRow
			next := &x.pages[min(i+1, len(x.pages)-1)]
			x.ascending = x.ascending && !page.Min.IsNull() && types.Compare(l.typ, page.Min, next.Min) <= 0 && types.Compare(l.typ, page.Max, next.Max) <= 0
		}
		return x, len(src) + len(x.pages)*int(unsafe.Sizeof(x.pages[0])), nil
	})
}
