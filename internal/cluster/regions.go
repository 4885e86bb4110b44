package cluster

import (
	"context"

	"github.com/querndb/quern/internal/plan"
)

// Regions is a worker as the holder of replicas. Every call is safe to repeat. One that
// needs a region's leader fails elsewhere with sqlerr.NotLeader.
type Regions interface {
	// CreateRegion makes this node's replica of a new region, whose members are route's.
	CreateRegion(ctx context.Context, route Route) error
	// CreatePeer makes an empty replica that waits to be added to an existing region.
	CreatePeer(ctx context.Context, route Route) error
	// DeleteRegion removes this node's replica and its containers.
	DeleteRegion(ctx context.Context, region plan.RegionID) error
	// AddPeer has the leader take in a node, which gets a vote only once it has caught up,
	// containers included. It does not wait for that: Inspect shows it.
	AddPeer(ctx context.Context, region plan.RegionID, node Node) error
	// RemovePeer has the leader drop a member.
	RemovePeer(ctx context.Context, region plan.RegionID, node NodeID) error
	// MoveLead has the leader hand over to another voter.
	MoveLead(ctx context.Context, region plan.RegionID, to Node) error
	// SetRoutes replaces all that the node knows of where regions are, unless it has seen
	// a later version.
	SetRoutes(ctx context.Context, version int64, routes []Route) error

	// Stage has the leader log a piece, and returns once a quorum has it on disk.
	Stage(ctx context.Context, piece *Piece) error
	// Decide has the leader log and apply the coordinator's verdicts.
	Decide(ctx context.Context, verdicts *Verdicts) error

	// Inspect describes the node's replicas.
	Inspect(ctx context.Context) ([]ReplicaState, error)
	// Survey describes some tables, or with none all, as this node's replica has them.
	Survey(ctx context.Context, region plan.RegionID, tables ...plan.TableID) ([]TableState, error)
}

// A NodeID names a worker's data directory, and so outlives its process and its ports.
type NodeID int32

// A Node is a holder of replicas, and the HOST:PORT of its services. Embedded, they are "".
type Node struct {
	ID                                  NodeID
	DataNode, Exchange, Raft, Container string
}

// RegionKind says what a region holds. The numbers are IoTDB's consensus group types.
type RegionKind uint8

// The kinds. No two regions share an id, whatever their kinds.
const (
	DataRegion   RegionKind = 1
	SchemaRegion RegionKind = 2
)

// A Route says where a region is.
type Route struct {
	Region plan.RegionID
	Kind   RegionKind
	Schema string
	// Replicas start with the leader, as far as that is known.
	Replicas []Node
}

// MaxPieceBytes bounds the Rows or the Deleted of a piece. More rows make a segment.
const MaxPieceBytes = 512 << 10

// What a piece counts for besides its Rows.
const (
	PieceOverhead = 200 // in MemoryBytes
	DeletionBytes = 8   // for each row that it deletes, in the bytes that a plan.Modify reports
)

// A Piece is one step of a statement's write to one table in one region. It is
// immutable, and has exactly one of Rows, Segment, Deleted and Replaces.
type Piece struct {
	Statement plan.StatementID
	// ID tells the piece from the statement's others, so that a repeat is ignored.
	ID     uint64
	Region plan.RegionID
	Table  plan.TableID

	Rows    *Rows
	Segment *Segment
	// Deleted are row numbers in the region, in order.
	Deleted []int64
	// Replaces makes the statement's segments of this table a rewrite of those parts.
	Replaces *plan.Parts
}

// Rows are a few rows of a native table. Only package storage/native reads Data.
type Rows struct {
	Count int
	Data  []byte
}

// A Segment is an immutable Parquet file, stored as a block of a container.
type Segment struct {
	Container, Block int64
	Rows, Bytes      int64
	// Summary holds its fields' bounds and statistics. Only package storage/native reads it.
	Summary []byte
}

// Verdicts are the coordinator's next words to one region. It sends them in order, and
// again until they are taken.
type Verdicts struct {
	Region plan.RegionID
	// Commits are in order. The region skips those that it has applied.
	Commits []Verdict
	// Rollbacks are statements whose pieces are to be dropped.
	Rollbacks []plan.StatementID
	// Floor: every statement of the coordinator's that sorts below it has had its verdict,
	// here or before. Pieces of such a statement are dropped, and refused from now on.
	Floor plan.StatementID
	// Horizon: nothing will be read as of an earlier commit, nor any change up to it, but
	// of the tables in Held, each of which has its own. Neither ever moves back.
	Horizon plan.Commit
	Held    map[plan.TableID]plan.Commit
}

// A Verdict commits a statement.
type Verdict struct {
	Commit plan.Commit
	// Statement is "" if nothing was staged.
	Statement plan.StatementID
	// Cleared are tables that lose every earlier row, as by TRUNCATE or DROP.
	Cleared []plan.TableID
}

// ReplicaState is one replica's view of its region.
type ReplicaState struct {
	Region plan.RegionID
	Kind   RegionKind
	// Leader is 0 if none is known.
	Leader NodeID
	// Voters and Learners are the members. A learner is still catching up.
	Voters, Learners []NodeID
	// Applied is the last commit applied, and LogIndex the last entry of the log that was.
	Applied  plan.Commit
	LogIndex uint64
	// Missing counts the containers that it should have, and lacks or knows to be damaged.
	Missing int
	// MemoryBytes are the rows in memory, staged and retired ones too.
	MemoryBytes, DiskBytes int64
	// Problem says why it cannot take writes, as when its disk is full; it is "" if it can.
	Problem string
	// Broken says that its log or snapshot cannot be read, as Problem explains. It serves
	// nothing and stays so: remove it from the region, delete it, and add a new one.
	Broken bool
}

// TableState is the live part of one table in one region.
type TableState struct {
	Table plan.TableID
	// Applied is the commit as of which it is described.
	Applied plan.Commit
	// MemoryPieces, MemoryRows and MemoryBytes are what has not been flushed.
	MemoryPieces            int
	MemoryRows, MemoryBytes int64
	Segments                []SegmentState
}

// SegmentState is a live segment.
type SegmentState struct {
	Segment
	// First is the number of its first row.
	First   int64
	Deleted int64
}
