package syntax

import "github.com/querndb/quern/internal/sqlerr"

// Redact returns text up to where a password may begin, with "***" in place of the
// rest. It is for any SQL that is kept or shown, and works on SQL that does not parse.
func Redact(text string) string {
	if at := secretStart(text); at >= 0 {
		return text[:at] + "***"
	}
	return text
}

// secretStart returns the offset of what may be a password, or -1. A misspelled
// statement holds one too, so any string after the name of a role counts.
func secretStart(text string) int {
	l := lexer{text: text}
	var previous token
	pastName := -1 // the tokens since CREATE ROLE or its like
	for t := l.next(); t.kind != tokenEnd; previous, t = t, l.next() {
		quoted := t.kind == tokenQuoted || t.kind == tokenOpen
		switch {
		case previous.isWord("password") && (pastName > 0 || quoted && t.text[0] != '"'),
			pastName > 0 && quoted, pastName == 0 && quoted && t.text[0] != '"':
			return t.start
		case t.isMark(';'):
			pastName = -1
		case pastName >= 0:
			pastName++
		case (previous.isWord("create") || previous.isWord("alter")) && (t.isWord("role") || t.isWord("user") || t.isWord("group")):
			pastName = 0
		}
	}
	return -1
}

// withoutSecret keeps a password out of the parser's error, which quotes the text near
// the fault. It drops the position, by which a client would print the whole line.
func withoutSecret(text string, err error) error {
	at := secretStart(text)
	if at < 0 {
		return err
	}
	e := sqlerr.From(err)
	if e.Position > 0 && e.Position <= at {
		return sqlerr.New(e.Code, "%s", e.Message)
	}
	return sqlerr.New(e.Code, "syntax error at or after what may be a password, which is not shown").
		WithHint("Write PASSWORD 'text', in single quotes.")
}
