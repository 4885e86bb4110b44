package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// A dialect says how text divides into rows and cells. A row ends at a line feed or
// a carriage return, so CRLF is a row's end and then an empty line.
type dialect struct {
	Delimiter byte `json:"delimiter"`
	// Quote is 0 if cells are never quoted. Within quotes, Escape makes the next quote
	// or Escape stand for itself; usually it is Quote.
	Quote  byte `json:"quote"`
	Escape byte `json:"escape"`
	// Trim drops the spaces around a cell that are outside its quotes.
	Trim bool `json:"trim,omitempty"`
}

// An outcome is how splitting a row ended.
type outcome uint8

const (
	complete   outcome = iota
	unfinished         // the text ends before the row does
	tooManyCells
	openQuote
	textAfterQuote
)

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// skipLineEnds returns the start of the first row at or after at, or len(text).
func skipLineEnds(text []byte, at int) int {
	for at < len(text) && isLineEnd(text[at]) {
		at++
	}
	return at
}

// split finds the cells, quotes included, of the row that starts at text[at]. It
// returns how many there are, and where it stopped. text is followed by
// textfile.Padding; final says that nothing else follows it.
func (d *dialect) split(cells []infer.Span, text []byte, at int, final bool) (count, end int, result outcome) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	padded := text[:len(text)+textfile.Padding]
	delimiter, quote, delimiters := d.Delimiter, d.Quote, ones*uint64(d.Delimiter)
	for ; count < len(cells); at++ {
		for d.Trim && padded[at] == ' ' {
			at++
		}
		start := at
		if padded[at] == quote && quote != 0 {
			if end, at, result = d.skipQuoted(text, at, final); result != complete {
				return count, at, result
			}
		} else {
			// Eight bytes at a time, find the delimiter or a byte up to '\r'.
			for {
				word := binary.LittleEndian.Uint64(padded[at:])
				same := word ^ delimiters
				stops := ((same-ones)&^same | (word-ones*('\r'+1))&^word) & highs
				if stops == 0 {
					at += 8
					continue
				}
				if at += bits.TrailingZeros64(stops) >> 3; padded[at] == delimiter || isLineEnd(padded[at]) {
					break
				}
				at++
			}
			for end = at; d.Trim && end > start && padded[end-1] == ' '; {
				end--
			}
		}
		cells[count] = infer.Span{Start: uint32(start), End: uint32(end)}
		if count++; padded[at] == delimiter {
			continue
		}
		if at == len(text) && !final {
			return count, at, unfinished
		}
		return count, at, complete
	}
	return count, at, tooManyCells
}

// skipQuoted returns the end of the quoted cell at text[start], and the place of the
// delimiter or line end after it. On a fault, that place is the fault's.
func (d *dialect) skipQuoted(text []byte, start int, final bool) (end, next int, result outcome) {
	padded := text[:len(text)+1]
	for end = start + 1; ; end++ {
		found := bytes.IndexByte(text[end:], d.Quote)
		switch {
		case found < 0 && final:
			return 0, start, openQuote
		case found < 0:
			return 0, start, unfinished
		}
		if end += found; d.Escape == d.Quote {
			if end++; padded[end] != d.Quote {
				break
			}
		} else if escapes := end - len(bytes.TrimRight(text[:end], string(rune(d.Escape)))); escapes%2 == 0 {
			end++
			break
		}
	}
	for next = end; padded[next] == ' ' && d.Delimiter != ' '; {
		next++
	}
	if padded[next] != d.Delimiter && !isLineEnd(padded[next]) {
		return 0, next, textAfterQuote
	}
	return end, next, complete
}

func (d *dialect) isQuoted(text []byte, cell infer.Span) bool {
	return cell.End > cell.Start && text[cell.Start] == d.Quote && d.Quote != 0
}

// unquote rewrites a quoted cell in place as its value, and returns where that is.
func (d *dialect) unquote(text []byte, cell infer.Span) infer.Span {
	cell.Start, cell.End = cell.Start+1, cell.End-1
	body := text[cell.Start:cell.End]
	to := bytes.IndexByte(body, d.Escape)
	if to < 0 {
		return cell
	}
	for from := to; from < len(body); from, to = from+1, to+1 {
		if body[from] == d.Escape && from+1 < len(body) && (body[from+1] == d.Quote || body[from+1] == d.Escape) {
			from++
		}
		body[to] = body[from]
	}
	cell.End = cell.Start + uint32(to)
	return cell
}

// isEmptyRow reports whether a row has nothing but delimiters and blanks.
func (d *dialect) isEmptyRow(row []byte) bool {
	for _, c := range row {
		if c != d.Delimiter && c != ' ' && c != '\t' {
			return false
		}
	}
	return true
}

// err describes an outcome that is a fault.
func (o outcome) err() error {
	switch o {
	case openQuote:
		return sqlerr.New(sqlerr.BadFileFormat, "a quote is never closed").
			WithHint("If quotes in this file are ordinary characters, say so with quote => ''.")
	case textAfterQuote:
		return sqlerr.New(sqlerr.BadFileFormat, "unexpected text after a closing quote").
			WithHint("Check the options delimiter, quote and escape. With quote => '', quotes are ordinary characters.")
	default:
		return sqlerr.New(sqlerr.TooManyColumns, "the row has more than the limit of %d fields", format.MaxColumns)
	}
}
