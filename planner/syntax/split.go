package syntax

import "strings"

// End returns the length of the first statement of text, its semicolon included,
// or 0 if that statement is not yet complete. A semicolon inside quotes, a comment
// or parentheses ends nothing.
func End(text string) int {
	l, depth := lexer{text: text}, 0
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		switch {
		case t.isMark('('):
			depth++
		case t.isMark(')'):
			depth = max(depth-1, 0)
		case t.isMark(';') && depth == 0:
			return l.at
		}
	}
	return 0
}

// IsBlank reports whether text holds only white space and finished comments.
func IsBlank(text string) bool {
	l := lexer{text: text}
	return l.next().kind == tokenEnd
}

// ViewQuery returns the query in the text of a CREATE VIEW statement, and whether
// the statement says RECURSIVE VIEW.
func ViewQuery(text string) (query string, recursive bool) {
	l, depth := lexer{text: text}, 0
	var previous token
	for t := l.next(); t.kind != tokenEnd; previous, t = t, l.next() {
		switch {
		case t.isMark('('):
			depth++
		case t.isMark(')'):
			depth--
		case t.isWord("view") && previous.isWord("recursive"):
			recursive = true
		case t.isWord("as") && depth == 0 && !previous.isMark('.'):
			return strings.TrimSpace(text[l.at:]), recursive
		}
	}
	return "", recursive
}

// Verb returns the leading keywords that name a statement, such as "CREATE INDEX".
func Verb(text string) string {
	l := lexer{text: text}
	verb := strings.ToUpper(l.next().text)
	if verb != "CREATE" && verb != "ALTER" && verb != "DROP" && verb != "REFRESH" {
		return verb
	}
	for t := l.next(); t.kind == tokenWord; t = l.next() {
		switch word := strings.ToUpper(t.text); word {
		case "OR", "REPLACE", "UNIQUE", "TEMP", "TEMPORARY", "UNLOGGED":
		case "MATERIALIZED", "FOREIGN":
			verb += " " + word
		default:
			return verb + " " + word
		}
	}
	return verb
}
