package format

import "strings"

// MaxColumns is the most columns in a file, and in a table of files.
const MaxColumns = 10_000

// A Union matches the columns of many files by name. A name matches one that
// differs in letter case only if there is no better. The zero value is empty.
type Union struct {
	// Names are the table's columns, as the first file to have each spells it.
	Names []string

	exact, folded map[string]int
}

// Add takes one file's distinct names, and returns each one's index in Names.
func (u *Union) Add(names []string) []int {
	if u.exact == nil {
		u.exact, u.folded = make(map[string]int, len(names)), make(map[string]int, len(names))
	}
	indexes, taken := make([]int, len(names)), make([]bool, len(u.Names))
	for i, name := range names {
		indexes[i] = -1
		if at, ok := u.exact[name]; ok {
			indexes[i], taken[at] = at, true
		}
	}
	for i, name := range names {
		if indexes[i] >= 0 {
			continue
		}
		lower := strings.ToLower(name)
		if at, ok := u.folded[lower]; ok && !taken[at] {
			indexes[i], taken[at] = at, true
			continue
		}
		indexes[i], u.exact[name], u.folded[lower] = len(u.Names), len(u.Names), len(u.Names)
		u.Names, taken = append(u.Names, name), append(taken, true)
	}
	return indexes
}
