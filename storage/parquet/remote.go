package parquet

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// tailBytes of a remote file are read at once, in the hope that they hold its footer.
const tailBytes = 64 << 10

// A tailedFile has its last bytes at hand.
type tailedFile struct {
	files.File
	tail []byte
}

func withTail(file files.File) (files.File, error) {
	tail := make([]byte, min(file.Size(), tailBytes))
	return tailedFile{file, tail}, readAt(file, tail, file.Size()-int64(len(tail)))
}

func (f tailedFile) ReadAt(p []byte, offset int64) (int, error) {
	if at := offset - (f.Size() - int64(len(f.tail))); at >= 0 && at+int64(len(p)) <= int64(len(f.tail)) {
		return copy(p, f.tail[at:]), nil
	}
	return f.File.ReadAt(p, offset)
}

// Needs returns the chunks that a reader of request would take from the file for a
// split: those that are neither cached nor ruled out by statistics and indexes. It
// blocks while it reads the footer and the indexes.
func (f *Format) Needs(ctx context.Context, request format.Request, split plan.Split) (needs format.Needs, err error) {
	// A failure may be that of another query's context, so Open finds out for itself.
	_, _, _ = f.loading.Do(fileKey(split.File.Path, split.File.Version), func() (any, error) { return f.footer(ctx, split.File) })
	if f.hasCached(request.Scan, split) {
		return needs, nil
	}
	request.Memory = nil // no page is read
	scout, err := f.NewReader(request)
	if err != nil {
		return needs, err
	}
	defer scout.Close(nil)
	r := scout.(*reader)
	for err = r.Open(ctx, split); err == nil && r.nextGroup < r.endGroup; {
		if err = r.startGroup(); len(r.ranges) > 0 {
			r.addNeeds(&needs)
		}
	}
	return needs, err
}

// hasCached reports whether the cache holds every chunk that scan reads in a split.
func (f *Format) hasCached(scan *plan.Scan, split plan.Split) bool {
	footer := f.cache.footer(split.File.Path, split.File.Version)
	if footer == nil || f.cache.chunks == nil {
		return false
	}
	fields, err := footer.resolve(scan)
	for i := split.Begin; i < split.End; i++ {
		group := rowGroup{footer: footer, index: int(i), cache: f.cache}
		if slices.ContainsFunc(fields, func(f *field) bool { return !group.isCached(f) }) {
			return false
		}
	}
	return err == nil
}

func (g *rowGroup) isCached(f *field) bool {
	return g.cache != nil && g.cache.chunk(chunkKey(g.footer, g.index, f)) != nil
}

// addNeeds adds the chunks of the group that has just been started.
func (r *reader) addNeeds(needs *format.Needs) {
	var tested []*column
	for _, s := range r.filters.steps {
		if s.keys != nil || s.condition != nil && !s.holds {
			tested = append(tested, s.columns...)
		}
	}
	for i := range r.columns {
		c, extents := &r.columns[i], &needs.Sure
		if len(tested) > 0 && !slices.Contains(tested, c) {
			if extents = &needs.Maybe; i >= len(r.out.Columns) {
				continue // only a filter that holds would read it
			}
		}
		if r.group.isCached(c.field) {
			continue
		}
		for _, l := range c.field.leaves {
			begin, end := r.group.footer.bounds(&r.group.Chunks[l.index])
			*extents = append(*extents, format.Extent{Begin: begin, End: end + usualHeaderBytes}) // as far as the pager reads
		}
	}
}
