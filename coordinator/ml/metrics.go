package ml

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/coordinator/task"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

const maxNameBytes = 1024

// In these, $1 to $5 are the model, the trial, the time, the metrics and their values.
const (
	deleteMetrics = "DELETE FROM " + cluster.MetricsTable + " WHERE model = $1 AND trial = $2 AND time = $3 AND metric = ANY ($4)"
	insertMetrics = "INSERT INTO " + cluster.MetricsTable + " (model, trial, time, metric, value) SELECT $1, $2, $3, unnest($4), unnest($5)"
)

var createMetrics = []string{
	"CREATE SCHEMA IF NOT EXISTS " + cluster.MetricsSchema,
	"CREATE TABLE IF NOT EXISTS " + cluster.MetricsTable + ` (model text NOT NULL, trial text NOT NULL, time timestamptz NOT NULL,
	metric text NOT NULL, value double precision NOT NULL) WITH (sort_key = 'model, trial, time')`,
}

func (s *Server) recordModelMetrics(ctx context.Context, request *idl.TRecordModelMetricsReq) (rpc.Message, error) {
	err := checkMetrics(request)
	if err == nil {
		err = s.record(ctx, request)
	}
	return rpc.SeriesStatus(err), nil
}

func checkMetrics(request *idl.TRecordModelMetricsReq) error {
	isBad := func(name string) bool {
		return name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.Contains(name, "\x00")
	}
	switch n := len(request.Metrics); {
	case n == 0 || n > maxSeries || n != len(request.Values):
		return invalid("there must be from 1 to %d metrics and as many values, not %d and %d", maxSeries, n, len(request.Values))
	case isBad(request.ModelId) || isBad(request.TrialId) || slices.ContainsFunc(request.Metrics, isBad):
		return invalid("the names of a model, a trial and a metric must be text of from 1 to %d bytes", maxNameBytes)
	case len(slices.Compact(slices.Sorted(slices.Values(request.Metrics)))) < n:
		return invalid("a metric is named twice")
	case request.Timestamp != micros(request.Timestamp)/1000:
		return invalid("the timestamp is out of range")
	}
	return nil
}

// record replaces any figures of the same names and time, so that a call may be repeated.
func (s *Server) record(ctx context.Context, request *idl.TRecordModelMetricsReq) error {
	list := func(of types.Type, values []types.Value) planner.Parameter {
		return planner.Parameter{Type: types.List(of), Value: types.NestedValue(types.List(of), values...)}
	}
	figures := []planner.Parameter{
		{Type: types.Text, Value: types.StringValue(request.ModelId)}, {Type: types.Text, Value: types.StringValue(request.TrialId)},
		{Type: types.TimestampTZ, Value: types.IntValue(micros(request.Timestamp))},
		list(types.Text, rpc.Each(request.Metrics, types.StringValue)), list(types.Float64, rpc.Each(request.Values, types.FloatValue)),
	}
	s.recording.Lock()
	defer s.recording.Unlock()
	err := s.run(ctx, figures, deleteMetrics, insertMetrics)
	if code := sqlerr.CodeOf(err); code == sqlerr.UndefinedTable || code == sqlerr.InvalidSchemaName {
		err = s.run(ctx, figures, append(slices.Clip(createMetrics), insertMetrics)...)
	}
	return err
}

func (s *Server) run(ctx context.Context, parameters []planner.Parameter, statements ...string) error {
	for _, sql := range statements {
		if _, err := s.c.RunSQL(ctx, task.Options{}, nil, sql, parameters...); err != nil {
			return err
		}
	}
	return nil
}
