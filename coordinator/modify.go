package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/planner"
)

// A pending change has what a statement has taken and staged so far.
type pending struct {
	c      *Coordinator
	lock   *ledger.Lock
	hold   *ledger.Hold
	edit   catalog.Edit
	writes []*ledger.Write
}

func (p *pending) publish(ctx context.Context) error {
	defer p.discard()
	_, err := p.c.Commit(ctx, p.edit, p.writes...)
	return err
}

func (p *pending) discard() {
	for _, w := range p.writes {
		p.c.ledger.Rollback(w)
	}
	p.lock.Release()
	p.hold.Release()
}

// change runs a statement that changes the catalog or native tables, as its session's write.
func (s *Statement) change(ctx context.Context, prepare func(*pending) (tag string, err error)) (tag string, err error) {
	return s.session.write(ctx, func() (w write, err error) {
		p := &pending{c: s.session.c}
		defer func() {
			if w.publish == nil {
				p.discard()
			}
		}()
		if tag, err = prepare(p); err != nil {
			return write{}, err
		}
		return write{tag: tag, publish: p.publish, discard: p.discard, lock: p.lock}, nil
	})
}

// lock takes the locks of tables, within lock_timeout.
func (s *Statement) lock(ctx context.Context, p *pending, tables []plan.TableID) (err error) {
	if len(tables) == 0 {
		return nil
	}
	span := telemetry.StartStep(ctx, "lock")
	defer func() { span.End(err) }()
	if limit := s.query.settings.client.lockTimeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout").
			WithHint("lock_timeout is %s.", formatDuration(limit)))
		defer cancel()
	}
	p.lock, err = s.session.c.ledger.Acquire(ctx, tables...)
	return err
}

func (s *Statement) modify(ctx context.Context, p *pending, command *planner.Modify) (tag string, err error) {
	if err := s.session.c.checkRoom(command.Op); err != nil {
		return "", err
	}
	if err := s.lock(ctx, p, command.Locks()); err != nil {
		return "", err
	}
	w, err := s.query.stage(ctx, command.Plan)
	if err != nil {
		return "", err
	}
	p.writes = append(p.writes, w)
	inserted, deleted := w.RowsOf(command.Op.Table.Native.ID) // its triggers may write others
	s.query.record.rows.Store(max(inserted, deleted))
	return command.Tag(inserted, deleted), nil
}

// define checks a change to the catalog, and locks the tables whose rows it takes away.
func (s *Statement) define(ctx context.Context, p *pending, command planner.Command) (*catalog.Change, error) {
	c := s.session.c
	change, err := c.catalog.Check(ctx, s.session.user, command, s.query.settings.schemas)
	if err != nil {
		return nil, err
	}
	if table := change.Table; table != nil {
		if table.Regions, err = c.Regions(ctx, table.Schema); err != nil {
			return nil, err
		}
	}
	p.edit = change.Edit
	return change, s.lock(ctx, p, change.Locks)
}

func (s *Statement) createTableAs(ctx context.Context, p *pending, command *planner.CreateTableAs) (tag string, err error) {
	change, err := s.define(ctx, p, command.Create)
	if err != nil || change.Table == nil || command.NoData {
		return "CREATE TABLE AS", err
	}
	p.edit = func(d *catalog.Draft) error {
		if err := change.Edit(d); err != nil || d.Table(change.Table.ID) != nil {
			return err
		}
		return sqlerr.New(sqlerr.SerializationFailure, "relation %q was created by another statement while this one ran", change.Table.Name)
	}
	s.query.created = change.Table
	return s.modify(ctx, p, command.Fill(change.Table.Plan()))
}
