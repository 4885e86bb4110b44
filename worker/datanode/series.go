package datanode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// statusExpired is IoTDB's OUT_OF_TTL.
const statusExpired = 607

// longestTimeout, in milliseconds, is as good as none.
const longestTimeout = 1 << 40

func (n *node) addSeriesCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"setTTL":             rpc.Handle(n.setTTL),
		"executeCQ":          rpc.Handle(n.executeCQ),
		"deleteModelMetrics": rpc.Handle(n.deleteModelMetrics),
	})
}

// setTTL takes the paths of schemas and, unlike IoTDB's, of tables. It stops at the first that fails.
func (n *node) setTTL(ctx context.Context, request *common.TSetTTLReq) (rpc.Message, error) {
	var targets [][]string
	for _, path := range request.StorageGroupPathPattern {
		pattern, err := seriespath.Parse(path)
		names, _ := pattern.Names()
		if err == nil && len(names) != 1 && len(names) != 2 {
			err = sqlerr.New(sqlerr.InvalidName, "%.200q is not the path of one schema or table", path)
		}
		if err != nil {
			return rpc.SeriesStatus(err), nil
		}
		targets = append(targets, names)
	}
	for _, names := range targets {
		arguments, period := "schema_name => $1", ", period => NULL"
		if len(names) == 2 {
			arguments += ", table_name => quote_ident($2)"
		}
		if request.TTL != math.MaxInt64 {
			period = fmt.Sprintf(", period => '%d milliseconds'", min(request.TTL, types.MaxTimestamp/1000))
		}
		if err := n.call(ctx, "CALL set_retention("+arguments+period+")", names...); err != nil {
			return rpc.SeriesStatus(err), nil
		}
	}
	return success(), nil
}

func (n *node) executeCQ(ctx context.Context, request *idl.TExecuteCQ) (rpc.Message, error) {
	var fault string
	switch {
	case min(request.StartTime, request.EndTime) < types.MinTimestamp/1000 || max(request.StartTime, request.EndTime) > types.MaxTimestamp/1000:
		fault = "startTime or endTime is out of the range of timestamps"
	case request.Username == "" || request.QueryBody == "":
		fault = "username and queryBody must not be empty"
	}
	if fault != "" {
		return rpc.SeriesStatus(sqlerr.New(sqlerr.InvalidParameterValue, "%s", fault)), nil
	}
	return rpc.SeriesStatus(n.worker.ExecuteCQ(ctx, cluster.ContinuousRun{
		Name: request.CqId, SQL: request.QueryBody, User: request.Username, Zone: cmp.Or(request.ZoneId, "UTC"),
		Start: time.UnixMilli(request.StartTime), End: time.UnixMilli(request.EndTime),
		Timeout: time.Duration(min(max(request.Timeout, 0), longestTimeout)) * time.Millisecond,
	})), nil
}

func (n *node) deleteModelMetrics(ctx context.Context, request *idl.TDeleteModelMetricsReq) (rpc.Message, error) {
	err := n.call(ctx, "DELETE FROM "+cluster.MetricsTable+" WHERE model = $1", request.ModelId)
	if code := sqlerr.CodeOf(err); code == sqlerr.UndefinedTable || code == sqlerr.InvalidSchemaName {
		err = nil // none was ever recorded
	}
	return rpc.SeriesStatus(err), nil
}
