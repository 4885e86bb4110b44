// The shared types that datanode.thrift uses. Names, ids and types are those of
// Apache IoTDB 1.2, so that clients generated from its files can call a worker.
// Fields from 100 are Quern's.

namespace go common
namespace java org.apache.iotdb.common.rpc.thrift
namespace py iotdb.thrift.common

/** A host and a port. */
struct TEndPoint {
  1: required string ip
  2: required i32 port
}

/** The outcome of a call: 200 is success, and 300 an unsupported operation. */
struct TSStatus {
  1: required i32 code
  2: optional string message
  3: optional list<TSStatus> subStatus
  4: optional TEndPoint redirectNode
  /** The SQLSTATE of a failure, and what to do about it. */
  100: optional string sqlState
  101: optional string hint
}

/** What a replicated group holds. */
enum TConsensusGroupType {
  ConfigRegion = 0
  DataRegion = 1
  SchemaRegion = 2
}

/** Names a region. */
struct TConsensusGroupId {
  1: required TConsensusGroupType type
  2: required i32 id
}

/** A worker, with the address of each of its services. clientRpcEndPoint is that of its containers. */
struct TDataNodeLocation {
  1: required i32 dataNodeId
  2: required TEndPoint clientRpcEndPoint
  3: required TEndPoint internalEndPoint
  4: required TEndPoint mPPDataExchangeEndPoint
  5: required TEndPoint dataRegionConsensusEndPoint
  6: required TEndPoint schemaRegionConsensusEndPoint
}

/** A coordinator, with its addresses. */
struct TConfigNodeLocation {
  1: required i32 configNodeId
  2: required TEndPoint internalEndPoint
  3: required TEndPoint consensusEndPoint
}

/** The workers that hold a region. */
struct TRegionReplicaSet {
  1: required TConsensusGroupId regionId
  2: required list<TDataNodeLocation> dataNodeLocations
  /** The region's schema. */
  100: optional string storageGroup
}

/** Chooses the rows in memory to write out; with no fields, all. */
struct TFlushReq {
  1: optional string isSeq
  2: optional list<string> storageGroups
}

/** Names data files whose deletions are to be applied. */
struct TSettleReq {
  1: required list<string> paths
}

/** Sets how many milliseconds the named databases keep a row. */
struct TSetTTLReq {
  1: required list<string> storageGroupPathPattern
  2: required i64 TTL
}

/** Limits on, or the use of, a database's space. */
struct TSpaceQuota {
  1: optional i64 diskSize
  2: optional i64 deviceNum
  3: optional i64 timeserieNum
}

/** Gives databases a space limit. */
struct TSetSpaceQuotaReq {
  1: required list<string> database
  2: required TSpaceQuota spaceLimit
}

/** What a rate limit counts. */
enum ThrottleType {
  REQUEST_NUMBER = 0
  REQUEST_SIZE = 1
  WRITE_NUMBER = 2
  WRITE_SIZE = 3
  READ_NUMBER = 4
  READ_SIZE = 5
}

/** Allows softLimit in every timeUnit milliseconds. */
struct TTimedQuota {
  1: required i64 timeUnit
  2: required i64 softLimit
}

/** One user's limits. */
struct TThrottleQuota {
  1: optional map<ThrottleType, TTimedQuota> throttleLimit
  2: optional i64 memLimit
  3: optional i32 cpuLimit
}

/** Gives a user limits. */
struct TSetThrottleQuotaReq {
  1: required string userName
  2: required TThrottleQuota throttleQuota
}
