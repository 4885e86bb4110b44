package parquet

import (
	"context"
	"math"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

// Describe returns a file's columns, its number of rows, and estimates for each
// column, all from its footer. The caller must not change the estimates.
func (f *Format) Describe(ctx context.Context, file *plan.File) ([]types.Field, int64, []plan.FieldStats, error) {
	footer, err := f.footer(ctx, file)
	if err != nil {
		return nil, 0, nil, err
	}
	fields := make([]types.Field, len(footer.fields))
	for i, field := range footer.fields {
		fields[i] = types.Field{Name: field.name, Type: field.typ}
	}
	return fields, footer.rows, footer.estimates(), nil
}

func (f *footer) estimateAll() []plan.FieldStats {
	all := make([]plan.FieldStats, len(f.fields))
	for i, field := range f.fields {
		all[i] = plan.FieldStats{Min: types.Null, Max: types.Null}
		if f.rows == 0 || field.unreadable != nil {
			continue
		}
		if !field.typ.IsNested() {
			all[i] = f.estimate(field.leaves[0])
		}
		all[i].Width = f.meanWidth(field)
	}
	return all
}

// A census sums up the chunks of one column.
type census struct {
	chunks, values float64 // values leaves out NULLs
	// counted are the chunks whose distinct values are known or can be guessed.
	counted, countedValues, distinct, mostDistinct float64
	// ascending counts the chunks that start where the one before ends, or above.
	ascending float64
}

func (f *footer) estimate(l *leaf) plan.FieldStats {
	stats := plan.FieldStats{Min: types.Null, Max: types.Null}
	var c census
	previous, bounded := types.Null, true
	for _, group := range f.groups {
		chunk := &group.Chunks[l.index]
		values := float64(group.Rows - min(max(chunk.Statistics.Nulls, 0), group.Rows))
		if values == 0 {
			continue
		}
		c.add(values, l.distinctIn(chunk))
		low, high := l.recorded(&chunk.Statistics)
		if bounded = bounded && !low.IsNull(); !bounded {
			stats.Min, stats.Max = types.Null, types.Null
			continue
		}
		if types.Compare(l.typ, low, previous) >= 0 {
			c.ascending++
		}
		if types.Compare(l.typ, low, stats.Min) < 0 {
			stats.Min = low
		}
		if stats.Max.IsNull() || types.Compare(l.typ, high, stats.Max) > 0 {
			stats.Max = high
		}
		previous = high
	}
	stats.NullFraction = 1 - c.values/float64(f.rows)
	stats.Distinct = math.Ceil(min(c.estimateDistinct(), valuesBetween(l.typ, stats.Min, stats.Max)))
	return stats
}

func (c *census) add(values, distinct float64) {
	c.chunks++
	c.values += values
	if distinct = min(distinct, values); distinct > 0 {
		c.counted++
		c.countedValues += values
		c.distinct += distinct
		c.mostDistinct = max(c.mostDistinct, distinct)
	}
}

// estimateDistinct returns 0 if too few chunks give a count. Those that do not
// have outgrown a dictionary, so their values are many.
func (c *census) estimateDistinct() float64 {
	switch {
	case c.counted == 0 || c.countedValues < c.values/2:
		return 0
	case c.ascending >= 0.9*(c.chunks-1): // sorted, so chunks share next to nothing
		return c.distinct * c.values / c.countedValues
	}
	// Take each chunk as a random sample, and find the domain that explains its repeats.
	seen := func(domain, draws float64) float64 { return -domain * math.Expm1(-draws/domain) }
	draws, distinct := c.countedValues/c.counted, c.distinct/c.counted
	low, high := distinct, c.values*64
	for high > low*1.001 {
		if middle := math.Sqrt(low * high); seen(middle, draws) < distinct {
			low = middle
		} else {
			high = middle
		}
	}
	return max(c.mostDistinct, seen(low, c.values))
}

// distinctIn returns a chunk's distinct values as recorded, or as its dictionary's
// size suggests, or 0.
func (l *leaf) distinctIn(chunk *meta.Chunk) float64 {
	if chunk.Statistics.Distinct > 0 {
		return float64(chunk.Statistics.Distinct)
	}
	const headerBytes = 14
	if chunk.DictionaryOffset <= 0 || chunk.DictionaryOffset >= chunk.DataOffset || chunk.Compressed <= 0 {
		return 0
	}
	// Codes hardly compress, so nearly all that compression saved was in the dictionary.
	stored := float64(chunk.DataOffset - chunk.DictionaryOffset - headerBytes)
	size := stored + min(max(float64(chunk.Uncompressed-chunk.Compressed), 0), 3*stored)
	width := float64(l.width)
	if width == 0 {
		width = 4 + boundsWidth(&chunk.Statistics)
	}
	return max(size/width, 1)
}

// valuesBetween returns how many values of type t lie in a range, or infinity.
func valuesBetween(t types.Type, low, high types.Value) float64 {
	if low.IsNull() || t.Layout() != types.LayoutBool && t.Layout() != types.LayoutInt32 && t.Layout() != types.LayoutInt64 {
		return math.Inf(1)
	}
	return float64(uint64(high.Int()-low.Int())) + 1
}

func boundsWidth(s *meta.Statistics) float64 {
	if s.Max == nil {
		return 8
	}
	return float64(len(s.Min)+len(s.Max)) / 2
}

// meanWidth estimates the bytes of one of a field's values.
func (f *footer) meanWidth(field *field) float64 {
	if field.typ.Layout() != types.LayoutString {
		return float64(field.typ.Layout().Width())
	}
	var total float64
	for _, group := range f.groups {
		for _, l := range field.leaves {
			chunk := &group.Chunks[l.index]
			stored := float64(chunk.Uncompressed) - 4*float64(group.Rows)
			total += max(stored, boundsWidth(&chunk.Statistics)*float64(group.Rows))
		}
	}
	return total / float64(f.rows)
}
