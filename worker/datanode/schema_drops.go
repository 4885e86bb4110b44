package datanode

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// The steps of a drop, as an outside client has the coordinator take them. The
// coordinator's own calls bring the edits that follow.
const (
	beginDrop  = "CALL begin_drop($1, $2, $3, nullif($4, ''))"
	cancelDrop = "CALL cancel_drop($1, $2, $3, nullif($4, ''))"
	deleteData = "CALL finish_drop($1, $2, $3, nullif($4, ''), keep_listed => true)"
	finishDrop = "CALL finish_drop($1, $2, $3, nullif($4, ''))"
)

// A dropTarget is the arguments of a step, but for the schema.
type dropTarget struct {
	paths patterns
	kind  string
	// template is an id, or "" for any.
	template string
}

// dropStep takes a step in the schemas of some regions. Its message counts the matches.
func (n *node) dropStep(ctx context.Context, sql string, regions []*common.TConsensusGroupId, kind cluster.RegionKind, targets ...dropTarget) *common.TSStatus {
	var matches int64
	outcomes := map[string]error{} // a schema has several data regions
	status := n.inEachRegion(regions, kind, func(_ int, route cluster.Route) error {
		if err, done := outcomes[route.Schema]; done {
			return err
		}
		for _, t := range targets {
			rows, err := n.callForRows(ctx, sql, t.paths.text(), t.kind, route.Schema, t.template)
			if outcomes[route.Schema] = err; err != nil {
				return err
			}
			matches += rows[0][0].Int()
		}
		return nil
	})
	if status.Code == rpc.StatusSuccess {
		status.Message = new(strconv.FormatInt(matches, 10))
	}
	return status
}

func (n *node) patternStep(ctx context.Context, sql, kind string, edit *idl.TSchemaEdit, regions []*common.TConsensusGroupId, tree []byte) (rpc.Message, error) {
	if edit != nil {
		return n.editSchemaRegion(ctx, edit)
	}
	paths, err := readPatterns(tree)
	if err != nil {
		return schemaStatus(err), nil
	}
	return n.dropStep(ctx, sql, regions, cluster.SchemaRegion, dropTarget{paths: paths, kind: kind}), nil
}

func (n *node) templateStep(ctx context.Context, sql string, edit *idl.TSchemaEdit, regions []*common.TConsensusGroupId, set map[string][]int32) (rpc.Message, error) {
	if edit != nil {
		return n.editSchemaRegion(ctx, edit)
	}
	const maxTemplates = 1024
	byTemplate := map[int32][]string{}
	for pattern, ids := range set {
		for _, id := range ids {
			if byTemplate[id] = append(byTemplate[id], pattern); len(byTemplate) > maxTemplates {
				return schemaStatus(sqlerr.New(sqlerr.ProgramLimitExceeded, "a call may name %d templates", maxTemplates)), nil
			}
		}
	}
	var targets []dropTarget
	for _, id := range slices.Sorted(maps.Keys(byTemplate)) {
		paths, err := parsePatterns(byTemplate[id]...)
		if err != nil {
			return schemaStatus(err), nil
		}
		targets = append(targets, dropTarget{paths, "template", strconv.Itoa(int(id))})
	}
	return n.dropStep(ctx, sql, regions, cluster.SchemaRegion, targets...), nil
}

func (n *node) constructSchemaBlackList(ctx context.Context, r *idl.TConstructSchemaBlackListReq) (rpc.Message, error) {
	return n.patternStep(ctx, beginDrop, "series", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) rollbackSchemaBlackList(ctx context.Context, r *idl.TRollbackSchemaBlackListReq) (rpc.Message, error) {
	return n.patternStep(ctx, cancelDrop, "series", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) deleteTimeSeries(ctx context.Context, r *idl.TDeleteTimeSeriesReq) (rpc.Message, error) {
	return n.patternStep(ctx, finishDrop, "series", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) constructViewSchemaBlackList(ctx context.Context, r *idl.TConstructViewSchemaBlackListReq) (rpc.Message, error) {
	return n.patternStep(ctx, beginDrop, "view", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) rollbackViewSchemaBlackList(ctx context.Context, r *idl.TRollbackViewSchemaBlackListReq) (rpc.Message, error) {
	return n.patternStep(ctx, cancelDrop, "view", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) deleteViewSchema(ctx context.Context, r *idl.TDeleteViewSchemaReq) (rpc.Message, error) {
	return n.patternStep(ctx, finishDrop, "view", r.Edit, r.SchemaRegionIdList, r.PathPatternTree)
}

func (n *node) constructSchemaBlackListWithTemplate(ctx context.Context, r *idl.TConstructSchemaBlackListWithTemplateReq) (rpc.Message, error) {
	return n.templateStep(ctx, beginDrop, r.Edit, r.SchemaRegionIdList, r.TemplateSetInfo)
}

func (n *node) rollbackSchemaBlackListWithTemplate(ctx context.Context, r *idl.TRollbackSchemaBlackListWithTemplateReq) (rpc.Message, error) {
	return n.templateStep(ctx, cancelDrop, r.Edit, r.SchemaRegionIdList, r.TemplateSetInfo)
}

func (n *node) deactivateTemplate(ctx context.Context, r *idl.TDeactivateTemplateReq) (rpc.Message, error) {
	return n.templateStep(ctx, finishDrop, r.Edit, r.SchemaRegionIdList, r.TemplateSetInfo)
}

func (n *node) deleteDataForDeleteSchema(ctx context.Context, r *idl.TDeleteDataForDeleteSchemaReq) (rpc.Message, error) {
	if r.IsSetVerdicts() {
		verdicts, err := codec.UnmarshalVerdicts(r.Verdicts)
		if err == nil {
			err = n.holder.Decide(ctx, verdicts)
		}
		return schemaStatus(err), nil
	}
	paths, err := readPatterns(r.PathPatternTree)
	if err != nil {
		return schemaStatus(err), nil
	}
	return n.dropStep(ctx, deleteData, r.DataRegionIdList, cluster.DataRegion, dropTarget{paths: paths, kind: "series"}, dropTarget{paths: paths, kind: "template"}), nil
}
