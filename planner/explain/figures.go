package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
)

// figures are what a node did, summed over its parts and instances.
type figures struct {
	rows     int64
	shares   []int64 // the rows of each instance
	cpu      time.Duration
	waits    [wait.NumReasons]time.Duration
	memory   int64
	counters map[string]int64
}

func sumByNode(profiles []*plan.Profile) map[plan.NodeID]*figures {
	nodes := map[plan.NodeID]*figures{}
	for instance, profile := range profiles {
		if profile == nil {
			continue
		}
		for _, pipeline := range profile.Pipelines {
			for i := range pipeline.Operators {
				op := &pipeline.Operators[i]
				if nodes[op.Node] == nil {
					nodes[op.Node] = &figures{shares: make([]int64, len(profiles)), counters: map[string]int64{}}
				}
				nodes[op.Node].add(op)
				nodes[op.Node].shares[instance] += op.Rows
			}
		}
	}
	return nodes
}

func (f *figures) add(op *plan.OperatorProfile) {
	f.rows += op.Rows
	f.cpu += op.CPU
	f.memory += op.PeakMemory
	for reason, d := range op.Waits {
		f.waits[reason] += d
	}
	for name, n := range op.Counters {
		f.counters[name] += n
	}
}

func (f *figures) String() string {
	parts := []string{"cpu " + milliseconds(f.cpu)}
	for reason, d := range f.waits {
		if d > 0 {
			parts = append(parts, fmt.Sprintf("%s wait %s", wait.Reason(reason), milliseconds(d)))
		}
	}
	if f.memory > 0 {
		parts = append(parts, "peak memory "+size(f.memory))
	}
	for _, name := range slices.Sorted(maps.Keys(f.counters)) {
		value := strconv.FormatInt(f.counters[name], 10)
		if strings.Contains(name, "bytes") {
			value = size(f.counters[name])
		}
		parts = append(parts, strings.ReplaceAll(name, "_", " ")+" "+value)
	}
	return strings.Join(parts, ", ")
}

// balance tells how evenly the rows fell to the instances, or is "" for one.
func (f *figures) balance() string {
	const mostListed = 8
	shares := slices.Sorted(slices.Values(f.shares))
	switch n := len(shares); {
	case n < 2:
		return ""
	case n > mostListed:
		return fmt.Sprintf("rows by instance: %d to %d, median %d", shares[0], shares[n-1], shares[n/2])
	}
	return "rows by instance: " + list(shares, func(rows int64) string { return strconv.FormatInt(rows, 10) })
}

// summary describes the instances of a fragment as a whole.
func summary(profiles []*plan.Profile) string {
	var instances int
	var longest time.Duration
	var memory int64
	for _, p := range profiles {
		if p != nil {
			instances, longest, memory = instances+1, max(longest, p.End.Sub(p.Start)), memory+p.PeakMemory
		}
	}
	if instances == 0 {
		return ""
	}
	return fmt.Sprintf("  (instances %d, time %s, peak memory %s)", instances, milliseconds(longest), size(memory))
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/(1<<10), "KMGTPE"
	for ; value >= 1<<10; units = units[1:] {
		value /= 1 << 10
	}
	return fmt.Sprintf("%.1f %ciB", value, units[0])
}

// count prints an estimate, which may be astronomical.
func count(rows float64) string {
	if rows >= 1e12 {
		return strconv.FormatFloat(rows, 'g', 2, 64)
	}
	return strconv.FormatFloat(rows, 'f', 0, 64)
}
