package pattern

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Limits that keep an automaton's table to a megabyte.
const (
	maxAutomatonWeight = 1024
	maxStates          = 1024
	maxWideClasses     = 127
)

// An automaton tells whether an expression matches, though not where, with one look-up for
// each character. It is deterministic, and learns its states as texts lead to them.
type automaton struct {
	prog     *syntax.Prog
	anchored bool
	// Each ASCII character is a class. The others are in ranges that the expression
	// cannot tell apart, which start at these. The last class is the end of the text.
	wide    []rune
	classes int

	// moves has a row for each state and a column for each class. It holds where the next
	// state's row starts, or else one of the outcomes.
	moves  []int32
	states []state
	rows   map[string]int32 // by state
}

// The outcomes of a move. No move leads back to the first row.
const (
	unlearned int32 = -iota
	matched
	failed
	tooManyStates
)

// A state is where matching stands between two characters.
type state struct {
	waiting []uint32 // instructions
	before  rune     // a character that anchors take as they do the last one; -1 at the start
}

// newAutomaton returns nil for an expression that is too large.
func newAutomaton(tree *syntax.Regexp) *automaton {
	if weight(tree) > maxAutomatonWeight {
		return nil
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil
	}
	a := &automaton{prog: prog, anchored: prog.StartCond()&syntax.EmptyBeginText != 0, wide: wideClasses(prog), rows: map[string]int32{}}
	if len(a.wide) > maxWideClasses {
		return nil
	}
	a.classes = utf8.RuneSelf + len(a.wide) + 1
	a.rowOf(state{before: -1})
	return a
}

func wideClasses(prog *syntax.Prog) []rune {
	starts := []rune{utf8.RuneSelf}
	for _, inst := range prog.Inst {
		if len(inst.Rune) == 1 {
			for _, r := range spellings(inst.Rune[0]) {
				starts = append(starts, r, r+1)
			}
			continue
		}
		for r := range slices.Chunk(inst.Rune, 2) {
			starts = append(starts, r[0], r[1]+1)
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts[slices.Index(starts, utf8.RuneSelf):])
}

// spellings returns r in each of its cases.
func spellings(r rune) []rune {
	all := []rune{r}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		all = append(all, other)
	}
	return all
}

// run returns the outcome for a text.
func (a *automaton) run(s string) int32 {
	row, moves := int32(0), a.moves
	for i := 0; ; {
		for ; i < len(s) && s[i] < utf8.RuneSelf; i++ {
			next := moves[int(row)+int(s[i])]
			if next <= 0 {
				break
			}
			row = next
		}
		class, size := a.classOf(s[i:])
		if moves[int(row)+class] == unlearned {
			outcome := a.learn(a.states[int(row)/a.classes], class)
			moves = a.moves
			moves[int(row)+class] = outcome
		}
		if row, i = moves[int(row)+class], i+size; row < 0 {
			return row
		}
	}
}

// classOf returns the class and the size of the character that starts s.
func (a *automaton) classOf(s string) (class, size int) {
	switch {
	case s == "":
		return a.classes - 1, 0
	case s[0] < utf8.RuneSelf:
		return int(s[0]), 1
	}
	r, size := utf8.DecodeRuneInString(s)
	after, _ := slices.BinarySearch(a.wide, r+1)
	return utf8.RuneSelf + after - 1, size
}

// learn works out one move.
func (a *automaton) learn(from state, class int) int32 {
	r := rune(class)
	if class == a.classes-1 {
		r = -1
	} else if class >= utf8.RuneSelf {
		r = a.wide[class-utf8.RuneSelf]
	}
	to, anchors, seen := state{before: ' '}, syntax.EmptyOpContext(from.before, r), make([]bool, len(a.prog.Inst))
	for pending := append([]uint32{uint32(a.prog.Start)}, from.waiting...); len(pending) > 0; {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[at] {
			continue
		}
		seen[at] = true
		switch inst := &a.prog.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^anchors == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if inst.MatchRune(r) {
				to.waiting = append(to.waiting, inst.Out)
			}
		}
	}
	switch {
	case r < 0, a.anchored && len(to.waiting) == 0:
		return failed
	case r == '\n':
		to.before = r
	case syntax.IsWordChar(r):
		to.before = 'a'
	}
	slices.Sort(to.waiting)
	to.waiting = slices.Compact(to.waiting)
	return a.rowOf(to)
}

// rowOf adds the state if it is new.
func (a *automaton) rowOf(s state) int32 {
	key := []byte{byte(s.before)}
	for _, at := range s.waiting {
		key = binary.LittleEndian.AppendUint32(key, at)
	}
	row, known := a.rows[string(key)]
	switch {
	case known:
	case len(a.states) == maxStates:
		return tooManyStates
	default:
		row = int32(len(a.moves))
		a.rows[string(key)], a.states, a.moves = row, append(a.states, s), append(a.moves, make([]int32, a.classes)...)
	}
	return row
}
