package parquet

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/codec"
	"github.com/querndb/quern/storage/parquet/encoding"
	"github.com/querndb/quern/storage/parquet/meta"
)

const (
	// A page ends at either limit. Its rows are a multiple of a batch's.
	pageEntries = 8 * vector.MaxRows
	pageBytes   = 1 << 20

	// A chunk has a dictionary if its values come this often on average, and fit.
	minRepeats         = 5
	maxDictionaryBytes = 1 << 20
	// Every lookup reads the dictionary, so it may be no larger than a small page.
	maxLookupDictionaryBytes = 4 << 10
)

// A chunkEncoder turns the entries of one stored column into pages.
type chunkEncoder struct {
	codec meta.Codec
	// segment allows the encodings that our reader is quickest at, but some others lack.
	segment    bool
	lookupRows int

	// out is the file from the offset sent on.
	out  []byte
	sent int64

	// These describe the last chunk. If it is unbounded, index is of no use.
	chunk     meta.Chunk
	pages     []meta.Location
	index     meta.ColumnIndex
	unbounded bool
	summary   Chunk

	leaf *outputLeaf
	data leafData
	// present are the entries that are not NULL, and slice those of a page.
	present, gathered, slice *vector.Vector
	in                       meta.Encoding
	dictionary               dictionaryBuilder

	page, compressed []byte
	numbers          []uint32
}

func (e *chunkEncoder) offset() int64 { return e.sent + int64(len(e.out)) }

func (e *chunkEncoder) size() int64 {
	return int64(cap(e.out)+cap(e.page)+cap(e.compressed)+4*cap(e.numbers)) + e.dictionary.size()
}

// encode appends a chunk to e.out.
func (e *chunkEncoder) encode(l *outputLeaf, data leafData) error {
	entries, start := data.values.Len(), e.offset()
	e.startChunk(l, data)
	if err := checkIntervals(l, e.present); err != nil {
		return err
	}
	if e.chooseEncoding(); e.in == meta.RLEDictionary {
		e.summary.Values = e.dictionary.entries
		e.chunk.DictionaryOffset, e.chunk.Statistics.Distinct = start, int64(e.summary.Values.Len())
		e.page = appendPlain(e.page[:0], l, e.summary.Values)
		if err := e.addPage(meta.DictionaryPage, meta.Plain, e.summary.Values.Len()); err != nil {
			return err
		}
	}
	e.chunk.DataOffset = e.offset()
	for at := (mark{}); at.entry < entries; {
		end := e.pageEnd(at)
		if err := e.addDataPage(at, end); err != nil {
			return err
		}
		at = end
	}
	e.chunk.Compressed = e.offset() - start
	if s := &e.chunk.Statistics; !e.summary.Min.IsNull() {
		s.Min, s.Max, s.MaxExact = encodeBounds(l, data.values.Type(), e.summary.Min, e.summary.Max)
	}
	return nil
}

func (e *chunkEncoder) startChunk(l *outputLeaf, data leafData) {
	values, t := data.values, data.values.Type()
	e.leaf, e.data, e.present, e.gathered, e.slice = l, data, values, vector.New(t), vector.New(t)
	if valid := values.Validity(); valid != nil {
		e.numbers = e.numbers[:0]
		for i := range values.Len() {
			if valid.Bit(i) != 0 {
				e.numbers = append(e.numbers, uint32(i))
			}
		}
		e.gathered.Gather(values, e.numbers)
		e.present = e.gathered
	}
	nulls := int64(values.Len() - e.present.Len())
	e.chunk = meta.Chunk{Codec: e.codec, Values: int64(values.Len()), Encodings: 1 << meta.RLE, Statistics: meta.Statistics{Nulls: nulls}}
	e.summary = Chunk{Values: e.present, Min: types.Null, Max: types.Null, Nulls: nulls, Bytes: stringBytes(e.present)}
	e.pages, e.index, e.unbounded = e.pages[:0], meta.ColumnIndex{}, !l.ordered
}

// endChunk ends the loan of e.summary.
func (e *chunkEncoder) endChunk() {
	e.gathered.Release()
	e.dictionary.release()
}

func (e *chunkEncoder) chooseEncoding() {
	room := maxDictionaryBytes
	if e.lookupRows > 0 {
		room = maxLookupDictionaryBytes
	}
	switch {
	case e.dictionary.build(e.present, e.present.Len()/minRepeats, room):
		e.in = meta.RLEDictionary
	case e.segment && (e.leaf.Physical == meta.Int32 || e.leaf.Physical == meta.Int64):
		e.in = meta.DeltaBinaryPacked
	default:
		e.in = meta.Plain
	}
	if e.segment && e.in != meta.Plain {
		e.chunk.Codec = meta.Uncompressed // packed bits hardly shrink
	}
}

// A mark counts what comes before a place in a chunk.
type mark struct{ entry, value, row int }

// pageEnd returns the end of the page that starts at a place, which is the end of a row.
func (e *chunkEncoder) pageEnd(at mark) mark {
	limit, values := pageEntries, e.data.values
	if e.lookupRows > 0 {
		limit = min(e.lookupRows, limit)
	}
	end := at
	end.entry = min(at.entry+limit, values.Len())
	if values.Layout() == types.LayoutString && e.in == meta.Plain {
		size := 0
		for i, s := range vector.Values[vector.String](values)[at.entry:end.entry] {
			if size += s.Len(); size >= pageBytes {
				end.entry = at.entry + i + 1
				break
			}
		}
	}
	repetitions := e.data.repetitions
	for end.entry < len(repetitions) && repetitions[end.entry] > 0 {
		end.entry++
	}
	end.row += end.entry - at.entry
	for i := at.entry; i < min(end.entry, len(repetitions)); i++ {
		end.row -= int(min(repetitions[i], 1))
	}
	valid := values.Validity()
	end.value = end.entry - valid.CountNulls(end.entry)
	return end
}

func (e *chunkEncoder) addDataPage(at, end mark) error {
	e.slice.Slice(e.present, at.value, end.value-at.value)
	e.startPage(at, end)
	bounded := e.slice
	switch {
	case e.in == meta.RLEDictionary:
		codes, width := e.dictionary.codes[at.value:end.value], max(bits.Len(uint(e.dictionary.entries.Len()-1)), 1)
		e.page = encoding.AppendHybrid(append(e.page, byte(width)), codes, width)
		bounded = e.dictionary.used(codes)
	case e.in == meta.Plain:
		e.page = appendPlain(e.page, e.leaf, e.slice)
	case e.leaf.Physical == meta.Int32:
		e.page = encoding.AppendDeltas(e.page, vector.Values[int32](e.slice))
	default:
		e.page = encoding.AppendDeltas(e.page, vector.Values[int64](e.slice))
	}
	if e.leaf.ordered {
		e.addBounds(bounded, end.entry-at.entry-e.slice.Len())
	}
	start := e.offset()
	err := e.addPage(meta.DataPage, e.in, end.entry-at.entry)
	e.pages = append(e.pages, meta.Location{Extent: meta.Extent{Offset: start, Length: int32(e.offset() - start)}, FirstRow: int64(at.row)})
	return err
}

// startPage makes e.page the levels of some entries.
func (e *chunkEncoder) startPage(at, end mark) {
	e.page = e.page[:0]
	switch entries := end.entry - at.entry; {
	case e.data.definitions != nil:
		e.addLevels(e.data.repetitions[at.entry:end.entry], e.leaf.max.repetition)
		e.addLevels(e.data.definitions[at.entry:end.entry], e.leaf.max.definition)
	case end.value-at.value == entries:
		e.page = encoding.AppendRun(append(e.page, 0, 0, 0, 0), 1, entries, 1)
		binary.LittleEndian.PutUint32(e.page, uint32(len(e.page)-4))
	default:
		valid := e.data.values.Validity()
		e.numbers = e.numbers[:0]
		for i := at.entry; i < end.entry; i++ {
			e.numbers = append(e.numbers, uint32(valid.Bit(i)))
		}
		e.addLevels(e.numbers, 1)
	}
}

func (e *chunkEncoder) addLevels(levels []uint32, highest uint32) {
	if highest > 0 {
		at := len(e.page)
		e.page = encoding.AppendHybrid(append(e.page, 0, 0, 0, 0), levels, bits.Len32(highest))
		binary.LittleEndian.PutUint32(e.page[at:], uint32(len(e.page)-at-4))
	}
}

// addBounds enters a page, which has these values, in the index and the chunk's bounds.
func (e *chunkEncoder) addBounds(values *vector.Vector, nulls int) {
	t, s := values.Type(), &e.summary
	var encodedLow, encodedHigh []byte
	if low, high := boundsOf(values); !low.IsNull() {
		encodedLow, encodedHigh, _ = encodeBounds(e.leaf, t, low, high)
		if types.Compare(t, low, s.Min) < 0 {
			s.Min = kept(low)
		}
		if s.Max.IsNull() || types.Compare(t, high, s.Max) > 0 {
			s.Max = kept(high)
		}
	}
	e.unbounded = e.unbounded || values.Len() > 0 && encodedHigh == nil
	x := &e.index
	x.AllNull, x.Nulls = append(x.AllNull, values.Len() == 0), append(x.Nulls, int64(nulls))
	x.Min, x.Max = append(x.Min, encodedLow), append(x.Max, encodedHigh)
}

// kept returns a value that outlives the vector in which a short string lies.
func kept(v types.Value) types.Value {
	if s := v.Str(); s != "" && len(s) <= vector.InlineSize {
		return types.StringValue(strings.Clone(s))
	}
	return v
}

// addPage appends e.page, with its header.
func (e *chunkEncoder) addPage(kind meta.PageType, in meta.Encoding, values int) (err error) {
	if len(e.page) > maxPageBytes {
		return tooLarge("a page", int64(len(e.page)), maxPageBytes)
	}
	body := e.page
	if e.chunk.Codec != meta.Uncompressed {
		if e.compressed, err = codec.Compress(e.chunk.Codec, e.compressed, e.page); err != nil {
			return err
		}
		body = e.compressed
	}
	start := len(e.out)
	e.out = meta.AppendPage(e.out, &meta.Page{Type: kind, Encoding: in, Values: int32(values), Uncompressed: int32(len(e.page)), Compressed: int32(len(body))})
	e.chunk.Uncompressed += int64(len(e.out) - start + len(e.page))
	e.chunk.Encodings |= 1 << in
	e.out = append(e.out, body...)
	return nil
}
