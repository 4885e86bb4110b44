package bind

import (
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// suggest hints at what was meant by an unknown name: what other engines call so, or else the
// nearest known name, if any is near.
func suggest(err *sqlerr.Error, what, name string, known []string) *sqlerr.Error {
	if hint := foreignHint(what, name); hint != "" {
		return err.WithHint("%s", hint)
	}
	best, least := "", min(len(name)/2, 3)+1
	for _, candidate := range known {
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least && candidate != name {
			best, least = candidate, d
		}
	}
	switch hint := mistakenHint(what, name); {
	case best == "" && hint != "":
		return err.WithHint("%s", hint)
	case best == "":
		return err
	case best != strings.ToLower(best):
		return err.WithHint("Perhaps you meant the %s %q, which needs its double quotes.", what, best)
	}
	return err.WithHint("Perhaps you meant the %s %q.", what, best)
}

// editDistance counts the bytes to insert, delete, replace or swap to turn a into b.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j], old[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
