package remote

import (
	"context"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc"
)

// ExecuteCQ waits for as long as the run takes, unless ctx ends.
func (w *Worker) ExecuteCQ(ctx context.Context, run cluster.ContinuousRun) error {
	var status common.TSStatus
	request := &datanode.TExecuteCQ{
		CqId: run.Name, QueryBody: run.SQL, Username: run.User, ZoneId: run.Zone,
		StartTime: run.Start.UnixMilli(), EndTime: run.End.UnixMilli(), Timeout: run.Timeout.Milliseconds(),
	}
	if err := w.runs.Call(ctx, w.address, "executeCQ", request, &status); err != nil {
		return err
	}
	return rpc.FromStatus(&status)
}
