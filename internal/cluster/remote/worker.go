// Package remote carries the calls of package cluster between processes: those to a
// worker over Thrift, and those to the coordinator over gRPC.
package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"strings"
	"time"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Worker is a cluster.Worker in another process. It dials when it is first used.
type Worker struct {
	address string
	// Plans may be large and slow to start, and must hold up no cancel or heartbeat.
	plans, control *rpc.Client
	runs           *rpc.Client // of continuous queries
	holders        *Holders
}

// NewWorker returns the worker whose IDataNodeRPCService is at address. config may be nil.
func NewWorker(address string, config *tls.Config) *Worker {
	return &Worker{address: address, plans: rpc.NewClient(config), control: rpc.NewClient(config), runs: rpc.NewPatientClient(config), holders: NewHolders(config)}
}

// Close closes the connections, and fails the calls in progress.
func (w *Worker) Close() {
	w.plans.Close()
	w.control.Close()
	w.runs.Close()
	w.holders.Close()
}

// Holder returns the worker's node directory.
func (w *Worker) Holder() cluster.Holder { return w.holders.At(w.address) }

// Start sends all the instances in one call.
func (w *Worker) Start(ctx context.Context, instances ...*cluster.Instance) error {
	if len(instances) == 0 {
		return nil
	}
	bodies := make([]*datanode.TFragmentInstance, len(instances))
	for i, instance := range instances {
		body, err := codec.MarshalInstance(instance)
		if err != nil {
			return err
		}
		bodies[i] = &datanode.TFragmentInstance{Body: body}
	}
	var reply datanode.TSendFragmentInstanceResp
	request := &datanode.TSendFragmentInstanceReq{FragmentInstance: bodies[0], MoreInstances: bodies[1:]}
	if err := w.plans.Call(ctx, w.address, "sendFragmentInstance", request, &reply); err != nil || reply.Accepted {
		return err
	}
	return cmp.Or(rpc.FromFailure(reply.Failure), sqlerr.New(sqlerr.Internal, "worker %s refused an instance: %s", w.address, reply.GetMessage()))
}

// Status describes an instance.
func (w *Worker) Status(ctx context.Context, id cluster.InstanceID) (cluster.Status, error) {
	var reply datanode.TFragmentInstanceInfoResp
	request := &datanode.TFetchFragmentInstanceInfoReq{FragmentInstanceId: rpc.InstanceID(id)}
	if err := w.control.Call(ctx, w.address, "fetchFragmentInstanceInfo", request, &reply); err != nil {
		return cluster.Status{}, err
	}
	status := cluster.Status{State: cluster.State(reply.State), Err: rpc.FromFailure(reply.Failure), Progress: reply.GetProgress()}
	if reply.GetEndTime() > 0 {
		status.End = time.UnixMilli(reply.GetEndTime())
	}
	if status.Err == nil && status.State == cluster.Failed {
		status.Err = sqlerr.New(sqlerr.Internal, "%s", strings.Join(reply.FailedMessages, "; "))
	}
	return status, nil
}

// Cancel ends every instance of a query.
func (w *Worker) Cancel(ctx context.Context, query cluster.QueryID, failed bool) error {
	request := &datanode.TCancelQueryReq{QueryId: string(query), HasThrowable: failed}
	return w.control.Call(ctx, w.address, "cancelQuery", request, new(datanode.TCancelResp))
}

// Heartbeat describes the worker.
func (w *Worker) Heartbeat(ctx context.Context) (cluster.Health, error) {
	var reply datanode.THeartbeatResp
	request := &datanode.THeartbeatReq{HeartbeatTimestamp: time.Now().UnixMilli(), NeedSamplingLoad: true}
	if err := w.control.Call(ctx, w.address, "getDataNodeHeartBeat", request, &reply); err != nil {
		return cluster.Health{}, err
	}
	health := cluster.Health{Incarnation: cluster.Incarnation(reply.GetIncarnation()), Mode: cluster.Mode(reply.Status)}
	if l := reply.LoadSample; l != nil {
		health.Load = cluster.Load{CPUPercent: l.CpuUsageRate, FreeDiskBytes: int64(l.FreeDiskSpace)}
	}
	if l := reply.Levels; l != nil {
		health.Levels = cluster.Levels{
			Instances: int(l.Instances), ReservedBytes: l.ReservedBytes, SpillFiles: int(l.SpillFiles),
			Goroutines: int(l.Goroutines), Connections: int(l.Connections),
		}
	}
	for user, use := range reply.QuotaUse {
		health.QuotaUse = append(health.QuotaUse, plan.Quota{User: user, Memory: use.GetMemLimit(), Threads: int(use.GetCpuLimit())})
	}
	return health, nil
}

// ClearCache drops what the worker keeps of files between queries.
func (w *Worker) ClearCache(ctx context.Context) error {
	var status common.TSStatus
	if err := w.control.Call(ctx, w.address, "clearCache", nil, &status); err != nil || status.Code == rpc.StatusSuccess {
		return err
	}
	return sqlerr.New(sqlerr.Internal, "worker %s did not clear its cache: %s", w.address, status.GetMessage())
}
