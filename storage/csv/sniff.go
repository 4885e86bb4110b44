package csv

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
)

// sniffRows is how many rows decide the dialect, the titles and the header.
const sniffRows = 128

// delimiters are those that are tried, from the least likely to be part of a value.
var delimiters = []byte{'\t', ';', '|', ','}

// A trial is the first rows of a file as one dialect divides them.
type trial struct {
	dialect
	rows []trialRow
	// result is how the last row ended, at the offset stop.
	result outcome
	stop   int
	// width is the commonest number of cells in a row, which agreeing of them have.
	width, agreeing int
	// quoted counts the quoted cells, and bare the others. Of the cells after a
	// delimiter, spaced follow a space, and tight have a bare value right after it.
	quoted, bare, spaced, tight int
	// padded counts the rows that end in a space.
	padded int
}

// A trialRow is a row that is not empty.
type trialRow struct {
	cells      []string // unquoted, and without blanks around them
	start, end int
	// afterGap says that an empty row comes before this one.
	afterGap bool
}

// try divides the text from at.
func try(d dialect, cells []infer.Span, text []byte, at int, final bool) *trial {
	t := &trial{dialect: d}
	widths := make(map[int]int)
	for previous := at; len(t.rows) < sniffRows; {
		if at = skipLineEnds(text, at); at == len(text) {
			break
		}
		var count int
		if count, t.stop, t.result = d.split(cells, text, at, final); t.result != complete {
			break
		}
		if !d.isEmptyRow(text[at:t.stop]) {
			between := text[previous:at]
			gap := bytes.Count(between, []byte{'\n'}) > 1 || bytes.Contains(between, []byte("\r\r")) && !bytes.Contains(between, []byte{'\n'})
			t.add(text, cells[:count], trialRow{start: at, end: t.stop, afterGap: gap})
			if widths[count]++; widths[count] >= t.agreeing {
				t.width, t.agreeing = count, widths[count]
			}
			previous = t.stop
		}
		at = t.stop
	}
	return t
}

func (t *trial) add(text []byte, cells []infer.Span, row trialRow) {
	row.cells = make([]string, len(cells))
	for i, cell := range cells {
		value := text[cell.Start:cell.End]
		if i > 0 && text[cell.Start-1] == ' ' {
			t.spaced++
		} else if i > 0 && len(value) > 0 && !t.isQuoted(text, cell) {
			t.tight++
		}
		if t.isQuoted(text, cell) {
			t.quoted++
			value = bytes.Clone(value)
			inner := t.unquote(value, infer.Span{End: uint32(len(value))})
			value = value[inner.Start:inner.End]
		} else {
			t.bare++
		}
		row.cells[i] = strings.TrimSpace(string(value))
	}
	if text[row.end-1] == ' ' {
		t.padded++
	}
	t.rows = append(t.rows, row)
}

func (t *trial) isFaulty() bool { return t.result != complete && t.result != unfinished }

// isTable reports whether the delimiter looks like one, rather than like a character
// that some values have.
func (t *trial) isTable() bool {
	if t.width < 2 {
		return false
	}
	first := slices.IndexFunc(t.rows, func(row trialRow) bool { return len(row.cells) == t.width })
	if len(t.rows[0].cells) > 1 {
		return true
	}
	return 10*t.agreeing >= 9*(len(t.rows)-first) && (t.agreeing > 1 || t.width > 2)
}

// typedShare returns the share of cells that are not text.
func (t *trial) typedShare() float64 {
	typed := 0
	for _, row := range t.rows {
		for _, cell := range row.cells {
			if isTyped(cell) {
				typed++
			}
		}
	}
	return float64(typed) / float64(t.quoted+t.bare)
}

// beats reports whether t explains the file better than other does.
func (t *trial) beats(other *trial) bool {
	if t.isFaulty() != other.isFaulty() && min(len(t.rows), len(other.rows)) < 2 {
		return other.isFaulty()
	}
	if order := cmp.Compare(t.agreeing*len(other.rows), other.agreeing*len(t.rows)); order != 0 {
		return order > 0
	}
	return cmp.Or(cmp.Compare(t.typedShare(), other.typedShare()), cmp.Compare(t.width, 2*other.width-1)) > 0
}

// sniff returns the trial of the dialect that best explains the text from at.
func sniff(o *readOptions, text []byte, at int, final bool) *trial {
	cells := make([]infer.Span, min(len(text), format.MaxColumns)+1)
	candidates := delimiters
	if !o.delimiter.IsNull() {
		candidates = []byte{byte(o.delimiter.Int())}
	} else if line := text[at:min(at+6, len(text))]; len(line) == 6 && bytes.EqualFold(line[:4], []byte("sep=")) && isLineEnd(line[5]) &&
		!isLineEnd(line[4]) && line[4] > 0 && line[4] < 0x80 && line[4] != orByte(o.quote, '"') {
		candidates, at = line[4:5], at+len(line) // how Excel is told the delimiter
	}
	var best, last *trial
	for i, delimiter := range candidates {
		if i < len(candidates)-1 && bytes.IndexByte(text[at:], delimiter) < 0 {
			continue
		}
		if last = tryQuoting(o, delimiter, cells, text, at, final); last.isTable() && (best == nil || last.beats(best)) {
			best = last
		}
	}
	if len(candidates) > 1 && (best == nil || best == last) && isDecimalCommaColumn(last, text) {
		best = tryQuoting(o, ';', cells, text, at, final)
	}
	best = cmp.Or(best, last)
	if isSpaced := best.spaced > 0 && best.tight == 0 || best.padded == len(best.rows); o.trim.IsNull() && best.Trim && !isSpaced {
		best.Trim = false
		best = try(best.dialect, cells, text, at, final)
	}
	return best
}

// tryQuoting tries the usual quoting and, only if that fails, the others in use.
func tryQuoting(o *readOptions, delimiter byte, cells []infer.Span, text []byte, at int, final bool) *trial {
	d := dialect{Delimiter: delimiter, Quote: orByte(o.quote, '"'), Trim: orBool(o.trim, delimiter != ' ')}
	d.Escape = cmp.Or(orByte(o.escape, 0), d.Quote)
	usual := try(d, cells, text, at, final)
	if !usual.isFaulty() {
		return usual
	}
	var others []dialect
	if o.trim.IsNull() {
		others = append(others, dialect{delimiter, d.Quote, d.Escape, false})
	}
	if o.escape.IsNull() && d.Quote != '\\' && delimiter != '\\' {
		others = append(others, dialect{delimiter, d.Quote, '\\', d.Trim})
	}
	if o.quote.IsNull() && delimiter == '\t' && usual.result == textAfterQuote {
		others = append(others, dialect{delimiter, 0, 0, d.Trim})
	}
	for _, other := range others {
		if t := try(other, cells, text, at, final); !t.isFaulty() && t.agreeing == len(t.rows) {
			return t
		}
	}
	return usual
}

// isDecimalCommaColumn reports whether a trial with commas has cut up one named column
// of numbers such as 12,5.
func isDecimalCommaColumn(t *trial, text []byte) bool {
	if len(t.rows) < 2 || len(t.rows[0].cells) > 1 || t.quoted > 1 {
		return false
	}
	var evidence infer.Evidence
	for _, row := range t.rows[1:] {
		evidence.Observe(text[row.start:row.end], infer.Spelling{})
	}
	return evidence.DecimalMark() == ','
}
