package codec

import (
	"maps"
	"slices"
	"strings"
	"time"

	idl "github.com/querndb/quern/idl/maintenance"
	"github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// EncodeViewTask returns the wire form of a task.
func EncodeViewTask(task *cluster.ViewTask) (*idl.TMVMaintenanceTasks, error) {
	m, epoch := encodeViewHeader(task.ViewHeader)
	switch task.Kind {
	case cluster.StartMaintenance:
		m.TaskType, m.StartMaintenance = new(idl.MVTaskType_START_MAINTENANCE), &idl.TMVMaintenanceStartTask{Owner: new(string(task.Owner))}
	case cluster.StopMaintenance:
		m.TaskType, m.StopMaintenance = new(idl.MVTaskType_STOP_MAINTENANCE), &idl.TMVMaintenanceStopTask{}
	case cluster.StartEpoch:
		m.TaskType, m.StartEpoch = new(idl.MVTaskType_START_EPOCH), &idl.TMVStartEpochTask{
			Epoch: epoch, PerNodeScanRanges: encodeOffsets(cluster.StartOffsets(task.Instances)),
			MaxExecMillis: &task.MaxExecMillis, MaxScanRows: &task.MaxScanRows,
		}
		for _, instance := range task.Instances {
			body, err := MarshalInstance(instance)
			if err != nil {
				return nil, err
			}
			m.StartEpoch.Instances = append(m.StartEpoch.Instances, body)
		}
	case cluster.CommitEpoch:
		epoch.CommitTs = new(starrocks.TTimestamp(task.Committed.UnixMilli()))
		m.TaskType, m.CommitEpoch = new(idl.MVTaskType_COMMIT_EPOCH), &idl.TMVCommitEpochTask{
			Epoch: epoch, TransactionID: epoch.TxnID, CommitTimestamp: new(int64(*epoch.CommitTs)),
			PartitionVersionInfos: each(slices.Sorted(maps.Keys(task.Reached)), func(table plan.TableID) *starrocks.TPartitionVersionInfo {
				return &starrocks.TPartitionVersionInfo{PartitionID: int64(table), Version: int64(task.Reached[table])}
			}),
		}
	case cluster.AbortEpoch:
		m.AbortEpoch = &idl.TMVAbortEpochTask{Epoch: epoch}
	}
	return m, nil
}

// DecodeViewTask undoes EncodeViewTask, and checks what it reads.
func DecodeViewTask(m *idl.TMVMaintenanceTasks) (*cluster.ViewTask, error) {
	d, task := new(decoder), new(cluster.ViewTask)
	is := func(kind idl.MVTaskType) bool { return m.IsSetTaskType() && *m.TaskType == kind }
	switch {
	case m.AbortEpoch != nil: // whatever its type, as some clients cannot leave that out
		task.Kind, task.ViewHeader = cluster.AbortEpoch, d.epochHeader(m, m.AbortEpoch.Epoch)
	case is(idl.MVTaskType_START_MAINTENANCE) && m.StartMaintenance != nil:
		if len(m.StartMaintenance.Fragments) > 0 {
			return nil, sqlerr.Unsupported("a plan of StarRocks's").WithHint("Leave fragments empty, and give each START_EPOCH its plan in field 100.")
		}
		task.Kind, task.ViewHeader, task.Owner = cluster.StartMaintenance, d.viewHeader(m), cluster.Incarnation(m.StartMaintenance.GetOwner())
	case is(idl.MVTaskType_STOP_MAINTENANCE):
		task.Kind, task.ViewHeader = cluster.StopMaintenance, d.viewHeader(m)
	case is(idl.MVTaskType_START_EPOCH) && m.StartEpoch != nil:
		start := m.StartEpoch
		task.Kind, task.ViewHeader = cluster.StartEpoch, d.epochHeader(m, start.Epoch)
		task.MaxScanRows, task.MaxExecMillis = start.GetMaxScanRows(), start.GetMaxExecMillis()
		for _, body := range start.Instances {
			instance, err := UnmarshalInstance(body)
			if err != nil {
				return nil, err
			}
			task.Instances = append(task.Instances, instance)
		}
		d.require(len(task.Instances) > 0, "START_EPOCH needs its plan in field 100")
		d.seek(task.Instances, d.offsets(start.PerNodeScanRanges))
	case is(idl.MVTaskType_COMMIT_EPOCH) && m.CommitEpoch != nil:
		d.commit(m, task)
	case is(idl.MVTaskType_REPORT_EPOCH):
		d.require(false, "REPORT_EPOCH is for the coordinator")
	default:
		d.require(false, "it needs a known task_type and the struct of that type, or abort_epoch")
	}
	if d.err != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "malformed view task: %v", d.err)
	}
	return task, nil
}

func (d *decoder) commit(m *idl.TMVMaintenanceTasks, task *cluster.ViewTask) {
	commit, epoch := m.CommitEpoch, m.CommitEpoch.Epoch
	if epoch == nil {
		epoch = &idl.TMVEpoch{TxnID: commit.TransactionID}
	}
	d.require(commit.TransactionID == nil || *commit.TransactionID == epoch.GetTxnID(), "transaction_id is not the epoch's txn_id")
	task.Kind, task.ViewHeader = cluster.CommitEpoch, d.epochHeader(m, epoch)
	task.Committed, task.Reached = time.UnixMilli(commit.GetCommitTimestamp()), map[plan.TableID]plan.Commit{}
	for _, info := range commit.PartitionVersionInfos {
		task.Reached[plan.TableID(info.PartitionID)] = plan.Commit(info.Version)
	}
}

func encodeViewHeader(h cluster.ViewHeader) (*idl.TMVMaintenanceTasks, *idl.TMVEpoch) {
	m := &idl.TMVMaintenanceTasks{
		ProtocolVersion: new(starrocks.TAgentServiceVersion_V1), QueryID: &starrocks.TUniqueId{Hi: h.Job.Hi, Lo: h.Job.Lo},
		DbName: new(strings.ToValidUTF8(h.Schema, "?")), MvName: new(strings.ToValidUTF8(h.Name, "?")),
		MvID: new(int64(h.View)), JobID: new(int64(h.View)), TaskID: &h.Share,
	}
	return m, &idl.TMVEpoch{
		TxnID: new(starrocks.TTransactionId(h.Epoch.Transaction)), EpochID: &h.Epoch.Number, StartTs: new(starrocks.TTimestamp(h.Epoch.Start.UnixMilli())),
	}
}

func (d *decoder) viewHeader(m *idl.TMVMaintenanceTasks) cluster.ViewHeader {
	h := cluster.ViewHeader{View: plan.TableID(m.GetMvID()), Schema: m.GetDbName(), Name: m.GetMvName(), Share: m.GetTaskID()}
	d.require(m.GetProtocolVersion() == starrocks.TAgentServiceVersion_V1, "its protocol_version is not V1")
	if d.require(m.QueryID != nil, "it needs a query_id"); m.QueryID != nil {
		h.Job = cluster.MaintenanceID{Hi: m.QueryID.Hi, Lo: m.QueryID.Lo}
	}
	return h
}

func (d *decoder) epochHeader(m *idl.TMVMaintenanceTasks, epoch *idl.TMVEpoch) cluster.ViewHeader {
	h := d.viewHeader(m)
	if epoch != nil {
		h.Epoch = cluster.Epoch{Transaction: int64(epoch.GetTxnID()), Number: epoch.GetEpochID(), Start: time.UnixMilli(int64(epoch.GetStartTs()))}
	}
	d.require(h.Epoch.Transaction > 0, "it needs an epoch whose txn_id is above 0")
	return h
}
