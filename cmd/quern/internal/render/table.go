package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	// A table is laid out a page at a time, so that its memory is bounded. The header
	// is repeated when a later page needs other widths.
	pageRows  = 2000
	pageBytes = 4 << 20

	// narrowestWrap is the least that a column of text is squeezed to.
	narrowestWrap = 12
)

// TableOptions say how a table looks.
type TableOptions struct {
	Null string
	Zone *time.Location
	// Width is the terminal's, or 0 for plain output of any width.
	Width int
	// Expanded prints a line for each value. A table that cannot fit does so anyway.
	Expanded bool
}

// A Table prints aligned rows. It is a format.Writer.
type Table struct {
	TableOptions
	out    *bufio.Writer
	fields []types.Field
	names  []string

	page     []string // harmless cells, row by row
	buffered int64
	natural  []int // the widest value seen in each column
	widths   []int // those of the header last printed
	rows     int64
	printed  int64

	text  []byte
	cells []string
}

// NewTable returns a table that writes to w.
func NewTable(w io.Writer, fields []types.Field, options TableOptions) *Table {
	t := &Table{TableOptions: options, out: bufio.NewWriter(w), fields: fields}
	for _, field := range fields {
		name := Harmless(field.Name)
		t.names = append(t.names, name)
		t.natural = append(t.natural, max(1, textWidth(name)))
	}
	return t
}

// Write adds the rows of b.
func (t *Table) Write(b *vector.Batch) error {
	for row := range b.Rows {
		for i, column := range b.Columns {
			cell := t.Null
			if value := column.Peek(row); !value.IsNull() {
				t.text = types.AppendText(t.text[:0], column.Type(), value, t.Zone)
				cell = string(t.text)
			}
			cell = Harmless(cell)
			t.page = append(t.page, cell)
			t.buffered += int64(len(cell))
			t.natural[i] = max(t.natural[i], textWidth(cell))
		}
		if t.rows++; t.rows-t.printed >= pageRows || t.buffered >= pageBytes {
			if err := t.printPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Buffered returns the bytes of the rows not yet printed.
func (t *Table) Buffered() int64 { return t.buffered }

// Close prints the last rows and their count.
func (t *Table) Close() error {
	if err := t.printPage(); err != nil {
		return err
	}
	if t.rows == 1 {
		t.print("(1 row)\n")
	} else {
		fmt.Fprintf(t.out, "(%d rows)\n", t.rows)
	}
	return t.out.Flush()
}

func (t *Table) printPage() error {
	widths, fits := t.layout()
	t.Expanded = t.Expanded || !fits
	if !t.Expanded && !slices.Equal(widths, t.widths) {
		t.widths = widths
		t.printRow(t.names, widths, false)
		t.printRule(widths)
	}
	for row := range slices.Chunk(t.page, max(1, len(t.fields))) {
		if t.printed++; t.Expanded {
			t.printRecord(row)
		} else {
			t.printRow(row, widths, true)
		}
	}
	t.page, t.buffered, t.printed = t.page[:0], 0, t.rows
	return t.out.Flush()
}

// layout narrows the widest columns of text until the table fits. Numbers and
// times are never broken.
func (t *Table) layout() (widths []int, fits bool) {
	widths = slices.Clone(t.natural)
	if t.Width == 0 {
		return widths, true
	}
	excess := -t.Width - 2
	for i := range widths {
		if t.wraps(i) {
			widths[i] = min(widths[i], t.Width)
		}
		excess += widths[i] + 3
	}
	for ; excess > 0; excess-- {
		widest := -1
		for i, width := range widths {
			if t.wraps(i) && width > narrowestWrap && (widest < 0 || width > widths[widest]) {
				widest = i
			}
		}
		if widest < 0 {
			return nil, false
		}
		widths[widest]--
	}
	return widths, true
}

func (t *Table) wraps(column int) bool { return t.fields[column].Type.Layout() == types.LayoutString }

func (t *Table) lines() (vertical, horizontal, cross string) {
	if t.Width == 0 {
		return "|", "-", "+"
	}
	return "│", "─", "┼"
}

func (t *Table) printRule(widths []int) {
	_, horizontal, cross := t.lines()
	for i, width := range widths {
		if i > 0 {
			t.print(cross)
		}
		if t.Width == 0 || i < len(widths)-1 {
			width++
		}
		t.print(strings.Repeat(horizontal, width+1))
	}
	t.print("\n")
}

// printRow prints as many lines as the row's tallest cell needs.
func (t *Table) printRow(row []string, widths []int, alignNumbers bool) {
	vertical, _, _ := t.lines()
	t.cells = append(t.cells[:0], row...)
	for more := true; more; {
		more = false
		owed := 0 // spaces are printed only when something follows them
		for i, width := range widths {
			var line string
			line, t.cells[i] = cutLine(t.cells[i], width)
			more = more || t.cells[i] != ""
			if i > 0 {
				t.pad(owed + 1)
				t.print(vertical)
			}
			before, after := 1, width-lineWidth(line)
			if alignNumbers && t.fields[i].Type.IsNumber() {
				before, after = 1+after, 0
			}
			if owed = before + after; line != "" {
				t.pad(before)
				t.print(line)
				owed = after
			}
		}
		t.print("\n")
	}
}

func (t *Table) printRecord(row []string) {
	_, horizontal, _ := t.lines()
	widths := []int{1, slices.Max(t.natural)}
	for _, name := range t.names {
		widths[0] = max(widths[0], textWidth(name))
	}
	if t.Width > 0 {
		widths[0] = min(widths[0], max(1, t.Width/2))
		widths[1] = max(1, t.Width-widths[0]-4)
	}
	rule := strings.Repeat(horizontal, 3)
	fmt.Fprintf(t.out, "%s row %d %s\n", rule, t.printed, rule)
	for i, cell := range row {
		t.printRow([]string{t.names[i], cell}, widths, false)
	}
}

// print leaves errors to Flush.
func (t *Table) print(text string) { _, _ = t.out.WriteString(text) }

func (t *Table) pad(n int) {
	const blanks = "                                "
	for ; n > 0; n -= len(blanks) {
		t.print(blanks[:min(n, len(blanks))])
	}
}
