package views

import (
	"fmt"

	"github.com/querndb/quern/internal/plan"
)

func version(file plan.File) string { return fmt.Sprintf("%d %s", file.Size, file.Version) }

func versionsOf(sources []*plan.Table) fileVersions {
	versions := make(fileVersions, len(sources))
	for i, source := range sources {
		versions[i] = make(map[string]string, len(source.Files))
		for _, file := range source.Files {
			versions[i][file.Path] = version(file)
		}
	}
	return versions
}

func (v fileVersions) of(source int) map[string]string {
	if source >= len(v) {
		return nil
	}
	return v[source]
}

// newFiles returns a table of the files of source that have not been consumed, or nil if
// there is none, and whether one that has been is changed or gone.
func newFiles(source *plan.Table, consumed map[string]string) (added *plan.Table, replaced bool) {
	table, remaining := *source, map[string]bool{}
	table.Files = nil
	for _, file := range source.Files {
		if consumed[file.Path] == version(file) {
			remaining[file.Path] = true
		} else {
			table.Files = append(table.Files, file)
		}
	}
	if replaced = len(remaining) < len(consumed); len(table.Files) == 0 {
		return nil, replaced
	}
	table.Rows *= float64(len(table.Files)) / float64(len(source.Files))
	return &table, replaced
}
