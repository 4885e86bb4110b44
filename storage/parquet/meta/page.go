package meta

// Codec is how pages are compressed.
type Codec int32

// The codecs.
const (
	Uncompressed Codec = iota
	Snappy
	Gzip
	LZO
	Brotli
	LZ4 // in Hadoop's framing, or by older writers in none
	Zstd
	LZ4Raw
)

func (c Codec) String() string {
	return name("codec", int32(c), "UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "BROTLI", "LZ4", "ZSTD", "LZ4_RAW")
}

// Encoding is how values or levels are laid out in a page.
type Encoding int32

// The encodings.
const (
	Plain Encoding = iota
	_
	PlainDictionary
	RLE
	BitPacked
	DeltaBinaryPacked
	DeltaLengthByteArray
	DeltaByteArray
	RLEDictionary
	ByteStreamSplit
)

func (e Encoding) String() string {
	return name("encoding", int32(e), "PLAIN", "", "PLAIN_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED",
		"DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT")
}

// IsDictionary reports whether a data page in this encoding holds dictionary codes.
func (e Encoding) IsDictionary() bool { return e == PlainDictionary || e == RLEDictionary }

// PageType says what a page holds.
type PageType int32

// The page types.
const (
	DataPage PageType = iota
	IndexPage
	DictionaryPage
	DataPageV2
)

// A Page is the header of a page of any type.
type Page struct {
	Type                     PageType
	Uncompressed, Compressed int32
	CRC                      uint32
	HasCRC                   bool
	// Values counts NULLs too.
	Values   int32
	Encoding Encoding

	// A DataPage compresses its levels along with its values.
	DefinitionEncoding, RepetitionEncoding Encoding

	// A DataPageV2 starts with its levels, uncompressed. If Stored, so are its values.
	DefinitionBytes, RepetitionBytes int32
	Stored                           bool
}

// DecodePage decodes the page header that starts src, and returns its size.
func DecodePage(src []byte) (p Page, size int, err error) {
	d := newDecoder(src)
	p.Values = -1
	for id := range d.fields {
		switch id {
		case 1:
			p.Type = PageType(d.int32())
		case 2:
			p.Uncompressed = d.int32()
		case 3:
			p.Compressed = d.int32()
		case 4:
			if p.HasCRC = d.is(wireI32); p.HasCRC {
				p.CRC = uint32(d.int32())
			}
		case 5, 7:
			p.decodeV1(&d)
		case 8:
			p.decodeV2(&d)
		default:
			d.skip()
		}
	}
	return p, len(src) - len(d.src), d.err
}

// decodeV1 also reads a dictionary page's header, which starts in the same way.
func (p *Page) decodeV1(d *decoder) {
	for id := range d.fields {
		switch id {
		case 1:
			p.Values = d.int32()
		case 2:
			p.Encoding = Encoding(d.int32())
		case 3:
			p.DefinitionEncoding = Encoding(d.int32())
		case 4:
			p.RepetitionEncoding = Encoding(d.int32())
		default:
			d.skip()
		}
	}
}

func (p *Page) decodeV2(d *decoder) {
	for id := range d.fields {
		switch id {
		case 1:
			p.Values = d.int32()
		case 4:
			p.Encoding = Encoding(d.int32())
		case 5:
			p.DefinitionBytes = d.int32()
		case 6:
			p.RepetitionBytes = d.int32()
		case 7:
			p.Stored = !d.bool()
		default:
			d.skip()
		}
	}
}
