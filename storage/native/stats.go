package native

import (
	"math"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// Stats returns the Rows and Stats of a native table, given its state in each region.
// The segments stand for the rows in memory too; with none, stats is nil.
func Stats(table *plan.Table, states []cluster.TableState) (rows float64, stats []plan.FieldStats) {
	fields := make([]census, len(table.Fields))
	for i := range fields {
		fields[i] = newCensus()
	}
	var stored float64
	for _, state := range states {
		rows += float64(state.MemoryRows)
		for _, segment := range state.Segments {
			rows += float64(segment.Rows - segment.Deleted)
			s, err := decodeSummary(&segment.Segment)
			if err != nil {
				continue // a scan of it will say so
			}
			stored += float64(segment.Rows)
			for i, f := range table.Native.Fields {
				fields[i].add(table.Fields[i].Type, s.field(f.ID), f.Absent, segment.Rows)
			}
		}
	}
	if stored == 0 {
		return rows, nil
	}
	for i := range fields {
		estimate := plan.FieldStats{Min: types.Null, Max: types.Null}
		if table.Native.Fields[i].ID > 0 {
			estimate = fields[i].estimate(table.Fields[i].Type, stored, rows)
		}
		stats = append(stats, estimate)
	}
	return rows, stats
}

// add takes in a segment's field or, if that is nil, rows that all have the value absent.
func (c *census) add(t types.Type, f *fieldSummary, absent types.Value, rows int64) {
	switch {
	case f != nil:
		b := f.bounds(t, rows)
		c.widen(t, b.Min, b.Max)
		c.distinct.merge(f.sketch)
		c.nulls, c.bytes = c.nulls+min(f.nulls, rows), c.bytes+f.bytes
	case absent.IsNull():
		c.nulls += rows
	default:
		c.widen(t, absent, absent)
		c.distinct.addHash(mix(1))
		c.bytes += int64(len(absent.Str())) * rows
	}
}

// estimate describes the field in so many live rows, of which c counted those stored.
func (c *census) estimate(t types.Type, stored, live float64) plan.FieldStats {
	stats := plan.FieldStats{Min: c.min, Max: c.max, NullFraction: float64(c.nulls) / stored, Width: float64(storedWidth(t))}
	if stats.Width == 0 {
		stats.Width = float64(c.bytes) / stored
	}
	values := live * (1 - stats.NullFraction)
	if stats.Distinct = c.distinct.count(); stats.Distinct >= (1-sketchError)*(stored-float64(c.nulls)) {
		stats.Distinct = values // surely a key
	}
	stats.Distinct = math.Round(min(stats.Distinct, values))
	return stats
}
