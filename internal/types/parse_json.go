package types

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// maxJSONDepth is how many objects and arrays may lie within one another.
const maxJSONDepth = 10000

// isJSON reports whether text is one JSON value. It agrees with json.Valid, at several times its speed.
func isJSON(text string) bool {
	rest, ok := skipJSON(text, 0)
	return ok && rest == ""
}

func skipJSONBlanks(s string) string {
	for s != "" && s[0] <= ' ' && (s[0] == ' ' || s[0] == '\n' || s[0] == '\t' || s[0] == '\r') {
		s = s[1:]
	}
	return s
}

// skipJSON returns what follows the value that starts s, and the blanks around it.
func skipJSON(s string, depth int) (rest string, ok bool) {
	if s = skipJSONBlanks(s); s == "" {
		return "", false
	}
	switch s[0] {
	case '"':
		s, ok = skipJSONString(s[1:])
	case '{':
		s, ok = skipJSONItems(s[1:], '}', depth+1)
	case '[':
		s, ok = skipJSONItems(s[1:], ']', depth+1)
	case 't':
		s, ok = strings.CutPrefix(s, "true")
	case 'f':
		s, ok = strings.CutPrefix(s, "false")
	case 'n':
		s, ok = strings.CutPrefix(s, "null")
	default:
		s, ok = skipJSONNumber(s)
	}
	return skipJSONBlanks(s), ok
}

// skipJSONItems starts after the mark that opens an object or an array.
func skipJSONItems(s string, closer byte, depth int) (rest string, ok bool) {
	if s = skipJSONBlanks(s); s == "" || depth > maxJSONDepth {
		return "", false
	}
	if s[0] == closer {
		return s[1:], true
	}
	for {
		if closer == '}' {
			if s, ok = skipJSONKey(s); !ok {
				return "", false
			}
		}
		if s, ok = skipJSON(s, depth); !ok || s == "" {
			return "", false
		}
		if s[0] != ',' {
			return s[1:], s[0] == closer
		}
		s = s[1:]
	}
}

func skipJSONKey(s string) (rest string, ok bool) {
	if s = skipJSONBlanks(s); s == "" || s[0] != '"' {
		return "", false
	}
	s, ok = skipJSONString(s[1:])
	if s = skipJSONBlanks(s); s == "" || s[0] != ':' {
		return "", false
	}
	return s[1:], ok
}

// skipJSONString starts after the opening quote.
func skipJSONString(s string) (rest string, ok bool) {
	for {
		switch s = s[PlainJSONLength(s):]; {
		case s != "" && s[0] == '"':
			return s[1:], true
		case len(s) < 2 || s[0] != '\\':
			return "", false
		case strings.IndexByte(`"\/bfnrt`, s[1]) >= 0:
			s = s[2:]
		case s[1] == 'u' && len(s) >= 6 && strings.Trim(s[2:6], "0123456789abcdefABCDEF") == "":
			s = s[6:]
		default:
			return "", false
		}
	}
}

// PlainJSONLength returns the number of bytes before the first that a JSON string must
// escape: a quote, a backslash or a control character.
func PlainJSONLength(s string) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(s); n += 8 {
		// Each difference borrows at such a byte, and at no ASCII one before it.
		w := binary.LittleEndian.Uint64([]byte(s[n : n+8]))
		if found := ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) &^ w & (ones << 7); found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(s) && s[n] >= ' ' && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

func skipJSONNumber(s string) (rest string, ok bool) {
	digits, s := cutDigits(strings.TrimPrefix(s, "-"))
	if digits == "" || digits[0] == '0' && len(digits) > 1 {
		return "", false
	}
	if strings.HasPrefix(s, ".") {
		if digits, s = cutDigits(s[1:]); digits == "" {
			return "", false
		}
	}
	if s != "" && s[0]|0x20 == 'e' {
		s, _ = cutSign(s[1:])
		digits, s = cutDigits(s)
	}
	return s, digits != ""
}
