package syntax

import "strings"

// TrimBlank returns text from its first token on.
func TrimBlank(text string) string {
	l := lexer{text: text}
	return text[l.next().start:]
}

// OneLine returns text with each run of comments and white space as one space.
func OneLine(text string) string {
	var line strings.Builder
	l, end := lexer{text: text}, 0
	for t := l.next(); t.kind != tokenEnd; t, end = l.next(), t.start+len(t.text) {
		if t.start > end && line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(t.text)
	}
	return line.String()
}
