package spill

import (
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// maxPageBytes closes a page of long strings early, so that reading one back is cheap.
const maxPageBytes = 1 << 20

// A Buffer is a sequence of rows, in pages of up to vector.MaxRows that lie in
// memory until Spill moves them to a file. One goroutine writes it; afterwards any
// number may read it.
type Buffer struct {
	file   *File
	types  []types.Type
	pages  []page
	rows   int64
	sealed int64         // bytes of the pages in memory, other than open
	open   *vector.Batch // the last page, while it has room
	slice  *vector.Batch
}

type page struct {
	batch *vector.Batch // nil once spilled
	block Block
}

// NewBuffer returns an empty buffer that spills to file.
func NewBuffer(file *File, columns []types.Type) *Buffer { return &Buffer{file: file, types: columns} }

// Append copies a batch of any length.
func (b *Buffer) Append(src *vector.Batch) {
	b.rows += int64(src.Rows)
	for from := 0; from < src.Rows; {
		if b.open == nil {
			b.open = vector.NewBatch(b.types)
			b.pages = append(b.pages, page{batch: b.open})
		}
		part, n := src, min(src.Rows-from, vector.MaxRows-b.open.Rows)
		if n < src.Rows {
			if b.slice == nil {
				b.slice = vector.NewBatch(b.types)
			}
			part = b.slice
			part.Slice(src, from, n)
		}
		b.open.Append(part)
		// Growing by steps copies a page twice over. Its whole size is a small risk only if as
		// much is in memory already.
		if b.open.Rows == n && b.sealed > 0 {
			for _, column := range b.open.Columns {
				column.Reserve(vector.MaxRows)
			}
		}
		from += n
		if b.open.Rows == vector.MaxRows || b.open.Size() >= maxPageBytes {
			b.seal()
		}
	}
}

func (b *Buffer) seal() {
	if b.open != nil {
		b.sealed += b.open.Size()
		b.open = nil
	}
}

// Absorb moves the rows of other, which has the same file and columns, to the end of b.
func (b *Buffer) Absorb(other *Buffer) {
	b.seal()
	other.seal()
	b.pages = append(b.pages, other.pages...)
	b.rows += other.rows
	b.sealed += other.sealed
	other.pages, other.rows, other.sealed = nil, 0, 0
}

// Rows returns the number of rows.
func (b *Buffer) Rows() int64 { return b.rows }

// Pages returns the number of pages.
func (b *Buffer) Pages() int { return len(b.pages) }

// InMemory reports whether page i is in memory, where its strings stay until the next
// Spill or Release.
func (b *Buffer) InMemory(i int) bool { return b.pages[i].batch != nil }

// Size returns the bytes in memory.
func (b *Buffer) Size() int64 {
	if b.open == nil {
		return b.sealed
	}
	return b.sealed + b.open.Size()
}

// Spill moves every page to the file.
func (b *Buffer) Spill() error {
	b.seal()
	for i := len(b.pages) - 1; i >= 0 && b.sealed > 0; i-- {
		p := &b.pages[i]
		if p.batch == nil {
			continue
		}
		block, err := b.file.Write(p.batch)
		if err != nil {
			return err
		}
		b.sealed -= p.batch.Size()
		p.batch.Release()
		*p = page{block: block}
	}
	return nil
}

// Release drops every row.
func (b *Buffer) Release() {
	for _, p := range b.pages {
		if p.batch != nil {
			p.batch.Release()
		}
	}
	b.pages, b.open, b.rows, b.sealed = nil, nil, 0, 0
}

// A Reader reads the pages of buffers with the same columns, for one driver.
type Reader struct {
	loader Loader
	batch  *vector.Batch
}

// Page returns page i of b, lent until the next call.
func (r *Reader) Page(b *Buffer, i int) (*vector.Batch, error) {
	if r.batch == nil {
		r.batch = vector.NewBatch(b.types)
	}
	p := b.pages[i]
	if p.batch == nil {
		return r.batch, r.loader.Load(b.file, p.block, r.batch)
	}
	r.batch.Slice(p.batch, 0, p.batch.Rows) // a view of our own, as Flat changes a vector
	return r.batch, nil
}

// Close recycles the reader's memory.
func (r *Reader) Close() {
	r.loader.Close()
	if r.batch != nil {
		r.batch.Release()
	}
}
