package schemas

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/step"
)

// IdleLimit is how long a drop waits for its client's next step.
const IdleLimit = 5 * time.Minute

// settle publishes a schema, which puts what was dropped on its black list, and then takes
// the other steps of those drops: the workers forget the series, the data regions delete
// their values, and they leave the list. Each can be repeated, as it is after a crash.
func (m *Manager) settle(ctx context.Context, schema string) error {
	published, err := m.publish(ctx, schema, false)
	if err != nil || published.region == 0 {
		return err
	}
	var keys, paths []string
	for key, removal := range published.state.Removals(schema) {
		if removal.Held.IsZero() {
			keys, paths = append(keys, key), append(paths, seriespath.Format(schema, removal.Name))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	step.Reach("drop.listed")
	if len(paths) > seriespath.MaxPatterns {
		paths = []string{seriespath.Format(schema) + ".*"}
	}
	if err := m.host.ForgetSeries(ctx, paths); err != nil {
		return err
	}
	step.Reach("drop.forgotten")
	for _, region := range m.host.DataRegions(schema) {
		if _, err := m.host.Survey(ctx, region, ledger.AllTables); err != nil { // it awaits the verdicts
			return err
		}
	}
	step.Reach("drop.deleted")
	if _, err := m.host.Catalog().Commit(ctx, func(d *catalog.Draft) error {
		for _, key := range keys {
			d.ForgetRemoval(schema, key)
		}
		return nil
	}); err != nil {
		return err
	}
	step.Reach("drop.finished")
	_, err = m.publish(ctx, schema, false)
	return err
}

// EndAbandoned settles the drops whose clients have taken no step since a time: one that has
// only barred is rolled back, and one that has deleted values is finished.
func (m *Manager) EndAbandoned(ctx context.Context, since time.Time) {
	if !m.host.Catalog().State().HasAbandonedDrops(since) {
		return
	}
	_, err := m.host.Catalog().Commit(ctx, func(d *catalog.Draft) error {
		d.EndAbandonedDrops(since)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		m.log.Warn("could not end the drops that were abandoned", "cause", err)
	}
}
