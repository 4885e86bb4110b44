package quern

import (
	"database/sql/driver"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

type rows struct {
	columns []types.Field
	zone    *time.Location
	cursor  *coordinator.Cursor
	// batch is nil at the end, and next is a row of it.
	batch *vector.Batch
	next  int
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name
	}
	return names
}

func (r *rows) Close() error {
	r.batch = nil
	r.cursor.Close()
	return nil
}

func (r *rows) Next(dest []driver.Value) (err error) {
	if r.batch != nil && r.next == r.batch.Rows {
		r.next = 0
		if r.batch, err = r.cursor.Next(); err != nil {
			return publish(err)
		}
	}
	if r.batch == nil {
		return io.EOF
	}
	for i, column := range r.batch.Columns {
		dest[i] = goValue(column.Type(), column.Peek(r.next), r.zone)
	}
	r.next++
	return nil
}

// goValue returns a value that shares no memory with v.
func goValue(t types.Type, v types.Value, zone *time.Location) driver.Value {
	switch n := v.Int(); {
	case v.IsNull():
		return nil
	case t.IsInteger():
		return n
	case t.IsFloat():
		return v.Float()
	case t.Kind == types.KindText:
		return strings.Clone(v.Str())
	case t.Kind == types.KindBool:
		return v.Bool()
	case t.Kind == types.KindBytes:
		return []byte(v.Str())
	case t.Kind == types.KindDate && !types.IsInfiniteDate(n):
		return time.Unix(n*(types.MicrosPerDay/types.MicrosPerSecond), 0).UTC()
	case t.Kind == types.KindTimestamp && !types.IsInfiniteTimestamp(n):
		return time.UnixMicro(n).UTC()
	case t.Kind == types.KindTimestampTZ && !types.IsInfiniteTimestamp(n):
		return time.UnixMicro(n).In(zone)
	}
	return types.Format(t, v, zone)
}

// ColumnTypeDatabaseTypeName is as PostgreSQL's drivers give it: INT8, or _TEXT for text[].
func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	return strings.ToUpper(catalog.TypeName(r.columns[i].Type))
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	return reflect.TypeOf(goValue(r.columns[i].Type, types.Value{}, r.zone))
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	t := r.columns[i].Type
	return int64(t.Precision), int64(t.Scale), t.Kind == types.KindDecimal
}
