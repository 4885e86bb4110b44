// Package seriespath reads, writes and matches IoTDB's paths, in which
// root.schema.table.column names a series. It is not a supported API.
package seriespath

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// MaxBytes bounds the text of one pattern.
	MaxBytes = 1024

	root = "root"
)

// A Pattern is the levels of a path below root. The zero value is root itself.
type Pattern struct{ levels []level }

// A level matches one name, or if it is deep, one or more of any.
type level struct {
	// parts are the text between its stars.
	parts []string
	deep  bool
}

var anyName = level{parts: []string{"", ""}}

func (l level) isLiteral() bool { return len(l.parts) == 1 }

func (l level) matches(name string) bool {
	if l.isLiteral() {
		return name == l.parts[0]
	}
	name, ok := strings.CutPrefix(name, l.parts[0])
	for i := 1; ok && i < len(l.parts)-1; i++ {
		_, name, ok = strings.Cut(name, l.parts[i])
	}
	return ok && strings.HasSuffix(name, l.parts[len(l.parts)-1])
}

// Parse reads one pattern. A star in a bare name matches any part of one level, and a level
// of two stars matches one or more levels. In backquotes all is literal, and two are one.
func Parse(text string) (Pattern, error) {
	p, rest, err := parseFirst(text)
	if err == nil && rest != "" {
		err = illegal(text, "it is more than one path")
	}
	return p, err
}

// parseFirst stops at a comma, with which rest starts.
func parseFirst(text string) (p Pattern, rest string, err error) {
	rest, ok := strings.CutPrefix(text, root)
	if !ok || rest != "" && rest[0] != '.' && rest[0] != ',' {
		return p, "", illegal(text, "it must start with root")
	}
	for rest != "" && rest[0] == '.' {
		next, after, why := parseLevel(rest[1:])
		switch {
		case why != "":
			return p, "", illegal(text, why)
		case len(text)-len(after) > MaxBytes:
			return p, "", illegal(text, "it is too long")
		}
		p.levels, rest = append(p.levels, next), after
	}
	if rest != "" && rest[0] != ',' {
		return p, "", illegal(text, "a name with anything but letters, digits and underscores must be in backquotes as a whole")
	}
	return p, rest, nil
}

func parseLevel(text string) (l level, rest, why string) {
	if !strings.HasPrefix(text, "`") {
		rest = strings.TrimLeftFunc(text, func(r rune) bool { return r == '*' || isBare(r) })
		switch name := text[:len(text)-len(rest)]; {
		case name == "" && (rest == "" || rest[0] == '.' || rest[0] == ','):
			why = "it has an empty level"
		case name == "**":
			l.deep = true
		case strings.Contains(name, "**"):
			why = "** must be a whole level"
		case isNumber(name):
			why = "a name that is a number must be in backquotes"
		default:
			l.parts = strings.Split(name, "*")
		}
		return l, rest, why
	}
	for end := 1; end < len(text); end++ {
		if strings.HasPrefix(text[end:], "``") {
			end++
		} else if text[end] == '`' {
			name := strings.ReplaceAll(text[1:end], "``", "`")
			if name == "" || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
				why = "a name in backquotes is empty, or is not text"
			}
			return level{parts: []string{name}}, text[end+1:], why
		}
	}
	return l, "", "a backquote is not closed"
}

func isBare(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func isNumber(name string) bool { return name != "" && strings.Trim(name, "0123456789") == "" }

func illegal(text, why string) error {
	return sqlerr.New(sqlerr.InvalidName, "%.200q is not a legal path: %s", text, why).WithHint("A series is root.schema.table.column.")
}

// Format returns the path of some names, with backquotes where they are needed.
func Format(names ...string) string {
	var path strings.Builder
	path.WriteString(root)
	for _, name := range names {
		if name == "" || isNumber(name) || strings.TrimLeftFunc(name, isBare) != "" {
			name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		path.WriteByte('.')
		path.WriteString(name)
	}
	return path.String()
}

// Names returns the levels of a path, or false if it has a wildcard.
func (p Pattern) Names() (names []string, ok bool) {
	for _, l := range p.levels {
		if !l.isLiteral() {
			return nil, false
		}
		names = append(names, l.parts[0])
	}
	return names, true
}

// Match reports whether p matches the path of some names.
func (p Pattern) Match(names ...string) bool {
	return slices.ContainsFunc(expand(p.levels, len(names)), func(way []level) bool {
		return slices.EqualFunc(way, names, level.matches)
	})
}

// expand returns the ways in which levels can stand for so many, none of them deep.
func expand(levels []level, depth int) (ways [][]level) {
	switch {
	case len(levels) > depth || len(levels) == 0 && depth > 0:
		return nil
	case depth == 0:
		return [][]level{nil}
	}
	first, tails := levels[0], expand(levels[1:], depth-1)
	if first.deep {
		first, tails = anyName, append(tails, expand(levels, depth-1)...)
	}
	for _, tail := range tails {
		ways = append(ways, append([]level{first}, tail...))
	}
	return ways
}
