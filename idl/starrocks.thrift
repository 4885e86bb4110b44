// The shared types that maintenance.thrift uses. Names, ids and types are those of
// StarRocks 3, so that clients generated from its files can build the tasks. Fields that
// only StarRocks can fill are left out, and skipped on the wire. Fields from 100 are Quern's.

namespace go starrocks
namespace py quern.starrocks

typedef i64 TTransactionId
typedef i64 TTimestamp
typedef i32 TPlanNodeId

enum TAgentServiceVersion {
  V1 = 0
}

/** The codes that a worker answers with. */
enum TStatusCode {
  OK = 0
  NOT_IMPLEMENTED_ERROR = 3
  INTERNAL_ERROR = 6
  NOT_FOUND = 31
  INVALID_ARGUMENT = 33
  ILLEGAL_STATE = 37
  ABORTED = 39
}

struct TStatus {
  1: required TStatusCode status_code
  2: optional list<string> error_msgs
  /** The SQLSTATE of a failure, and what to do about it. */
  100: optional string sql_state
  101: optional string hint
}

/** Names a job. As the id of an instance, hi is its fragment and lo its index. */
struct TUniqueId {
  1: required i64 hi
  2: required i64 lo
}

/** A tablet is a region, and a backend a node. */
struct TTabletCommitInfo {
  1: required i64 tabletId
  2: required i64 backendId
}

struct TTabletFailInfo {
  1: optional i64 tabletId
  2: optional i64 backendId
}

/** A table is one partition, which has the table's id. A version is a commit number. */
struct TPartitionVersionInfo {
  1: required i64 partition_id
  2: required i64 version
  /** Always 0. */
  3: required i64 version_hash
}

/** The next change to read: version is its commit. lsn is 0, as a commit is never split. */
struct TBinlogOffset {
  1: optional i64 tablet_id
  2: optional i64 version
  3: optional i64 lsn
}

/** The change feed of one table in one region. */
struct TBinlogScanRange {
  1: optional string db_name
  2: optional i64 table_id
  3: optional i64 partition_id
  4: optional i64 tablet_id
  11: optional TBinlogOffset offset
}

struct TScanRange {
  30: optional TBinlogScanRange binlog_scan_range
}

/** A plan of StarRocks's, which a worker cannot run. */
struct TExecPlanFragmentParams {
  1: required i32 protocol_version
}
