package catalog

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
)

// Inspect lends look an Editor, to resolve a user's names and check rights. What it changes
// is dropped.
func (c *Catalog) Inspect(ctx context.Context, user access.User, path []string, look func(*Editor) error) error {
	edit, err := c.As(ctx, user, path, look)
	if err != nil {
		return err
	}
	return edit(c.State().draft())
}

// Cleared returns the tables that the edit has so far dropped or cleared.
func (d *Draft) Cleared() []*Table { return slices.Clone(d.cleared) }

// Altered returns the native tables that the edit has so far made or redefined.
func (d *Draft) Altered() (altered []*Table) {
	for ref := range d.dirty {
		if table, found := tables.Get(d.State, ref.Name); found && ref.Kind == tables.kind {
			altered = append(altered, table)
		}
	}
	return altered
}

// HasColumn reports whether a column is still there.
func (t *Table) HasColumn(id plan.FieldID) bool { return t.position(id) >= 0 }

// HasDropped reports whether the table once had a column, and no longer does.
func (t *Table) HasDropped(id plan.FieldID) bool {
	return id > 0 && id <= t.LastField && !t.HasColumn(id)
}

// DroppedColumns counts those that the table once had.
func (t *Table) DroppedColumns() int { return int(t.LastField) - len(t.Columns) }
