package function

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/expr/template"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

func formatting() []definition {
	return []definition{
		def("to_char(anytimestamp, text) text", "Writes a time by a template such as `YYYY-MM-DD HH24:MI`. Names are English.", timeToChar),
		def("to_char(interval, text) text", "The same for an interval.", timeToChar),
		def("to_char(numeric, text) text", "Writes a number by a template such as `FM9,990.00`.", numberToChar),
		def("to_char(bigint, text) text", "", numberToChar),
		def("to_char(anyfloat, text) text", "The same.", numberToChar),
		def("to_date(text, text) date", "Reads a date by a template.", prepared(1, compileDatetime, readDatetime)),
		def("to_timestamp(text, text) timestamptz", "Reads a time by a template.", prepared(1, compileDatetime, readDatetime)),
		def("to_number(text, text) numeric", "Reads a number by a template.", prepared(1, template.CompileNumber, readNumber)).typed(typeReadNumber),
	}
}

func compileDatetime(source string) (*template.Datetime, error) {
	return template.CompileDatetime(source), nil
}

func timeToChar(c *Call) Kernel {
	var zone *time.Location
	if c.Args[0].Kind == types.KindTimestampTZ {
		zone = c.zoneFor(c.Args[0])
	}
	var buf []byte
	return prepared(1, compileDatetime, func(c *Call, t *template.Datetime, a row) (_ types.Value, err error) {
		switch isInterval := c.Args[0].Kind == types.KindInterval; {
		case a.str(1) == "", !isInterval && types.IsInfiniteTimestamp(a[0].Int()):
			return types.Null, nil
		case isInterval:
			buf, err = t.AppendInterval(buf[:0], a[0].Duration())
		default:
			buf, err = t.AppendTimestamp(buf[:0], a[0].Int(), zone)
		}
		return types.StringValue(memory.AsString(buf)), err
	})(c)
}

func numberToChar(c *Call) Kernel {
	var digits, buf []byte
	return prepared(1, template.CompileNumber, func(c *Call, t *template.Number, a row) (types.Value, error) {
		if t.IsScientific() {
			f, err := significant(c.Args[0], a[0], t.Decimals()+1)
			return types.StringValue(string(t.AppendScientific(nil, f))), err
		}
		digits = appendRounded(digits[:0], c.Args[0], a[0], t.Decimals())
		buf = t.Append(buf[:0], memory.AsString(bytes.TrimPrefix(digits, []byte("+"))))
		return text(memory.AsString(buf))
	})(c)
}

// appendRounded appends a number with exactly so many decimals.
func appendRounded(dst []byte, t types.Type, v types.Value, decimals int) []byte {
	if t.IsFloat() {
		return strconv.AppendFloat(dst, v.Float(), 'f', decimals, 64)
	}
	kept := min(decimals, int(t.Scale))
	if dst = types.AppendDecimal(dst, dropDigits("round", v.Int128(), int(t.Scale)-kept), kept); kept == 0 {
		dst = append(dst, '.')
	}
	return append(dst, strings.Repeat("0", decimals-kept)...)
}

// significant returns a number as a float. A numeric is first rounded to so many
// digits, because its halves go away from zero and a float's do not.
func significant(t types.Type, v types.Value, digits int) (float64, error) {
	if t.IsFloat() {
		return v.Float(), nil
	}
	written := strings.TrimPrefix(string(types.AppendDecimal(nil, v.Int128(), 0)), "-")
	dropped := max(len(written)-digits, 0)
	kept := types.AppendDecimal(nil, dropDigits("round", v.Int128(), dropped), 0)
	return strconv.ParseFloat(string(kept)+"e"+strconv.Itoa(dropped-int(t.Scale)), 64)
}

func readDatetime(c *Call, t *template.Datetime, a row) (types.Value, error) {
	days, clock, zone, err := t.Parse(a.str(0), c.Zone)
	if err != nil || c.Result.Kind == types.KindDate {
		return types.IntValue(days), err
	}
	ts, err := makeTimestamp(days, clock)
	return types.IntValue(types.FromLocal(ts, zone)), err
}

func typeReadNumber(c *Call) error {
	c.Result = types.Numeric
	if source, ok := c.constant(1); ok {
		if t, err := template.CompileNumber(source.Str()); err == nil {
			c.Result = types.Decimal(types.MaxPrecision, min(t.Decimals(), types.MaxPrecision))
		}
	}
	return nil
}

func readNumber(c *Call, t *template.Number, a row) (types.Value, error) {
	digits, err := t.Parse(a.str(0))
	if err != nil {
		return types.Null, err
	}
	return types.Parse(c.Result, digits, nil)
}
