package native

import (
	"encoding/binary"
	"math"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet"
)

// A segment's Summary is a version, then for each field its FieldID, its NULLs, the bytes
// of its strings, and its two bounds and its sketch, each after its length.
const summaryVersion = 1

// A census sums up a field, over a segment or a table.
type census struct {
	// min and max are NULL if unknown. They leave out NaN.
	min, max     types.Value
	nulls, bytes int64
	distinct     sketch
}

func newCensus() census { return census{min: types.Null, max: types.Null} }

// widen makes the bounds cover two others, which are both NULL or neither.
func (c *census) widen(t types.Type, low, high types.Value) {
	if low.IsNull() {
		return
	}
	if types.Compare(t, low, c.min) < 0 {
		c.min = owned(low)
	}
	if c.max.IsNull() || types.Compare(t, high, c.max) > 0 {
		c.max = owned(high)
	}
}

func owned(v types.Value) types.Value {
	if v.Str() == "" {
		return v
	}
	return types.StringValue(string([]byte(v.Str())))
}

func (c *census) appendTo(dst []byte, id plan.FieldID, t types.Type) []byte {
	for _, n := range [...]int64{int64(id), c.nulls, c.bytes} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	low, high := c.min, c.max
	if !low.IsNull() && t.Layout() == types.LayoutString {
		low, high = types.Null, types.Null
		if lower, upper, ok := parquet.ShortBounds(c.min.Str(), c.max.Str()); ok {
			low, high = types.StringValue(lower), types.StringValue(upper)
		}
	}
	return c.distinct.appendTo(appendSized(appendSized(dst, types.AppendElement(nil, t, low)), types.AppendElement(nil, t, high)))
}

// A fieldSummary is a stored census.
type fieldSummary struct {
	id               plan.FieldID
	nulls, bytes     int64
	min, max, sketch []byte
}

// A summary is a decoded Summary, which shares its memory.
type summary []fieldSummary

func decodeSummary(segment *cluster.Segment) (summary, error) {
	c := cursor{rest: segment.Summary}
	if version := c.byte(); version != summaryVersion {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the summary of the segment in container %d is of version %d, and this release reads version %d",
			segment.Container, version, summaryVersion)
	}
	var s summary
	for len(c.rest) > 0 {
		s = append(s, fieldSummary{c.fieldID(), int64(c.uvarint() & math.MaxInt64), int64(c.uvarint() & math.MaxInt64), c.sized(), c.sized(), c.sized()})
	}
	if c.failed {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the summary of the segment in container %d is malformed", segment.Container)
	}
	return s, nil
}

// field returns nil if the segment lacks the field.
func (s summary) field(id plan.FieldID) *fieldSummary {
	if i := int(id) - 1; 0 <= i && i < len(s) && s[i].id == id {
		return &s[i]
	}
	for i := range s {
		if s[i].id == id {
			return &s[i]
		}
	}
	return nil
}

// bounds returns what is proved of the field, in a segment of so many rows.
func (f *fieldSummary) bounds(t types.Type, rows int64) expr.Bounds {
	b := expr.Bounds{Min: types.Null, Max: types.Null, HasNulls: f.nulls > 0, AllNull: f.nulls == rows}
	low, _, lowErr := types.ReadElement(memory.AsString(f.min), t)
	high, _, highErr := types.ReadElement(memory.AsString(f.max), t)
	if lowErr == nil && highErr == nil && !low.IsNull() && !high.IsNull() {
		b.Min, b.Max = low, high
	}
	return b
}

// SegmentFields returns the fields that a segment stores, dropped ones too.
func SegmentFields(segment *cluster.Segment) ([]plan.FieldID, error) {
	s, err := decodeSummary(segment)
	ids := make([]plan.FieldID, len(s))
	for i := range s {
		ids[i] = s[i].id
	}
	return ids, err
}
