package meta

// A File is a footer.
type File struct {
	Schema    []Element
	RowGroups []RowGroup
	CreatedBy string
	// Orders says how the bounds of each column compare. Older files have none.
	Orders []Order
}

// Order is the ordering behind a column's Min and Max.
type Order int32

// The orders.
const (
	TypeOrder  Order = 1
	TotalOrder Order = 2 // of floats, as IEEE 754 defines it
)

// A RowGroup holds a chunk of each column.
type RowGroup struct {
	Chunks []Chunk
	Rows   int64
}

// An Extent is a range of a file's bytes. Offset is 0 if there is none.
type Extent struct {
	Offset int64
	Length int32
}

// A Chunk is one column's pages in one row group.
type Chunk struct {
	Codec Codec
	// Encodings has bit e set if Encoding e is listed.
	Encodings uint32
	// Values counts NULLs too.
	Values                       int64
	Compressed, Uncompressed     int64
	DataOffset, DictionaryOffset int64
	Statistics                   Statistics
	ColumnIndex, OffsetIndex     Extent
	BloomOffset                  int64
	// External and Encrypted mark chunks that cannot be read from this file as they are.
	External, Encrypted bool
}

// Statistics are what a writer recorded about some values. Bounds are in the
// PLAIN encoding, without a length, and nil if absent. Counts are negative if absent.
type Statistics struct {
	Min, Max              []byte
	Nulls, Distinct, NaNs int64
	// Legacy marks bounds from the older fields, which compare as signed values.
	Legacy bool
	// MaxExact is set if the writer says that Max was not shortened.
	MaxExact bool
}

// The fewest bytes in which a valid struct of each kind can be written.
const (
	minElementSize  = 3
	minRowGroupSize = 7
	minChunkSize    = 8
)

// DecodeFile decodes a footer.
func DecodeFile(src []byte) (*File, error) {
	f, d := new(File), newDecoder(src)
	for id := range d.fields {
		switch id {
		case 2:
			f.Schema = list(&d, minElementSize, (*Element).decode)
		case 4:
			f.RowGroups = list(&d, minRowGroupSize, (*RowGroup).decode)
		case 6:
			f.CreatedBy = string(d.binary())
		case 7:
			f.Orders = list(&d, 1, func(o *Order, d *decoder) { *o = Order(d.member()) })
		default:
			d.skip()
		}
	}
	return f, d.err
}

func (g *RowGroup) decode(d *decoder) {
	for id := range d.fields {
		switch id {
		case 1:
			g.Chunks = list(d, minChunkSize, (*Chunk).decode)
		case 3:
			g.Rows = d.int64()
		default:
			d.skip()
		}
	}
}

func (c *Chunk) decode(d *decoder) {
	c.Statistics = Statistics{Nulls: -1, Distinct: -1, NaNs: -1}
	for id := range d.fields {
		switch id {
		case 1:
			c.External = len(d.binary()) > 0
		case 3:
			c.decodeColumn(d)
		case 4:
			c.OffsetIndex.Offset = d.int64()
		case 5:
			c.OffsetIndex.Length = d.int32()
		case 6:
			c.ColumnIndex.Offset = d.int64()
		case 7:
			c.ColumnIndex.Length = d.int32()
		case 8, 9:
			c.Encrypted = true
			d.skip()
		default:
			d.skip()
		}
	}
}

func (c *Chunk) decodeColumn(d *decoder) {
	for id := range d.fields {
		switch id {
		case 2:
			list(d, 1, func(_ *struct{}, d *decoder) { c.Encodings |= 1 << uint32(d.int32()) })
		case 4:
			c.Codec = Codec(d.int32())
		case 5:
			c.Values = d.int64()
		case 6:
			c.Uncompressed = d.int64()
		case 7:
			c.Compressed = d.int64()
		case 9:
			c.DataOffset = d.int64()
		case 11:
			c.DictionaryOffset = d.int64()
		case 12:
			c.Statistics.decode(d)
		case 14:
			c.BloomOffset = d.int64()
		default:
			d.skip()
		}
	}
}

// Uses reports whether the chunk lists e among its encodings.
func (c *Chunk) Uses(e Encoding) bool { return c.Encodings>>uint32(e)&1 != 0 }

func (s *Statistics) decode(d *decoder) {
	var legacyMin, legacyMax []byte
	for id := range d.fields {
		switch id {
		case 1:
			legacyMax = d.binary()
		case 2:
			legacyMin = d.binary()
		case 3:
			s.Nulls = d.int64()
		case 4:
			s.Distinct = d.int64()
		case 5:
			s.Max = d.binary()
		case 6:
			s.Min = d.binary()
		case 7:
			s.MaxExact = d.bool()
		case 9:
			s.NaNs = d.int64()
		default:
			d.skip()
		}
	}
	if s.Min == nil && s.Max == nil {
		s.Min, s.Max, s.Legacy = legacyMin, legacyMax, true
	}
}
