package syntax

import "strings"

// Default returns the expression after the first DEFAULT of text. It ends with the text,
// or at a comma or a closing parenthesis that is not its own.
func Default(text string) string {
	l := lexer{text: text}
	for t := l.next(); t.kind != tokenEnd && !t.isWord("default"); t = l.next() {
		continue
	}
	return l.expression()
}

// SetDefaults returns the expression of each SET DEFAULT in the text of an ALTER TABLE.
func SetDefaults(text string) (expressions []string) {
	l := lexer{text: text}
	var previous token
	for t := l.next(); t.kind != tokenEnd; previous, t = t, l.next() {
		if t.isWord("default") && previous.isWord("set") {
			expressions = append(expressions, l.expression())
		}
	}
	return expressions
}

func (l *lexer) expression() string {
	begin, end, depth := -1, 0, 0
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		if t.isMark('(') || t.isMark('[') {
			depth++
		} else if t.isMark(')') || t.isMark(']') {
			depth--
		}
		if depth < 0 || depth == 0 && (t.isMark(',') || t.isMark(';')) {
			break
		}
		if end = l.at; begin < 0 {
			begin = t.start
		}
	}
	return l.text[max(begin, 0):end]
}

// Names reads a list of identifiers with commas between them, such as `a, "B"`. A keyword
// needs no quotes there. It returns false if text is anything else.
func Names(text string) (names []string, ok bool) {
	l := lexer{text: text}
	for {
		switch t := l.next(); {
		case t.kind == tokenWord:
			names = append(names, strings.Map(lowerASCII, t.text))
		case t.kind == tokenQuoted && t.text[0] == '"' && len(t.text) > len(`""`):
			names = append(names, strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`))
		default:
			return nil, false
		}
		if t := l.next(); t.kind == tokenEnd {
			return names, true
		} else if !t.isMark(',') {
			return nil, false
		}
	}
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
