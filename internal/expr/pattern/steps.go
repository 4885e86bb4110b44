package pattern

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A step is part of an expression, with what follows it. After the last comes nil.
type step struct {
	op       syntax.Op // OpLiteral, OpRepeat, OpAlternate, OpCapture, or an anchor
	next     *step
	other    *step // the second choice
	literal  string
	anyCase  bool
	set      *byteSet
	min, max int // max is -1 if there is none
	lazy     bool
	slot     int

	// Unless the text has ended, this step can match only at one of its openers, and the next at one of its followers.
	openers, followers *byteMask
	takesAll           bool // a repeat gains nothing by stopping early
}

// A byteSet is a class that has all the characters beyond ASCII, or none.
type byteSet struct {
	has     [256]bool
	lacking []byte
}

// maxSteps bounds the depth of matching, since steps form no loops.
const maxSteps = 256

func compileSteps(n *syntax.Regexp, next *step, steps *int) (_ *step, ok bool) {
	if *steps++; *steps > maxSteps {
		return nil, false
	}
	if n.Op == syntax.OpLiteral {
		return &step{op: n.Op, literal: string(n.Rune), anyCase: n.Flags&syntax.FoldCase != 0, next: next}, true
	}
	if set := characterSet(n); set != nil {
		return &step{op: syntax.OpRepeat, set: set, min: 1, max: 1, next: next}, true
	}
	switch n.Op {
	case syntax.OpEmptyMatch:
		return next, true
	case syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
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

// A byteMask has a bit for each byte.
type byteMask [4]uint64

func (m *byteMask) has(c byte) bool { return m[c/64]>>(c%64)&1 != 0 }

func (m *byteMask) add(c byte) { m[c/64] |= 1 << (c % 64) }

func (m *byteMask) addAll(other *byteMask) {
	for i := range m {
		m[i] |= other[i]
	}
}

func (m *byteMask) meets(other *byteMask) bool {
	return m[0]&other[0]|m[1]&other[1]|m[2]&other[2]|m[3]&other[3] != 0
}

var everyByte = byteMask{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}

// study fills in what st and the steps after it can tell ahead of any text, and returns st's openers.
func (st *step) study() *byteMask {
	if st == nil {
		return &everyByte
	}
	if st.openers != nil {
		return st.openers
	}
	st.openers, st.followers = new(byteMask), st.next.study()
	switch st.op {
	case syntax.OpLiteral:
		if st.openers.add(st.literal[0]); st.anyCase {
			first, _ := utf8.DecodeRuneInString(st.literal)
			for _, r := range spellings(first) {
				st.openers.add(string(r)[0])
			}
		}
	case syntax.OpRepeat:
		for c, has := range st.set.has {
			if has {
				st.openers.add(byte(c))
			}
		}
		st.takesAll = st.min == st.max || !st.openers.meets(st.followers) || !st.lazy && st.next.endsMatch()
		if st.min == 0 {
			st.openers.addAll(st.followers)
		}
	case syntax.OpAlternate:
		st.openers.addAll(st.followers)
		st.openers.addAll(st.other.study())
	case syntax.OpEndText:
	default:
		st.openers = st.followers
	}
	return st.openers
}

// endsMatch reports whether all that is left to do is to close groups.
func (st *step) endsMatch() bool {
	return st == nil || st.op == syntax.OpCapture && st.next.endsMatch()
}
