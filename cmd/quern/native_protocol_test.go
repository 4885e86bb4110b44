//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"syscall"
	"testing"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
)

// An outsider is Thrift's own client of a worker, which loads the table t.
type outsider struct {
	*datanode.IDataNodeRPCServiceClient
	t      *testing.T
	table  plan.TableID
	region plan.RegionID
}

func newOutsider(t *testing.T, sql client, worker ready) outsider {
	return outsider{
		datanode.NewIDataNodeRPCServiceClient(rpctest.StockClient(t, worker.DataNode)), t,
		plan.TableID(sql.number("SELECT oid FROM pg_class WHERE relname = 't'") - 1<<30),
		plan.RegionID(sql.number("SELECT min(region) FROM system.regions WHERE kind = 'data'")),
	}
}

// oneBigint is a row as docs/storage.md describes it: the version, and then field 1, 8 wide, in 8 bytes.
func oneBigint(n uint64) []byte { return binary.LittleEndian.AppendUint64([]byte{1, 1, 8, 8}, n) }

func (o outsider) stage(uuid string, id uint64, row []byte, want int32) {
	o.t.Helper()
	piece := &cluster.Piece{Statement: plan.StatementID(uuid), ID: id, Region: o.region, Table: o.table, Rows: &cluster.Rows{Count: 1, Data: row}}
	request := &datanode.TTsFilePieceReq{Body: must(codec.MarshalPiece(piece)), UUID: uuid, ConsensusGroupId: rpc.RegionID(cluster.DataRegion, o.region)}
	o.expect(must(o.SendTsFilePieceNode(o.t.Context(), request)), want)
}

func (o outsider) end(uuid string, command, want int32) {
	o.t.Helper()
	o.expect(must(o.SendLoadCommand(o.t.Context(), &datanode.TLoadCommandReq{CommandType: command, UUID: uuid})), want)
}

func (o outsider) expect(reply *datanode.TLoadResp, want int32) {
	o.t.Helper()
	if reply.Accepted != (want == 200) || !reply.Accepted && reply.Status.Code != want {
		o.t.Fatalf("got %t, %q; want %d", reply.Accepted, reply.GetMessage(), want)
	}
}

func (o outsider) succeeds(status *common.TSStatus, err error) {
	o.t.Helper()
	if err != nil || status.Code != 200 {
		o.t.Fatalf("got %v, %v", rpc.FromStatus(status), err)
	}
}

func TestAnOutsideClientLoadsAndTendsATable(t *testing.T) {
	t.Parallel()
	const commit, rollBack = 0, 1
	dir, ctx := t.TempDir(), t.Context()
	c := startCluster(t, "", "--workers=2", "--data-dir", dir)
	sql := connect(t, c.Coordinator.Flight, "CREATE TABLE t (n bigint NOT NULL, s text)")
	a, b := newOutsider(t, sql, c.Workers[0]), newOutsider(t, sql, c.Workers[1])
	a.stage("one", 1, oneBigint(10), 200)
	b.stage("one", 1, oneBigint(10), 200)
	b.stage("one", 2, oneBigint(20), 200)
	b.stage("one", 3, oneBigint(30)[:9], 1102)
	b.stage("one", 3, []byte{1, 2, 0, 2, 1, 'x'}, 1102) // with no n
	a.stage("two", 1, oneBigint(40), 200)
	a.stage("cut", 1, oneBigint(50), 200)
	sql.expect("SELECT count(*) FROM t", "0")
	a.end("one", commit, 200)
	b.end("one", commit, 200)
	b.end("one", rollBack, 1100)
	b.end("two", rollBack, 200)
	b.end("two", commit, 1100)
	b.end("three", commit, 1100)
	sql.expect("SELECT count(*), sum(n), count(s) FROM t", "2|30|0")

	sql.value("CALL begin_drop('root.public.t.s')")
	a.stage("barred", 1, oneBigint(1), 504)
	sql.value("CALL cancel_drop('root.public.t.s')")

	a.succeeds(a.Flush(ctx, &common.TFlushReq{StorageGroups: []string{"public"}}))
	a.succeeds(a.Merge(ctx))
	sql.awaitReplicas(2)
	a.succeeds(a.Settle(ctx, &common.TSettleReq{Paths: []string{sql.value("SELECT min(container) FROM system.containers")}}))

	signalProcess(t, c.Coordinator.PID, syscall.SIGKILL)
	c.stop(t)
	c = startCluster(t, "", "--workers=2", "--data-dir", dir)
	sql = connect(t, c.Coordinator.Flight)
	a = newOutsider(t, sql, c.Workers[0])
	a.stage("cut", 2, oneBigint(60), 1100)
	a.end("cut", commit, 1100)
	a.end("one", commit, 200)

	a.succeeds(a.UpdateRegionCache(ctx, &datanode.TRegionRouteReq{Timestamp: 1 << 62}))
	a.succeeds(a.InvalidatePartitionCache(ctx, new(datanode.TInvalidateCacheReq)))
	sql.value("INSERT INTO t SELECT 0 FROM generate_series(1, 100)")
	a.succeeds(a.DisableDataNode(ctx, &datanode.TDisableDataNodeReq{DataNodeLocation: rpc.Location(cluster.Node{})}))
	sql.awaitReplicas(1)
	sql.expect(fmt.Sprintf("SELECT count(*) FROM system.regions WHERE datanode = '%s'", c.Workers[0].DataNode), "0")
	sql.expect("SELECT count(*), sum(n) FROM t", "102|30")
}
