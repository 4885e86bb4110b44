package native

import (
	"encoding/json"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// CheckRows reports whether rows from outside are well formed and, unless table is nil,
// hold only what its columns may. The error is XX001.
func CheckRows(rows *cluster.Rows, table *plan.Table) error {
	columns, err := appendColumns(nil, rows)
	if err != nil {
		return err
	}
	unchecked := make(map[plan.FieldID]*storedColumn, len(columns))
	for i, c := range columns {
		if unchecked[c.id] != nil {
			return malformedRows("field %d comes twice", c.id)
		}
		unchecked[c.id] = &columns[i]
	}
	for i := 0; table != nil && i < len(table.Fields); i++ {
		f := table.Native.Fields[i]
		if c := unchecked[f.ID]; c != nil {
			if err := c.check(table.Fields[i].Type, f.NotNull, rows.Count); err != nil {
				return err
			}
		} else if f.NotNull && f.Absent.IsNull() {
			return malformedRows("field %d is missing", f.ID)
		}
		delete(unchecked, f.ID)
	}
	for _, c := range unchecked {
		t, known := typeOfWidth[c.width]
		if !known {
			return malformedRows("field %d has values of %d bytes", c.id, c.width)
		}
		if err := c.check(t, false, rows.Count); err != nil {
			return err
		}
	}
	return nil
}

// DecodeRows checks rows from outside, and returns each with a value for every field of table.
func DecodeRows(rows *cluster.Rows, table *plan.Table) ([][]types.Value, error) {
	if err := CheckRows(rows, table); err != nil {
		return nil, err
	}
	columns, err := appendColumns(nil, rows)
	if err != nil {
		return nil, err
	}
	values := make([][]types.Value, rows.Count)
	for row := range values {
		for _, f := range table.Native.Fields {
			values[row] = append(values[row], f.Absent)
		}
	}
	for _, c := range columns {
		i := slices.IndexFunc(table.Native.Fields, func(f plan.NativeField) bool { return f.ID == c.id })
		if i < 0 {
			return nil, malformedRows("the table has no field %d", c.id)
		}
		v := vector.New(table.Fields[i].Type)
		v.Reset(rows.Count)
		err := c.decode(v, 0, rows.Count)
		for row := 0; err == nil && row < rows.Count; row++ {
			values[row][i] = v.Value(row)
		}
		if v.Release(); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// typeOfWidth has, for each width, the type that allows the most values.
var typeOfWidth = map[int]types.Type{0: types.Bytes, 1: types.Bool, 4: types.Int32, 8: types.Int64, 16: types.Interval}

func (c *storedColumn) check(t types.Type, notNull bool, n int) error {
	v := vector.New(t)
	defer v.Release()
	v.Reset(n)
	if err := c.decode(v, 0, n); err != nil {
		return err
	}
	for row := range n {
		if value := v.Peek(row); value.IsNull() && notNull || !isValue(t, value) || t.Kind == types.KindBool && c.values[row] > 1 {
			return malformedRows("row %d of field %d is not a value that its column allows", row+1, c.id)
		}
	}
	return nil
}

// isValue reports whether v, which has the layout of type t, is of that type.
func isValue(t types.Type, v types.Value) bool {
	if v.IsNull() {
		return true
	}
	switch t.Kind {
	case types.KindInt16:
		return v.Int() == int64(int16(v.Int()))
	case types.KindFloat32:
		return float64(float32(v.Float())) == v.Float() || math.IsNaN(v.Float())
	case types.KindDecimal:
		return v.Int128().FitsPrecision(int(t.Precision))
	case types.KindTime:
		return 0 <= v.Int() && v.Int() <= types.MicrosPerDay
	case types.KindText:
		return utf8.ValidString(v.Str())
	case types.KindJSON:
		return utf8.ValidString(v.Str()) && json.Valid([]byte(v.Str()))
	case types.KindUUID:
		return len(v.Str()) == 16
	case types.KindList, types.KindStruct:
		return isNestedValue(t, v.Str())
	default:
		return true
	}
}

func isNestedValue(t types.Type, encoded string) bool {
	fields, members := t.Fields(), 0
	for ; encoded != "" && len(fields) > 0; members++ {
		member := fields[min(members, len(fields)-1)].Type
		value, rest, err := types.ReadElement(encoded, member)
		if err != nil || !isValue(member, value) {
			return false
		}
		encoded = rest
	}
	return encoded == "" && (t.Kind == types.KindList || members == len(fields))
}
