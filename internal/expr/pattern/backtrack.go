package pattern

import (
	"regexp/syntax"
	"strings"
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
	openers  *byteMask
	// skipsGroups says that a match may leave a group out, so a failed try must leave no trace in slots.
	skipsGroups bool

	text     string
	budget   int
	slots    Match
	best     Match
	found    bool
	firstWin bool // any match will do
}

func newBacktracker(tree *syntax.Regexp, longest bool) *backtracker {
	steps := 0
	first, ok := compileSteps(tree, nil, &steps)
	if !ok {
		return nil
	}
	slots := 2 * (tree.MaxCap() + 1)
	return &backtracker{
		first: first, longest: longest, anchored: first != nil && first.op == syntax.OpBeginText,
		openers: first.study(), skipsGroups: contains(tree, maySkipGroup),
		slots: make(Match, slots), best: make(Match, slots),
	}
}

// maySkipGroup reports whether n is a choice with a group in it.
func maySkipGroup(n *syntax.Regexp) bool {
	return (n.Op == syntax.OpAlternate || n.Op == syntax.OpQuest) && n.MaxCap() > 0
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
		if start = b.nextStart(start); start < 0 {
			break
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

// nextStart skips the places at which no match can start. It returns -1 if that is all of them.
func (b *backtracker) nextStart(at int) int {
	s := b.text
	if b.first != nil && b.first.op == syntax.OpLiteral && !b.first.anyCase {
		if skip := strings.Index(s[at:], b.first.literal); skip >= 0 {
			return at + skip
		}
		return -1
	}
	for !b.anchored && at < len(s) && !b.openers.has(s[at]) {
		at++
	}
	return at
}

// run matches from st on at byte at, and reports whether the search is over.
func (b *backtracker) run(st *step, at int) bool {
	if b.budget--; b.budget < 0 {
		return true
	}
	s := b.text
	for ; st != nil; st = st.next {
		if at < len(s) && !st.openers.has(s[at]) {
			return false
		}
		switch st.op {
		case syntax.OpLiteral:
			if at = st.skipLiteral(s, at); at < 0 {
				return false
			}
		case syntax.OpRepeat:
			least, most := st.reach(s, at)
			if b.budget -= (most - at) / 16; least < 0 {
				return false
			}
			if !st.takesAll {
				return b.tryStops(st, least, most)
			}
			at = most
		case syntax.OpAlternate:
			return b.run(st.next, at) || b.run(st.other, at)
		case syntax.OpCapture:
			before := b.slots[st.slot]
			if b.slots[st.slot] = at; b.skipsGroups {
				over := b.run(st.next, at)
				b.slots[st.slot] = before
				return over
			}
		default:
			if !anchorHolds(st.op, s, at) {
				return false
			}
		}
	}
	if !b.found || at > b.best[1] {
		copy(b.best, b.slots)
		b.best[1], b.found = at, true
	}
	return b.firstWin || at == len(s)
}

func anchorHolds(op syntax.Op, s string, at int) bool {
	switch op {
	case syntax.OpBeginText:
		return at == 0
	case syntax.OpEndText:
		return at == len(s)
	default:
		after, before := at > 0 && syntax.IsWordChar(rune(s[at-1])), at < len(s) && syntax.IsWordChar(rune(s[at]))
		return (after != before) == (op == syntax.OpWordBoundary)
	}
}

// skipLiteral returns where the literal ends, or -1 if it is not at the given place.
func (st *step) skipLiteral(s string, at int) int {
	if strings.HasPrefix(s[at:], st.literal) {
		return at + len(st.literal)
	}
	if !st.anyCase {
		return -1
	}
	end := skipCharacters(s, at, utf8.RuneCountInString(st.literal))
	if end < 0 || !strings.EqualFold(s[at:end], st.literal) {
		return -1
	}
	return end
}

// reach returns the first and the last place at which a repeat may stop. The first is -1 if there is none.
func (st *step) reach(s string, at int) (least, most int) {
	if limit := skipCharacters(s, at, st.max); st.max >= 0 && limit >= 0 {
		s = s[:limit]
	}
	most = at + st.set.span(s[at:])
	return skipCharacters(s[:most], at, st.min), most
}

// tryStops is run for what follows a repeat, from each place at which it may stop.
func (b *backtracker) tryStops(st *step, least, most int) bool {
	s, stop, stride := b.text, most, -1
	if st.lazy {
		stop, stride = least, 1
	}
	for ; stop >= least && stop <= most; stop += stride {
		if (stop == len(s) || st.followers.has(s[stop]) && utf8.RuneStart(s[stop])) && b.run(st.next, stop) {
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
