package flightsql

import (
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/flight"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// parameterOverhead is about what a parameter takes besides its string.
const parameterOverhead = 64

// readParameters replaces p's parameters with the rows of records.
func (p *prepared) readParameters(records flight.MessageReader) error {
	p.bound, p.bytes = nil, len(p.parsed.Text)
	most := int64(MaxCursors)
	if planner.ChangesRows(p.parsed) {
		most = MaxPreparedBytes / parameterOverhead
	}
	for records.Next() {
		record := records.Record()
		switch {
		case int(record.NumCols()) != p.parameters:
			return sqlerr.New(sqlerr.ProtocolViolation, "the statement takes %d parameters, not %d", p.parameters, record.NumCols())
		case int64(len(p.bound))+record.NumRows() > most:
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement takes at most %d rows of parameters", most)
		}
		for row := range int(record.NumRows()) {
			parameters := make([]planner.Parameter, p.parameters)
			for i := range parameters {
				var err error
				if parameters[i], err = decodeParameter(record.Column(i), row); err != nil {
					return sqlerr.New(sqlerr.CodeOf(err), "parameter $%d: %w", i+1, err)
				}
				if p.bytes += len(parameters[i].Value.Str()) + parameterOverhead; p.bytes > MaxPreparedBytes {
					return sqlerr.New(sqlerr.ProgramLimitExceeded, "parameters take more than %d MiB", MaxPreparedBytes>>20)
				}
			}
			p.bound = append(p.bound, parameters)
		}
	}
	if err := records.Err(); err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "could not read the parameters: %w", err)
	}
	return nil
}

// typesByText are the Arrow types that we never send, and read from their text. A string
// is untyped, and takes its type from its place as a literal does.
var typesByText = map[arrow.Type]types.Type{
	arrow.NULL: types.Unknown, arrow.STRING: types.Unknown, arrow.LARGE_STRING: types.Unknown,
	arrow.INT8: types.Int16, arrow.UINT8: types.Int16, arrow.UINT16: types.Int32, arrow.UINT32: types.Int64, arrow.UINT64: types.Decimal(20, 0),
	arrow.DATE64: types.Date, arrow.TIME32: types.Time, arrow.TIME64: types.Time,
}

// decodeParameter goes by way of text, which checks a value as it would a literal.
func decodeParameter(a arrow.Array, row int) (p planner.Parameter, err error) {
	var text string
	t, byText := typesByText[a.DataType().ID()]
	switch stamps, isTimestamp := a.(*array.Timestamp); {
	case byText:
		text = a.ValueStr(row)
	case isTimestamp:
		kind := a.DataType().(*arrow.TimestampType)
		if t = types.Timestamp; kind.TimeZone != "" {
			t = types.TimestampTZ
		}
		text = stamps.Value(row).ToTime(kind.Unit).Format("2006-01-02 15:04:05.999999999")
	default:
		if t, err = decodeType(arrow.Field{Type: a.DataType()}); err != nil {
			return p, err
		}
		one := array.NewSlice(a, int64(row), int64(row+1))
		defer one.Release()
		text = types.Format(t, decodeChild(t, one).Peek(0), nil)
	}
	switch p.Type = t; {
	case a.IsNull(row) || a.DataType().ID() == arrow.NULL:
		p.Value = types.Null
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		err = sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	case t.Kind == types.KindUnknown:
		p.Value = types.StringValue(strings.Clone(text))
	default:
		p.Value, err = types.Parse(t, text, nil)
	}
	return p, err
}
