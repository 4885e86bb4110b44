package datanode

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
)

func (n *node) sendFragmentInstance(ctx context.Context, request *idl.TSendFragmentInstanceReq) (rpc.Message, error) {
	if err := n.start(ctx, request); err != nil {
		failure := rpc.Failure(sqlerr.From(err))
		return &idl.TSendFragmentInstanceResp{Message: &failure.Message, Failure: failure}, nil
	}
	return &idl.TSendFragmentInstanceResp{Accepted: true}, nil
}

func (n *node) start(ctx context.Context, request *idl.TSendFragmentInstanceReq) error {
	if request.ConsensusGroupId != nil {
		return sqlerr.Unsupported("reading a region")
	}
	var instances []*cluster.Instance
	for _, encoded := range slices.Insert(request.MoreInstances, 0, request.FragmentInstance) {
		instance, err := codec.UnmarshalInstance(encoded.Body)
		if err != nil {
			return err
		}
		instances = append(instances, instance)
	}
	return n.worker.Start(ctx, instances...)
}

func (n *node) fetchFragmentInstanceInfo(ctx context.Context, request *idl.TFetchFragmentInstanceInfoReq) (rpc.Message, error) {
	status, err := n.worker.Status(ctx, rpc.FromInstanceID(request.FragmentInstanceId))
	reply := &idl.TFragmentInstanceInfoResp{State: string(status.State)}
	if err != nil || status.State == cluster.NoSuchInstance {
		return reply, err
	}
	reply.EndTime, reply.Progress = new(int64(-1)), &status.Progress
	reply.FailedMessages, reply.FailureInfoList = []string{""}, [][]byte{}
	if status.State.Ended() {
		*reply.EndTime = status.End.UnixMilli()
	}
	if reply.Failure = rpc.Failure(status.Err); reply.Failure != nil {
		reply.FailedMessages[0] = reply.Failure.Message
		reply.FailureInfoList = [][]byte{failureInfo(reply.Failure.Message)}
	}
	return reply, nil
}

// failureInfo returns IoTDB's record of an exception: its message, then three zeros for
// no cause, no suppressed exceptions and no stack.
func failureInfo(message string) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(message))), []byte(message), make([]byte, 3*4))
}

func (n *node) cancelQuery(_ context.Context, request *idl.TCancelQueryReq) (rpc.Message, error) {
	if len(request.FragmentInstanceIds) == 0 {
		n.worker.CancelScope(worker.QueryScope(cluster.QueryID(request.QueryId)), request.HasThrowable)
	}
	for _, id := range request.FragmentInstanceIds {
		n.worker.CancelScope(worker.InstanceScope(rpc.FromInstanceID(id)), request.HasThrowable)
	}
	return &idl.TCancelResp{Cancelled: true}, nil
}

func (n *node) cancelPlanFragment(_ context.Context, request *idl.TCancelPlanFragmentReq) (rpc.Message, error) {
	id := request.PlanFragmentId
	dot := strings.LastIndexByte(id, '.')
	fragment, err := strconv.ParseUint(id[dot+1:], 10, 31)
	if dot < 0 || err != nil {
		return &idl.TCancelResp{Message: new("planFragmentId must be the query id, a dot, and the fragment id")}, nil
	}
	n.worker.CancelScope(worker.FragmentScope(cluster.QueryID(id[:dot]), int32(fragment)), true)
	return &idl.TCancelResp{Cancelled: true}, nil
}

func (n *node) cancelFragmentInstance(_ context.Context, request *idl.TCancelFragmentInstanceReq) (rpc.Message, error) {
	n.worker.CancelScope(worker.InstanceScope(rpc.FromInstanceID(request.FragmentInstanceId)), true)
	return &idl.TCancelResp{Cancelled: true}, nil
}

// killQueryInstance cancels a query that runs here, or with no argument all of them. Their
// reports make the coordinator cancel the rest.
func (n *node) killQueryInstance(_ context.Context, id *rpc.String) (rpc.Message, error) {
	queries := n.worker.Queries()
	if id != nil {
		if !slices.Contains(queries, cluster.QueryID(*id)) {
			return statusOf(rpc.StatusNoSuchQuery, "query %.100q is not running on this worker", *id), nil
		}
		queries = []cluster.QueryID{cluster.QueryID(*id)}
	}
	for _, query := range queries {
		n.worker.CancelScope(worker.QueryScope(query), true)
	}
	return success(), nil
}
