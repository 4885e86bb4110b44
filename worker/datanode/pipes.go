package datanode

import (
	"context"
	"encoding/hex"
	"maps"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm"
)

// IoTDB's codes for the failures of these calls.
const (
	statusPluginNotCreated = 1604
	statusPluginNotDropped = 1605
	statusPipesNotPushed   = 1807
)

func (n *node) addPipeCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"createPipePlugin": rpc.Handle(n.createPipePlugin),
		"dropPipePlugin":   rpc.Handle(n.dropPipePlugin),
		"pushPipeMeta":     rpc.Handle(n.pushPipeMeta),
		"pipeHeartbeat":    rpc.Handle(n.pipeHeartbeat),
	})
}

// createPipePlugin compiles a module that the coordinator sends. That of an outside client
// goes to the coordinator first, so that every worker can get it.
func (n *node) createPipePlugin(ctx context.Context, request *idl.TCreatePipePluginInstanceReq) (rpc.Message, error) {
	var meta pb.PipePluginMeta
	if proto.Unmarshal(request.PipePluginMeta, &meta) != nil || meta.Version != 1 {
		return statusOf(statusPluginNotCreated, "pipePluginMeta must be a quern.v1.PipePluginMeta of version 1"), nil
	}
	if _, direct := wasm.PluginOf(meta.Name); direct {
		return rpc.Status(statusPluginNotCreated, n.worker.CreateFunction(ctx, meta.Name, request.JarFile)), nil
	}
	err := n.call(ctx, "CALL create_pipe_plugin($1, $2, $3)", meta.Name, `\x`+hex.EncodeToString(request.JarFile), meta.Entry)
	return rpc.Status(statusPluginNotCreated, err), nil
}

// dropPipePlugin ignores needToDeleteJar: a module goes with the last thing that has it.
func (n *node) dropPipePlugin(ctx context.Context, request *idl.TDropPipePluginInstanceReq) (rpc.Message, error) {
	if _, direct := wasm.PluginOf(request.PipePluginName); direct {
		return rpc.Status(statusPluginNotDropped, n.worker.DropFunction(ctx, request.PipePluginName)), nil
	}
	return rpc.Status(statusPluginNotDropped, n.call(ctx, "CALL drop_pipe_plugin($1)", request.PipePluginName)), nil
}

// pushPipeMeta changes nothing unless it can read every record, since it drops the pipes that it is not given.
func (n *node) pushPipeMeta(ctx context.Context, request *idl.TPushPipeMetaReq) (rpc.Message, error) {
	var wanted []*pb.PipeMeta
	named := map[string]bool{}
	for i, encoded := range request.PipeMetas {
		meta := new(pb.PipeMeta)
		if proto.Unmarshal(encoded, meta) != nil || meta.Version != 1 || pb.PipeMeta_Status_name[int32(meta.Status)] == "" {
			return &idl.TPushPipeMetaResp{Status: statusOf(statusPipesNotPushed, "element %d of pipeMetas is not a quern.v1.PipeMeta of version 1", i)}, nil
		}
		if meta.Status != pb.PipeMeta_DROPPED {
			wanted, named[meta.Name] = append(wanted, meta), true
		}
	}
	existing, err := n.pipes(ctx)
	if err != nil {
		return &idl.TPushPipeMetaResp{Status: rpc.Status(statusPipesNotPushed, err)}, nil
	}
	reply := &idl.TPushPipeMetaResp{Status: success()}
	try := func(sql, name string, more ...string) {
		if err := n.call(ctx, sql, append([]string{name}, more...)...); err != nil {
			reply.Status = statusOf(statusPipesNotPushed, "not every pipe could be changed")
			reply.ExceptionMessages = append(reply.ExceptionMessages,
				&idl.TPushPipeMetaRespExceptionMessage{PipeName: name, Message: err.Error(), TimeStamp: time.Now().UnixMilli()})
		}
	}
	for _, meta := range existing {
		if !named[meta.Name] {
			try("CALL drop_pipe($1)", meta.Name)
		}
	}
	for _, m := range wanted {
		try("CALL create_pipe($1, $2, $3, $4, $5, $6, $7, $8, replace => true)",
			m.Name, m.Table, m.Target, strconv.FormatBool(m.History), m.Filter, m.Plugin, m.Format, strconv.FormatBool(m.Status == pb.PipeMeta_RUNNING))
	}
	return reply, nil
}

// pipeHeartbeat ignores heartbeatId, which the reply has no room to echo.
func (n *node) pipeHeartbeat(ctx context.Context, _ *idl.TPipeHeartbeatReq) (rpc.Message, error) {
	list, err := n.pipeMetaList(ctx)
	if err != nil {
		return nil, err
	}
	return &idl.TPipeHeartbeatResp{PipeMetaList: list}, nil
}

func (n *node) pipeMetaList(ctx context.Context) ([][]byte, error) {
	metas, err := n.pipes(ctx)
	list := make([][]byte, len(metas))
	for i := 0; i < len(metas) && err == nil; i++ {
		list[i], err = proto.Marshal(metas[i])
	}
	return list, err
}

// pipesAsJSON gives each pipe as the JSON of a PipeMeta.
const pipesAsJSON = `SELECT json_build_object('version', 1, 'name', name, 'status', CASE state WHEN 'stopped' THEN 'STOPPED' ELSE 'RUNNING' END,
	'table', quote_ident(schema_name) || '.' || quote_ident(table_name), 'target', target, 'history', history, 'filter', filter, 'plugin', plugin,
	'format', format, 'delivered_commit', delivered_commit, 'lag_ms', ceil(lag_ms)::bigint, 'last_error', last_error)::text FROM system.pipes ORDER BY name`

// pipes returns those of the cluster. A worker with no coordinator has none.
func (n *node) pipes(ctx context.Context) (metas []*pb.PipeMeta, err error) {
	if !n.hasCoordinator() {
		return nil, nil
	}
	rows, err := n.callForRows(ctx, pipesAsJSON)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		meta := new(pb.PipeMeta)
		if err := protojson.Unmarshal([]byte(row[0].Str()), meta); err != nil {
			return nil, sqlerr.New(sqlerr.ProtocolViolation, "could not read a row of system.pipes: %v", err)
		}
		metas = append(metas, meta)
	}
	return metas, nil
}
