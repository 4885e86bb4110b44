package pgcopy

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// A cell is a value as it is written.
type cell struct {
	infer.Span
	// coded says that it holds a backslash or, in CSV, a quote.
	coded bool
}

// unfinished stands for the end of a row that the text does not hold all of.
const unfinished = -1

// A splitter divides lines into cells.
type splitter struct {
	dialect
	// stops marks the bytes that end a run of plain ones.
	stops [256]bool
}

func newSplitter(d dialect) *splitter {
	s := &splitter{dialect: d}
	s.stops['\n'], s.stops['\r'], s.stops[d.Delimiter] = true, true, true
	if d.CSV {
		s.stops[d.Quote] = true
	} else {
		s.stops['\\'] = true
	}
	return s
}

// split appends to cells at most limit of the row at text[at], and returns the start of
// the next row. text is followed by textfile.Padding; final says that nothing else is.
func (s *splitter) split(cells []cell, limit int, text []byte, at int, final bool) (_ []cell, next int, err error) {
	padded := text[:len(text)+textfile.Padding]
	for start, coded := at, false; ; {
		for !s.stops[padded[at]] {
			at++
		}
		switch c := padded[at]; {
		case c == s.Delimiter, c == '\n', c == '\r':
			if limit--; limit >= 0 {
				cells = append(cells, cell{infer.Span{Start: uint32(start), End: uint32(at)}, coded})
			}
			if c != s.Delimiter {
				next, err = s.endLine(text, at, final)
				return cells, next, err
			}
			at++
			start, coded = at, false
		case !s.CSV:
			at, coded = min(at+2, len(text)), true
		default:
			if at, coded = s.skipQuoted(text, at+1), true; at == unfinished && final {
				return cells, at, badFormat("unterminated CSV quoted field")
			} else if at == unfinished {
				return cells, at, nil
			}
		}
	}
}

func (s *splitter) endLine(text []byte, at int, final bool) (next int, err error) {
	if at < len(text) && text[at] == '\r' {
		at++
	}
	switch {
	case at == len(text) && !final:
		return unfinished, nil
	case at == len(text):
		return at, nil
	case text[at] == '\n':
		return at + 1, nil
	case s.CSV:
		return at, badFormat("unquoted carriage return found in data").WithHint("Use quoted CSV field to represent carriage return.")
	}
	return at, badFormat("literal carriage return found in data").WithHint(`Use "\r" to represent carriage return.`)
}

// skipQuoted returns the place after the quote that closes what starts at text[at]. A
// doubled quote closes, and opens again.
func (s *splitter) skipQuoted(text []byte, at int) int {
	if s.Escape == s.Quote {
		if found := bytes.IndexByte(text[at:], s.Quote); found >= 0 {
			return at + found + 1
		}
		return unfinished
	}
	for ; at < len(text); at++ {
		if s.escapes(text, at) {
			at++
		} else if text[at] == s.Quote {
			return at + 1
		}
	}
	return unfinished
}

// escapes reports whether text[at], within quotes, makes the next byte stand for itself.
func (s *splitter) escapes(text []byte, at int) bool {
	return text[at] == s.Escape && at+1 < len(text) && (text[at+1] == s.Escape || text[at+1] == s.Quote)
}

// decode rewrites a coded cell in place as its value, and returns where that is.
func (s *splitter) decode(text []byte, c cell) (infer.Span, error) {
	value := text[c.Start:c.End]
	if s.CSV {
		value = s.unquote(value)
	} else if value = unescape(value); !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0 {
		return c.Span, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return infer.Span{Start: c.Start, End: c.Start + uint32(len(value))}, nil
}

func (s *splitter) unquote(written []byte) []byte {
	value := written[:0]
	for at, quoted := 0, false; at < len(written); at++ {
		switch {
		case quoted && s.escapes(written, at):
			at++
			value = append(value, written[at])
		case written[at] == s.Quote:
			quoted = !quoted
		default:
			value = append(value, written[at])
		}
	}
	return value
}

func unescape(written []byte) []byte {
	value := written[:0]
	for at := 0; at < len(written); at++ {
		c := written[at]
		if c != '\\' {
			value = append(value, c)
			continue
		}
		if at++; at == len(written) {
			break
		}
		c = written[at]
		if control := strings.IndexByte("btnvfr", c); control >= 0 {
			c = '\b' + byte(control)
		} else if code, digits := leadingDigits(written[at:], 8, 3); digits > 0 {
			c, at = code, at+digits-1
		} else if code, digits := leadingDigits(written[at+1:], 16, 2); digits > 0 && c == 'x' {
			c, at = code, at+digits
		}
		value = append(value, c)
	}
	return value
}

// leadingDigits reads up to most digits of a base.
func leadingDigits(text []byte, base byte, most int) (value byte, digits int) {
	for ; digits < min(most, len(text)); digits++ {
		digit := strings.IndexByte("0123456789abcdefABCDEF", text[digits])
		if digit >= 16 {
			digit -= 6
		}
		if digit < 0 || digit >= int(base) {
			break
		}
		value = value*base + byte(digit)
	}
	return value, digits
}
