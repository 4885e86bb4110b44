package datanode

import (
	"context"
	"encoding/hex"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// IoTDB's codes for the failures of writes and loads.
const (
	statusNoSuchPath  = 508
	statusReadOnly    = 600
	statusWriteFailed = 605
	statusLoadFailed  = 1100
	statusUndecodable = 1102
)

// The commandType of sendLoadCommand.
const (
	loadExecute = iota
	loadRollback
)

func (n *node) addWriteCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"sendBatchPlanNode":   rpc.Handle(n.sendBatchPlanNode),
		"sendTsFilePieceNode": rpc.Handle(n.sendTsFilePieceNode),
		"sendLoadCommand":     rpc.Handle(n.sendLoadCommand),
		"flush":               rpc.Handle(n.flush),
		"merge":               rpc.HandleBare(n.merge),
		"settle":              rpc.Handle(n.settle),
	})
}

func (n *node) sendBatchPlanNode(ctx context.Context, batch *idl.TSendBatchPlanNodeReq) (rpc.Message, error) {
	reply := new(idl.TSendBatchPlanNodeResp)
	for _, request := range batch.Requests {
		response := &idl.TSendSinglePlanNodeResp{Accepted: true}
		if status := n.stage(ctx, request.PlanNode.Body, request.ConsensusGroupId, "", batch.GetDirect(), statusWriteFailed); status != nil {
			response = &idl.TSendSinglePlanNodeResp{Message: status.Message, Status: status}
		}
		reply.Responses = append(reply.Responses, response)
	}
	return reply, nil
}

func (n *node) sendTsFilePieceNode(ctx context.Context, request *idl.TTsFilePieceReq) (rpc.Message, error) {
	return loadReply(n.stage(ctx, request.Body, request.ConsensusGroupId, request.UUID, request.GetDirect(), statusLoadFailed)), nil
}

func loadReply(refusal *common.TSStatus) *idl.TLoadResp {
	if refusal == nil || refusal.Code == rpc.StatusSuccess {
		return &idl.TLoadResp{Accepted: true}
	}
	return &idl.TLoadResp{Message: refusal.Message, Status: refusal}
}

// stage returns nil, or why the piece was refused. uuid is "" if the call has none.
//
// A region does not look inside rows, so those of an outside client go by way of the
// coordinator, which checks them against their table.
func (n *node) stage(ctx context.Context, body []byte, region *common.TConsensusGroupId, uuid string, direct bool, failed int32) *common.TSStatus {
	piece, err := codec.UnmarshalPiece(body)
	switch {
	case err != nil:
		return rpc.Status(statusUndecodable, err)
	case piece.Region != plan.RegionID(region.ID) || region.Type != common.TConsensusGroupType_DataRegion || uuid != "" && uuid != string(piece.Statement):
		return rpc.Status(statusUndecodable, sqlerr.New(sqlerr.ProtocolViolation, "the body is not for the data region and the uuid that the call names"))
	case direct:
		err = n.holder.Stage(ctx, piece)
	case n.worker.Mode() == cluster.ModeReadOnly:
		err = sqlerr.New(sqlerr.ReadOnlyTransaction, "the worker is read-only")
	case n.hasCoordinator():
		err = n.call(ctx, "CALL stage_load($1)", `\x`+hex.EncodeToString(body))
	default:
		err = n.atLeader(ctx, piece.Region, false, func(leader cluster.Regions) error { return leader.Stage(ctx, piece) })
	}
	switch code := sqlerr.CodeOf(err); {
	case err == nil:
		return nil
	case code == sqlerr.ReadOnlyTransaction || code == sqlerr.DiskFull:
		return rpc.Status(statusReadOnly, err)
	case code == sqlerr.SeriesBarred:
		return rpc.Status(statusBarred, err)
	case code == sqlerr.CheckViolation:
		return rpc.Status(statusExpired, err)
	case code == sqlerr.ProtocolViolation:
		return rpc.Status(statusUndecodable, err)
	}
	return rpc.Status(failed, err)
}

func (n *node) sendLoadCommand(ctx context.Context, request *idl.TLoadCommandReq) (rpc.Message, error) {
	if request.IsSetVerdicts() {
		verdicts, err := codec.UnmarshalVerdicts(request.Verdicts)
		if err != nil {
			return loadReply(rpc.Status(statusUndecodable, err)), nil
		}
		return loadReply(rpc.Status(statusLoadFailed, n.holder.Decide(ctx, verdicts))), nil
	}
	if request.CommandType != loadExecute && request.CommandType != loadRollback {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "commandType must be 0 to commit or 1 to roll back, not %d", request.CommandType)
	}
	err := n.call(ctx, "CALL finish_load($1, $2)", request.UUID, strconv.FormatBool(request.CommandType == loadExecute))
	return loadReply(rpc.Status(statusLoadFailed, err)), nil
}

// upkeep has the coordinator rewrite tables, unless this node has no regions.
func (n *node) upkeep(ctx context.Context, sql string, parameters ...string) *common.TSStatus {
	if n.worker.Mode() == cluster.ModeReadOnly {
		return statusOf(rpc.StatusFailed, "the worker is read-only")
	}
	if len(n.replicas(ctx)) == 0 {
		return success()
	}
	return rpc.Status(rpc.StatusFailed, n.call(ctx, sql, parameters...))
}

// flush ignores isSeq, since rows that come late are kept with the others.
func (n *node) flush(ctx context.Context, request *common.TFlushReq) (rpc.Message, error) {
	if !request.IsSetStorageGroups() {
		return n.upkeep(ctx, "CALL flush()"), nil
	}
	for _, schema := range request.StorageGroups {
		if status := n.upkeep(ctx, "CALL flush(schema_name => $1)", strings.TrimPrefix(schema, "root.")); status.Code != rpc.StatusSuccess {
			return status, nil
		}
	}
	return success(), nil
}

func (n *node) merge(ctx context.Context) (rpc.Message, error) {
	return n.upkeep(ctx, "CALL compact()"), nil
}

// settle compacts the schemas of the containers that paths name: each by its id, or by its folder.
func (n *node) settle(ctx context.Context, request *common.TSettleReq) (rpc.Message, error) {
	var containers []cluster.ContainerState
	if n.holder.Running() != nil {
		var err error
		if containers, err = n.holder.Containers(ctx); err != nil {
			return rpc.Status(rpc.StatusFailed, err), nil
		}
	}
	schemas := map[string]bool{}
	for _, path := range request.Paths {
		id, _, _ := strings.Cut(filepath.Base(path), ".")
		i := slices.IndexFunc(containers, func(c cluster.ContainerState) bool { return c.Region != 0 && strconv.FormatInt(c.ID, 10) == id })
		if i < 0 {
			return statusOf(statusNoSuchPath, "%.200q is no table's container on this worker", path), nil
		}
		schemas[n.holder.Route(containers[i].Region).Schema] = true
	}
	for schema := range schemas {
		if status := n.upkeep(ctx, "CALL compact(schema_name => $1)", schema); status.Code != rpc.StatusSuccess {
			return status, nil
		}
	}
	return success(), nil
}
