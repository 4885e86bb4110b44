package planner

import (
	"regexp"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
)

const namePart = `\s*("(?:[^"]|"")+"|[^\s."]+)\s*`

var writtenName = regexp.MustCompile(`^(?:` + namePart + `\.)?` + namePart + `$`)

// ParseName reads the name of a relation from a string, as a cast to regclass does: it may
// have a schema, and a part that is not in double quotes is folded to lower case.
func ParseName(text string) (Name, error) {
	parts := writtenName.FindStringSubmatch(text)
	if parts == nil {
		return Name{}, sqlerr.New(sqlerr.InvalidName, "invalid name syntax: %q", text)
	}
	return Name{Schema: unquote(parts[1]), Name: unquote(parts[2])}, nil
}

var (
	listedName = regexp.MustCompile(`^\s*("(?:[^"]|"")*"|[^\s,"]+)\s*(,|$)`)
	plainName  = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

// ParseNames reads a list such as the search path. Each name is as in ParseName, and an empty
// one is left out.
func ParseNames(text string) (names []string, ok bool) {
	for more := strings.TrimSpace(text) != ""; more; {
		parts := listedName.FindStringSubmatch(text)
		if parts == nil {
			return nil, false
		}
		if name := unquote(parts[1]); name != "" {
			names = append(names, name)
		}
		text, more = text[len(parts[0]):], parts[2] != ""
	}
	return names, true
}

// FormatNames undoes ParseNames, with no more quotes than that needs.
func FormatNames(names ...string) string {
	written := slices.Clone(names)
	for i, name := range names {
		if !plainName.MatchString(name) {
			written[i] = sqltext.Name(name)
		}
	}
	return strings.Join(written, ", ")
}

func unquote(part string) string {
	if strings.HasPrefix(part, `"`) {
		return strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, part)
}
