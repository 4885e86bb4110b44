package parquet

import (
	"errors"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/encoding"
)

// A dictionary of more numbers than this is only lent, from a recycled buffer: few
// operators gain by remembering it, and fresh memory is slow.
const maxFrozenNumbers = 4096

// A dictionary is a decoded dictionary page. It is immutable.
type dictionary struct {
	// nullable shares the values of entries, and has a NULL after them.
	entries, nullable *vector.Vector
	size              int64
}

// len returns the number of entries, which is also the code of NULL.
func (d *dictionary) len() int { return d.entries.Len() }

// codesOf returns the codes of v, or nil unless d encodes it. d may be nil.
func (d *dictionary) codesOf(v *vector.Vector) []uint32 {
	if entries, codes := v.Dictionary(); d != nil && (entries == d.entries || entries == d.nullable) {
		return codes
	}
	return nil
}

func (c *chunkReader) readDictionary() error {
	if c.dictionary != nil {
		return errors.New("the chunk has two")
	}
	src, err := c.stored()
	if err != nil {
		return err
	}
	if src, err = c.decompress(src, int(c.page.Uncompressed), &c.inflated); err != nil {
		return err
	}
	if c.plain.src, err = c.asPlain(src); err != nil {
		return err
	}
	n, smallest := int(c.page.Values), c.leaf.width
	if smallest == 0 {
		smallest = 4
	}
	if n < 0 || n*smallest > len(c.plain.src) {
		return encoding.ErrShort
	}
	store, err := c.dictionaryStore(n)
	if err != nil {
		return err
	}
	values, err := c.plain.read(n, nil)
	if err != nil {
		return err
	}
	c.dictionary = newDictionary(values, store)
	if !c.lendsDictionary(n) {
		c.dictionary.entries.Freeze()
		c.dictionary.nullable.Freeze()
	}
	return nil
}

func (c *chunkReader) lendsDictionary(n int) bool {
	return !c.keep && n > maxFrozenNumbers && c.leaf.typ.Layout() != types.LayoutString
}

// dictionaryStore returns room for n entries and a NULL. A page of strings moves
// into the same allocation, so that whatever holds the views holds their bytes.
func (c *chunkReader) dictionaryStore(n int) ([]byte, error) {
	size := (n + 1) * c.leaf.typ.Layout().Width()
	switch {
	case c.lendsDictionary(n):
		return c.entries.resize(size)
	case size > maxPageBytes:
		return nil, tooLarge("a page", int64(size), maxPageBytes)
	case c.leaf.typ.Layout() != types.LayoutString:
		return make([]byte, size), nil
	}
	store := make([]byte, size+len(c.plain.src), size+len(c.plain.src)+padding)
	copy(store[size:], c.plain.src)
	c.plain.src = store[size:]
	return store, nil
}

// newDictionary copies flat values to the start of store.
func newDictionary(values *vector.Vector, store []byte) *dictionary {
	n, width := values.Len(), values.Layout().Width()
	copy(store, values.Raw())
	clear(store[n*width : (n+1)*width])
	valid := make(vector.Validity, vector.ValidityWords(n+1))
	for i := range valid {
		valid[i] = ^uint64(0)
	}
	valid.Clear(n)
	d := &dictionary{entries: vector.New(values.Type()), nullable: vector.New(values.Type())}
	borrow(d.entries, store[:n*width], width, nil)
	borrow(d.nullable, store[:(n+1)*width], width, valid)
	d.size = int64(len(store) + len(memory.Cast[byte](valid)))
	return d
}
