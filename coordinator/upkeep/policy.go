package upkeep

import (
	"cmp"
	"math"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/native"
)

const (
	// fanIn segments of one tier are merged into one of the next. So a row is rewritten at
	// most once for each tier, and a tier holds fewer than fanIn segments for long.
	fanIn = 8
	// lowestTier takes in all the segments that are too small for their size to matter.
	lowestTier = 4
	// A segment is purged once one row in purgeRatio is deleted, which bounds the rows that
	// are rewritten for each of those.
	purgeRatio = 5
	// One rewrite takes at most maxGroup segments, and stops adding when they would fill groupFill.
	maxGroup, groupFill = 256, 2
)

// fill returns the part of a whole segment that the live rows of s would take.
func fill(s cluster.SegmentState) float64 {
	live := float64(s.Rows - s.Deleted)
	return max(live/native.SegmentRows, live/float64(max(s.Rows, 1))*float64(s.Bytes)/native.SegmentBytes)
}

// tier is 0 for a segment of which fewer than fanIn fill a whole one, and grows as they shrink.
func tier(s cluster.SegmentState) int {
	return int(min(max(-math.Log(fill(s))/math.Log(fanIn), 0), lowestTier))
}

func isFull(s cluster.SegmentState) bool { return fill(s) >= 1 }

func hasDroppedColumn(table *catalog.Table, s cluster.SegmentState) bool {
	if table.DroppedColumns() == 0 {
		return false
	}
	fields, _ := native.SegmentFields(&s.Segment) // a summary that is damaged is for a scan to report
	return slices.ContainsFunc(fields, table.HasDropped)
}

func hasWaste(table *catalog.Table, s cluster.SegmentState) bool {
	return s.Deleted > 0 || hasDroppedColumn(table, s)
}

// dueForMerge returns the segments of the lowest tier that is crowded, or else those that
// are worth purging, or else nil.
func dueForMerge(table *catalog.Table, state cluster.TableState) *plan.Parts {
	var tiers [lowestTier + 1][]cluster.SegmentState
	var wasteful []cluster.SegmentState
	for _, s := range state.Segments {
		tiers[tier(s)] = append(tiers[tier(s)], s)
		if s.Deleted*purgeRatio >= s.Rows || hasDroppedColumn(table, s) {
			wasteful = append(wasteful, s)
		}
	}
	for _, segments := range slices.Backward(tiers[1:]) {
		if len(segments) >= fanIn {
			return group(segments)
		}
	}
	return group(wasteful)
}

// group returns the oldest of segments, as many as one rewrite takes; nil if there are none.
func group(segments []cluster.SegmentState) *plan.Parts {
	if len(segments) == 0 {
		return nil
	}
	slices.SortFunc(segments, func(a, b cluster.SegmentState) int { return cmp.Compare(a.First, b.First) })
	parts, filled := new(plan.Parts), 0.0
	for _, s := range segments[:min(len(segments), maxGroup)] {
		parts.Segments = append(parts.Segments, s.First)
		if filled += fill(s); filled >= groupFill {
			break
		}
	}
	return parts
}
