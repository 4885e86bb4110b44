package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// epochSettings are those that the epochs of a statement take from its session. None changes a result.
var epochSettings = []string{"join_distribution", "debug.batch_rows", "debug.block_bytes", "debug.force_spill", "debug.zero_hashes"}

func (s *Statement) viewCaller() (caller views.Caller, err error) {
	caller = views.Caller{User: s.session.user, Path: s.query.settings.schemas, Settings: map[string]string{}}
	for _, name := range epochSettings {
		if caller.Settings[name], err = s.query.settings.show(name); err != nil {
			return caller, err
		}
	}
	caller.Zone, err = s.query.settings.show("timezone")
	return caller, err
}

// changeView runs CREATE or ALTER of a materialized view, as its session's write.
func (s *Statement) changeView(ctx context.Context, p *pending, command planner.Command) (tag string, err error) {
	caller, err := s.viewCaller()
	if err != nil {
		return "", err
	}
	var change views.Change
	switch command := command.(type) {
	case *planner.CreateMaterialized:
		tag = "CREATE MATERIALIZED VIEW"
		change, err = s.session.c.views.Create(ctx, caller, command)
	case *planner.SetViewOptions:
		tag = "ALTER MATERIALIZED VIEW"
		change, err = s.session.c.views.Alter(ctx, caller, command)
	}
	if p.edit, p.hold = change.Edit, change.Hold; change.Write != nil {
		p.writes = append(p.writes, change.Write)
	}
	return tag, err
}

// refresh takes effect at once, as CALL does, even in a transaction.
func (s *Statement) refresh(ctx context.Context, command *planner.Refresh) error {
	if err := s.session.checkWritable(); err != nil {
		return err
	}
	if s.session.holdsWrite() {
		return sqlerr.New(sqlerr.ActiveTransaction, "REFRESH cannot follow a write in one transaction, as it would not see it").WithHint("COMMIT or ROLLBACK first.")
	}
	caller, err := s.viewCaller()
	if err != nil {
		return err
	}
	return s.session.c.views.Refresh(ctx, caller, command)
}

// MaterializedViews describes those that a role may read.
func (c *Coordinator) MaterializedViews(role string) []views.Summary { return c.views.Summaries(role) }
