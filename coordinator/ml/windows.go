package ml

import (
	"context"
	"fmt"
	"math"
	"slices"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const (
	// MaxWindows bounds the windows of one call.
	MaxWindows = 100_000
	// maxWidth is 1,000 years, in milliseconds.
	maxWidth = 1000 * 365 * types.MicrosPerDay / 1000
)

// windows are those that a call asks for, in its order. All figures are microseconds.
type windows struct {
	width, step int64
	starts      []int64
	// span covers them all.
	span timeRange
}

func windowsOf(p *idl.TGroupByTimeParameter) (*windows, error) {
	switch {
	case min(p.Interval, p.SlidingStep) <= 0 || max(p.Interval, p.SlidingStep) > maxWidth:
		return nil, invalid("interval and slidingStep must be above zero and at most 1,000 years, not %d and %d ms", p.Interval, p.SlidingStep)
	case p.StartTime >= p.EndTime:
		return nil, invalid("startTime must be before endTime")
	case p.StartTime != micros(p.StartTime)/1000:
		return nil, invalid("startTime is out of the range of timestamps")
	case p.Interval > function.MaxOverlap*p.SlidingStep:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "interval may be at most %d times slidingStep", function.MaxOverlap)
	}
	end := micros(p.EndTime) / 1000
	count, chosen := (end-p.StartTime+p.SlidingStep-1)/p.SlidingStep, p.Indexes
	wanted := int64(len(chosen))
	if wanted == 0 {
		wanted = count
	}
	if wanted == 0 || wanted > MaxWindows {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a call can ask for from 1 to %d windows, not %d", MaxWindows, wanted)
	}
	w := &windows{width: p.Interval * 1000, step: p.SlidingStep * 1000, starts: make([]int64, wanted)}
	for i := range w.starts {
		k := int64(i)
		if len(chosen) > 0 {
			k = int64(chosen[i])
		}
		if k < 0 || k >= count {
			return nil, invalid("there is no window %d: there are %d, from 0", k, count)
		}
		w.starts[i] = (p.StartTime + k*p.SlidingStep) * 1000
	}
	w.span = timeRange{slices.Min(w.starts), min(slices.Max(w.starts)/1000+p.Interval, end) * 1000}
	return w, nil
}

// spread returns a SELECT of each of some rows for every window that holds it, with the
// place of the window, from 1, in a last column.
func (w *windows) spread(q *query, rows string, values int) string {
	interval := func(micros int64) string {
		return q.parameter(types.Interval, types.DurationValue(types.Duration{Micros: micros}))
	}
	list, starts := types.List(types.TimestampTZ), make([]types.Value, len(w.starts))
	for i, start := range w.starts {
		starts[i] = types.IntValue(start)
	}
	return fmt.Sprintf(`SELECT t, %s, place FROM (%s) series, time_windows(%s, %s, t, %s) w, unnest(%s) WITH ORDINALITY chosen(start, place)
WHERE w = start ORDER BY place, t`, valueNames(values, "v%d"), rows, interval(w.width), interval(w.step),
		q.parameter(types.TimestampTZ, starts[0]), q.parameter(list, types.NestedValue(list, starts...)))
}

func (s *Server) fetchWindowBatch(ctx context.Context, request *idl.TFetchWindowBatchReq) (rpc.Message, error) {
	reply, err := s.windowBatch(ctx, request)
	if err != nil {
		reply = new(idl.TFetchWindowBatchResp)
	}
	reply.Status = rpc.SeriesStatus(err)
	return reply, nil
}

func (s *Server) windowBatch(ctx context.Context, request *idl.TFetchWindowBatchReq) (*idl.TFetchWindowBatchResp, error) {
	rows, err := rowsOf(request.GetFetchSize(), math.MaxInt)
	if err != nil {
		return nil, err
	}
	w, err := windowsOf(request.GroupByTimeParameter)
	if err != nil {
		return nil, err
	}
	within, err := parseFilter(request.GetQueryFilter())
	if err != nil {
		return nil, err
	}
	c, err := s.open(ctx, request.QueryExpressions, timeRange{max(within.start, w.span.start), min(within.end, w.span.end)}, w)
	if err != nil {
		return nil, err
	}
	reply := &idl.TFetchWindowBatchResp{QueryId: c.id}
	reply.ColumnNameList, reply.ColumnTypeList, reply.ColumnNameIndexMap = c.header()
	reply.HasMoreData, err = s.cursors.use(c, request.GetTimeout(), func() error {
		for sent := (size{}); c.place < c.windows && sent.rows < rows && sent.bytes < pageBytes; {
			blocks, more, err := c.window()
			if err != nil {
				return err
			}
			reply.WindowDataset, sent = append(reply.WindowDataset, blocks), size{sent.rows + more.rows, sent.bytes + more.bytes}
		}
		return nil
	})
	return reply, err
}
