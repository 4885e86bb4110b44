package parquet

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/encoding"
)

// A plainReader reads values in the PLAIN encoding.
type plainReader struct {
	leaf *leaf
	// src is what remains of a page. It has padding, and may be overwritten.
	src []byte

	values, chosen *vector.Vector
	views          []vector.String
	gathered       []byte
}

func (p *plainReader) init(l *leaf) {
	p.leaf, p.values, p.chosen = l, vector.New(l.typ), vector.New(l.typ)
}

func (p *plainReader) release() {
	p.values.Release()
	p.chosen.Release()
	memory.Free(p.views)
	memory.Free(p.gathered)
}

func (p *plainReader) skip(n int) (err error) {
	if p.leaf.width > 0 {
		_, err = p.take(n)
		return err
	}
	end := simd.SkipPrefixed(p.src, 0, n)
	if end > len(p.src) {
		return encoding.ErrShort
	}
	p.src = p.src[end:]
	return nil
}

// take passes over n values of a fixed width, and returns them.
func (p *plainReader) take(n int) ([]byte, error) {
	size := n * p.leaf.width
	if size > len(p.src) {
		return nil, encoding.ErrShort
	}
	taken := p.src[:size]
	p.src = p.src[size:]
	return taken, nil
}

// read passes over n values, and lends those at rows, or all if rows is nil. The
// result may borrow rows and the page.
func (p *plainReader) read(n int, rows []uint32) (*vector.Vector, error) {
	if p.leaf.width == 0 {
		return p.values, p.readStrings(n, rows)
	}
	src, err := p.take(n)
	if err != nil {
		return nil, err
	}
	if p.leaf.convert != nil && isSparse(rows, n) {
		src, rows = p.gather(src, rows), nil
	}
	if err := p.leaf.decodeFixed(p.values, src); err != nil || rows == nil {
		return p.values, err
	}
	p.chosen.Select(p.values, rows)
	return p.chosen, nil
}

func (p *plainReader) gather(src []byte, rows []uint32) []byte {
	width := p.leaf.width
	dst := scratch(&p.gathered, len(rows)*width)
	for i, row := range rows {
		copy(dst[i*width:(i+1)*width], src[int(row)*width:])
	}
	return dst
}

// viewStrings fills p.views, and returns where the n strings end.
func (p *plainReader) viewStrings(n int, rows []uint32) (end int) {
	if len(p.src) == 0 {
		p.views = p.views[:0]
		return n
	}
	if rows == nil {
		for views := scratch(&p.views, n); len(views) > 0 && end <= len(p.src); {
			step := min(len(views), maxSpanRows) // a dictionary may be longer
			end += simd.ViewPrefixed(memory.Cast[simd.StringView](views), p.src[end:], allRows(step))
			views = views[step:]
		}
	} else {
		end = simd.ViewPrefixed(memory.Cast[simd.StringView](scratch(&p.views, len(rows))), p.src, rows)
		end = simd.SkipPrefixed(p.src, end, n-rowsSpanned(rows))
	}
	return end
}

func (p *plainReader) readStrings(n int, rows []uint32) error {
	end := p.viewStrings(n, rows)
	if end > len(p.src) {
		return encoding.ErrShort
	}
	views, passed := p.views, p.src[:end]
	p.src = p.src[end:]
	if p.leaf.typ.Kind == types.KindDecimal {
		return wideDecimals(p.values, len(views), func(i int) []byte { return views[i].Bytes() })
	}
	vector.Borrow(p.values, views, nil)
	if p.leaf.checked || p.leaf.typ.Kind == types.KindText && !isSparse(rows, n) && simd.ValidUTF8(passed) {
		return nil
	}
	return checkText(p.leaf.typ, views)
}

// rowsSpanned counts the rows up to and including the last of rows.
func rowsSpanned(rows []uint32) int {
	if len(rows) == 0 {
		return 0
	}
	return int(rows[len(rows)-1]) + 1
}
