package datanode

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
)

// countsTimeout is how long a heartbeat waits for the coordinator's counts.
const countsTimeout = 2 * time.Second

func (n *node) setSpaceQuota(ctx context.Context, request *common.TSetSpaceQuotaReq) (rpc.Message, error) {
	var limits quotaCall
	limits.count(quota.Disk, request.SpaceLimit.DiskSize)
	limits.count(quota.Tables, request.SpaceLimit.DeviceNum)
	limits.count(quota.Series, request.SpaceLimit.TimeserieNum)
	for _, database := range request.Database {
		if err := n.call(ctx, limits.sql("set_space_quota"), strings.TrimPrefix(database, "root.")); err != nil {
			return rpc.Status(rpc.StatusFailed, err), nil
		}
	}
	return success(), nil
}

func (n *node) setThrottleQuota(ctx context.Context, request *common.TSetThrottleQuotaReq) (rpc.Message, error) {
	var limits quotaCall
	for kind, rate := range request.ThrottleQuota.ThrottleLimit {
		switch {
		case kind < 0 || int(kind) >= len(quota.Rates):
			return rpc.Status(rpc.StatusFailed, sqlerr.New(sqlerr.InvalidParameterValue, "%d is not a ThrottleType", kind)), nil
		case rate.SoftLimit <= 0:
			limits.add(quota.Rates[kind], "0")
		default:
			limits.add(quota.Rates[kind], fmt.Sprintf("%d/%d ms", rate.SoftLimit, rate.TimeUnit))
		}
	}
	limits.count(quota.Memory, request.ThrottleQuota.MemLimit)
	if threads := request.ThrottleQuota.CpuLimit; threads != nil {
		limits.count(quota.Threads, new(int64(*threads)))
	}
	return rpc.Status(rpc.StatusFailed, n.call(ctx, limits.sql("set_throttle_quota"), request.UserName)), nil
}

// A quotaCall is the named arguments of a procedure that sets quotas.
type quotaCall []string

func (c *quotaCall) add(kind quota.Kind, limit string) {
	*c = append(*c, fmt.Sprintf(", %s => %s", kind, sqltext.Literal(limit)))
}

// count adds a limit if it is given. As in IoTDB, −1 is none, like 0.
func (c *quotaCall) count(kind quota.Kind, limit *int64) {
	if limit != nil {
		c.add(kind, strconv.FormatInt(max(*limit, 0), 10))
	}
}

func (c *quotaCall) sql(procedure string) string {
	return "CALL " + procedure + "($1" + strings.Join(*c, "") + ")"
}

// describeQuotas adds to a heartbeat what the users with quotas hold here and, if they are
// asked for, the tables and series of the schemas whose schema regions this worker leads.
func (n *node) describeQuotas(ctx context.Context, request *idl.THeartbeatReq, uses []plan.Quota, reply *idl.THeartbeatResp) {
	for _, use := range uses {
		if reply.QuotaUse == nil {
			reply.QuotaUse = map[string]*common.TThrottleQuota{}
		}
		reply.QuotaUse[use.User] = &common.TThrottleQuota{MemLimit: &use.Memory, CpuLimit: new(int32(use.Threads))}
	}
	if !request.IsSetSchemaRegionIds() {
		return
	}
	_, self := n.holder.Identity()
	led := map[string]int32{}
	for _, state := range n.replicas(ctx) {
		if state.Kind == cluster.SchemaRegion && state.Leader == self && slices.Contains(request.SchemaRegionIds, int32(state.Region)) {
			if route := n.holder.Route(state.Region); route.Schema != "" {
				led[route.Schema] = int32(state.Region)
			}
		}
	}
	counts := map[quota.Kind]map[int32]int64{quota.Tables: {}, quota.Series: {}}
	if len(led) > 0 {
		if err := n.countSchemas(ctx, led, counts); err != nil {
			n.config.Log.Warn("a heartbeat lacks the counts of series", "cause", err)
			return
		}
	}
	reply.RegionDeviceNumMap, reply.RegionTimeSeriesNumMap = counts[quota.Tables], counts[quota.Series]
}

// countSchemas asks the coordinator, whose catalog is what quotas are checked against.
func (n *node) countSchemas(ctx context.Context, regions map[string]int32, counts map[quota.Kind]map[int32]int64) error {
	ctx, cancel := context.WithTimeout(ctx, countsTimeout)
	defer cancel()
	rows, err := n.callForRows(ctx, "SELECT schema_name, quota, used FROM system.quotas WHERE quota IN ('tables', 'series')")
	for _, row := range rows {
		if region, led := regions[row[0].Str()]; led {
			counts[quota.Kind(row[1].Str())][region] = row[2].Int()
		}
	}
	return err
}
