// Package sqltext spells names and strings so that they stay what they are in SQL.
package sqltext

import "strings"

// Name puts each part of a name in double quotes, and joins them with dots.
func Name(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// Literal puts text in single quotes. A backslash is left as it is, since
// standard_conforming_strings is always on.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
