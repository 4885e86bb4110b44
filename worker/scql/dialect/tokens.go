package dialect

import (
	"regexp"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
)

// maxDepth bounds the nesting of parentheses and CASE.
const maxDepth = 200

type kind uint8

const (
	word     kind = iota // a keyword or a bare name, in lower case
	name                 // a quoted or dotted name, as PostgreSQL spells it
	literal              // a string or a number
	mark                 // an operator or punctuation
	group                // what lies between parentheses
	call                 // a word and a group
	choice               // what lies between CASE and END
	windowed             // a call, OVER and a group
)

// An item is a token, or a bracketed run of them.
type item struct {
	kind  kind
	text  string
	inner []item
}

func (i item) is(text string) bool { return (i.kind == word || i.kind == mark) && i.text == text }

const (
	bare   = `[\pL_][\pL\pN_$]*`
	quoted = "`(?:[^`]|``)+`" + `|"(?:[^"]|"")+"`
	part   = `(?:` + bare + `|` + quoted + `)`
)

// tokenPattern has a group for names, one for literals and one for marks.
const tokenPattern = `^\s*(?:(` + part + `(?:\.` + part + `)*)` +
	`|('(?:[^']|'')*'|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)` +
	`|(<=>|<=|>=|<>|!=|//|::|\|\||&&|[-+*/%<>=!(),;.]))`

type scanner struct {
	rest        string
	token, part *regexp.Regexp
}

func scan(sql string) ([]item, error) {
	s := scanner{rest: strings.TrimSpace(sql), token: regexp.MustCompile(tokenPattern), part: regexp.MustCompile(part)}
	return s.until("", 0)
}

// until reads items up to the one that closes a bracket, or for "" to the end.
func (s *scanner) until(closer string, depth int) (items []item, err error) {
	if depth > maxDepth {
		return nil, sqlerr.New(sqlerr.StatementTooComplex, "the query nests more than %d deep", maxDepth)
	}
	for s.rest != "" {
		next, err := s.next()
		switch {
		case err != nil:
		case next.is(closer):
			return items, nil
		case next.is("case"):
			next.kind = choice
			next.inner, err = s.until("end", depth+1)
		case next.is("("):
			next.kind = group
			next.inner, err = s.until(")", depth+1)
			if last := len(items) - 1; last >= 0 && items[last].kind == word && !isKeyword(items[last].text) {
				next.kind, next.text, items = call, items[last].text, items[:last]
			} else if last >= 1 && items[last].is("over") && items[last-1].kind == call {
				next, items = item{kind: windowed, inner: []item{items[last-1], items[last], next}}, items[:last-1]
			}
		}
		if err != nil {
			return nil, err
		}
		items = append(items, next)
	}
	if closer != "" {
		return nil, sqlerr.New(sqlerr.SyntaxError, "the query lacks a %q", closer)
	}
	return items, nil
}

func (s *scanner) next() (item, error) {
	match := s.token.FindStringSubmatch(s.rest)
	if match == nil {
		return item{}, sqlerr.New(sqlerr.SyntaxError, "syntax error at %.20q", strings.TrimSpace(s.rest))
	}
	s.rest = s.rest[len(match[0]):]
	switch text := strings.ToLower(match[1]); {
	case match[2] != "":
		return item{kind: literal, text: match[2]}, nil
	case match[3] != "":
		return item{kind: mark, text: match[3]}, nil
	case strings.ContainsAny(text, ".`\""):
		return item{kind: name, text: s.part.ReplaceAllStringFunc(text, quote)}, nil
	default:
		return item{kind: word, text: text}, nil
	}
}

// quote spells one part of a name so that no keyword of PostgreSQL's can be mistaken for it.
func quote(part string) string {
	switch part[0] {
	case '"':
		return part
	case '`':
		part = strings.ReplaceAll(part[1:len(part)-1], "``", "`")
	}
	return sqltext.Name(part)
}

// isKeyword reports whether a word may stand before a parenthesis without being a function.
func isKeyword(text string) bool {
	const keywords = " select distinct all from join on where by having union and or not xor in as div mod like " +
		"between when then else over exists interval limit using is "
	return strings.Contains(keywords, " "+text+" ")
}

// split cuts items at each separator.
func split(items []item, separator string) (parts [][]item) {
	start := 0
	for i, it := range items {
		if it.is(separator) {
			parts, start = append(parts, items[start:i]), i+1
		}
	}
	if len(items) > 0 {
		parts = append(parts, items[start:])
	}
	return parts
}
