package pattern

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A backtracker matches the everyday expressions many times faster than package
// regexp does, because it takes a literal or a run of characters in one step.
// Backtracking can take exponential time, so it gives up after a linear amount
// of work, and leaves that text to package regexp.
type backtracker struct {
	first    *step
	longest  bool
	anchored bool

	text     string
	budget   int
	slots    Match
	best     Match
	found    bool
	firstWin bool // any match will do
}

// A step is part of an expression, with what follows it. After the last comes nil.
type step struct {
	op       syntax.Op // OpLiteral, OpRepeat, OpAlternate, OpCapture, OpBeginText or OpEndText
	next     *step
	other    *step // the second choice
	literal  string
	set      *byteSet
	min, max int // max is -1 if there is none
	lazy     bool
	slot     int
}

// A byteSet is a class that has all the characters beyond ASCII, or none.
type byteSet struct {
	has     [256]bool
	lacking []byte
}

// maxSteps bounds the depth of matching, since steps form no loops.
const maxSteps = 256

func newBacktracker(tree *syntax.Regexp, longest bool) *backtracker {
	steps := 0
	first, ok := compileSteps(tree, nil, &steps)
	if !ok {
		return nil
	}
	slots := 2 * (tree.MaxCap() + 1)
	return &backtracker{
		first: first, longest: longest, anchored: first != nil && first.op == syntax.OpBeginText,
		slots: make(Match, slots), best: make(Match, slots),
	}
}

func compileSteps(n *syntax.Regexp, next *step, steps *int) (_ *step, ok bool) {
	if *steps++; *steps > maxSteps {
		return nil, false
	}
	if n.Op == syntax.OpLiteral && n.Flags&syntax.FoldCase == 0 {
		return &step{op: n.Op, literal: string(n.Rune), next: next}, true
	}
	if set := characterSet(n); set != nil {
		return &step{op: syntax.OpRepeat, set: set, min: 1, max: 1, next: next}, true
	}
	switch n.Op {
	case syntax.OpEmptyMatch:
		return next, true
	case syntax.OpBeginText, syntax.OpEndText:
		return &step{op: n.Op, next: next}, true
	case syntax.OpCapture:
		body, ok := compileSteps(n.Sub[0], &step{op: n.Op, slot: 2*n.Cap + 1, next: next}, steps)
		return &step{op: n.Op, slot: 2 * n.Cap, next: body}, ok
	case syntax.OpConcat:
		for _, sub := range slices.Backward(n.Sub) {
			if next, ok = compileSteps(sub, next, steps); !ok {
				return nil, false
			}
		}
		return next, true
	case syntax.OpAlternate:
		rest := &syntax.Regexp{Op: n.Op, Sub: n.Sub[1:]}
		if len(rest.Sub) == 1 {
			rest = rest.Sub[0]
		}
		first, firstOK := compileSteps(n.Sub[0], next, steps)
		other, otherOK := compileSteps(rest, next, steps)
		return &step{op: n.Op, next: first, other: other}, firstOK && otherOK
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return compileRepeat(n, next, steps)
	default:
		return nil, false
	}
}

func compileRepeat(n *syntax.Regexp, next *step, steps *int) (*step, bool) {
	limits := map[syntax.Op][2]int{syntax.OpStar: {0, -1}, syntax.OpPlus: {1, -1}, syntax.OpQuest: {0, 1}, syntax.OpRepeat: {n.Min, n.Max}}[n.Op]
	lazy := n.Flags&syntax.NonGreedy != 0
	if set := characterSet(n.Sub[0]); set != nil {
		return &step{op: syntax.OpRepeat, set: set, min: limits[0], max: limits[1], lazy: lazy, next: next}, true
	}
	body, ok := compileSteps(n.Sub[0], next, steps)
	if lazy {
		body, next = next, body
	}
	return &step{op: syntax.OpAlternate, next: body, other: next}, ok && n.Op == syntax.OpQuest
}

// characterSet returns nil unless n matches one character, from a set that bytes can tell.
func characterSet(n *syntax.Regexp) *byteSet {
	var ranges []rune
	switch {
	case n.Op == syntax.OpCharClass:
		ranges = n.Rune
	case n.Op == syntax.OpAnyChar:
		ranges = []rune{0, unicode.MaxRune}
	case n.Op == syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	case n.Op == syntax.OpLiteral && len(n.Rune) == 1 && n.Flags&syntax.FoldCase == 0:
		ranges = []rune{n.Rune[0], n.Rune[0]}
	default:
		return nil
	}
	var set byteSet
	for r := range slices.Chunk(ranges, 2) {
		if r[1] >= utf8.RuneSelf && (r[0] > utf8.RuneSelf || r[1] < unicode.MaxRune) {
			return nil
		}
		for c := r[0]; c <= min(r[1], 255); c++ {
			set.has[c] = true
		}
	}
	for c, has := range set.has {
		if !has {
			set.lacking = append(set.lacking, byte(c))
		}
	}
	return &set
}

// span returns the length of the run of members that starts s.
func (set *byteSet) span(s string) int {
	switch len(set.lacking) {
	case 0:
		return len(s)
	case 1:
		return int(min(uint(strings.IndexByte(s, set.lacking[0])), uint(len(s))))
	}
	i := 0
	for i < len(s) && set.has[s[i]] {
		i++
	}
	return i
}

// find reports whether it could tell, which a nil backtracker cannot. Unless exact
// is set, the match that it returns may be any.
func (b *backtracker) find(s string, from int, exact bool) (m Match, ok bool) {
	if b == nil {
		return nil, false
	}
	b.text, b.found, b.firstWin = s, false, !exact || !b.longest
	for i := range b.slots {
		b.slots[i] = -1
	}
	const allowance, perByte = 1024, 64
	b.budget = allowance
	for start := from; start <= len(s) && (start == 0 || !b.anchored); start++ {
		if b.first != nil && b.first.op == syntax.OpLiteral {
			skip := strings.Index(s[start:], b.first.literal)
			if skip < 0 {
				break
			}
			start += skip
		}
		if start < len(s) && !utf8.RuneStart(s[start]) {
			continue
		}
		b.slots[0], b.budget = start, b.budget+perByte
		if b.run(b.first, start); b.budget < 0 {
			return nil, false
		}
		if b.found {
			return b.best, true
		}
	}
	return nil, true
}

// run matches from st on at byte at, and reports whether the search is over.
func (b *backtracker) run(st *step, at int) bool {
	if b.budget--; b.budget < 0 {
		return true
	}
	for ; st != nil; st = st.next {
		switch st.op {
		case syntax.OpLiteral:
			if !strings.HasPrefix(b.text[at:], st.literal) {
				return false
			}
			at += len(st.literal)
		case syntax.OpRepeat:
			return b.repeat(st, at)
		case syntax.OpAlternate:
			return b.run(st.next, at) || b.run(st.other, at)
		case syntax.OpCapture:
			before := b.slots[st.slot]
			b.slots[st.slot] = at
			over := b.run(st.next, at)
			b.slots[st.slot] = before
			return over
		default:
			if st.op == syntax.OpBeginText && at > 0 || st.op == syntax.OpEndText && at < len(b.text) {
				return false
			}
		}
	}
	if !b.found || at > b.best[1] {
		copy(b.best, b.slots)
		b.best[1], b.found = at, true
	}
	return b.firstWin || at == len(b.text)
}

func (b *backtracker) repeat(st *step, at int) bool {
	s := b.text
	if limit := skipCharacters(s, at, st.max); st.max >= 0 && limit >= 0 {
		s = s[:limit]
	}
	end := at + st.set.span(s[at:])
	least := skipCharacters(s[:end], at, st.min)
	b.budget -= (end - at) / 16
	if least < 0 {
		return false
	}
	for i := range end - least + 1 {
		stop := end - i
		if st.lazy {
			stop = least + i
		}
		if (stop == end || utf8.RuneStart(s[stop])) && b.run(st.next, stop) {
			return true
		}
	}
	return false
}

// skipCharacters returns the offset n characters after at, or -1 if s ends first.
func skipCharacters(s string, at, n int) int {
	for ; n > 0; n-- {
		if at == len(s) {
			return -1
		}
		for at++; at < len(s) && !utf8.RuneStart(s[at]); {
			at++
		}
	}
	return at
}
