// Package cluster declares what a coordinator and its workers ask of each other.
//
// Each side implements its own interface, so an embedded engine joins the two
// directly. Package remote carries the same calls between processes. Every call is
// safe to repeat, and one that cannot reach its peer fails with SQLSTATE 08006.
package cluster

import (
	"context"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// Retention is how long a worker remembers an instance that ended, or a query that
// was cancelled.
const Retention = 5 * time.Minute

// A Worker runs instances.
type Worker interface {
	// Start begins the instances and returns without waiting for rows. The instances
	// of a query may start in any order. Each one accepted is reported when it ends.
	Start(ctx context.Context, instances ...*Instance) error
	// Status describes an instance.
	Status(ctx context.Context, id InstanceID) (Status, error)
	// Cancel ends every instance of a query, those that have yet to arrive too. They
	// become Cancelled if the query failed, and otherwise Finished.
	Cancel(ctx context.Context, query QueryID, failed bool) error
	// Heartbeat describes the worker.
	Heartbeat(ctx context.Context) (Health, error)
	// ClearCache drops what the worker keeps of files between queries.
	ClearCache(ctx context.Context) error
	// CreateFunction compiles the module of a user's function, in the place of any earlier.
	CreateFunction(ctx context.Context, name string, module []byte) error
	// DropFunction forgets it, and fails with 42883 if there is none.
	DropFunction(ctx context.Context, name string) error
	// ExecuteCQ runs a continuous query over one window, and waits for its commit.
	ExecuteCQ(ctx context.Context, run ContinuousRun) error
	// Triggers returns those that it has been sent.
	Triggers() Triggers
	// Holder returns its node directory. If it has none, the calls on that fail.
	Holder() Holder
	// Maintainer returns its service for views, which it registered at address.
	Maintainer(address string) Maintainer
}

// A Coordinator hears from workers.
type Coordinator interface {
	// Register offers a worker. It is repeated every RegisterInterval, and whenever
	// the worker's Mode changes. It returns the coordinator's incarnation.
	Register(ctx context.Context, worker Registration) (Incarnation, error)
	// Report tells of instances that have ended, also after a cancel.
	Report(ctx context.Context, reports ...Report) error
	// ReportEpoch does that for all the instances of a StartEpoch. One that fails is also
	// given to Report, at once.
	ReportEpoch(ctx context.Context, report *EpochReport) error
}

// RegisterInterval is the time between a worker's calls of Register.
const RegisterInterval = time.Second

// An Incarnation names one run of a process. It changes with every restart.
type Incarnation string

// A Registration says where a worker is and what it has.
type Registration struct {
	Incarnation Incarnation
	// DataNode and Exchange are the HOST:PORT of the two Thrift services.
	DataNode, Exchange string
	// Views is that of its Maintainer.
	Views string
	// Raft and Container are the HOST:PORT at which other replicas reach it. They are ""
	// for a worker that has no data directory, and so holds no regions.
	Raft, Container string
	// Node and Cluster are what its directory says, once it is enrolled.
	Node    NodeID
	Cluster string
	// Routes is the version of its routes, or 0 if it wants them again.
	Routes int64
	// Disabled asks that its replicas go elsewhere.
	Disabled bool
	Mode     Mode
	PID      int
	Threads  int
	// Memory is the bytes that queries may hold.
	Memory int64
	// HTTP is the HOST:PORT of its metrics, or "".
	HTTP string
	Jobs []Job
}

// Mode says what work a worker takes. The strings are IoTDB's node statuses.
type Mode string

// The modes.
const (
	ModeRunning  Mode = "Running"
	ModeReadOnly Mode = "ReadOnly" // refuses instances that write files or tables
	ModeRemoving Mode = "Removing" // finishes the queries it has, and refuses others with 57P01
	ModeUnknown  Mode = "Unknown"  // set by an operator; the worker acts as if running
)

// Health is a worker's answer to a heartbeat.
type Health struct {
	Incarnation Incarnation
	Mode        Mode
	Levels
	Load Load
	// QuotaUse has, in the place of their limits, what the users with a plan.Quota now hold.
	QuotaUse []plan.Quota
}

// Levels count what a worker holds. All but the last two are 0 when it is idle.
type Levels struct {
	Instances     int // that have not ended
	ReservedBytes int64
	SpillFiles    int
	Goroutines    int
	Connections   int
}

// State is a stage in the life of an instance. The strings are IoTDB's.
type State string

// The states.
const (
	Running        State = "RUNNING"
	Flushing       State = "FLUSHING" // all output is made, and some is not yet taken
	Finished       State = "FINISHED"
	Cancelled      State = "CANCELLED"
	Aborted        State = "ABORTED" // its coordinator was lost, or its worker shut down
	Failed         State = "FAILED"
	NoSuchInstance State = "NO_SUCH_INSTANCE"
)

// Ended reports whether s is final.
func (s State) Ended() bool { return s != Running && s != Flushing }

// Status is where an instance stands.
type Status struct {
	State State
	// Err is the first cause, if the state is Cancelled, Aborted or Failed.
	Err *sqlerr.Error
	// End is zero until the state is final.
	End time.Time
	// Progress is the share of its input that the instance has read, from 0 to 1.
	Progress float64
}

// A Report is the end of an instance.
type Report struct {
	ID    InstanceID
	State State
	// Err is nil exactly if the state is Finished.
	Err *sqlerr.Error
	// Profile is nil if the instance never ran.
	Profile *plan.Profile
}

// IsLoss reports whether err means that a process of the cluster was lost or is
// leaving, so that another attempt at the query may succeed.
func IsLoss(err error) bool {
	code := sqlerr.CodeOf(err)
	return code == sqlerr.ConnectionFailure || code == sqlerr.AdminShutdown
}
