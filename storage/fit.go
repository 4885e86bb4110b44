package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/format"
)

// layoutOption is set on a Parquet file whose fields are not exactly its table's.
// It lists the table's index for each, then a digest of their names and types, so
// files with equal layouts can be read alike. Text formats need none: they parse
// straight into the table's types.
const layoutOption = "layout"

func encodeLayout(columns []int, fields string) string {
	var layout []byte
	for _, at := range columns {
		layout = append(strconv.AppendInt(layout, int64(at), 10), ' ')
	}
	digest := sha256.Sum256([]byte(fields))
	return fmt.Sprintf("%s#%x", layout, digest[:16])
}

// A fit says how files of one layout answer a scan.
type fit struct {
	// scan is what the format's reader is asked for.
	scan *plan.Scan
	// source gives, for each column of the whole scan, its index in scan.Read, or -1
	// for one that the file lacks or that comes from its path.
	source []int
	// rest are the filters that scan leaves out.
	rest []*expr.Expr
	// direct says that the batches of scan are those of the whole scan.
	direct bool
}

// fit narrows scan to what file has.
func (s *Store) fit(ctx context.Context, scan *plan.Scan, file *plan.File) (fit, error) {
	table, position, err := s.ownTable(ctx, scan.Table, file)
	if err != nil {
		return fit{}, err
	}
	f := fit{scan: &plan.Scan{Table: table}, source: make([]int, len(scan.Read))}
	exact := make(map[expr.ColumnID]bool, len(scan.Read))
	for i, column := range scan.Read {
		f.source[i] = -1
		if at := position(scan.Fields[i]); at >= 0 {
			exact[column.ID] = table.Fields[at].Type.Equal(column.Type)
			column.Type = table.Fields[at].Type
			f.source[i] = len(f.scan.Read)
			f.scan.Read, f.scan.Fields = append(f.scan.Read, column), append(f.scan.Fields, at)
		}
	}
	inexact := func(id expr.ColumnID) bool { return !exact[id] }
	for _, filter := range scan.Filters {
		// A filter that can fail may rely on those before it.
		if table.Format != plan.Parquet || slices.ContainsFunc(filter.Columns(), inexact) || len(f.rest) > 0 && filter.CanFail() {
			f.rest = append(f.rest, filter)
		} else {
			f.scan.Filters = append(f.scan.Filters, filter)
		}
	}
	if f.direct = len(f.rest) == 0 && !slices.ContainsFunc(plan.IDs(scan.Read), inexact); f.direct {
		f.scan.FilterOnly, f.scan.RuntimeFilters = scan.FilterOnly, scan.RuntimeFilters
	}
	return f, nil
}

// narrow returns what the format's reader is asked, in place of whole.
func (f *fit) narrow(whole format.Request) format.Request {
	request := whole
	request.Scan, request.Dynamic = f.scan, nil
	for _, dynamic := range whole.Dynamic {
		if at := f.source[dynamic.Column]; at >= 0 && f.scan.Read[at].Type.Equal(whole.Scan.Read[dynamic.Column].Type) {
			dynamic.Column = at
			request.Dynamic = append(request.Dynamic, dynamic)
		}
	}
	return request
}

// ownTable returns the table that file would be alone, and a function from an index
// in table.Fields to one in its fields, or -1.
func (s *Store) ownTable(ctx context.Context, table *plan.Table, file *plan.File) (*plan.Table, func(int) int, error) {
	stored := len(table.Fields) - table.PathFields
	own := &plan.Table{Name: table.Name, Format: table.Format, Fields: table.Fields[:stored], Options: table.Options}
	layout := file.Options[layoutOption]
	if layout == "" {
		return own, func(field int) int {
			if field >= stored {
				return -1
			}
			return field
		}, nil
	}
	fields, _, _, err := s.parquet.Describe(ctx, file)
	if err != nil {
		return nil, nil, err
	}
	columns := strings.Fields(layout)
	if len(columns) != len(fields)+1 {
		return nil, nil, sqlerr.New(sqlerr.Internal, "the plan does not describe the columns of %q", file.Path)
	}
	own.Fields = fields
	return own, func(field int) int { return slices.Index(columns, strconv.Itoa(field)) }, nil
}
