// Package history keeps what past queries did, within a bound, in memory or in files
// that survive a restart. It is not a supported API, but the JSON of Query and Profile
// is a stored format: add fields, and change the meaning of none.
package history

import "time"

// A State is a stage in the life of a query.
type State string

// The states.
const (
	Planning  State = "planning"
	Queued    State = "queued"
	Running   State = "running"
	Finished  State = "finished"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether s is final.
func (s State) Ended() bool { return s == Finished || s == Failed || s == Cancelled }

// A Query is the summary of one statement.
type Query struct {
	ID          string `json:"id"`
	User        string `json:"user"`
	Application string `json:"application,omitempty"`
	TraceID     string `json:"trace_id,omitempty"`
	// SQL and Error have passed through Describe.
	SQL      string `json:"sql"`
	State    State  `json:"state"`
	SQLState string `json:"sqlstate,omitempty"`
	Error    string `json:"error,omitempty"`

	Start time.Time `json:"start"`
	// Elapsed includes Planning, Queued, and the time that the client took to read.
	Elapsed  time.Duration `json:"elapsed_ns"`
	Planning time.Duration `json:"planning_ns"`
	Queued   time.Duration `json:"queued_ns"`

	Rows     int64 `json:"rows"`
	Attempts int   `json:"attempts"`
	Workers  int   `json:"workers"`
	Usage
}

// Usage is what the instances of a query's last attempt took, in all.
type Usage struct {
	CPU time.Duration `json:"cpu_ns"`
	// PeakMemory sums peaks that may have come at different times.
	PeakMemory   int64 `json:"peak_memory_bytes"`
	BytesRead    int64 `json:"bytes_read"`
	BytesSent    int64 `json:"bytes_sent"`
	BytesSpilled int64 `json:"bytes_spilled"`
}

// A Viewer is someone who looks at queries.
type Viewer struct {
	User  string
	Admin bool
}

// Sees reports whether v may see and cancel the queries of owner.
func (v Viewer) Sees(owner string) bool { return v.Admin || v.User != "" && v.User == owner }
