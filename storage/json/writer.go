package json

import (
	"bytes"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

type writer struct {
	*textfile.Output
	fields  []types.Field
	keys    [][]byte // for each field, its quoted name and a colon
	zone    *time.Location
	scratch []byte
}

// NewWriter returns a writer of JSON Lines: an object for each row.
func NewWriter(to io.Writer, fields []types.Field, options map[string]string, env expr.Env) (format.Writer, error) {
	return newWriter(to, fields, format.NewOptions(options), env)
}

func newWriter(to io.Writer, fields []types.Field, options *format.Options, env expr.Env) (format.Writer, error) {
	output, err := textfile.NewOutput(to, options)
	if err != nil {
		return nil, err
	}
	w := &writer{Output: output, fields: fields, keys: make([][]byte, len(fields)), zone: env.Zone}
	for i, field := range fields {
		w.keys[i] = append(appendString(nil, field.Name), ':')
	}
	return w, nil
}

func (w *writer) Write(b *vector.Batch) error {
	for row := range b.Rows {
		line := append(w.Text, '{')
		for i, column := range b.Columns {
			if i > 0 {
				line = append(line, ',')
			}
			line = w.appendValue(append(line, w.keys[i]...), w.fields[i].Type, column.Peek(row))
		}
		w.Text = append(line, '}')
		if err := w.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) appendValue(dst []byte, t types.Type, value types.Value) []byte {
	switch {
	case value.IsNull():
		return append(dst, "null"...)
	case t.Kind == types.KindText:
		return appendString(dst, value.Str())
	case t.Kind == types.KindBool:
		return strconv.AppendBool(dst, value.Bool())
	case t.IsNumber() && (!t.IsFloat() || !math.IsNaN(value.Float()) && !math.IsInf(value.Float(), 0)):
		return types.AppendText(dst, t, value, nil)
	case t.Kind == types.KindJSON:
		return appendOnOneLine(dst, value.Str())
	case t.IsNested():
		return w.appendNested(dst, t, value.Str())
	}
	w.scratch = types.AppendText(w.scratch[:0], t, value, w.zone)
	return appendString(dst, memory.AsString(w.scratch))
}

func (w *writer) appendNested(dst []byte, t types.Type, encoded string) []byte {
	brackets, members := "[]", t.Fields()
	if t.Kind == types.KindStruct {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	i := 0
	for element := range types.Elements(t, encoded) {
		if i > 0 {
			dst = append(dst, ',')
		}
		member := members[min(i, len(members)-1)]
		if i++; t.Kind == types.KindStruct {
			dst = append(appendString(dst, member.Name), ':')
		}
		dst = w.appendValue(dst, member.Type, element)
	}
	return append(dst, brackets[1])
}

// appendOnOneLine appends valid JSON, in which a line end can only be white space.
func appendOnOneLine(dst []byte, text string) []byte {
	start := len(dst)
	dst = append(dst, text...)
	for rest := dst[start:]; ; {
		at := bytes.IndexAny(rest, "\r\n")
		if at < 0 {
			return dst
		}
		rest[at], rest = ' ', rest[at+1:]
	}
}

func appendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	from := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, from = append(append(dst, text[from:i]...), '\\'), i+1
		switch {
		case c >= ' ':
			dst = append(dst, c)
		case c >= '\b' && c <= '\r' && c != '\v':
			dst = append(dst, "btn fr"[c-'\b'])
		default:
			dst = append(dst, 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[from:]...), '"')
}
