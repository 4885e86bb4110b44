// Package template writes and reads dates and numbers by the templates of to_char,
// to_date, to_timestamp and to_number.
package template

import (
	"strings"
	"unicode/utf8"
)

// A token is a keyword of a template, or else a character to copy.
type token struct {
	keyword string // in upper case; empty for a literal
	written string
	fill    bool   // FM came before it
	ordinal string // the TH or th that came after it

	// For a number in a date or time: its digitsOf, and the field that reading it sets.
	digits int
	field  field
}

// tokenize splits a template at the given keywords, of which the first that fits wins.
func tokenize(template string, keywords []string) []token {
	var tokens []token
	quoted := false
	for rest := template; rest != ""; {
		if rest[0] == '"' {
			quoted, rest = !quoted, rest[1:]
			continue
		}
		if len(rest) > 1 && rest[0] == '\\' && (quoted || rest[1] == '"') {
			rest = rest[1:]
		}
		_, size := utf8.DecodeRuneInString(rest)
		t := token{written: rest[:size]}
		for _, keyword := range keywords {
			if !quoted && spells(rest, keyword) {
				t = token{keyword: keyword, written: rest[:len(keyword)]}
				break
			}
		}
		tokens, rest = append(tokens, t), rest[len(t.written):]
	}
	return tokens
}

// spells reports whether s starts with keyword in upper or lower case or, for a name, capitalised.
func spells(s, keyword string) bool {
	if len(s) < len(keyword) || !strings.EqualFold(s[:len(keyword)], keyword) {
		return false
	}
	s = s[:len(keyword)]
	return s == keyword || s == strings.ToLower(keyword) || s == "Month" || s == "Mon" || s == "Day" || s == "Dy"
}

// appendInCase appends a capitalised word in the case in which its keyword was written.
func appendInCase(dst []byte, word, written string) []byte {
	first := byte('a') // of the letters to change
	switch {
	case written[0] >= 'a':
		first = 'A'
	case written[1] >= 'a':
		return append(dst, word...)
	}
	for _, c := range []byte(word) {
		if c-first < 26 {
			c ^= 0x20
		}
		dst = append(dst, c)
	}
	return dst
}

// appendOrdinal appends st, nd, rd or th, to suit the digits that end dst.
func appendOrdinal(dst []byte, written string) []byte {
	suffix, n := "th", len(dst)
	if n > 0 && dst[n-1] >= '1' && dst[n-1] <= '3' && (n == 1 || dst[n-2] != '1') {
		suffix = [...]string{"st", "nd", "rd"}[dst[n-1]-'1']
	}
	return appendInCase(dst, suffix, written)
}

func roman(n int) (numeral string) {
	values := [...]int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}
	for i, letters := range strings.Fields("M CM D CD C XC L XL X IX V IV I") {
		numeral += strings.Repeat(letters, n/values[i])
		n %= values[i]
	}
	return numeral
}

func appendSpaces(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, ' ')
	}
	return dst
}
