package plan

import (
	"time"

	"github.com/querndb/quern/internal/wait"
)

// A Profile is what one instance did.
type Profile struct {
	Start, End time.Time
	PeakMemory int64
	Pipelines  []PipelineProfile
}

// A PipelineProfile sums the drivers of one pipeline.
type PipelineProfile struct {
	Start, End time.Time
	Drivers    int
	// Operators run from source to sink.
	Operators []OperatorProfile
}

// An OperatorProfile is one node's part in one pipeline. A node that ends a
// pipeline and feeds another has a part in each; their figures add up.
type OperatorProfile struct {
	Node NodeID
	// Name says which part, such as "join build".
	Name string
	// Rows counts the output.
	Rows       int64
	CPU        time.Duration
	Waits      [wait.NumReasons]time.Duration
	PeakMemory int64
	// Counters are further figures, under the names below or the operator's own.
	Counters map[string]int64
}

// The counters that several operators keep.
const (
	BytesSent     = "bytes_sent"
	BytesReceived = "bytes_received"
	BytesRead     = "bytes_read"
	BytesSpilled  = "bytes_spilled"
)
