package csv

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

// formulaStarts are the characters with which a spreadsheet's formula can begin.
const formulaStarts = "=+-@\t\r\n"

type writer struct {
	*textfile.Output
	fields []types.Field
	zone   *time.Location

	delimiter, quote byte
	null             string
	quoteAll         bool
	escapeFormulas   bool
	// special marks the bytes that make a value need quotes.
	special [256]bool
	// typedField is one in which "" reads as NULL, or -1.
	typedField int
	scratch    []byte
}

// NewWriter returns a writer of a query's result, for people and scripts. Unlike a
// file's, its NULL may be any text, and is always written as that.
func NewWriter(to io.Writer, fields []types.Field, options map[string]string, env expr.Env) (format.Writer, error) {
	return newWriter(to, fields, format.NewOptions(options), env, false)
}

// NewWriter returns a writer of one file, which reads back as the same values.
func (*Format) NewWriter(to io.Writer, fields []types.Field, options *format.Options, env expr.Env) (format.Writer, error) {
	return newWriter(to, fields, options, env, true)
}

func newWriter(to io.Writer, fields []types.Field, options *format.Options, env expr.Env, readsBack bool) (format.Writer, error) {
	delimiter, quote := takePunctuation(options)
	w := &writer{
		fields: fields, zone: env.Zone, delimiter: orByte(delimiter, ','), quote: orByte(quote, '"'),
		quoteAll:       options.Choice([]string{"*"}, "force_quote") != "",
		escapeFormulas: options.Bool(false, "escape_formulas"),
		typedField: slices.IndexFunc(fields, func(f types.Field) bool {
			return readsBack && blankIsNull(f)
		}),
	}
	special := []byte{w.delimiter, w.quote, '\r', '\n'}
	if w.null, _ = options.Text("null", "nullstr"); readsBack && strings.ContainsAny(w.null, string(special)) {
		options.Refuse("null", "must not hold the delimiter, the quote or a line end")
	}
	if w.quote == 0 {
		options.Refuse("quote", "must not be empty")
	}
	if readsBack && len(fields) == 1 { // with no delimiter in the file, a reader could take another for it
		special = append(special, delimiters...)
	}
	for _, c := range special {
		w.special[c] = true
	}
	header, mark := options.Bool(true, "header"), options.Bool(false, "bom")
	var err error
	if w.Output, err = textfile.NewOutput(to, options); err != nil {
		return nil, err
	}
	if mark {
		w.Text = append(w.Text, "\uFEFF"...)
	}
	if header && len(fields) > 0 {
		err = w.writeHeader()
	}
	return w, err
}

func (w *writer) writeHeader() error {
	for i, field := range w.fields {
		if i > 0 {
			w.Text = append(w.Text, w.delimiter)
		}
		w.appendCell(types.Text, types.StringValue(field.Name), strings.ContainsAny(field.Name, string(delimiters)))
	}
	return w.EndRow()
}

func (w *writer) Write(b *vector.Batch) error {
	for row := range b.Rows {
		// A row of NULLs would be an empty row, which a reader skips.
		looksEmpty := w.null == ""
		for i := 0; looksEmpty && i < len(b.Columns); i++ {
			looksEmpty = b.Columns[i].IsNull(row)
		}
		for i, column := range b.Columns {
			if i > 0 {
				w.Text = append(w.Text, w.delimiter)
			}
			switch value := column.Peek(row); {
			case !value.IsNull():
				w.appendCell(w.fields[i].Type, value, w.quoteAll)
			case looksEmpty && i == w.typedField:
				w.Text = append(w.Text, w.quote, w.quote)
			default:
				w.Text = append(w.Text, w.null...)
			}
		}
		if err := w.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) appendCell(t types.Type, value types.Value, quoted bool) {
	start := len(w.Text)
	if text := value.Str(); w.escapeFormulas && (t.Kind == types.KindText || t.Kind == types.KindJSON) {
		if text = strings.TrimLeft(text, " "); text != "" && strings.IndexByte(formulaStarts, text[0]) >= 0 {
			w.Text = append(w.Text, '\'')
		}
		// A spreadsheet set to another delimiter would start a cell within the value.
		quoted = quoted || strings.ContainsAny(text, string(delimiters))
	}
	w.Text = types.AppendText(w.Text, t, value, w.zone)
	cell := w.Text[start:]
	if !quoted && !w.needsQuotes(cell) {
		return
	}
	w.scratch = append(w.scratch[:0], cell...)
	w.Text = append(w.Text[:start], w.quote)
	for rest := w.scratch; ; {
		at := bytes.IndexByte(rest, w.quote)
		if at < 0 {
			w.Text = append(append(w.Text, rest...), w.quote)
			return
		}
		w.Text, rest = append(append(w.Text, rest[:at+1]...), w.quote), rest[at+1:]
	}
}

func (w *writer) needsQuotes(cell []byte) bool {
	if len(cell) == 0 || cell[0] <= ' ' || cell[len(cell)-1] <= ' ' || string(cell) == w.null {
		return true
	}
	for _, c := range cell {
		if w.special[c] {
			return true
		}
	}
	return false
}

// blankIsNull reports whether "" is read as NULL in a column, even if its type is inferred.
func blankIsNull(f types.Field) bool {
	return f.Type.IsNumber() || f.Type.IsDateOrTimestamp() || f.Type.Kind == types.KindBool
}
