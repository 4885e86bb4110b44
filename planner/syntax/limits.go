package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

// The limits on SQL text. They are checked before the parser sees it, because the
// parser recurses over its tree on a stack of fixed size.
const (
	// MaxBytes bounds the text of one call to Parse.
	MaxBytes = 16 << 20
	// MaxDepth bounds how deep a statement nests. Parentheses, brackets and CASE add
	// a level, and so does each link of a chain of operators, joins or set
	// operations. Lists, and chains of AND or of OR, are flat.
	MaxDepth = 2000
)

func checkText(text string) error {
	if len(text) > MaxBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "statement is longer than the limit of %d bytes", MaxBytes)
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x00`).At(at + 1)
	}
	if !utf8.ValidString(text) {
		return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	return checkDepth(text)
}

// A group is the text since an opening parenthesis, bracket or CASE. Its depth is
// an estimate from above of the height of its tree.
type group struct {
	isCase    bool
	relations int // joins and set operations, whose chains run across commas
	operators int // in the current term
	inner     int // the deepest group in the current term
	finished  int // the deepest of the earlier terms
	between   int // the BETWEENs that still await their AND
}

func (g *group) depth() int { return 1 + g.relations + max(g.finished, g.operators+g.inner) }

func (g *group) endTerm() {
	g.finished = max(g.finished, g.operators+g.inner)
	g.operators, g.inner = 0, 0
}

// word notes the effect of a keyword that neither opens nor closes a group.
func (g *group) word(t token) {
	switch {
	case t.isWord("and") && g.between > 0:
		g.between--
	case t.isWord("and"), t.isWord("or"), t.isWord("when"), t.isWord("then"):
		g.endTerm()
	case t.isWord("between"):
		g.between++
		g.operators++
	case t.isWord("union"), t.isWord("intersect"), t.isWord("except"), t.isWord("join"):
		g.endTerm()
		g.relations++
	default:
		for _, word := range operatorWords {
			if t.isWord(word) {
				g.operators++
			}
		}
	}
}

var operatorWords = [...]string{"not", "is", "isnull", "notnull", "in", "like", "ilike", "similar", "at", "collate", "operator"}

func checkDepth(text string) error {
	l := lexer{text: text}
	stack := make([]group, 1, 16)
	var previous token
	for t := l.next(); t.kind != tokenEnd; previous, t = t, l.next() {
		top := &stack[len(stack)-1]
		switch {
		case t.kind == tokenWord && previous.isMark('.'): // a name, even if it is a keyword elsewhere
		case t.isMark('('), t.isMark('['), t.isWord("case"):
			stack = append(stack, group{isCase: t.kind == tokenWord})
		case t.isMark(')'), t.isMark(']'):
			// CASE may also be a column's label, which no END follows.
			for stack[len(stack)-1].isCase {
				stack = closeGroup(stack)
			}
			stack = closeGroup(stack)
		case t.isWord("end") && top.isCase:
			stack = closeGroup(stack)
		case t.isMark(';') && len(stack) == 1:
			*top = group{}
		case t.isMark(','):
			top.endTerm()
		case t.kind == tokenOperator:
			top.operators++
		case t.kind == tokenWord:
			top.word(t)
		}
		if len(stack)+stack[len(stack)-1].depth() > MaxDepth {
			return sqlerr.New(sqlerr.StatementTooComplex, "statement is nested more than %d levels deep", MaxDepth).At(t.start + 1)
		}
	}
	return nil
}

func closeGroup(stack []group) []group {
	last := len(stack) - 1
	if last == 0 {
		return stack
	}
	stack[last-1].inner = max(stack[last-1].inner, stack[last].depth())
	return stack[:last]
}
