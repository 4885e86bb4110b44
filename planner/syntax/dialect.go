package syntax

import (
	"regexp"
	"strings"
	"sync"
)

// FileHint is for one who names a file where a table belongs.
const FileHint = "A file is read by read_csv('path'), read_parquet('path') or read_json('path')."

// A habit is syntax of another engine. Its pattern matches the outline of a syntax error.
type habit struct {
	pattern *regexp.Regexp
	hint    string
}

var habits = sync.OnceValue(func() (all []habit) {
	for _, h := range [][2]string{
		{` (from|join) HERE ' `, FileHint},
		{"`", "A name goes in double quotes, not backquotes."},
		{`; HERE (describe|desc) |; show columns HERE `, `The shell's \d NAME shows a table's columns, as does information_schema.columns.`},
		{`; HERE from `, "Write SELECT * FROM name, or TABLE name."},
		{`; HERE use `, "There is one database. Choose a schema with SET search_path = name."},
		{`; HERE \. `, `The shell's commands start with a backslash. \? lists them.`},
		{` group by all HERE | order by HERE all `, "List the keys, by name or by place, as in GROUP BY 1, 2."},
		{` \* HERE (exclude|replace|rename) `, "List the columns that you want."},
		{` , HERE (from|\)) `, "Remove the comma before this."},
		{` qualify HERE | HERE qualify `, "Compute the window function in a subquery, and filter outside it."},
		{` select top HERE `, "Write LIMIT n at the end of the query."},
		{` HERE limit \w+ , `, "Write LIMIT count OFFSET start."},
		{` (try|safe)_cast \( .*HERE as `, "Guard a CAST with CASE, which computes it only for the rows that pass."},
		{` interval HERE \d`, "An interval goes in quotes: interval '1 day'."},
		{` or replace HERE table `, "Run DROP TABLE IF EXISTS first."},
		{` (decimal|null|time|trim) HERE = > `, "The argument's name is a keyword, and goes in double quotes."},
		{` HERE \[ `, "An array is written ARRAY['a', 'b']."},
		{` (columns|types) = (> )?HERE \{ `, "Give a file's types as types => 'id int, name text'."},
	} {
		all = append(all, habit{regexp.MustCompile(h[0]), h[1]})
	}
	return all
})

// dialectHint says how to write here what another engine accepts, or is "".
func dialectHint(text string, at int) string {
	around := outline(text, at)
	for _, h := range habits() {
		if h.pattern.MatchString(around) {
			return h.hint
		}
	}
	return ""
}

// outline returns the tokens near an offset, in lower case and between spaces. HERE marks the
// offset, a semicolon the start of a statement, and a lone quote anything quoted.
func outline(text string, at int) string {
	const before, after = 12, 3
	words, l := []string{";"}, lexer{text: text}
	t := l.next()
	for ; t.kind != tokenEnd && t.start < at; t = l.next() {
		words = append(words[max(0, len(words)-before):], outlineWord(t))
	}
	words = append(words, "HERE")
	for range after {
		words, t = append(words, outlineWord(t)), l.next()
	}
	return " " + strings.Join(words, " ") + " "
}

func outlineWord(t token) string {
	if t.kind == tokenQuoted || t.kind == tokenOpen {
		return "'"
	}
	return strings.ToLower(t.text)
}
