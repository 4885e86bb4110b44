package datanode

import (
	"context"
	"fmt"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc"
)

// service returns IDataNodeRPCService.
func (n *node) service() rpc.Service {
	service := rpc.Service{
		"sendFragmentInstance":      rpc.Handle(n.sendFragmentInstance),
		"fetchFragmentInstanceInfo": rpc.Handle(n.fetchFragmentInstanceInfo),
		"cancelQuery":               rpc.Handle(n.cancelQuery),
		"cancelPlanFragment":        rpc.Handle(n.cancelPlanFragment),
		"cancelFragmentInstance":    rpc.Handle(n.cancelFragmentInstance),
		"killQueryInstance":         rpc.HandleOptional(n.killQueryInstance),
		"getDataNodeHeartBeat":      rpc.Handle(n.getDataNodeHeartBeat),
		"invalidatePermissionCache": rpc.Handle(n.invalidatePermissionCache),
		"createFunction":            rpc.Handle(n.createFunction),
		"dropFunction":              rpc.Handle(n.dropFunction),
		"setSpaceQuota":             rpc.Handle(n.setSpaceQuota),
		"setThrottleQuota":          rpc.Handle(n.setThrottleQuota),
		"clearCache":                rpc.HandleBare(n.clearCache),
		"setSystemStatus":           rpc.Handle(n.setSystemStatus),
		"loadConfiguration":         rpc.HandleBare(n.loadConfiguration),
		"updateConfigNodeGroup":     rpc.Handle(n.updateConfigNodeGroup),
		"disableDataNode":           rpc.Handle(n.disableDataNode),
		"stopDataNode":              rpc.HandleBare(n.stopDataNode),
	}
	n.addRegionCalls(service)
	n.addWriteCalls(service)
	n.addPipeCalls(service)
	n.addTriggerCalls(service)
	n.addDirectoryCalls(service)
	n.addSchemaCalls(service)
	n.addSeriesCalls(service)
	return service
}

func success() *common.TSStatus { return &common.TSStatus{Code: rpc.StatusSuccess} }

func statusOf(code int32, format string, args ...any) *common.TSStatus {
	return &common.TSStatus{Code: code, Message: new(fmt.Sprintf(format, args...))}
}

func (n *node) getDataNodeHeartBeat(ctx context.Context, request *idl.THeartbeatReq) (rpc.Message, error) {
	health, err := n.worker.Heartbeat(ctx)
	if err != nil {
		return nil, err
	}
	if server := n.server.Load(); server != nil {
		health.Connections += server.Connections()
	}
	reply := &idl.THeartbeatResp{
		HeartbeatTimestamp: request.HeartbeatTimestamp, Status: string(health.Mode), Incarnation: new(string(health.Incarnation)),
		Levels: &idl.TLevels{
			Instances: int32(health.Instances), ReservedBytes: health.ReservedBytes, SpillFiles: int32(health.SpillFiles),
			Goroutines: int32(health.Goroutines), Connections: int32(health.Connections),
		},
	}
	n.describeRegions(ctx, request, reply)
	if n.holder.Full() {
		reply.StatusReason = new("DiskFull")
	}
	if request.NeedSamplingLoad {
		reply.LoadSample = n.load.sample(n.worker)
		if l := reply.LoadSample; l.DiskUsageRate > 0 && l.FreeDiskSpace < lowDiskBytes {
			reply.StatusReason = new("DiskFull")
		}
	}
	n.describeQuotas(ctx, request, health.QuotaUse, reply)
	if request.GetNeedPipeMetaList() {
		if list, err := n.pipeMetaList(ctx); err == nil { // the worker is alive, even if its coordinator is not
			reply.PipeMetaList = list
		}
	}
	return reply, nil
}

func (n *node) clearCache(ctx context.Context) (rpc.Message, error) {
	if err := n.worker.ClearCache(ctx); err != nil {
		return statusOf(rpc.StatusFailed, "%v", err), nil
	}
	return success(), nil
}

func (n *node) setSystemStatus(_ context.Context, status *rpc.String) (rpc.Message, error) {
	switch mode := cluster.Mode(*status); mode {
	case cluster.ModeRunning, cluster.ModeReadOnly, cluster.ModeRemoving, cluster.ModeUnknown:
		if mode == cluster.ModeRunning {
			n.disabled.Store(false)
		}
		n.setMode(mode)
		return success(), nil
	default:
		return statusOf(rpc.StatusFailed, "the status must be Running, ReadOnly, Removing or Unknown, not %.40q", mode), nil
	}
}

func (n *node) disableDataNode(ctx context.Context, _ *idl.TDisableDataNodeReq) (rpc.Message, error) {
	n.disabled.Store(true)
	n.setMode(cluster.ModeRemoving)
	return n.clearCache(ctx)
}

// stopDataNode begins the drain only once its answer is on the way, since an idle worker
// would otherwise close the connection first.
func (n *node) stopDataNode(context.Context) (rpc.Message, error) {
	n.setMode(cluster.ModeRemoving)
	return lastWords{success(), n.stop}, nil
}

// lastWords is a reply that is followed by an action.
type lastWords struct {
	rpc.Message
	then func()
}

func (l lastWords) Return() { l.then() }
