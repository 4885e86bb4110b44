package syntax

import pg "github.com/pganalyze/pg_query_go/v6"

// The grammar takes FORMAT JSON for a clause of the SQL/JSON functions wherever it
// appears, and so rejects COPY … TO 'path' (FORMAT json). The parser is shown
// another word of the same length, which keeps every position.
const maskedJSON = "js_n"

// maskCopyFormat returns text as the parser is to see it.
func maskCopyFormat(text string) string {
	var masked []byte
	l := lexer{text: text}
	previous, inCopy, inOptions := token{kind: tokenMark, text: ";"}, false, false
	for t := l.next(); t.kind != tokenEnd; previous, t = t, l.next() {
		switch {
		case previous.isMark(';'):
			inCopy, inOptions = t.isWord("copy"), false
		case inCopy && previous.isWord("to") && (t.kind == tokenQuoted || t.isWord("stdout")):
			inOptions = true
		case inOptions && previous.isWord("format") && t.isWord("json"):
			if masked == nil {
				masked = []byte(text)
			}
			copy(masked[t.start:], maskedJSON)
		}
	}
	if masked == nil {
		return text
	}
	return string(masked)
}

// unmaskCopyFormat undoes maskCopyFormat in a statement's tree.
func unmaskCopyFormat(statement *pg.Node) {
	for _, option := range statement.GetCopyStmt().GetOptions() {
		if def := option.GetDefElem(); def.Defname == "format" && def.Arg.GetString_().GetSval() == maskedJSON {
			def.Arg = pg.MakeStrNode("json")
		}
	}
}
