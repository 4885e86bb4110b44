package syntax

// WithoutDataClause returns the text of a statement without the WITH [NO] DATA that ends it.
func WithoutDataClause(text string) string {
	var last [3]token
	l := lexer{text: text}
	for t := l.next(); t.kind != tokenEnd && !t.isMark(';'); t = l.next() {
		last = [3]token{last[1], last[2], t}
	}
	switch {
	case !last[2].isWord("data"):
	case last[1].isWord("with"):
		return text[:last[1].start]
	case last[1].isWord("no") && last[0].isWord("with"):
		return text[:last[0].start]
	}
	return text
}
