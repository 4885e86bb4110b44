package telemetry

import (
	"context"
	"runtime/pprof"
	"strconv"

	"github.com/querndb/quern/internal/cluster"
)

// Labelled calls work with the goroutine labelled by its query, for pprof.
func Labelled(ctx context.Context, queryID string, work func(context.Context)) {
	pprof.Do(ctx, pprof.Labels("query", queryID), work)
}

// InstanceContext returns a context that is in an instance's trace, and has its pprof labels.
func InstanceContext(in *cluster.Instance) context.Context {
	labels := pprof.Labels("query", string(in.ID.Query), "fragment", strconv.Itoa(int(in.ID.Fragment)))
	return pprof.WithLabels(Join(context.Background(), in.Trace), labels)
}
