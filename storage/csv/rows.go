package csv

import (
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// maxBatchCells bounds a batch of a wide file, so that its cells stay in cache.
const maxBatchCells = 1 << 16

// A layout is all that is needed to find the values in one file.
type layout struct {
	textfile.Coding
	dialect
	// Start is the offset in the text of the first row of data.
	Start int64 `json:"start"`
	// Width is the number of columns. A row may have one more cell, if that is empty
	// and Trailing is set, or fewer, if Pad is.
	Width    int  `json:"width"`
	Trailing bool `json:"trailing,omitempty"`
	Pad      bool `json:"pad,omitempty"`
	// KeepEmpty makes a row of an empty one, which is otherwise skipped.
	KeepEmpty bool `json:"keep_empty,omitempty"`
	// Nulls are the spellings of NULL. A quoted one is NULL only if QuotedNulls is set.
	Nulls       []string `json:"nulls"`
	QuotedNulls bool     `json:"quoted_nulls,omitempty"`
}

// A rowScanner divides a buffer's text into batches of cells.
type rowScanner struct {
	layout
	buffer textfile.Buffer
	// cut says that the text may stop within a row, which is then left out.
	cut bool
	// midFile says that the text is a split which others follow.
	midFile bool

	rows   int
	cells  []infer.Span // Width for each row, and room for one more
	values []infer.Span
}

// next finds up to limit rows, and at least one unless the text has ended. They are
// valid until the next call.
func (s *rowScanner) next(limit int) error {
	limit = min(limit, max(1, maxBatchCells/max(1, s.Width)))
	for {
		from := s.buffer.At
		if err := s.scan(limit); err != nil {
			return err
		}
		if s.rows > 0 || s.buffer.Final {
			return s.buffer.Check(from, s.buffer.At)
		}
		if err := s.buffer.Fill(); err != nil {
			return err
		}
	}
}

// scan finds up to limit rows in the text that is in memory.
func (s *rowScanner) scan(limit int) error {
	text, final := s.buffer.Text, s.buffer.Final && !s.cut
	// A row takes at least a byte, which keeps a small file from needing much.
	limit = min(limit, len(text))
	s.cells = slices.Grow(s.cells[:0], limit*s.Width+1)[:limit*s.Width+1]
	blankIsRow := s.KeepEmpty && s.Width == 1
	for s.rows = 0; s.rows < limit; {
		if !blankIsRow {
			s.buffer.At = skipLineEnds(text, s.buffer.At)
		}
		start := s.buffer.At
		if start == len(text) {
			break
		}
		cells := s.cells[s.rows*s.Width:][:s.Width+1]
		count, end, result := s.split(cells, text, start, final)
		if result == tooManyCells {
			count, end, result = s.split(make([]infer.Span, format.MaxColumns+1), text, start, final)
		}
		if result == unfinished || end+1 == len(text) && text[end] == '\r' && !final {
			break
		}
		if result == openQuote && s.midFile {
			return s.buffer.ErrorAt(end, "", sqlerr.From(result.err()).WithHint("If a value spans a great many lines, add parallel => false."))
		}
		if result != complete {
			return s.buffer.ErrorAt(end, "", result.err())
		}
		s.buffer.At = afterLineEnd(text, end)
		if (!s.KeepEmpty || count != s.Width) && s.isEmptyRow(text[start:end]) {
			continue
		}
		if count != s.Width && !s.mend(cells, count) {
			return s.buffer.ErrorAt(start, "", s.raggedError(count))
		}
		s.rows++
	}
	return nil
}

// afterLineEnd returns the place after the one line end at text[at], if any.
func afterLineEnd(text []byte, at int) int {
	if at+1 < len(text) && text[at] == '\r' && text[at+1] == '\n' {
		at++
	}
	return min(at+1, len(text))
}

// mend reports whether a row of count cells, not Width, is one that the layout allows.
func (s *rowScanner) mend(cells []infer.Span, count int) bool {
	if count > s.Width {
		last := cells[s.Width]
		isEmpty := last.Start == last.End || last.End-last.Start == 2 && s.isQuoted(s.buffer.Text, last)
		return s.Trailing && count == s.Width+1 && isEmpty
	}
	for i := count; i < s.Width; i++ {
		cells[i] = infer.NullSpan
	}
	return s.Pad
}

func (s *rowScanner) raggedError(count int) error {
	err := sqlerr.New(sqlerr.BadFileFormat, "expected %d fields separated by %q, but found %d", s.Width, s.Delimiter, count)
	if count < s.Width {
		return err.WithHint("To fill short rows with NULL, add null_padding => true.")
	}
	return err.WithHint("A value that holds the delimiter must be quoted. If the layout was misjudged, give delimiter, skip or header.")
}

// column returns the values of one column of the batch. It rewrites quoted cells, so
// it is called once for each.
func (s *rowScanner) column(column int) []infer.Span {
	text := s.buffer.Text
	s.values = slices.Grow(s.values[:0], s.rows)[:s.rows]
	emptyIsNull, longestNull := slices.Contains(s.Nulls, ""), uint32(0)
	for _, null := range s.Nulls {
		longestNull = max(longestNull, uint32(len(null)))
	}
	for row := range s.values {
		cell := s.cells[row*s.Width+column]
		if cell != infer.NullSpan {
			quoted := s.isQuoted(text, cell)
			if quoted {
				cell = s.unquote(text, cell)
			}
			if size := cell.End - cell.Start; size <= longestNull && (s.QuotedNulls || !quoted) &&
				(size == 0 && emptyIsNull || slices.Contains(s.Nulls, string(text[cell.Start:cell.End]))) {
				cell = infer.NullSpan
			}
		}
		s.values[row] = cell
	}
	return s.values
}
