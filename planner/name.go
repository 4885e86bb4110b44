package planner

import (
	"regexp"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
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
