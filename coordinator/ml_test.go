package coordinator_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/ml"
	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/types"
)

// An mlClient calls a server of its own, whose tables have rows at 0 to 9 and at 5 to 14 ms.
type mlClient struct {
	*pool
	client  *rpc.Client
	address string
}

func newMLClient(t *testing.T, config ml.Config) *mlClient {
	listener := listen()
	c := &mlClient{newPool(t, 0, coordinator.Config{}), rpc.NewPatientClient(nil), listener.Addr().String()}
	c.session(`CREATE TABLE a AS SELECT timestamptz 'epoch' + n * interval '1 ms' AS time, nullif(n, 2) AS n, n / 2.0 AS half FROM generate_series(9, 0, -1) n`,
		`CREATE TABLE "b""; --" AS SELECT timestamp 'epoch' + n * interval '1 ms' AS at, 'v' || n AS "it's" FROM generate_series(5, 14) n`,
		"CREATE VIEW early AS SELECT time - interval '1500 us' AS time, n FROM a")
	t.Cleanup(ml.Serve(listener, c.Coordinator, config).Close)
	t.Cleanup(c.client.Close)
	return c
}

const awkwardSeries = "root.public.`b\"; --`.`it's`"

func (c *mlClient) call(method string, request rpc.Message, reply thrift.TStruct) {
	must(0, c.client.Call(c.t.Context(), c.address, method, request, reply))
}

func (c *mlClient) fetch(filter string, size int32, paths ...string) (reply idl.TFetchTimeseriesResp) {
	c.call("fetchTimeseries", &idl.TFetchTimeseriesReq{QueryExpressions: paths, QueryFilter: &filter, FetchSize: &size}, &reply)
	return reply
}

func (c *mlClient) more(id int64) (reply idl.TFetchMoreDataResp) {
	c.call("fetchMoreData", &idl.TFetchMoreDataReq{QueryId: id}, &reply)
	return reply
}

func (c *mlClient) windows(size int32, p idl.TGroupByTimeParameter) (reply idl.TFetchWindowBatchResp) {
	c.call("fetchWindowBatch", &idl.TFetchWindowBatchReq{QueryExpressions: []string{"root.public.a.n"}, GroupByTimeParameter: &p, FetchSize: &size}, &reply)
	return reply
}

// spell writes each row as its time and its values.
func spell(blocks [][]byte, columns ...types.Type) string {
	var rows []string
	reader := tsblock.NewReader(columns)
	defer reader.Release()
	for _, block := range blocks {
		must(0, reader.Open(block))
		for b := reader.Next(); b != nil; b = reader.Next() {
			for i := range b.Rows {
				row := fmt.Sprint(reader.Times().Value(i).Int())
				for j, v := range b.Columns {
					if row += ":"; !v.Value(i).IsNull() {
						row += types.Format(columns[j], v.Value(i), nil)
					}
				}
				rows = append(rows, row)
			}
		}
	}
	return strings.Join(rows, " ")
}

func wantText(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestSeriesAreFetchedInPages(t *testing.T) {
	c := newMLClient(t, ml.Config{})
	first := c.fetch("1,7", 3, "root.public.a.n", awkwardSeries)
	wantText(t, "[INT32 TEXT] 1 1:1: 3:3: 4:4: true", first.ColumnTypeList, first.ColumnNameIndexMap[awkwardSeries], spell(first.TsDataset, types.Int32, types.Text), first.GetHasMoreData())
	rest := c.more(first.GetQueryId())
	wantText(t, "5:5:v5 6:6:v6 false", spell(rest.TsDataset, types.Int32, types.Text), rest.GetHasMoreData())
	ended := c.more(first.GetQueryId())
	wantText(t, "200 false", ended.Status.Code, ended.GetHasMoreData())

	all := c.fetch("-1,3", 3, "root.*.a.*")
	wantText(t, "[root.public.a.n root.public.a.half] 0:0:0 1:1:0.5 2::1 false", all.ColumnNameList, spell(all.TsDataset, types.Int32, types.Float64), all.GetHasMoreData())
	wantText(t, "-2:0 -1:1 1:3", spell(c.fetch("", 3, "root.public.early.n").TsDataset[:1], types.Int32))

	for path, code := range map[string]int32{"a.n": 509, "root.public.a": 509, "root.public.a.n; DROP TABLE a": 509, "root.public.a.time": 508, "root.public.z.n": 508, "root.z.z.n": 508} {
		wantText(t, fmt.Sprint(path, " ", code), path, c.fetch("", 0, path).Status.Code)
	}
	wantText(t, "303 303 303", c.fetch("1 OR true,2", 0, "root.**").Status.Code, c.fetch("", -1, "root.**").Status.Code, c.fetch("", 0).Status.Code)
}

func TestWindowsAreFetchedWhole(t *testing.T) {
	c := newMLClient(t, ml.Config{})
	spellAll := func(reply idl.TFetchWindowBatchResp) (windows []string) {
		for _, blocks := range reply.WindowDataset {
			windows = append(windows, spell(blocks, types.Int32))
		}
		return windows
	}
	sliding := idl.TGroupByTimeParameter{StartTime: -6, EndTime: 8, Interval: 4, SlidingStep: 3}
	wantText(t, `["" "0:0" "0:0 1:1 3:3" "3:3 4:4 5:5 6:6" "6:6 7:7"]`, fmt.Sprintf("%q", spellAll(c.windows(0, sliding))))
	sliding.Indexes = []int32{4, 1, 4, 0}
	first := c.windows(3, sliding)
	wantText(t, "[6:6 7:7 0:0] true", spellAll(first), first.HasMoreData)
	third, fourth := c.more(first.QueryId), c.more(first.QueryId)
	wantText(t, "6:6 7:7 true 0 false", spell(third.TsDataset, types.Int32), third.GetHasMoreData(), len(fourth.TsDataset), fourth.GetHasMoreData())

	many := c.windows(0, idl.TGroupByTimeParameter{StartTime: 10 - ml.MaxWindows, EndTime: 10, Interval: 1, SlidingStep: 1})
	wantText(t, "100000 9:9", len(many.WindowDataset), spellAll(many)[ml.MaxWindows-1])

	for _, bad := range []idl.TGroupByTimeParameter{
		{EndTime: 9, SlidingStep: 1}, {EndTime: 9, Interval: 1, SlidingStep: -1}, {Interval: 1, SlidingStep: 1},
		{EndTime: math.MaxInt64, Interval: 1, SlidingStep: 1}, {StartTime: math.MinInt64, Interval: 1, SlidingStep: 1},
		{EndTime: 9, Interval: math.MaxInt64, SlidingStep: 1}, {EndTime: 9, Interval: 3, SlidingStep: 3, Indexes: []int32{3}},
	} {
		if status := c.windows(0, bad).Status; status.Code != 303 {
			t.Errorf("%+v: got %v", bad, status)
		}
	}
}

func TestCursorsAreBoundedAndExpire(t *testing.T) {
	c := newMLClient(t, ml.Config{Idle: time.Hour})
	var id int64
	for range ml.MaxCursors {
		id = *c.fetch("", 1, "root.public.a.n").QueryId
	}
	wantText(t, "53000", c.fetch("", 1, "root.public.a.n").Status.GetSqlState())
	eventually(t, "the open cursors hold no place among the running queries", func() bool { return c.Levels().Running == 0 })
	c.more(id)
	wantText(t, "200", c.fetch("", 1, "root.public.a.n").Status.Code)

	c = newMLClient(t, ml.Config{Idle: time.Millisecond})
	before := c.Levels().Sessions
	id = *c.fetch("", 1, "root.public.a.n").QueryId
	eventually(t, "the cursor expires", func() bool { return c.Levels().Sessions == before })
	wantText(t, "714", c.more(id).Status.Code)
}

func TestMetricsAreRecordedOnce(t *testing.T) {
	c := newMLClient(t, ml.Config{})
	record := func(metrics []string, values ...float64) int32 {
		var status common.TSStatus
		c.call("recordModelMetrics", &idl.TRecordModelMetricsReq{ModelId: "m'); --", TrialId: "t", Timestamp: 1500, Metrics: metrics, Values: values}, &status)
		return status.Code
	}
	wantText(t, "200 200", record([]string{"loss", `"{a,b}`}, 1, math.NaN()), record([]string{"loss"}, 0.1))
	wantText(t, "303 303 303", record([]string{"a"}), record([]string{"a", "a"}, 1, 2), record([]string{"\xff"}, 1))
	expect(t, c.session(), "SELECT model, time::time, metric, value FROM __system.model_metrics ORDER BY 3", "m'); --|00:00:01.5|\"{a,b}|NaN\nm'); --|00:00:01.5|loss|0.1")
}
