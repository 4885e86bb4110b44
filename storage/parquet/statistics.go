package parquet

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

// trust says which of a column's recorded bounds are in SQL's order.
type trust uint8

const (
	trustNone    trust = iota
	trustCurrent       // but not the legacy ones
	trustAll
)

func trustOf(file *meta.File, l *leaf) trust {
	var order meta.Order
	if l.index < len(file.Orders) {
		order = file.Orders[l.index]
	}
	byWriter := func(prefix string) bool { return strings.HasPrefix(file.CreatedBy, prefix) }
	switch kind := l.Logical.Kind; {
	case l.Physical == meta.Int96, kind == meta.Interval, kind == meta.Null, kind > meta.Float16:
		return trustNone
	case order == meta.TotalOrder && l.typ.IsFloat():
		return trustCurrent
	case order != 0 && order != meta.TypeOrder:
		return trustNone
	case !l.isBinary() && !l.Logical.Unsigned:
		return trustAll
	case order == 0,
		// Early releases of these writers compared such values wrongly.
		kind == meta.Decimal && (byWriter("parquet-cpp version") || byWriter("parquet-go version")),
		l.Logical.Unsigned && byWriter("parquet-go version"):
		return trustNone
	}
	return trustCurrent
}

// recorded returns the bounds in s, or two NULLs if they cannot be relied on. A
// string may have been shortened, and NaNs left out.
func (l *leaf) recorded(s *meta.Statistics) (low, high types.Value) {
	if l.trust == trustNone || s.Legacy && l.trust != trustAll {
		return types.Null, types.Null
	}
	low, high = l.decodeBound(s.Min), l.decodeBound(s.Max)
	if low.IsNull() || high.IsNull() || l.typ.IsFloat() && (math.IsNaN(low.Float()) || math.IsNaN(high.Float())) ||
		types.Compare(l.typ, low, high) > 0 {
		return types.Null, types.Null
	}
	return low, high
}

func (l *leaf) decodeBound(src []byte) types.Value {
	switch {
	case src == nil, l.width != 0 && len(src) != l.width:
		return types.Null
	case l.typ.Layout() == types.LayoutString:
		return types.StringValue(string(src))
	case l.convert == nil && l.Physical == meta.Int32:
		return types.IntValue(int64(int32(binary.LittleEndian.Uint32(src))))
	case l.convert == nil && l.Physical == meta.Int64:
		return types.IntValue(int64(binary.LittleEndian.Uint64(src)))
	case l.isBinary() && l.typ.Kind == types.KindDecimal:
		if len(src) == 0 {
			return types.Null
		}
		if x, fits := bigEndian(src); fits {
			return types.Int128Value(x)
		}
		return types.Null
	}
	decoded := vector.New(l.typ)
	if l.decodeFixed(decoded, src) != nil {
		return types.Null
	}
	return decoded.Value(0)
}

// bounds returns what s proves about the given number of rows.
func (l *leaf) bounds(s *meta.Statistics, rows int64) expr.Bounds {
	b := expr.Bounds{HasNulls: l.max.definition > 0 && s.Nulls != 0}
	b.AllNull = b.HasNulls && s.Nulls == rows && len(s.Max) == 0
	b.Min, b.Max = l.recorded(s)
	switch {
	case b.Max.IsNull():
	case l.typ.IsFloat() && s.NaNs != 0:
		b.Max = types.FloatValue(math.NaN())
	case l.width == 0 && l.typ.Layout() == types.LayoutString && !s.MaxExact:
		if b.Max = abovePrefix(b.Max.Str()); b.Max.IsNull() {
			b.Min = types.Null
		}
	}
	return b
}

// abovePrefix returns a string above all that start with prefix, or NULL if there is none.
func abovePrefix(prefix string) types.Value {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return types.StringValue(prefix[:i] + string([]byte{prefix[i] + 1}))
		}
	}
	return types.Null
}

// bounds returns what a row group's statistics prove about the field.
func (f *field) bounds(group *meta.RowGroup) expr.Bounds {
	if f.supplied != nil {
		return f.supplied.bounds()
	}
	if f.isNested() {
		return expr.Unbounded
	}
	column := f.leaves[0]
	return column.bounds(&group.Chunks[column.index].Statistics, group.Rows)
}

// groupBounds looks up a row group's bounds by column, where fields[i] is behind read[i].
func groupBounds(read []plan.Column, fields []*field, group *meta.RowGroup) func(expr.ColumnID) expr.Bounds {
	return func(id expr.ColumnID) expr.Bounds {
		for i, column := range read {
			if column.ID == id {
				return fields[i].bounds(group)
			}
		}
		return expr.Unbounded
	}
}

func mayHold(filters []*expr.Expr, bounds func(expr.ColumnID) expr.Bounds) bool {
	for _, filter := range filters {
		if !expr.MayHold(filter, bounds) {
			return false
		}
	}
	return true
}
