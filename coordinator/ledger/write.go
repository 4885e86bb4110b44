package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

// A Write is one attempt at changing tables. It must end in Commit or Rollback, since
// the floor cannot pass it until then.
type Write struct {
	ID plan.StatementID
	// Effects are what it has staged. The caller sets them before Commit.
	Effects []Effect
	// Check, if set, may refuse its commit, given the catalog as it is just before.
	Check func(*catalog.State) error

	tables   []*plan.Table
	regions  []plan.RegionID // of those tables
	snapshot plan.Commit
	// sealed says that it has been offered for commit, so that only the ledger may end it.
	sealed bool
}

// An Effect is what a write does to one table in one region. There may be several.
type Effect struct {
	Table                    plan.TableID
	Region                   plan.RegionID
	Inserted, Deleted, Bytes int64
	// Rewrite says that the rows only moved. Bytes is then by how much they grew.
	Rewrite bool
}

// Memory estimates what the effect keeps in the region's memory until it is flushed.
func (e Effect) Memory() int64 {
	if e.Inserted == 0 || e.Rewrite || e.Bytes > cluster.MaxPieceBytes {
		return 0
	}
	return e.Bytes + cluster.PieceOverhead
}

// Rows sums the effects.
func (w *Write) Rows() (inserted, deleted int64) {
	for _, effect := range w.Effects {
		inserted, deleted = inserted+effect.Inserted, deleted+effect.Deleted
	}
	return inserted, deleted
}

// RowsOf is Rows for one table.
func (w *Write) RowsOf(table plan.TableID) (inserted, deleted int64) {
	for _, effect := range w.Effects {
		if effect.Table == table {
			inserted, deleted = inserted+effect.Inserted, deleted+effect.Deleted
		}
	}
	return inserted, deleted
}

func statementID(start, sequence uint64) plan.StatementID {
	return plan.StatementID(fmt.Sprintf("%016x-%016x", start, sequence))
}

// ensureStart gives this run a number above that of any statement staged before it.
func (l *Ledger) ensureStart(ctx context.Context) error {
	identity, err := l.config.Catalog.Start(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = identity.Start
	return nil
}

// Begin opens a write to tables, which has read them as of snapshot if at all. It waits
// while one of their regions is far behind with its verdicts.
func (l *Ledger) Begin(ctx context.Context, snapshot plan.Commit, tables ...*plan.Table) (*Write, error) {
	if err := l.ensureStart(ctx); err != nil {
		return nil, err
	}
	w := &Write{tables: tables, snapshot: snapshot}
	for _, table := range tables {
		w.regions = append(w.regions, table.Native.Regions...)
	}
	slices.Sort(w.regions)
	w.regions = slices.Compact(w.regions)
	for _, region := range w.regions {
		if err := l.awaitRoom(ctx, region); err != nil {
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sequence++
	w.ID = statementID(l.start, l.sequence)
	l.open = append(l.open, w)
	return w, nil
}

// Rollback has the regions drop what w staged. It does nothing if w is nil, has been
// rolled back, or has been given to Commit.
func (l *Ledger) Rollback(w *Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w != nil && !w.sealed {
		l.rollback(w)
	}
}

func (l *Ledger) rollback(w *Write) {
	if l.end(w) {
		for _, region := range w.regions {
			l.courier(region).rollBack(w.ID)
		}
	}
}

func (l *Ledger) find(w *Write) (i int, open bool) {
	return slices.BinarySearchFunc(l.open, w.ID, func(w *Write, id plan.StatementID) int { return cmp.Compare(w.ID, id) })
}

// end lets the floor pass w, and reports whether it was open.
func (l *Ledger) end(w *Write) bool {
	i, open := l.find(w)
	if open {
		l.open = slices.Delete(l.open, i, i+1)
	}
	return open
}

// floor returns an id below which every statement has ended. Those that committed are
// then in the catalog.
func (l *Ledger) floor() plan.StatementID {
	if len(l.open) > 0 {
		return l.open[0].ID
	}
	return statementID(l.start, l.sequence+1)
}

// A Receipt describes a commit.
type Receipt struct {
	// Commit is its number, or the last of them if several writes had effects. If no rows
	// changed, it is just the newest commit.
	Commit plan.Commit
	// Cleared are the tables that lost all their earlier rows, dropped ones too.
	Cleared []*catalog.Table
	// Altered are those whose definitions were made or changed.
	Altered []*catalog.Table
}

// Commit makes edit, which may be nil, and the writes durable and visible, all at once or
// not at all. If it fails, they are rolled back; but after sqlerr.TransactionResolutionUnknown they stay staged,
// and hold back the floor, until the next run finds out what became of them.
//
// A write that deletes or rewrites rows needs their table's lock until Commit returns. It
// fails with 40001 if another has done so to that table since its snapshot.
func (l *Ledger) Commit(ctx context.Context, edit catalog.Edit, writes ...*Write) (receipt Receipt, err error) {
	before, err := l.seal(writes)
	if err != nil {
		return receipt, err
	}
	var entries []catalog.Write
	for _, w := range writes {
		if len(w.Effects) > 0 {
			entries = append(entries, w.entry())
		}
	}
	if receipt.Commit = before; edit != nil || entries != nil {
		step.Reach("commit.staged")
		receipt.Commit, err = l.config.Catalog.Commit(ctx, func(d *catalog.Draft) (err error) {
			if err = checkRows(d.State, writes); err == nil && edit != nil {
				err = edit(d)
			}
			receipt.Cleared, receipt.Altered = d.Cleared(), d.Altered()
			return err
		}, entries...)
		step.Reach("commit.recorded")
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.announce(writes, len(entries), receipt)
	} else if sqlerr.CodeOf(err) != sqlerr.TransactionResolutionUnknown {
		for _, w := range writes {
			l.rollback(w)
		}
	}
	if l.committing[before]--; l.committing[before] == 0 {
		delete(l.committing, before)
	}
	l.committed.send()
	return receipt, err
}

// seal takes writes out of the reach of Rollback, and returns the newest commit.
func (l *Ledger) seal(writes []*Write) (plan.Commit, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range writes {
		if _, open := l.find(w); !open || w.sealed {
			return 0, sqlerr.New(sqlerr.Internal, "statement %s has ended, and cannot be committed", w.ID)
		}
	}
	for _, w := range writes {
		w.sealed = true
	}
	before := l.state().Commit()
	l.committing[before]++
	return before, nil
}

func (w *Write) entry() catalog.Write {
	entry := catalog.Write{Statement: w.ID}
	for _, e := range w.Effects {
		if !slices.Contains(entry.Regions, e.Region) {
			entry.Regions = append(entry.Regions, e.Region)
		}
		isTarget := func(t *plan.Table) bool { return t.Native.ID == e.Table }
		i := slices.IndexFunc(entry.Tables, func(t catalog.TableWrite) bool { return isTarget(t.Table) })
		if i < 0 {
			i = len(entry.Tables)
			entry.Tables = append(entry.Tables, catalog.TableWrite{Table: w.tables[slices.IndexFunc(w.tables, isTarget)], Rewrite: e.Rewrite})
		}
		sum := &entry.Tables[i]
		sum.Inserted, sum.Deleted = sum.Inserted+e.Inserted, sum.Deleted+e.Deleted
		sum.Bytes += e.Bytes - e.Deleted*cluster.DeletionBytes
	}
	return entry
}

// checkRows refuses a rewrite that would bring deleted rows back, and a deletion of rows
// that may have gone or got other ids.
func checkRows(state *catalog.State, writes []*Write) error {
	for _, w := range writes {
		if w.Check != nil {
			if err := w.Check(state); err != nil {
				return err
			}
		}
		for _, e := range w.Effects {
			if !e.Rewrite && e.Deleted == 0 {
				continue
			}
			if usage := state.Usage(e.Table); usage.Deleted > w.snapshot || !e.Rewrite && usage.Rewritten > w.snapshot {
				return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update")
			}
		}
	}
	return nil
}

// announce sets off the delivery of a commit that took some numbers. l.mu is held.
func (l *Ledger) announce(writes []*Write, numbers int, receipt Receipt) {
	for _, w := range writes {
		l.end(w)
		for _, effect := range w.Effects {
			l.courier(effect.Region).expect(w.ID)
		}
	}
	for _, table := range receipt.Cleared {
		for _, region := range table.Regions {
			l.courier(region).expect("")
		}
	}
	if numbers+len(receipt.Cleared) > 0 {
		l.commits++
		l.noteChanges(writes, receipt.Commit-plan.Commit(max(numbers-1, 0)), receipt)
	}
}
