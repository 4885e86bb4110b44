package json

import (
	"bytes"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/textfile"
)

// A place is what may come next between a file's records.
type place uint8

const (
	inSequence   place = iota // records follow one another, with blanks between
	beforeArray               // the records are the elements of one array
	beforeFirst               // after its "["
	beforeRecord              // after a ","
	afterRecord
	afterArray
)

const expectedRecord = "a record"

// A recordScanner finds the records in a buffer.
type recordScanner struct {
	lexer
	buffer textfile.Buffer
	place  place
	// cut says that the text may stop within a record, which is then left out.
	cut bool
}

// next calls step for up to limit records, and for at least one unless the text has
// ended. step goes over the record at a position, as lexer.value does; a record that
// is not yet whole is given to it again, under the same number.
func (s *recordScanner) next(limit int, step func(record, at int) int) (records int, err error) {
	for {
		from := s.buffer.At
		if records, err = s.scan(limit, step); err != nil {
			return 0, err
		}
		if records > 0 || s.buffer.Final {
			return records, s.buffer.Check(from, s.buffer.At)
		}
		if err := s.buffer.Fill(); err != nil {
			return 0, err
		}
	}
}

// scan is next for the text that is in memory.
func (s *recordScanner) scan(limit int, step func(record, at int) int) (records int, err error) {
	s.reset(s.buffer.Text)
	final := s.buffer.Final && !s.cut
	for ; records < limit; records++ {
		end := s.seek(final)
		if end == s.size {
			break
		}
		if end != failed {
			end = step(records, end)
		}
		if !final && (end == s.size || end == failed && s.faultAt == s.size) {
			break // even a number that reaches the end may go on
		}
		if end != failed && s.place == inSequence && !isBlank(s.text[end]) && s.text[end-1] != '}' {
			end = s.fail(end, "the end of the line")
		}
		if end == failed {
			return 0, s.faultError()
		}
		if s.buffer.At = end; s.place != inSequence {
			s.place = afterRecord
		}
	}
	return records, nil
}

// seek consumes what comes before the next record, and returns its start, or the size
// of the text if it has none.
func (s *recordScanner) seek(final bool) int {
	for {
		at := s.skipBlanks(s.buffer.At)
		s.buffer.At = at
		switch c := s.text[at]; {
		case at == s.size && final && s.place != inSequence && s.place != afterArray:
			return s.fail(at, `the array's closing "]"`)
		case at == s.size:
			return at
		case s.place == beforeArray && c == '[':
			s.place = beforeFirst
		case s.place == beforeArray:
			return s.fail(at, `"["`)
		case (s.place == beforeFirst || s.place == afterRecord) && c == ']':
			s.place = afterArray
		case s.place == afterRecord && c == ',':
			s.place = beforeRecord
		case s.place == afterRecord:
			return s.fail(at, `"," or "]"`)
		case s.place == afterArray:
			return s.fail(at, "nothing after the array")
		case c == byteOrderMark[0] && bytes.HasPrefix(s.text[at:], []byte(byteOrderMark)): // of files joined end to end
			s.buffer.At += len(byteOrderMark) - 1
		default:
			return at
		}
		s.buffer.At++
	}
}

const byteOrderMark = "\uFEFF"

func (s *recordScanner) faultError() error {
	if s.faultAt == s.buffer.At && s.expected == "a value" {
		s.expected = expectedRecord
	}
	at, err := s.fault()
	if s.place == afterArray {
		at, err = s.faultAt, sqlerr.From(err).WithHint("If each line is an array, add format => 'lines'.")
	}
	return s.buffer.ErrorAt(at, "", err)
}

// recordStart returns the first place in text, taken from anywhere in a sequence of
// records, that is sure to start one; or -1. That is an object which begins a line,
// right after another: inside a record there would be a comma between them, and a
// string cannot hold a line end.
func recordStart(text []byte) int {
	for at := 0; ; {
		end := bytes.IndexByte(text[at:], '\n')
		if end < 0 {
			return -1
		}
		before := bytes.TrimRight(text[at:at+end], " \t\r")
		for at += end; at < len(text) && isBlank(text[at]); {
			at++
		}
		if at < len(text) && text[at] == '{' && bytes.HasSuffix(before, []byte{'}'}) {
			return at
		}
	}
}
