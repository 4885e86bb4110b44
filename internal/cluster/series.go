package cluster

import "time"

// The table in which the figures of models' trials are recorded.
const (
	MetricsSchema = "__system"
	MetricsTable  = MetricsSchema + ".model_metrics"
)

// A ContinuousRun is one window of a continuous query.
type ContinuousRun struct {
	// Name is that of the query, which the catalog need not have.
	Name string
	// SQL is an INSERT, run as User in Zone.
	SQL, User, Zone string
	// The window includes Start and not End. Both are whole milliseconds.
	Start, End time.Time
	// Timeout is 0 for none.
	Timeout time.Duration
}
