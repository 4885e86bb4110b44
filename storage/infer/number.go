package infer

import (
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/memory"
)

const (
	// floatDigits is the most digits that every double holds; printedFloatDigits, the
	// most that printing one needs.
	floatDigits        = 15
	printedFloatDigits = 17
)

// A number is what the spelling of one number shows.
type number struct {
	whole, scale int // digits before and after the decimal mark
	significant  int // digits from the first that is not zero
	exponent     bool
	// lead is the digits before the first thousands mark; 0 if there is none.
	lead int
	// code says that it starts as only codes do: 007, or +4912345.
	code bool
}

func isDigit(c byte) bool { return c-'0' < 10 }

// plainNumber reads the usual number: an optional minus, then at most 18 digits with
// no leading zero and perhaps a decimal mark among them.
func plainNumber(text []byte, mark byte) (unscaled int64, scale int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 18 || text[0] == '0' && len(text) > 1 && text[1] != mark {
		return 0, 0, false
	}
	for i, c := range text {
		if isDigit(c) {
			unscaled = unscaled*10 + int64(c-'0')
			continue
		}
		if c != mark || scale != 0 || i == len(text)-1 {
			return 0, 0, false
		}
		scale = len(text) - 1 - i
	}
	if negative {
		unscaled = -unscaled
	}
	return unscaled, scale, true
}

// scanNumber reads a number with the given decimal and thousands marks, and appends
// it to dst as SQL spells it. A thousands mark of 0 allows none.
func scanNumber(dst, text []byte, mark, thousands byte) (_ []byte, n number, ok bool) {
	i := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		dst, i = append(dst, text[0]), 1
	}
	first := i
	digits := func() int {
		from := i
		for ; i < len(text) && isDigit(text[i]); i++ {
			if n.significant > 0 || text[i] != '0' {
				n.significant++
			}
		}
		dst = append(dst, text[from:i]...)
		return i - from
	}
	n.whole = digits()
	for width := markWidth(text[i:], thousands); width > 0; width = markWidth(text[i:], thousands) {
		if n.lead == 0 {
			n.lead = n.whole
		}
		if i += width; n.lead == 0 || n.lead > 3 || digits() != 3 {
			return dst, n, false
		}
		n.whole += 3
	}
	if i < len(text) && text[i] == mark {
		dst, i = append(dst, '.'), i+1
		if n.scale = digits(); n.scale == 0 {
			return dst, n, false
		}
	}
	if n.exponent = i < len(text); n.whole+n.scale == 0 || n.exponent && !isExponent(text[i:]) {
		return dst, n, false
	}
	n.code = n.whole > 1 && text[first] == '0' || text[0] == '+' && n.scale == 0
	return append(dst, text[i:]...), n, true
}

// markWidth returns the length of the thousands mark that starts text, or 0. Where any
// mark is allowed, so are the no-break spaces with which spreadsheets group digits.
func markWidth(text []byte, thousands byte) int {
	switch {
	case thousands == 0 || len(text) == 0:
		return 0
	case text[0] == thousands:
		return 1
	}
	for _, space := range [...]string{"\u00a0", "\u202f"} {
		if strings.HasPrefix(memory.AsString(text), space) {
			return len(space)
		}
	}
	return 0
}

func isExponent(text []byte) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	if text = text[1:]; len(text) > 1 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
	}
	return true
}

// holdsAsFloat reports whether a double keeps n, which SQL spells as plain. One with
// an exponent or a long fraction was printed from a float, and needs only its range.
func (n number) holdsAsFloat(plain []byte) bool {
	if !n.exponent && n.scale <= maxWrittenScale && n.significant <= floatDigits {
		return true
	}
	f, err := strconv.ParseFloat(memory.AsString(plain), 64)
	if err != nil || f == 0 && n.significant > 0 {
		return false
	}
	if n.exponent || n.significant <= floatDigits || n.scale > maxExactScale && n.significant <= printedFloatDigits {
		return true
	}
	var room [64]byte
	return string(strconv.AppendFloat(room[:0], f, 'f', n.scale, 64)) == string(plain)
}

// isNotFinite reports whether text is NaN or an infinity, as programs print them.
func isNotFinite(text []byte) bool {
	switch string(text) {
	case "NaN", "nan", "Infinity", "-Infinity", "inf", "-inf", "Inf", "-Inf":
		return true
	}
	return false
}
