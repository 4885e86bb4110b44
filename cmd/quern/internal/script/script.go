// Package script cuts a stream of text into statements as it arrives.
package script

import (
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/syntax"
)

// MaxPendingBytes bounds the text gathered while looking for a statement's end.
const MaxPendingBytes = 32 << 20

// A Statement is SQL without its semicolon, or a line that starts with a backslash.
type Statement struct {
	Text string
	// Line is where Text starts in the input, from 1.
	Line int
}

// IsCommand reports whether s is for the shell rather than the engine.
func (s Statement) IsCommand() bool { return strings.HasPrefix(s.Text, `\`) }

// A Splitter gathers input until it holds a statement. The zero value is ready to use.
type Splitter struct {
	text  string
	lines int // newlines before text
	ended bool
}

// Add appends input.
func (s *Splitter) Add(text string) { s.text += text }

// End says that no more input comes, so the last statement needs no semicolon.
func (s *Splitter) End() { s.ended = true }

// Pending reports whether a statement or a comment has begun and not ended.
func (s *Splitter) Pending() bool { return !syntax.IsBlank(s.text) }

// Next returns the next complete statement, if there is one. Empty ones are skipped.
func (s *Splitter) Next() (Statement, bool) {
	for {
		rest := syntax.TrimBlank(s.text)
		var size int // with the semicolon or the newline
		if strings.HasPrefix(rest, `\`) {
			size = strings.IndexByte(rest, '\n') + 1
		} else if strings.Contains(rest, ";") {
			size = syntax.End(rest)
		}
		text := rest[:max(size-1, 0)]
		if size == 0 {
			if !s.ended || rest == "" {
				return Statement{}, false
			}
			text, size = rest, len(rest)
		}
		s.advance(len(s.text) - len(rest))
		statement := Statement{Text: strings.TrimRight(text, " \t\r\n"), Line: s.lines + 1}
		if s.advance(size); statement.Text != "" {
			return statement, true
		}
	}
}

func (s *Splitter) advance(size int) {
	s.lines += strings.Count(s.text[:size], "\n")
	s.text = s.text[size:]
}

// Read yields each statement of r as soon as its last byte has arrived.
func Read(r io.Reader) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		var s Splitter
		chunk := make([]byte, 64<<10)
		for first := true; !s.ended; first = false {
			n, err := r.Read(chunk)
			if s.Add(string(chunk[:n])); first {
				s.text = strings.TrimPrefix(s.text, "\ufeff")
			}
			if errors.Is(err, io.EOF) {
				s.End()
			} else if err != nil {
				yield(Statement{}, sqlerr.New(sqlerr.IOError, "could not read statements: %w", err))
				return
			}
			for statement, ok := s.Next(); ok; statement, ok = s.Next() {
				if !yield(statement, nil) {
					return
				}
			}
			if len(s.text) > MaxPendingBytes {
				yield(Statement{}, sqlerr.New(sqlerr.ProgramLimitExceeded,
					"the statement after line %d does not end within %d MiB", s.lines, MaxPendingBytes>>20))
				return
			}
		}
	}
}
