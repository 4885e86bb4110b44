package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
)

// A Maintainer is a worker as it takes part in the upkeep of materialized views. It has a
// job for each, which runs one attempt at an epoch at a time.
type Maintainer interface {
	// Maintain carries out a task. Tasks may be repeated, late or out of order.
	Maintain(ctx context.Context, task *ViewTask) error
}

// A ViewTaskKind says what a ViewTask asks for.
type ViewTaskKind uint8

// The kinds.
const (
	// StartMaintenance opens a job.
	StartMaintenance ViewTaskKind = iota
	// StopMaintenance closes it for good, and cancels what it runs.
	StopMaintenance
	// StartEpoch starts an attempt's instances, and cancels those of any earlier one. An
	// EpochReport follows when all have ended.
	StartEpoch
	// CommitEpoch says that an attempt has committed, and how far the view has come with it.
	CommitEpoch
	// AbortEpoch cancels an attempt, also one that has yet to arrive.
	AbortEpoch
)

// A MaintenanceID names a job. It is never used again.
type MaintenanceID struct{ Hi, Lo int64 }

func (id MaintenanceID) String() string { return fmt.Sprintf("%x-%x", uint64(id.Hi), uint64(id.Lo)) }

// A ViewHeader is what a task and the report on it have in common.
type ViewHeader struct {
	Job          MaintenanceID
	View         plan.TableID
	Schema, Name string
	// Share is the worker's place among those of the attempt.
	Share int64
	// Epoch is zero in a task that starts or stops a job.
	Epoch Epoch
}

// An Epoch names one attempt at an epoch.
type Epoch struct {
	// Transaction is above 0, and rises with each attempt of a job.
	Transaction int64
	// Number is the view's count of epochs, if the attempt commits.
	Number int64
	Start  time.Time
}

// A ViewTask is immutable once submitted.
type ViewTask struct {
	Kind ViewTaskKind
	ViewHeader

	// Owner, of StartMaintenance, is as an Instance's.
	Owner Incarnation

	// Instances, of StartEpoch, are of one query. The bounds are those by which the
	// coordinator chose where their feeds end.
	Instances                  []*Instance
	MaxScanRows, MaxExecMillis int64

	// Reached, of CommitEpoch, has a commit for each source and each table that was written.
	// No later epoch may read one from before that.
	Reached   map[plan.TableID]plan.Commit
	Committed time.Time
}

// An EpochReport is the end of a worker's share of an attempt.
type EpochReport struct {
	ViewHeader
	// Instances are in the order in which they ended.
	Instances []Report
	// Offsets are EndOffsets if every instance finished, and otherwise nil.
	Offsets []Offset
	// Regions are those of the tables that the instances write, and Node is the worker.
	Regions []plan.RegionID
	Node    NodeID
}

// Finished reports whether every instance did.
func (r *EpochReport) Finished() bool {
	return !slices.ContainsFunc(r.Instances, func(r Report) bool { return r.State != Finished })
}

// An Offset is the place of one scan of one instance in the change feed of one region.
type Offset struct {
	Fragment, Index int32
	Scan            plan.NodeID
	Region          plan.RegionID
	Table           plan.TableID
	// Next is the first commit that is yet to be read.
	Next plan.Commit
}

// Compare orders offsets by all that places them but Next.
func (o Offset) Compare(p Offset) int {
	return cmp.Or(cmp.Compare(o.Fragment, p.Fragment), cmp.Compare(o.Index, p.Index), cmp.Compare(o.Scan, p.Scan), cmp.Compare(o.Region, p.Region))
}

// StartOffsets returns where the change feeds of instances start, in order.
func StartOffsets(instances []*Instance) []Offset {
	return offsets(instances, func(feed *plan.Native) plan.Commit { return feed.Since })
}

// EndOffsets returns where they go on once the instances have read them, in order.
func EndOffsets(instances []*Instance) []Offset {
	return offsets(instances, func(feed *plan.Native) plan.Commit { return feed.At })
}

func offsets(instances []*Instance, read func(*plan.Native) plan.Commit) (all []Offset) {
	for _, in := range instances {
		for scan, table := range in.NativeScans {
			if !table.Changes {
				continue
			}
			for _, split := range in.Splits[scan] {
				all = append(all, Offset{in.ID.Fragment, in.ID.Index, scan, split.Region, table.ID, read(table) + 1})
			}
		}
	}
	slices.SortFunc(all, Offset.Compare)
	return all
}

// NativeScans yields the instance's scans of native tables.
func (in *Instance) NativeScans(yield func(plan.NodeID, *plan.Native) bool) {
	more := true
	in.Fragment.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok && more && scan.Table.Native != nil {
			more = yield(n.ID, scan.Table.Native)
		}
	})
}
