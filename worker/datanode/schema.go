package datanode

import (
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker/holder"
)

func (n *node) addSchemaCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"editSchemaRegion": rpc.Handle(n.editSchemaRegion),
		"readSchemaRegion": rpc.Handle(n.readSchemaRegion),

		"fetchSchema":                  rpc.Handle(n.fetchSchema),
		"checkTimeSeriesExistence":     rpc.Handle(n.checkTimeSeriesExistence),
		"countPathsUsingTemplate":      rpc.Handle(n.countPathsUsingTemplate),
		"fetchSchemaBlackList":         rpc.Handle(n.fetchSchemaBlackList),
		"invalidateSchemaCache":        rpc.Handle(n.invalidateSchemaCache),
		"invalidateMatchedSchemaCache": rpc.Handle(n.invalidateMatchedSchemaCache),

		"updateTemplate": rpc.Handle(n.updateTemplate),
		"alterView":      rpc.Handle(n.alterView),

		"constructSchemaBlackList":             rpc.Handle(n.constructSchemaBlackList),
		"rollbackSchemaBlackList":              rpc.Handle(n.rollbackSchemaBlackList),
		"deleteDataForDeleteSchema":            rpc.Handle(n.deleteDataForDeleteSchema),
		"deleteTimeSeries":                     rpc.Handle(n.deleteTimeSeries),
		"constructSchemaBlackListWithTemplate": rpc.Handle(n.constructSchemaBlackListWithTemplate),
		"rollbackSchemaBlackListWithTemplate":  rpc.Handle(n.rollbackSchemaBlackListWithTemplate),
		"deactivateTemplate":                   rpc.Handle(n.deactivateTemplate),
		"constructViewSchemaBlackList":         rpc.Handle(n.constructViewSchemaBlackList),
		"rollbackViewSchemaBlackList":          rpc.Handle(n.rollbackViewSchemaBlackList),
		"deleteViewSchema":                     rpc.Handle(n.deleteViewSchema),
	})
}

func (n *node) editSchemaRegion(ctx context.Context, request *idl.TSchemaEdit) (rpc.Message, error) {
	edit, err := codec.UnmarshalSchemaEdit(request.Command)
	if err != nil {
		return schemaStatus(sqlerr.New(sqlerr.ProtocolViolation, "the edit is no quern.v1.SchemaCommand: %v", err)), nil
	}
	return schemaStatus(n.holder.EditSchema(ctx, plan.RegionID(request.RegionId), cluster.DefineDevices, edit)), nil
}

func (n *node) readSchemaRegion(ctx context.Context, request *idl.TReadSchemaReq) (rpc.Message, error) {
	var command []byte
	read, err := n.holder.ReadSchema(ctx, plan.RegionID(request.RegionId), string(request.Prefix), request.Revision)
	if err == nil {
		command, err = proto.Marshal(codec.SchemaCommand(read))
	}
	return &idl.TReadSchemaResp{Status: schemaStatus(err), Command: command}, nil
}

// A schemaCopy is a schema region, and the revision at which it has all that the catalog had.
type schemaCopy struct {
	schema   string
	region   plan.RegionID
	revision int64
}

// currentCopies has the coordinator bring up to date the regions in which some paths can
// match. If it cannot be reached, they are taken as they are.
func (n *node) currentCopies(ctx context.Context, paths string) (copies []schemaCopy, err error) {
	rows, err := n.callForRows(ctx, "CALL sync_schema($1)", paths)
	for _, row := range rows {
		copies = append(copies, schemaCopy{row[0].Str(), plan.RegionID(row[1].Int()), row[2].Int()})
	}
	if !cluster.IsLoss(err) {
		return copies, err
	}
	set, err := seriespath.ParseSet(paths)
	if err != nil {
		return nil, err
	}
	copies = nil
	for _, route := range n.holder.SchemaRegions() {
		if _, ok := set.Prefix(route.Schema); ok {
			copies = append(copies, schemaCopy{schema: route.Schema, region: route.Region})
		}
	}
	return copies, nil
}

// currentCopy is currentCopies for one region.
func (n *node) currentCopy(ctx context.Context, route cluster.Route) (schemaCopy, error) {
	copies, err := n.currentCopies(ctx, seriespath.Format(route.Schema)+".*")
	if i := slices.IndexFunc(copies, func(c schemaCopy) bool { return c.region == route.Region }); i >= 0 {
		return copies[i], err
	}
	return schemaCopy{schema: route.Schema, region: route.Region}, err
}

// part returns the entries of one kind of key among which are all that match.
func (n *node) part(ctx context.Context, c schemaCopy, key string, paths *seriespath.Set) (*holder.SchemaPart, error) {
	prefix, ok := paths.Prefix(c.schema)
	if !ok {
		return new(holder.SchemaPart), nil
	}
	replicas := []cluster.Schemas{n.holder}
	for _, other := range n.holder.Others(c.region) {
		replicas = append(replicas, n.peers.At(other.DataNode))
	}
	return n.holder.SchemaPart(ctx, c.region, key+prefix, c.revision, replicas...)
}

// matching returns the devices under a key that have series that match and are barred or
// not, each with those alone.
func (n *node) matching(ctx context.Context, c schemaCopy, key string, paths *seriespath.Set, barred bool) (found []*pb.Device, err error) {
	part, err := n.part(ctx, c, key, paths)
	if err != nil {
		return nil, err
	}
	for _, d := range part.Devices {
		m := paths.On(d.Schema, d.Name)
		series := slices.DeleteFunc(slices.Clone(d.Series), func(s *pb.Measurement) bool { return s.Barred != barred || !m.Has(s.Name) })
		if len(series) > 0 {
			found = append(found, &pb.Device{
				Version: d.Version, Schema: d.Schema, Name: d.Name, Kind: d.Kind, Series: series,
				TimeColumn: d.TimeColumn, TemplateId: d.TemplateId, TemplatePath: d.TemplatePath, Sql: d.Sql,
			})
		}
	}
	return found, nil
}

// fetchSchema has no status in its result, so a failure is an exception that starts with its code.
func (n *node) fetchSchema(ctx context.Context, request *idl.TSchemaFetchRequest) (rpc.Message, error) {
	var tree *pb.SchemaTree
	paths, err := readPatterns(request.SerializedPathPatternTree)
	if err == nil && request.IsPrefixMatchPath {
		paths, err = paths.andBelow()
	}
	if err == nil {
		tree, err = n.schemaTree(ctx, paths)
	}
	if err != nil {
		return nil, statusError(schemaStatus(err))
	}
	encoded, err := proto.Marshal(tree)
	return &idl.TSchemaFetchResponse{SerializedSchemaTree: encoded}, err
}

func (n *node) schemaTree(ctx context.Context, paths patterns) (*pb.SchemaTree, error) {
	copies, err := n.currentCopies(ctx, paths.text())
	if err != nil {
		return nil, err
	}
	tree := &pb.SchemaTree{Version: codec.SchemaVersion}
	for _, c := range copies {
		devices, err := n.matching(ctx, c, cluster.DeviceKey, paths.Set, false)
		if err != nil {
			return nil, err
		}
		part, err := n.part(ctx, c, cluster.TemplateKey, paths.Set)
		if err != nil {
			return nil, err
		}
		tree.Devices = append(tree.Devices, devices...)
		for _, template := range part.Templates {
			if schema, name, err := devicePath(template.Path); err == nil && paths.On(schema, name).Device {
				tree.Templates = append(tree.Templates, template)
			}
		}
	}
	return tree, nil
}

// inEachCopy reads the patterns of a call, and gives look each of its regions.
func (n *node) inEachCopy(ctx context.Context, regions []*common.TConsensusGroupId, tree []byte, look func(schemaCopy, *seriespath.Set) error) *common.TSStatus {
	paths, err := readPatterns(tree)
	if err != nil {
		return schemaStatus(err)
	}
	return n.inEachRegion(regions, cluster.SchemaRegion, func(_ int, route cluster.Route) error {
		c, err := n.currentCopy(ctx, route)
		if err != nil {
			return err
		}
		return look(c, paths.Set)
	})
}

func (n *node) checkTimeSeriesExistence(ctx context.Context, request *idl.TCheckTimeSeriesExistenceReq) (rpc.Message, error) {
	exists := false
	status := n.inEachCopy(ctx, request.SchemaRegionIdList, request.PatternTree, func(c schemaCopy, paths *seriespath.Set) error {
		devices, err := n.matching(ctx, c, cluster.DeviceKey, paths, false)
		exists = exists || len(devices) > 0
		return err
	})
	return &idl.TCheckTimeSeriesExistenceResp{Status: status, Exists: &exists}, nil
}

func (n *node) countPathsUsingTemplate(ctx context.Context, request *idl.TCountPathsUsingTemplateReq) (rpc.Message, error) {
	counts := map[plan.RegionID]int64{} // a region may be listed twice
	status := n.inEachCopy(ctx, request.SchemaRegionIdList, request.PatternTree, func(c schemaCopy, paths *seriespath.Set) error {
		part, err := n.part(ctx, c, cluster.DeviceKey, paths)
		if err != nil {
			return err
		}
		counts[c.region] = 0
		for _, d := range part.Devices {
			if d.TemplateId != 0 && d.TemplateId == request.TemplateId && paths.On(d.Schema, d.Name).Device {
				counts[c.region]++
			}
		}
		return nil
	})
	var total int64
	for _, count := range counts {
		total += count
	}
	return &idl.TCountPathsUsingTemplateResp{Status: status, Count: &total}, nil
}

func (n *node) fetchSchemaBlackList(ctx context.Context, request *idl.TFetchSchemaBlackListReq) (rpc.Message, error) {
	var listed []string
	status := n.inEachCopy(ctx, request.SchemaRegionIdList, request.PathPatternTree, func(c schemaCopy, paths *seriespath.Set) error {
		barred, err := n.matching(ctx, c, cluster.DeviceKey, paths, true)
		dropped, other := n.matching(ctx, c, cluster.DroppedKey, paths, true)
		for _, d := range slices.Concat(barred, dropped) {
			for _, series := range d.Series {
				listed = append(listed, seriespath.Format(d.Schema, d.Name, series.Name))
			}
		}
		return errors.Join(err, other)
	})
	slices.Sort(listed)
	tree, err := proto.Marshal(&pb.PathPatterns{Version: codec.SchemaVersion, Patterns: slices.Compact(listed)})
	return &idl.TFetchSchemaBlackListResp{Status: status, PathPatternTree: tree}, err
}

func (n *node) invalidateSchemaCache(ctx context.Context, request *idl.TInvalidateCacheReq) (rpc.Message, error) {
	paths, err := parsePatterns(request.FullPath)
	if err == nil {
		paths, err = paths.andBelow()
	}
	if err == nil {
		err = n.invalidate(ctx, paths, false)
	}
	return schemaStatus(err), nil
}

func (n *node) invalidateMatchedSchemaCache(ctx context.Context, request *idl.TInvalidateMatchedSchemaCacheReq) (rpc.Message, error) {
	paths, err := readPatterns(request.PathPatternTree)
	if err == nil {
		err = n.invalidate(ctx, paths, request.GetDirect())
	}
	return schemaStatus(err), nil
}

// invalidate forgets what is cached here. A region is itself a cache of the catalog, so an
// outside caller also has the coordinator write that anew.
func (n *node) invalidate(ctx context.Context, paths patterns, direct bool) error {
	if err := n.holder.ForgetSeries(ctx, paths.texts); err != nil || direct || !n.hasCoordinator() {
		return err
	}
	return n.call(ctx, "CALL sync_schema($1, rebuild => true)", paths.text())
}
