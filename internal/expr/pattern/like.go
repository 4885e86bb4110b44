// Package pattern matches text against LIKE patterns and PostgreSQL's regular expressions.
package pattern

import (
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

// A Like is a compiled LIKE pattern.
type Like struct {
	segments []segment // what lies between the percent signs
}

// A segment is literal texts with any one character between each two.
type segment []string

// CompileLike compiles a pattern whose escape character is the backslash.
func CompileLike(pattern string) (*Like, error) {
	var like Like
	var current segment
	var literal []byte
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; c {
		case '%':
			like.segments = append(like.segments, append(current, string(literal)))
			current, literal = nil, nil
		case '_':
			current, literal = append(current, string(literal)), nil
		case '\\':
			if i++; i == len(pattern) {
				return nil, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
			}
			literal = append(literal, pattern[i])
		default:
			literal = append(literal, c)
		}
	}
	like.segments = append(like.segments, append(current, string(literal)))
	return &like, nil
}

// Prefix returns the text with which every match starts.
func (l *Like) Prefix() string { return l.segments[0][0] }

// Needles returns the two longest texts that every match contains. They may be empty.
func (l *Like) Needles() (longest, second string) {
	for _, seg := range l.segments {
		for _, literal := range seg {
			if len(literal) > len(longest) {
				longest, second = literal, longest
			} else if len(literal) > len(second) {
				second = literal
			}
		}
	}
	return longest, second
}

// Match reports whether all of s matches.
func (l *Like) Match(s string) bool {
	s, ok := l.segments[0].cutPrefix(s)
	last := len(l.segments) - 1
	if !ok || last == 0 {
		return ok && s == ""
	}
	s, ok = l.segments[last].cutSuffix(s)
	for i := 1; ok && i < last; i++ {
		s, ok = l.segments[i].cutThrough(s)
	}
	return ok
}

func (seg segment) cutPrefix(s string) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, seg[0])
	for i := 1; ok && i < len(seg); i++ {
		_, size := utf8.DecodeRuneInString(s)
		s, ok = strings.CutPrefix(s[size:], seg[i])
		ok = ok && size > 0
	}
	return s, ok
}

func (seg segment) cutSuffix(s string) (rest string, ok bool) {
	s, ok = strings.CutSuffix(s, seg[len(seg)-1])
	for i := len(seg) - 2; ok && i >= 0; i-- {
		_, size := utf8.DecodeLastRuneInString(s)
		s, ok = strings.CutSuffix(s[:len(s)-size], seg[i])
		ok = ok && size > 0
	}
	return s, ok
}

// cutThrough returns what follows the first match of seg in s.
func (seg segment) cutThrough(s string) (rest string, ok bool) {
	for {
		at := strings.Index(s, seg[0])
		if at < 0 {
			return "", false
		}
		if rest, ok := seg.cutPrefix(s[at:]); ok || at == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}

func checkEscape(escape string) error {
	if utf8.RuneCountInString(escape) > 1 {
		return sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string: it must be empty or one character")
	}
	return nil
}

// LikeEscape rewrites a pattern with another escape character, or none, to use the backslash.
func LikeEscape(pattern, escape string) (string, error) {
	var b strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case !escaped && string(r) == escape:
			b.WriteByte('\\')
			escaped = true
			continue
		case !escaped && r == '\\':
			b.WriteByte('\\')
		}
		b.WriteRune(r)
		escaped = false
	}
	return b.String(), checkEscape(escape)
}
