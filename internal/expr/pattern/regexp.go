package pattern

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

// MaxRegexpSize is the length of the longest regular expression.
const MaxRegexpSize = 1 << 16

// A Regexp is a compiled regular expression. It serves one goroutine.
type Regexp struct {
	// Done, once it is closed, cuts long searches short. Their answers then mean nothing.
	Done <-chan struct{}

	weight  int
	re      *regexp.Regexp
	resumed *regexp.Regexp // re after any character, if re looks at what precedes it
	quick   *backtracker   // nil unless the expression is simple
	needle  string

	tree      *syntax.Regexp
	searches  int
	automaton *automaton // nil before automatonAfter searches, and if it is too large
}

// automatonAfter spares an expression that serves only a few rows the cost of an automaton.
const automatonAfter = 32

// CompileRegexp compiles one of PostgreSQL's regular expressions, with its flags.
func CompileRegexp(source, flags string) (*Regexp, error) {
	if len(source) > MaxRegexpSize {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a regular expression is longer than %d bytes", MaxRegexpSize)
	}
	translated, err := translate(source, flags)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		return nil, describe(err)
	}
	r := &Regexp{needle: requiredText(tree), weight: weight(tree), tree: tree}
	if r.re, err = regexp.Compile(translated); err != nil {
		return nil, describe(err)
	}
	if contains(tree, looksBehind) {
		if r.resumed, err = regexp.Compile("(?s:.)(" + translated + ")"); err != nil {
			return nil, describe(err)
		}
	}
	// PostgreSQL prefers the longest match, where Go prefers the first that it finds.
	longest := !contains(tree, func(n *syntax.Regexp) bool { return n.Flags&syntax.NonGreedy != 0 }) && !endsText(tree)
	if longest {
		if r.re.Longest(); r.resumed != nil {
			r.resumed.Longest()
		}
	}
	r.quick = newBacktracker(tree, longest)
	return r, nil
}

func describe(err error) error {
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		return badRegexp(e.Code.String())
	}
	return badRegexp(err.Error())
}

func contains(n *syntax.Regexp, wanted func(*syntax.Regexp) bool) bool {
	for _, sub := range n.Sub {
		if contains(sub, wanted) {
			return true
		}
	}
	return wanted(n)
}

func looksBehind(n *syntax.Regexp) bool {
	return n.Op == syntax.OpBeginLine || n.Op == syntax.OpBeginText || n.Op == syntax.OpWordBoundary || n.Op == syntax.OpNoWordBoundary
}

// endsText reports whether every match ends where the text does.
func endsText(n *syntax.Regexp) bool {
	return n.Op == syntax.OpConcat && n.Sub[len(n.Sub)-1].Op == syntax.OpEndText
}

// requiredText returns the longest literal that it can tell every match contains.
func requiredText(n *syntax.Regexp) (longest string) {
	switch {
	case n.Op == syntax.OpLiteral && n.Flags&syntax.FoldCase == 0:
		return string(n.Rune)
	case n.Op == syntax.OpConcat, n.Op == syntax.OpCapture, n.Op == syntax.OpPlus, n.Op == syntax.OpRepeat && n.Min > 0:
		for _, sub := range n.Sub {
			if text := requiredText(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

// Needle returns a text that every match contains.
func (r *Regexp) Needle() string { return r.needle }

// Groups returns the number of capturing groups.
func (r *Regexp) Groups() int { return r.re.NumSubexp() }

// Match reports whether some part of s matches.
func (r *Regexp) Match(s string) bool {
	if r.givesUp(s) || !strings.Contains(s, r.needle) {
		return false
	}
	if matches, ok := r.decide(s); ok {
		return matches
	}
	if m, ok := r.quick.find(s, 0, false); ok {
		return m != nil
	}
	return r.slowMatch(s)
}

// decide asks the automaton, and reports whether it could tell.
func (r *Regexp) decide(s string) (matches, ok bool) {
	if r.searches++; r.searches == automatonAfter {
		r.automaton = newAutomaton(r.tree)
	}
	if r.automaton == nil || r.isLong(s) {
		return false, false
	}
	outcome := r.automaton.run(s)
	return outcome == matched, outcome != tooManyStates
}

// A Match is the start and end of a match, then of each group; -1 for a group that took no part.
type Match []int

// Group returns the text of a group in s, and whether it took part. Group 0 is the whole match.
func (m Match) Group(s string, i int) (string, bool) {
	if 2*i >= len(m) || m[2*i] < 0 {
		return "", false
	}
	return s[m[2*i]:m[2*i+1]], true
}

// Find returns the first match that starts at or after byte from, or nil. It is
// valid until the next call.
func (r *Regexp) Find(s string, from int) Match {
	if from > len(s) || r.givesUp(s) {
		return nil
	}
	if m, ok := r.quick.find(s, from, true); ok {
		return m
	}
	if !strings.Contains(s[from:], r.needle) {
		return nil
	}
	if from == 0 {
		if matches, ok := r.decide(s); ok && !matches {
			return nil
		}
	}
	re, skipped := r.re, 0
	if from > 0 && r.resumed != nil {
		_, size := utf8.DecodeLastRuneInString(s[:from])
		re, skipped, from = r.resumed, 2, from-size
	}
	m := r.slowFind(re, s[from:])
	if m == nil {
		return nil
	}
	for i := range m {
		if m[i] >= 0 {
			m[i] += from
		}
	}
	return m[skipped:]
}

// Next returns the match after m, as Find does.
func (r *Regexp) Next(s string, m Match) Match {
	from := m[1]
	if m[0] == from {
		_, size := utf8.DecodeRuneInString(s[from:])
		from += max(size, 1)
	}
	return r.Find(s, from)
}
