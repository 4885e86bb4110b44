// The upkeep of materialized views. The structs have the names, ids and types of
// StarRocks's MVMaintenance.thrift. Fields from 100, and the service, are Quern's.
// docs/protocols.md gives the order of the tasks.

namespace go maintenance
namespace py quern.maintenance

include "starrocks.thrift"

/** An abort has no type: it is a task with abort_epoch. */
enum MVTaskType {
  START_MAINTENANCE = 0
  STOP_MAINTENANCE = 1
  START_EPOCH = 2
  COMMIT_EPOCH = 3
  REPORT_EPOCH = 4
}

struct TMVMaintenanceStartTask {
  /** Must be empty: each epoch brings its own plan. */
  1: optional list<starrocks.TExecPlanFragmentParams> fragments
  /** The incarnation of the coordinator, with which the job ends. */
  100: optional string owner
}

struct TMVMaintenanceStopTask {
}

/** One attempt at an epoch. */
struct TMVEpoch {
  /** Above 0, and above that of every earlier attempt of the job. */
  1: optional starrocks.TTransactionId txn_id
  /** The view's count of epochs, if this one commits. */
  2: optional i64 epoch_id
  /** Milliseconds since 1970. */
  3: optional starrocks.TTimestamp start_ts
  4: optional starrocks.TTimestamp commit_ts
}

struct TMVStartEpochTask {
  1: optional TMVEpoch epoch
  /** Where each change feed starts, by instance and scan. It overrides the plan. */
  2: optional map<starrocks.TUniqueId, map<starrocks.TPlanNodeId, list<starrocks.TScanRange>>> per_node_scan_ranges
  /** The bounds by which the coordinator chose the commit at which the feeds end. */
  3: optional i64 max_exec_millis
  4: optional i64 max_scan_rows
  /** The plan: this worker's instances of one query, each a quern.v1.Instance of plan.proto. */
  100: optional list<binary> instances
}

struct TMVCommitEpochTask {
  1: optional TMVEpoch epoch
  /** For each source and each table of the view's own, the commit that the view has reached. */
  2: optional list<starrocks.TPartitionVersionInfo> partition_version_infos
  3: optional starrocks.TTransactionId transaction_id
  4: optional i64 commit_timestamp
}

struct TMVAbortEpochTask {
  1: optional TMVEpoch epoch
}

struct TMVReportEpochTask {
  1: optional TMVEpoch epoch
  /** Where each feed goes on. It is empty unless every instance finished. */
  2: optional map<starrocks.TUniqueId, map<starrocks.TPlanNodeId, list<starrocks.TScanRange>>> binlog_consume_state
  /** The regions of the tables that the instances write: here if all finished, and else in txn_fail_info. */
  3: optional list<starrocks.TTabletCommitInfo> txn_commit_info
  4: optional list<starrocks.TTabletFailInfo> txn_fail_info
  /** How each instance ended: a quern.v1.ReportRequest of coordinator.proto. */
  100: optional binary instances
}

struct TMVReportEpochResponse {
}

struct TMVMaintenanceTasks {
  1: optional starrocks.TAgentServiceVersion protocol_version
  2: optional MVTaskType task_type
  3: optional i64 signature
  /** The view's schema and name, for messages. */
  4: optional string db_name
  5: optional string mv_name
  6: optional i64 db_id
  /** Both are the id of the view's table. */
  7: optional i64 mv_id
  8: optional i64 job_id
  /** The worker's place among those of the attempt. Its report repeats it. */
  9: optional i64 task_id
  /** Names the job. */
  10: optional starrocks.TUniqueId query_id

  11: optional TMVMaintenanceStartTask start_maintenance
  12: optional TMVMaintenanceStopTask stop_maintenance
  13: optional TMVStartEpochTask start_epoch
  14: optional TMVCommitEpochTask commit_epoch
  15: optional TMVAbortEpochTask abort_epoch

  /** Goes from a worker to ReportEpoch of coordinator.proto. */
  31: optional TMVReportEpochTask report_epoch
}

struct TMVMaintenanceTaskResult {
  1: required starrocks.TStatus status
}

/** Served at a worker's views port, framed and binary. Every task is safe to repeat. */
service QuernViewService {
  TMVMaintenanceTaskResult submitMVMaintenanceTask(TMVMaintenanceTasks task)
}
