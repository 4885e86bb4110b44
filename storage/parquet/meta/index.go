package meta

// A ColumnIndex holds the statistics of each data page of a chunk.
type ColumnIndex struct {
	// AllNull marks the pages that have no bounds.
	AllNull  []bool
	Min, Max [][]byte
	// Nulls is empty if unknown.
	Nulls []int64
}

// DecodeColumnIndex decodes a column index, whose lists then have one length.
func DecodeColumnIndex(src []byte) (ColumnIndex, error) {
	var index ColumnIndex
	d := newDecoder(src)
	bound := func(b *[]byte, d *decoder) { *b = d.binary() }
	for id := range d.fields {
		switch id {
		case 1:
			index.AllNull = list(&d, 1, func(b *bool, d *decoder) { *b = d.int64() == wireTrue })
		case 2:
			index.Min = list(&d, 1, bound)
		case 3:
			index.Max = list(&d, 1, bound)
		case 5:
			index.Nulls = list(&d, 1, func(n *int64, d *decoder) { *n = d.int64() })
		default:
			d.skip()
		}
	}
	if n := len(index.AllNull); len(index.Min) != n || len(index.Max) != n || len(index.Nulls) != n && len(index.Nulls) != 0 {
		d.fail(ErrMalformed)
	}
	return index, d.err
}

// A Location says where a data page is, with its header, and which rows it starts at.
type Location struct {
	Extent
	FirstRow int64
}

// DecodeOffsetIndex returns the location of each data page of a chunk.
func DecodeOffsetIndex(src []byte) (pages []Location, err error) {
	d := newDecoder(src)
	for id := range d.fields {
		if id == 1 {
			pages = list(&d, 1, (*Location).decode)
		} else {
			d.skip()
		}
	}
	return pages, d.err
}

func (l *Location) decode(d *decoder) {
	for id := range d.fields {
		switch id {
		case 1:
			l.Offset = d.int64()
		case 2:
			l.Length = d.int32()
		case 3:
			l.FirstRow = d.int64()
		default:
			d.skip()
		}
	}
}

// DecodeBloom decodes the header of a Bloom filter, and returns its own size and
// that of the bits after it. bits is 0 unless they are uncompressed split blocks,
// hashed with XXH64.
func DecodeBloom(src []byte) (header, bits int, err error) {
	d := newDecoder(src)
	usual := 0
	for id := range d.fields {
		switch id {
		case 1:
			bits = int(d.int32())
		case 2, 3, 4:
			if d.member() == 1 {
				usual++
			}
		default:
			d.skip()
		}
	}
	if usual != 3 {
		bits = 0
	}
	return len(src) - len(d.src), bits, d.err
}
