package catalog

import (
	"context"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
)

// Loaded returns the table of files that a COPY FROM reads.
func (s *Snapshot) Loaded(ctx context.Context, path string, format plan.Format, options map[string]string, fields []plan.LoadedField) (*plan.Table, error) {
	if err := CheckFiles(s.user, access.ReadFiles); err != nil {
		return nil, err
	}
	return s.catalog.store.Loaded(ctx, path, format, options, fields)
}
