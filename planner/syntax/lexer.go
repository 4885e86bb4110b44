package syntax

import "strings"

type tokenKind uint8

const (
	tokenEnd      tokenKind = iota
	tokenWord               // a keyword, a bare name or a number
	tokenQuoted             // a string or a quoted name
	tokenOperator           // one operator character, or ::
	tokenMark               // any other single byte
	tokenOpen               // a string, name or comment that the text ends inside
)

// A token is a piece of text, told apart only as finely as splitting statements
// and bounding their depth need.
type token struct {
	kind  tokenKind
	text  string
	start int
}

func (t token) isWord(word string) bool {
	return t.kind == tokenWord && len(t.text) == len(word) && strings.EqualFold(t.text, word)
}

func (t token) isMark(c byte) bool { return t.kind == tokenMark && t.text[0] == c }

// A lexer agrees with PostgreSQL's on where quotes and comments begin and end.
type lexer struct {
	text string
	at   int
}

// next returns the next token that is not white space or a comment.
func (l *lexer) next() token {
	for l.at < len(l.text) {
		start, rest := l.at, l.text[l.at:]
		kind, size := scan(rest)
		if size < 0 {
			kind, size = tokenOpen, len(rest)
		}
		l.at += size
		if kind != tokenEnd {
			return token{kind, rest[:size], start}
		}
	}
	return token{start: l.at}
}

// scan measures the token that starts s. Its kind is tokenEnd if it is to be
// skipped, and its size negative if s ends inside it.
func scan(s string) (tokenKind, int) {
	switch c := s[0]; {
	case isSpace(c):
		return tokenEnd, 1
	case strings.HasPrefix(s, "--"):
		return tokenEnd, lineSize(s)
	case strings.HasPrefix(s, "/*"):
		return tokenEnd, commentSize(s)
	case c == '\'' || c == '"':
		return tokenQuoted, quotedSize(s, 0, false)
	case (c == 'e' || c == 'E') && strings.HasPrefix(s[1:], "'"):
		return tokenQuoted, quotedSize(s, 1, true)
	case c == '$':
		return scanDollar(s)
	case isDigit(c):
		return tokenWord, span(s, func(c byte) bool { return isDigit(c) || isLetter(c) || c == '.' })
	case isLetter(c):
		return tokenWord, span(s, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
	case strings.HasPrefix(s, "::"):
		return tokenOperator, 2
	case strings.IndexByte("+-*/<>=~!@#%^&|`?", c) >= 0:
		return tokenOperator, 1
	}
	return tokenMark, 1
}

func isSpace(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func span(s string, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func lineSize(s string) int { return span(s, func(c byte) bool { return c != '\n' && c != '\r' }) }

func commentSize(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// quotedSize measures s up to the partner of the quote at open.
func quotedSize(s string, open int, backslashes bool) int {
	quote := s[open]
	for i := open + 1; i < len(s); i++ {
		switch {
		case backslashes && s[i] == '\\':
			i++
		case s[i] != quote:
		case i+1 < len(s) && s[i+1] == quote:
			i++
		default:
			// A string continued on a later line keeps its rules for backslashes.
			gap := continuation(s[i+1:])
			if !backslashes || gap == 0 {
				return i + 1
			}
			i += gap
		}
	}
	return -1
}

// continuation measures a line break and the quote after it; it is 0 if s does
// not start so.
func continuation(s string) int {
	broken := false
	for i := 0; i < len(s); i++ {
		switch {
		case isSpace(s[i]):
			broken = broken || s[i] == '\n' || s[i] == '\r'
		case strings.HasPrefix(s[i:], "--"):
			i += lineSize(s[i:]) - 1
		case broken && s[i] == '\'':
			return i + 1
		default:
			return 0
		}
	}
	return 0
}

func scanDollar(s string) (tokenKind, int) {
	if digits := span(s[1:], isDigit); digits > 0 {
		return tokenWord, 1 + digits
	}
	n := 1 + span(s[1:], func(c byte) bool { return isLetter(c) || isDigit(c) })
	if n == len(s) || s[n] != '$' {
		return tokenMark, 1
	}
	tag := s[:n+1]
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return tokenQuoted, -1
	}
	return tokenQuoted, body + 2*len(tag)
}
