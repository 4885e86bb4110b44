package history

import (
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
)

// A Profile is a query's plan, and what each instance of its last attempt did.
type Profile struct {
	Nodes     []Node     `json:"nodes"`
	Instances []Instance `json:"instances"`
}

// A Node is an operator of the plan.
type Node struct {
	ID       plan.NodeID `json:"id"`
	Fragment int32       `json:"fragment"`
	// Kind is such as "Join". Title and Details are as EXPLAIN prints them.
	Kind    string   `json:"kind"`
	Title   string   `json:"title"`
	Details []string `json:"details,omitempty"`
	// Sources are the nodes that give it rows, in this fragment or another.
	Sources       []plan.NodeID `json:"sources,omitempty"`
	EstimatedRows float64       `json:"estimated_rows"`
}

// A Span is a stretch of time, measured from the start of the query. Its ends were
// read from a worker's clock, so they are off by as much as that is.
type Span struct {
	Start time.Duration `json:"start_ns"`
	End   time.Duration `json:"end_ns"`
}

// An Instance is one worker's share of a fragment.
type Instance struct {
	Fragment int32  `json:"fragment"`
	Index    int32  `json:"index"`
	Worker   string `json:"worker"`
	State    string `json:"state"`
	Span
	PeakMemory int64      `json:"peak_memory_bytes"`
	Pipelines  []Pipeline `json:"pipelines"`
}

// A Pipeline sums the drivers that ran one chain of operators.
type Pipeline struct {
	Span
	Drivers int    `json:"drivers"`
	Parts   []Part `json:"parts"`
}

// A Part is one node's work in one pipeline.
type Part struct {
	Node plan.NodeID `json:"node"`
	Name string      `json:"name"`
	Work
}

// Work is figures that add up.
type Work struct {
	Rows       int64         `json:"rows"`
	CPU        time.Duration `json:"cpu_ns"`
	PeakMemory int64         `json:"peak_memory_bytes,omitempty"`
	// Waits are by the name of their reason.
	Waits    map[string]time.Duration `json:"waits_ns,omitempty"`
	Counters map[string]int64         `json:"counters,omitempty"`
}

// NewInstance fills in what a worker reported of a query that began at origin.
func NewInstance(in Instance, report *plan.Profile, origin time.Time) Instance {
	since := func(start, end time.Time) Span { return Span{start.Sub(origin), end.Sub(origin)} }
	in.Span, in.PeakMemory, in.Pipelines = since(report.Start, report.End), report.PeakMemory, []Pipeline{}
	for _, p := range report.Pipelines {
		if p.Start.IsZero() {
			continue
		}
		pipeline := Pipeline{Span: since(p.Start, p.End), Drivers: p.Drivers, Parts: make([]Part, len(p.Operators))}
		for i, op := range p.Operators {
			work := Work{Rows: op.Rows, CPU: op.CPU, PeakMemory: op.PeakMemory, Counters: op.Counters}
			for reason, waited := range op.Waits {
				if waited > 0 {
					addTo(&work.Waits, wait.Reason(reason).String(), waited)
				}
			}
			pipeline.Parts[i] = Part{Node: op.Node, Name: op.Name, Work: work}
		}
		in.Pipelines = append(in.Pipelines, pipeline)
	}
	return in
}

func addTo[N ~int64](sums *map[string]N, name string, n N) {
	if *sums == nil {
		*sums = map[string]N{}
	}
	(*sums)[name] += n
}

func (w *Work) add(more Work) {
	w.Rows += more.Rows
	w.CPU += more.CPU
	w.PeakMemory += more.PeakMemory
	for reason, waited := range more.Waits {
		addTo(&w.Waits, reason, waited)
	}
	for name, n := range more.Counters {
		addTo(&w.Counters, name, n)
	}
}

// Usage sums the instances.
func (p *Profile) Usage() (u Usage) {
	for _, in := range p.Instances {
		u.PeakMemory += in.PeakMemory
		for _, pipeline := range in.Pipelines {
			for _, part := range pipeline.Parts {
				u.CPU += part.CPU
				u.BytesRead += part.Counters[plan.BytesRead]
				u.BytesSent += part.Counters[plan.BytesSent]
				u.BytesSpilled += part.Counters[plan.BytesSpilled]
			}
		}
	}
	return u
}

// An Operator is a node with its work, summed over the instances.
type Operator struct {
	Node
	Work
	Instances int `json:"instances"`
	// RowSkew and CPUSkew are the busiest instance over the mean; 1 is even.
	RowSkew float64 `json:"row_skew"`
	CPUSkew float64 `json:"cpu_skew"`
}

// Operators returns one for each node, in their order.
func (p *Profile) Operators() []Operator {
	shares := map[plan.NodeID][]Work{}
	instances := map[int32]int{}
	for _, in := range p.Instances {
		instances[in.Fragment]++
		own := map[plan.NodeID]Work{}
		for _, pipeline := range in.Pipelines {
			for _, part := range pipeline.Parts {
				work := own[part.Node]
				work.add(part.Work)
				own[part.Node] = work
			}
		}
		for id, work := range own {
			shares[id] = append(shares[id], work)
		}
	}
	operators := make([]Operator, len(p.Nodes))
	for i, node := range p.Nodes {
		op := Operator{Node: node, Instances: instances[node.Fragment]}
		var most Work
		for _, share := range shares[node.ID] {
			op.add(share)
			most.Rows, most.CPU = max(most.Rows, share.Rows), max(most.CPU, share.CPU)
		}
		op.RowSkew, op.CPUSkew = skew(most.Rows, op.Rows, op.Instances), skew(most.CPU, op.CPU, op.Instances)
		operators[i] = op
	}
	return operators
}

func skew[N ~int64](most, total N, shares int) float64 {
	if total <= 0 {
		return 1
	}
	return float64(most) * float64(shares) / float64(total)
}
