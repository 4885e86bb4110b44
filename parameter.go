package quern

import (
	"database/sql/driver"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

func parameterOf(argument any) (planner.Parameter, error) {
	if d, ok := argument.(time.Duration); ok {
		return planner.Parameter{Type: types.Interval, Value: types.DurationValue(types.Duration{Micros: d.Microseconds()})}, nil
	}
	value, err := driver.DefaultParameterConverter.ConvertValue(argument)
	if err != nil {
		if _, converts := argument.(driver.Valuer); !converts && reflect.TypeOf(argument).Kind() == reflect.Slice {
			return arrayOf(reflect.ValueOf(argument))
		}
		return planner.Parameter{}, sqlerr.New(sqlerr.InvalidParameterValue, "%w", err)
	}
	p := planner.Parameter{Value: types.Null}
	switch v := value.(type) {
	case bool:
		p.Type, p.Value = types.Bool, types.BoolValue(v)
	case int64:
		p.Type, p.Value = types.Int64, types.IntValue(v)
	case float64:
		p.Type, p.Value = types.Float64, types.FloatValue(v)
	case []byte:
		if p.Type = types.Bytes; v != nil {
			p.Value = types.StringValue(string(v))
		}
	case string:
		if p.Value = types.StringValue(v); !utf8.ValidString(v) || strings.Contains(v, "\x00") {
			err = sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
		}
	case time.Time:
		micros, ok := types.MakeTimestamp(types.SplitTimestamp(v.UnixMicro()))
		if p.Type, p.Value = types.TimestampTZ, types.IntValue(micros); !ok || time.UnixMicro(micros).Unix() != v.Unix() {
			err = sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
		}
	}
	return p, err
}

// arrayOf leaves an array of strings or of nothing untyped, as a literal would be.
func arrayOf(slice reflect.Value) (planner.Parameter, error) {
	if slice.IsNil() {
		return planner.Parameter{Value: types.Null}, nil
	}
	element, values := types.Unknown, make([]types.Value, slice.Len())
	typed := false
	for i := range values {
		p, err := parameterOf(slice.Index(i).Interface())
		switch values[i] = p.Value; {
		case err != nil:
			return p, err
		case p.Value.IsNull():
		case p.Type.IsNested() || slice.Type().Elem().Kind() == reflect.Slice && p.Type.Kind != types.KindBytes:
			return p, sqlerr.Unsupported("a slice of slices as a parameter")
		case typed && !p.Type.Equal(element):
			return p, sqlerr.New(sqlerr.DatatypeMismatch, "the elements of a slice must have one type")
		default:
			element, typed = p.Type, true
		}
	}
	if element.Kind == types.KindUnknown {
		texts := types.List(types.Text)
		return planner.Parameter{Value: types.StringValue(types.Format(texts, types.NestedValue(texts, values...), nil))}, nil
	}
	return planner.Parameter{Type: types.List(element), Value: types.NestedValue(types.List(element), values...)}, nil
}
