package parquet

import (
	"encoding/binary"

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
	end := skipStrings(p.src, 0, n)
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

func (p *plainReader) readStrings(n int, rows []uint32) error {
	var end int
	if rows == nil {
		end = viewStrings(scratch(&p.views, n), p.src)
	} else {
		end = pickStrings(scratch(&p.views, len(rows)), p.src, rows, n)
	}
	if end > len(p.src) {
		return encoding.ErrShort
	}
	views, passed := p.views, p.src[:end]
	p.src = p.src[end:]
	if p.leaf.typ.Kind == types.KindDecimal {
		return wideDecimals(p.values, len(views), func(i int) []byte { return views[i].Bytes() })
	}
	vector.Borrow(p.values, views, nil)
	if p.leaf.typ.Kind == types.KindText && !isSparse(rows, n) && simd.ValidUTF8(passed) {
		return nil
	}
	return checkText(p.leaf.typ, views)
}

// The functions below walk over strings that each follow their length. They return
// where they stopped, which is past the end of src if it is too short.
//
// They overwrite each length with zeros. What they passed is then valid UTF-8
// exactly when every string in it is, which one fast call can check.

func viewStrings(dst []vector.String, src []byte) (end int) {
	for i := range dst {
		if end+4 > len(src) {
			return len(src) + 1
		}
		at := (*[16]byte)(src[end : end+16])
		end += 4 + int(binary.LittleEndian.Uint32(at[:]))
		dst[i] = vector.ViewPrefixed(at)
		binary.LittleEndian.PutUint32(at[:], 0)
	}
	return end
}

func skipStrings(src []byte, from, n int) (end int) {
	for end = from; n > 0; n-- {
		if end+4 > len(src) {
			return len(src) + 1
		}
		at := src[end : end+4]
		end += 4 + int(binary.LittleEndian.Uint32(at))
		binary.LittleEndian.PutUint32(at, 0)
	}
	return end
}

// pickStrings makes a view of every string up to the last of rows, and moves on in
// dst only past those that are wanted: a branch would be mispredicted.
func pickStrings(dst []vector.String, src []byte, rows []uint32, n int) (end int) {
	dst = dst[:len(rows)]
	row := uint32(0)
	for i := 0; i < len(rows); row++ {
		if end+4 > len(src) {
			return len(src) + 1
		}
		at := (*[16]byte)(src[end : end+16])
		end += 4 + int(binary.LittleEndian.Uint32(at[:]))
		dst[i] = vector.ViewPrefixed(at)
		binary.LittleEndian.PutUint32(at[:], 0)
		i += int((rows[i] - row - 1) >> 31)
	}
	return skipStrings(src, end, n-int(row))
}
