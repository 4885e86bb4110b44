// The file broker that every worker serves. Names, ids and types are those of Apache
// Doris, so that clients generated from its PaloBrokerService.thrift can call a worker.
// Fields from 100 are ours. docs/protocols.md says what each call does.

namespace go broker
namespace java org.apache.doris.thrift
namespace cpp doris

/** How a call ended. */
enum TBrokerOperationStatusCode {
  OK = 0
  END_OF_FILE = 301
  NOT_AUTHORIZED = 401
  DUPLICATE_REQUEST = 402
  INVALID_INPUT_OFFSET = 403
  INVALID_INPUT_FILE_PATH = 404
  INVALID_ARGUMENT = 405
  FILE_NOT_FOUND = 501
  TARGET_STORAGE_SERVICE_ERROR = 502
  OPERATION_NOT_SUPPORTED = 503
}

/** The outcome that every reply carries. */
struct TBrokerOperationStatus {
  1: required TBrokerOperationStatusCode statusCode
  2: optional string message
  /** Tells apart the failures that share a code. */
  100: optional string sqlState
}

/** The only version there is. It is not checked. */
enum TBrokerVersion {
  VERSION_ONE = 1
}

/** The only mode there is. Despite its name, a file is written from its start. */
enum TBrokerOpenMode {
  APPEND = 1
}

/** A file or a folder. A folder's size is -1. */
struct TBrokerFileStatus {
  1: required string path
  2: required bool isDir
  3: required i64 size
  4: required bool isSplitable
  /** Milliseconds since 1970. */
  6: optional i64 modificationTime
  /** Changes when the contents do. */
  100: optional string fileVersion
}

/** Names an open reader or writer, on any connection. */
struct TBrokerFD {
  1: required i64 high
  2: required i64 low
}

struct TBrokerListPathRequest {
  1: required TBrokerVersion version
  /** A glob. */
  2: required string path
  3: required bool isRecursive
  4: required map<string, string> properties
  5: optional bool fileNameOnly
}

struct TBrokerListResponse {
  1: required TBrokerOperationStatus opStatus
  2: optional list<TBrokerFileStatus> files
}

struct TBrokerDeletePathRequest {
  1: required TBrokerVersion version
  2: required string path
  3: required map<string, string> properties
}

struct TBrokerRenamePathRequest {
  1: required TBrokerVersion version
  2: required string srcPath
  3: required string destPath
  4: required map<string, string> properties
  /** Makes destPath the new name itself, in place of any file that has it. */
  100: optional bool replace
}

struct TBrokerCheckPathExistRequest {
  1: required TBrokerVersion version
  2: required string path
  3: required map<string, string> properties
}

struct TBrokerCheckPathExistResponse {
  1: required TBrokerOperationStatus opStatus
  2: required bool isPathExist
}

struct TBrokerFileSizeRequest {
  1: required TBrokerVersion version
  2: required string path
  3: optional map<string, string> properties
}

struct TBrokerFileSizeResponse {
  1: required TBrokerOperationStatus opStatus
  2: optional i64 fileSize
}

struct TBrokerOpenReaderRequest {
  1: required TBrokerVersion version
  2: required string path
  3: required i64 startOffset
  4: required string clientId
  5: required map<string, string> properties
}

struct TBrokerOpenReaderResponse {
  1: required TBrokerOperationStatus opStatus
  2: optional TBrokerFD fd
  3: optional i64 size
  /** The version that the reader is pinned to. */
  100: optional string fileVersion
}

struct TBrokerPReadRequest {
  1: required TBrokerVersion version
  2: required TBrokerFD fd
  3: required i64 offset
  4: required i64 length
}

struct TBrokerReadResponse {
  1: required TBrokerOperationStatus opStatus
  2: optional binary data
}

struct TBrokerSeekRequest {
  1: required TBrokerVersion version
  2: required TBrokerFD fd
  3: required i64 offset
}

struct TBrokerCloseReaderRequest {
  1: required TBrokerVersion version
  2: required TBrokerFD fd
}

struct TBrokerOpenWriterRequest {
  1: required TBrokerVersion version
  2: required string path
  3: required TBrokerOpenMode openMode
  4: required string clientId
  5: required map<string, string> properties
}

struct TBrokerOpenWriterResponse {
  1: required TBrokerOperationStatus opStatus
  2: optional TBrokerFD fd
}

struct TBrokerPWriteRequest {
  1: required TBrokerVersion version
  2: required TBrokerFD fd
  3: required i64 offset
  4: required binary data
}

struct TBrokerCloseWriterRequest {
  1: required TBrokerVersion version
  2: required TBrokerFD fd
}

struct TBrokerPingBrokerRequest {
  1: required TBrokerVersion version
  2: required string clientId
}

/** Served in the binary protocol, without frames. Every call is safe to repeat. */
service TPaloBrokerService {
  TBrokerListResponse listPath(1: TBrokerListPathRequest request)
  TBrokerOperationStatus deletePath(1: TBrokerDeletePathRequest request)
  TBrokerOperationStatus renamePath(1: TBrokerRenamePathRequest request)
  TBrokerCheckPathExistResponse checkPathExist(1: TBrokerCheckPathExistRequest request)
  TBrokerFileSizeResponse fileSize(1: TBrokerFileSizeRequest request)

  TBrokerOpenReaderResponse openReader(1: TBrokerOpenReaderRequest request)
  TBrokerReadResponse pread(1: TBrokerPReadRequest request)
  TBrokerOperationStatus seek(1: TBrokerSeekRequest request)
  TBrokerOperationStatus closeReader(1: TBrokerCloseReaderRequest request)

  TBrokerOpenWriterResponse openWriter(1: TBrokerOpenWriterRequest request)
  TBrokerOperationStatus pwrite(1: TBrokerPWriteRequest request)
  TBrokerOperationStatus closeWriter(1: TBrokerCloseWriterRequest request)

  TBrokerOperationStatus ping(1: TBrokerPingBrokerRequest request)
}
