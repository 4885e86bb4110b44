package storage

import (
	"context"
	"fmt"
	"io"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet"
)

// parquetCodec merges files that each declare their own columns.
type parquetCodec struct {
	*parquet.Format
}

// A footer is what one Parquet file says of itself.
type footer struct {
	fields []types.Field
	rows   int64
	stats  []plan.FieldStats
	// columns are the table's index for each field.
	columns []int
}

func (c parquetCodec) Describe(ctx context.Context, table *plan.Table, options *format.Options) error {
	if err := options.Err(); err != nil {
		return err
	}
	footers := make([]footer, len(table.Files))
	err := files.Each(ctx, table.Files[0].Path, len(footers), func(i int) (err error) {
		f := &footers[i]
		f.fields, f.rows, f.stats, err = c.Format.Describe(ctx, &table.Files[i])
		return err
	})
	if err != nil {
		return err
	}
	if len(footers) == 1 {
		table.Fields, table.Rows, table.Stats = footers[0].fields, float64(footers[0].rows), footers[0].stats
		return nil
	}
	if err := mergeFields(table, footers); err != nil {
		return err
	}
	for i := range footers {
		table.Rows += float64(footers[i].rows)
		if f := &footers[i]; !f.matches(table) {
			table.Files[i].Options = map[string]string{layoutOption: f.layout()}
		}
	}
	table.Stats = mergeStats(table, footers)
	return nil
}

func (parquetCodec) NewWriter(w io.Writer, fields []types.Field, options *format.Options, _ expr.Env) (format.Writer, error) {
	rest := options.Rest()
	if err := options.Err(); err != nil {
		return nil, err
	}
	return parquet.NewWriter(w, fields, rest)
}

// mergeFields sets table.Fields to the union of the files' fields, widened.
func mergeFields(table *plan.Table, footers []footer) error {
	var union format.Union
	var names []string
	var decidedBy []int // the file that last changed each field's type
	for i := range footers {
		f := &footers[i]
		names = names[:0]
		for _, field := range f.fields {
			names = append(names, field.Name)
		}
		f.columns = union.Add(names)
		for j, at := range f.columns {
			if at == len(table.Fields) {
				table.Fields, decidedBy = append(table.Fields, f.fields[j]), append(decidedBy, i)
			}
			field := &table.Fields[at]
			wide, ok := widen(field.Type, f.fields[j].Type)
			if !ok {
				return sqlerr.New(sqlerr.DatatypeMismatch, "column %q is %s in %q, but %s in %q",
					field.Name, field.Type, table.Files[decidedBy[at]].Path, f.fields[j].Type, table.Files[i].Path).
					WithHint("Read the files apart, cast the column, and join the results with UNION ALL.")
			}
			if !wide.Equal(field.Type) {
				field.Type, decidedBy[at] = wide, i
			}
		}
	}
	return nil
}

// matches reports whether the file has every field of table, under its name and type.
func (f *footer) matches(table *plan.Table) bool {
	for j, at := range f.columns {
		if own, want := f.fields[j], table.Fields[at]; own.Name != want.Name || !own.Type.Equal(want.Type) {
			return false
		}
	}
	return len(f.fields) == len(table.Fields)
}

func (f *footer) layout() string { return encodeLayout(f.columns, fmt.Sprint(f.fields)) }

// mergeStats combines what the files say of each field.
func mergeStats(table *plan.Table, footers []footer) []plan.FieldStats {
	merged := make([]statsSum, len(table.Fields))
	for _, f := range footers {
		if f.rows == 0 {
			continue
		}
		if f.stats == nil {
			return nil
		}
		for j, at := range f.columns {
			merged[at].add(table.Fields[at].Type, f.fields[j].Type, f.stats[j], float64(f.rows))
		}
	}
	stats := make([]plan.FieldStats, len(merged))
	for i := range merged {
		stats[i] = merged[i].result(table.Fields[i].Type, table.Rows)
	}
	return stats
}

// A statsSum gathers one field's statistics over files.
type statsSum struct {
	min, max               types.Value
	unbounded, uncounted   bool
	values, bytes          float64 // of the rows that are not NULL
	distinct, mostDistinct float64
}

func (s *statsSum) add(t, own types.Type, stats plan.FieldStats, rows float64) {
	values := rows * (1 - stats.NullFraction)
	if values <= 0 {
		return
	}
	sameOrder := own.Equal(t) || own.IsInteger() && t.IsInteger()
	s.unbounded = s.unbounded || !sameOrder || stats.Min.IsNull() || stats.Max.IsNull()
	s.uncounted = s.uncounted || stats.Distinct == 0
	if s.values == 0 || types.Compare(t, stats.Min, s.min) < 0 {
		s.min = stats.Min
	}
	if s.values == 0 || types.Compare(t, stats.Max, s.max) > 0 {
		s.max = stats.Max
	}
	s.values += values
	s.bytes += values * stats.Width
	s.distinct += stats.Distinct
	s.mostDistinct = max(s.mostDistinct, stats.Distinct)
}

func (s *statsSum) result(t types.Type, rows float64) plan.FieldStats {
	stats := plan.FieldStats{Min: types.Null, Max: types.Null, NullFraction: 1}
	if s.values == 0 {
		return stats
	}
	stats.NullFraction, stats.Width = max(0, 1-s.values/rows), s.bytes/s.values
	if !s.unbounded {
		stats.Min, stats.Max = s.min, s.max
	}
	if !s.uncounted {
		// Values that repeat within a file are taken to repeat between files as much.
		stats.Distinct = s.mostDistinct + (s.distinct-s.mostDistinct)*min(1, s.distinct/s.values)
		if !s.unbounded && (t.IsInteger() || t.Kind == types.KindDate) {
			stats.Distinct = min(stats.Distinct, float64(s.max.Int())-float64(s.min.Int())+1)
		}
	}
	return stats
}
