package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/types"
)

// systemTables are the tables of the system schema, as a session sees them.
func (c *Coordinator) systemTables(s *settings, viewer history.Viewer, user string) map[string]catalog.Computed {
	return map[string]catalog.Computed{
		"settings": {Fields: settingFields, Rows: func(context.Context) ([][]types.Value, error) {
			_, rows, err := s.relation("")
			return rows, err
		}},

		"pipes":        c.pipes.PipesTable(user),
		"pipe_plugins": c.pipes.PluginsTable(),
		"pipe_inlets":  c.pipes.InletsTable(user),

		"procedures": c.proceduresTable(),
		"workers":    c.workersTable(),
		"regions":    c.regionsTable(),
		"containers": c.containersTable(),
		"queries":    c.queriesTable(viewer),
		"triggers":   c.catalog.TriggersTable(user, c.homes.worker),
		"quotas":     c.quotas.Table(user, c.members.quotaUse),
		"operators":  c.operatorsTable(viewer),

		"retention":          c.sweeper.Table(user),
		"continuous_queries": c.continuous.Table(user),
		"materialized_views": c.views.Table(user),
	}
}
