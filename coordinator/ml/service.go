// Package ml serves IoTDB's IMLNodeInternalRPCService, by which programs that train models
// read series and record their figures. Each call is SQL, run as the administrator: the port
// is one between nodes. It is not a supported API; docs/protocols-iotdb.md describes the calls.
package ml

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const (
	// MaxCursors bounds the results that are open.
	MaxCursors = 64
	// DefaultIdle is how long one may go unread.
	DefaultIdle = 2 * time.Minute

	defaultFetchSize = 1000
	// A page ends once it has pageBytes. A window, which is never cut, may have windowBytes.
	pageBytes, windowBytes = 16 << 20, 256 << 20
)

// Config sets up a Server. The zero value is usable.
type Config struct {
	TLS *tls.Config
	// Idle is 0 for DefaultIdle.
	Idle time.Duration
}

// A Server answers on one listener.
type Server struct {
	c       *coordinator.Coordinator
	rpc     *rpc.Server
	cursors *cursors
	// recording keeps two calls from both adding one figure.
	recording sync.Mutex
}

// Serve starts a server, which takes over the listener and must be closed.
func Serve(listener net.Listener, c *coordinator.Coordinator, config Config) *Server {
	s := &Server{c: c, cursors: newCursors(config.Idle)}
	s.rpc = rpc.Serve(listener, rpc.Service{
		"fetchTimeseries":    rpc.Handle(s.fetchTimeseries),
		"fetchMoreData":      rpc.Handle(s.fetchMoreData),
		"fetchWindowBatch":   rpc.Handle(s.fetchWindowBatch),
		"recordModelMetrics": rpc.Handle(s.recordModelMetrics),
	}, config.TLS)
	return s
}

// Close ends the calls and the cursors.
func (s *Server) Close() {
	s.rpc.Close()
	s.cursors.close()
}

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// rowsOf returns a fetchSize, or absent if there is none.
func rowsOf(fetchSize int32, absent int) (int, error) {
	if fetchSize < 0 {
		return 0, invalid("fetchSize must not be negative, and is %d", fetchSize)
	} else if fetchSize == 0 {
		return absent, nil
	}
	return int(fetchSize), nil
}

// A timeRange includes its start and not its end. Both are microseconds.
type timeRange struct{ start, end int64 }

// micros converts milliseconds, and clamps them to the finite timestamps.
func micros(millis int64) int64 {
	return min(max(millis, types.MinTimestamp/1000), types.MaxTimestamp/1000) * 1000
}

// parseFilter reads "start,end", in which -1 leaves a side open.
func parseFilter(filter string) (timeRange, error) {
	r := timeRange{types.MinTimestamp, types.MaxTimestamp}
	if filter == "" {
		return r, nil
	}
	start, end, _ := strings.Cut(filter, ",")
	for bound, text := range map[*int64]string{&r.start: start, &r.end: end} {
		millis, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return r, invalid(`queryFilter must be "start,end" in milliseconds, with -1 for an open side, not %.100q`, filter)
		} else if millis != -1 {
			*bound = micros(millis)
		}
	}
	return r, nil
}

func (s *Server) fetchTimeseries(ctx context.Context, request *idl.TFetchTimeseriesReq) (rpc.Message, error) {
	reply := new(idl.TFetchTimeseriesResp)
	rows, err := rowsOf(request.GetFetchSize(), defaultFetchSize)
	var within timeRange
	if err == nil {
		within, err = parseFilter(request.GetQueryFilter())
	}
	var c *cursor
	if err == nil {
		c, err = s.open(ctx, request.QueryExpressions, within, nil)
	}
	if err == nil {
		var more bool
		more, err = s.cursors.use(c, request.GetTimeout(), func() (err error) {
			reply.TsDataset, err = c.page(rows)
			return err
		})
		reply.QueryId, reply.HasMoreData = &c.id, &more
		reply.ColumnNameList, reply.ColumnTypeList, reply.ColumnNameIndexMap = c.header()
	}
	if err != nil {
		reply = new(idl.TFetchTimeseriesResp)
	}
	reply.Status = rpc.SeriesStatus(err)
	return reply, nil
}

// fetchMoreData gives a page of rows or, after fetchWindowBatch, one window.
func (s *Server) fetchMoreData(_ context.Context, request *idl.TFetchMoreDataReq) (rpc.Message, error) {
	reply := &idl.TFetchMoreDataResp{HasMoreData: new(false), TsDataset: [][]byte{}}
	rows, err := rowsOf(request.GetFetchSize(), defaultFetchSize)
	var c *cursor
	if err == nil {
		c, err = s.cursors.take(request.QueryId)
	}
	if c != nil {
		*reply.HasMoreData, err = s.cursors.use(c, request.GetTimeout(), func() (err error) {
			if c.windows > 0 {
				reply.TsDataset, _, err = c.window()
			} else {
				reply.TsDataset, err = c.page(rows)
			}
			return err
		})
	}
	if err != nil {
		reply = new(idl.TFetchMoreDataResp)
	}
	reply.Status = rpc.SeriesStatus(err)
	return reply, nil
}
