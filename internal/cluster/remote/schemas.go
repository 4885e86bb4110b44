package remote

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
)

func (h holder) EditSchema(ctx context.Context, region plan.RegionID, step cluster.SchemaStep, edit cluster.SchemaEdit) error {
	command, err := proto.Marshal(codec.SchemaCommand(edit))
	if err != nil {
		return err
	}
	method, request := schemaCall(step, &datanode.TSchemaEdit{RegionId: int32(region), Command: command})
	return h.change(ctx, method, request)
}

func schemaCall(step cluster.SchemaStep, edit *datanode.TSchemaEdit) (method string, request rpc.Message) {
	switch step {
	case cluster.UpdateTemplates:
		return "updateTemplate", &datanode.TUpdateTemplateReq{Edit: edit}
	case cluster.AlterViews:
		return "alterView", &datanode.TAlterViewReq{Edit: edit}
	case cluster.BarSeries:
		return "constructSchemaBlackList", &datanode.TConstructSchemaBlackListReq{Edit: edit}
	case cluster.BarTemplates:
		return "constructSchemaBlackListWithTemplate", &datanode.TConstructSchemaBlackListWithTemplateReq{Edit: edit}
	case cluster.BarViews:
		return "constructViewSchemaBlackList", &datanode.TConstructViewSchemaBlackListReq{Edit: edit}
	case cluster.UnbarSeries:
		return "rollbackSchemaBlackList", &datanode.TRollbackSchemaBlackListReq{Edit: edit}
	case cluster.UnbarTemplates:
		return "rollbackSchemaBlackListWithTemplate", &datanode.TRollbackSchemaBlackListWithTemplateReq{Edit: edit}
	case cluster.UnbarViews:
		return "rollbackViewSchemaBlackList", &datanode.TRollbackViewSchemaBlackListReq{Edit: edit}
	case cluster.DeleteSeries:
		return "deleteTimeSeries", &datanode.TDeleteTimeSeriesReq{Edit: edit}
	case cluster.DeleteTemplates:
		return "deactivateTemplate", &datanode.TDeactivateTemplateReq{Edit: edit}
	case cluster.DeleteViews:
		return "deleteViewSchema", &datanode.TDeleteViewSchemaReq{Edit: edit}
	default:
		return "editSchemaRegion", edit
	}
}

func (h holder) ReadSchema(ctx context.Context, region plan.RegionID, prefix string, revision int64) (cluster.SchemaEdit, error) {
	var reply datanode.TReadSchemaResp
	request := &datanode.TReadSchemaReq{RegionId: int32(region), Prefix: []byte(prefix), Revision: revision}
	if err := cmp.Or(h.changes.Call(ctx, h.address, "readSchemaRegion", request, &reply), rpc.FromStatus(reply.Status)); err != nil {
		return cluster.SchemaEdit{}, err
	}
	return codec.UnmarshalSchemaEdit(reply.Command)
}

func (h holder) ForgetSeries(ctx context.Context, patterns []string) error {
	tree, err := proto.Marshal(&pb.PathPatterns{Version: codec.SchemaVersion, Patterns: patterns})
	if err != nil {
		return err
	}
	return h.change(ctx, "invalidateMatchedSchemaCache", &datanode.TInvalidateMatchedSchemaCacheReq{PathPatternTree: tree, Direct: direct})
}
