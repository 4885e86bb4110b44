package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// MaxDepth is the deepest nesting of arrays and objects.
const MaxDepth = 1000

// failed is the position that a lexer's methods return on a fault.
const failed = -1

// A lexer steps over JSON and checks it. Its methods take a position in the text and
// return a later one.
type lexer struct {
	// text is followed by textfile.Padding, which size leaves out.
	text []byte
	size int

	// The last fault is that expected was not at faultAt. At size, more text may mend it.
	faultAt  int
	expected string
}

func (l *lexer) reset(text []byte) {
	l.text, l.size = text[:len(text)+textfile.Padding], len(text)
}

func (l *lexer) fail(at int, expected string) int {
	l.faultAt, l.expected = min(at, l.size), expected
	return failed
}

func (l *lexer) skipBlanks(at int) int {
	for l.text[at] <= ' ' && at < l.size && isBlank(l.text[at]) {
		at++
	}
	return at
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func isDigit(c byte) bool { return c-'0' < 10 }

// value steps over the value that starts at at, within depth containers.
func (l *lexer) value(at, depth int) int {
	switch l.text[at] {
	case '"':
		return l.string(at)
	case '{', '[':
		return l.container(at, depth)
	case 't':
		return l.word(at, "true")
	case 'f':
		return l.word(at, "false")
	case 'n':
		return l.word(at, "null")
	case 'N': // not JSON, but Python writes it
		return l.word(at, "NaN")
	}
	return l.number(at)
}

// tooDeep is the fault of a container past MaxDepth.
const tooDeep = "less nesting"

func (l *lexer) container(at, depth int) int {
	if depth >= MaxDepth {
		return l.fail(at, tooDeep)
	}
	isObject := l.text[at] == '{'
	for first := true; ; first = false {
		var more bool
		if isObject {
			_, at, more = l.member(at, first)
		} else {
			at, more = l.element(at, first)
		}
		if !more {
			return at
		}
		if at = l.value(at, depth+1); at == failed {
			return failed
		}
	}
}

// next steps from a container's opening, if first, or else from the end of a value in
// it, to its next item. Without more, it returns the container's end, or failed.
func (l *lexer) next(at int, first bool, closing byte) (item int, more bool) {
	if first {
		at++
	}
	switch at = l.skipBlanks(at); {
	case l.text[at] == closing:
		return at + 1, false
	case first:
		return at, true
	case l.text[at] == ',':
		return l.skipBlanks(at + 1), true
	}
	return l.fail(at, "a comma or a closing bracket"), false
}

// element is next for an array.
func (l *lexer) element(at int, first bool) (value int, more bool) { return l.next(at, first, ']') }

// member is next for an object. It also returns the key, without its quotes.
func (l *lexer) member(at int, first bool) (key []byte, value int, more bool) {
	if at, more = l.next(at, first, '}'); !more {
		return nil, at, false
	}
	if l.text[at] != '"' {
		return nil, l.fail(at, "a key in double quotes"), false
	}
	end := l.string(at)
	if end == failed {
		return nil, failed, false
	}
	colon := l.skipBlanks(end)
	if l.text[colon] != ':' {
		return nil, l.fail(colon, `":"`), false
	}
	return l.text[at+1 : end-1], l.skipBlanks(colon + 1), true
}

func (l *lexer) string(at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for at++; ; {
		// Eight bytes at a time, find a quote, a backslash or a control character.
		word := binary.LittleEndian.Uint64(l.text[at:])
		quotes, slashes := word^ones*'"', word^ones*'\\'
		stops := ((quotes-ones)&^quotes | (slashes-ones)&^slashes | (word-ones*' ')&^word) & highs
		if stops == 0 {
			at += 8
			continue
		}
		switch at += bits.TrailingZeros64(stops) >> 3; l.text[at] {
		case '"':
			return at + 1
		case '\\':
			if at = l.escape(at + 1); at == failed {
				return failed
			}
		default:
			return l.fail(at, "the string's closing quote")
		}
	}
}

// escape steps over what follows a backslash.
func (l *lexer) escape(at int) int {
	switch l.text[at] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 1
	case 'u':
		for i := at + 1; i <= at+4; i++ {
			if c := l.text[i]; !isDigit(c) && c|0x20-'a' >= 6 {
				return l.fail(i, `four hexadecimal digits after \u`)
			}
		}
		return at + 5
	}
	return l.fail(at, "a valid escape after the backslash")
}

func (l *lexer) word(at int, word string) int {
	for i := range len(word) {
		if l.text[at+i] != word[i] {
			return l.fail(at+i, "the rest of "+word)
		}
	}
	return at + len(word)
}

func (l *lexer) number(at int) int {
	if l.text[at] == '-' {
		at++
	}
	switch c := l.text[at]; {
	case c == 'I':
		return l.word(at, "Infinity")
	case !isDigit(c):
		return l.fail(at, "a value")
	case c == '0':
		at++
	default:
		at = l.digits(at)
	}
	if l.text[at] == '.' {
		if at = l.digits(at + 1); at == failed {
			return failed
		}
	}
	if l.text[at]|0x20 != 'e' {
		return at
	}
	if at++; l.text[at] == '-' || l.text[at] == '+' {
		at++
	}
	return l.digits(at)
}

func (l *lexer) digits(at int) int {
	if !isDigit(l.text[at]) {
		return l.fail(at, "a digit")
	}
	for isDigit(l.text[at]) {
		at++
	}
	return at
}

// fault describes the last fault, and returns where to report it. That is before any
// blanks, so that a line which was cut short is named rather than the next.
func (l *lexer) fault() (at int, err error) {
	at = len(bytes.TrimRight(l.text[:l.faultAt], " \t\r\n"))
	if l.expected == tooDeep {
		return at, sqlerr.New(sqlerr.ProgramLimitExceeded, "JSON is nested more than %d deep", MaxDepth)
	}
	found := "the end of the text"
	if rest := l.text[l.faultAt:min(l.faultAt+20, l.size)]; len(rest) > 0 {
		if end := bytes.IndexAny(rest, "\r\n"); end >= 0 {
			rest = rest[:end]
		}
		if found = infer.Excerpt(rest); len(rest) == 0 {
			found = "the end of the line"
		} else if at == 0 || l.expected == expectedRecord {
			at = l.faultAt
		}
	}
	return at, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid JSON: expected %s, but found %s", l.expected, found)
}

// unescape returns the value of a checked string without its quotes: body itself, or
// what it appends to dst, which may be body[:0].
func unescape(dst, body []byte) ([]byte, error) {
	at := bytes.IndexByte(body, '\\')
	if at < 0 {
		return body, nil
	}
	for ; at >= 0; at = bytes.IndexByte(body, '\\') {
		c := body[at+1]
		dst, body = append(dst, body[:at]...), body[at+2:]
		if c != 'u' {
			if known := bytes.IndexByte([]byte("bfnrt"), c); known >= 0 {
				c = "\b\f\n\r\t"[known]
			}
			dst = append(dst, c)
			continue
		}
		r := hexRune(body)
		if body = body[4:]; utf16.IsSurrogate(r) {
			var low rune
			if bytes.HasPrefix(body, []byte(`\u`)) {
				low, body = hexRune(body[2:]), body[6:]
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid JSON: a \u escape is half of a surrogate pair`)
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return append(dst, body...), nil
}

func hexRune(digits []byte) rune {
	r, _ := strconv.ParseUint(memory.AsString(digits[:4]), 16, 16) // the lexer checked them
	return rune(r)
}
