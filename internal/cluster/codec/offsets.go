package codec

import (
	"slices"

	"github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

type (
	rangesByScan     = map[starrocks.TPlanNodeId][]*starrocks.TScanRange
	rangesByInstance = map[*starrocks.TUniqueId]rangesByScan
)

// encodeOffsets takes offsets that are in order.
func encodeOffsets(offsets []cluster.Offset) rangesByInstance {
	ranges := rangesByInstance{}
	var key *starrocks.TUniqueId
	for _, o := range offsets {
		if id := (starrocks.TUniqueId{Hi: int64(o.Fragment), Lo: int64(o.Index)}); key == nil || *key != id {
			key, ranges[&id] = &id, rangesByScan{}
		}
		scan, table, region := starrocks.TPlanNodeId(o.Scan), new(int64(o.Table)), new(int64(o.Region))
		ranges[key][scan] = append(ranges[key][scan], &starrocks.TScanRange{BinlogScanRange: &starrocks.TBinlogScanRange{
			TableID: table, PartitionID: table, TabletID: region,
			Offset: &starrocks.TBinlogOffset{TabletID: region, Version: new(int64(o.Next)), Lsn: new(int64(0))},
		}})
	}
	return ranges
}

// offsets returns them in order. It leaves out StarRocks's (-1, -1), which names no place.
func (d *decoder) offsets(ranges rangesByInstance) (offsets []cluster.Offset) {
	small := func(n int64) int32 {
		d.require(n == int64(int32(n)), "the id of an instance or a tablet is out of range")
		return int32(n)
	}
	for instance, scans := range ranges {
		for scan, list := range scans {
			for _, each := range list {
				r := each.BinlogScanRange
				if r == nil || r.Offset == nil {
					d.require(false, "a scan range needs a binlog_scan_range with an offset")
				} else if r.Offset.GetVersion() != -1 {
					d.require(r.Offset.GetVersion() > 0 && r.Offset.GetLsn() == 0, "an offset needs a version above 0, and the lsn 0")
					offsets = append(offsets, cluster.Offset{
						Fragment: small(instance.Hi), Index: small(instance.Lo), Scan: plan.NodeID(scan),
						Region: plan.RegionID(small(r.GetTabletID())), Table: plan.TableID(r.GetTableID()), Next: plan.Commit(r.Offset.GetVersion()),
					})
				}
			}
		}
	}
	slices.SortFunc(offsets, cluster.Offset.Compare)
	return offsets
}

// seek has the feeds of instances, which must share no table, start at offsets.
func (d *decoder) seek(instances []*cluster.Instance, offsets []cluster.Offset) {
	for _, in := range instances {
		for scan, table := range in.NativeScans {
			first := cluster.Offset{Fragment: in.ID.Fragment, Index: in.ID.Index, Scan: scan}
			if i, _ := slices.BinarySearchFunc(offsets, first, cluster.Offset.Compare); i < len(offsets) && table.Changes {
				if o := offsets[i]; o.Fragment == first.Fragment && o.Index == first.Index && o.Scan == scan {
					table.Since = o.Next - 1
					d.require(table.Since <= table.At, "an offset is past the end of its feed")
				}
			}
		}
	}
	sought := cluster.StartOffsets(instances)
	for _, o := range offsets {
		i, found := slices.BinarySearchFunc(sought, o, cluster.Offset.Compare)
		d.require(found && sought[i].Table == o.Table, "an offset is for an instance, a scan, a table or a tablet that the plan does not follow")
		d.require(!found || sought[i].Next == o.Next, "the tablets of one scan must start at one version")
	}
}
