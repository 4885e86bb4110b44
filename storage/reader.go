package storage

import (
	"context"
	"fmt"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/format"
)

// A reader reads the splits of a table whose files may differ. It keeps one reader
// of the format, and replaces it when a file has another layout.
type reader struct {
	store   *Store
	codec   scanner
	checker *rowChecker // nil unless COPY FROM reads Parquet
	request format.Request

	layout   string
	inner    format.Reader
	adapter  *adapter         // nil if inner's batches need no change
	counters map[string]int64 // of the readers replaced so far
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	if split.File == nil || len(split.File.PathValues) != r.request.Scan.Table.PathFields {
		return sqlerr.New(sqlerr.Internal, "a split does not belong to the table %q", r.request.Scan.Table.Name)
	}
	if layout := split.File.Options[layoutOption]; r.inner == nil || layout != r.layout {
		r.release()
		if err := r.prepare(ctx, split.File); err != nil {
			return err
		}
		r.layout = layout
	}
	if r.adapter != nil {
		r.adapter.file = split.File
	}
	if r.checker != nil {
		row, err := r.store.parquet.RowsBefore(ctx, split)
		if err != nil {
			return err
		}
		r.checker.file, r.checker.row = split.File, row
	}
	return r.inner.Open(ctx, split)
}

func (r *reader) prepare(ctx context.Context, file *plan.File) error {
	fit, err := r.store.fit(ctx, r.request.Scan, file)
	if err != nil {
		return err
	}
	if !fit.direct {
		if r.adapter, err = newAdapter(r.request, fit, r.checker != nil); err != nil {
			return err
		}
	}
	inner, err := r.codec.NewReader(fit.narrow(r.request))
	if err == nil {
		r.inner = inner
	}
	return err
}

func (r *reader) Next() (*vector.Batch, error) {
	batch, err := r.inner.Next()
	switch {
	case batch == nil || err != nil:
	case r.checker != nil:
		return r.checker.check(batch, r.adapter)
	case r.adapter != nil:
		return r.adapter.adapt(batch)
	}
	return batch, err
}

func (r *reader) Close(counters map[string]int64) {
	r.release()
	for name, count := range r.counters {
		if counters != nil {
			counters[name] += count
		}
	}
	clear(r.counters)
}

func (r *reader) release() {
	if r.inner != nil {
		r.inner.Close(r.counters)
	}
	if r.adapter != nil {
		r.adapter.own.Release()
		r.adapter.kept.Release()
	}
	r.inner, r.adapter = nil, nil
}

// An adapter turns a file's batches into the scan's: it adds the columns that the
// file lacks, widens others, and applies the filters that had to wait for that.
type adapter struct {
	scan   *plan.Scan
	env    expr.Env
	source []int             // as in fit
	casts  []*expr.Evaluator // for each column; nil unless it is a scalar that widens
	filter *expr.Filter      // nil if there is none
	file   *plan.File

	own   *vector.Batch // storage for the columns made here
	whole vector.Batch  // every column of the scan
	out   vector.Batch  // those of them that are output
	kept  *vector.Batch // the rows of out that pass
}

// newAdapter matches the members of records by name, unless castsNested is set.
func newAdapter(request format.Request, fit fit, castsNested bool) (*adapter, error) {
	scan := request.Scan
	all, outputs := plan.Types(scan.Read), len(scan.Read)-scan.FilterOnly
	a := &adapter{
		scan: scan, env: request.Env, source: fit.source, casts: make([]*expr.Evaluator, len(all)),
		own: vector.NewBatch(all), kept: vector.NewBatch(all[:outputs]),
	}
	a.whole.Columns = make([]*vector.Vector, len(all))
	a.out.Columns = a.whole.Columns[:outputs]
	for i, at := range fit.source {
		if at < 0 || all[i].IsNested() && !castsNested || fit.scan.Read[at].Type.Equal(all[i]) {
			continue
		}
		cast, err := expr.Cast(fit.scan.Read[at].Ref(), all[i])
		if err == nil {
			a.casts[i], err = expr.NewEvaluator([]*expr.Expr{cast}, plan.IDs(fit.scan.Read), request.Env)
		}
		if err != nil {
			return nil, err
		}
	}
	var err error
	if len(fit.rest) > 0 {
		a.filter, err = expr.NewFilter(expr.And(fit.rest...), plan.IDs(scan.Read), request.Env)
	}
	return a, err
}

func (a *adapter) adapt(batch *vector.Batch) (*vector.Batch, error) {
	a.whole.Rows, a.out.Rows = batch.Rows, batch.Rows
	for i := range a.source {
		var err error
		if a.whole.Columns[i], err = a.column(i, batch); err != nil {
			return nil, fmt.Errorf("file %q, column %q: %w", a.file.Path, a.scan.Read[i].Name, err)
		}
	}
	if a.filter == nil {
		return &a.out, nil
	}
	rows, err := a.filter.Select(&a.whole)
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, wait.ErrYield
	case len(rows) == batch.Rows:
		return &a.out, nil
	}
	a.kept.Select(&a.out, rows)
	return a.kept, nil
}

func (a *adapter) column(i int, batch *vector.Batch) (*vector.Vector, error) {
	own := a.own.Columns[i]
	switch at := a.source[i]; {
	case at < 0:
		value := types.Null
		if field := pathField(a.scan, i); field >= 0 {
			value = a.file.PathValues[field]
		}
		own.SetConstant(value, batch.Rows)
		return own, nil
	case a.casts[i] != nil:
		results, err := a.casts[i].Eval(batch)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	case own.Type().IsNested() && !own.Type().Equal(batch.Columns[at].Type()):
		return own, widenNested(own, batch.Columns[at], a.env.Zone)
	default:
		return batch.Columns[at], nil
	}
}
