package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Write is one attempt at changing tables. It must end in Commit or Rollback, since
// the floor cannot pass it until then.
type Write struct {
	ID plan.StatementID
	// Effects are what it has staged. The caller sets them before Commit.
	Effects []Effect

	regions []plan.RegionID // where it may have staged
}

// An Effect is what a write does to one table in one region.
type Effect struct {
	Table                    plan.TableID
	Region                   plan.RegionID
	Inserted, Deleted, Bytes int64
	// Rewrite says that the table's rows stay as they are.
	Rewrite bool
}

// Regions returns those that must hear of the write's commit, in order.
func (w *Write) Regions() []plan.RegionID {
	regions := make([]plan.RegionID, len(w.Effects))
	for i, effect := range w.Effects {
		regions[i] = effect.Region
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

func statementID(start, sequence uint64) plan.StatementID {
	return plan.StatementID(fmt.Sprintf("%016x-%016x", start, sequence))
}

// ensureStart gives this run a number above that of any statement staged before it.
func (l *Ledger) ensureStart() error {
	l.starting.Lock()
	defer l.starting.Unlock()
	if l.start != 0 { // it is written under both locks
		return nil
	}
	start, err := l.config.Log.NextStart()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.start = start
	return nil
}

// Begin opens a write that may stage in the given regions. It waits while one of them is
// far behind with its verdicts.
func (l *Ledger) Begin(ctx context.Context, regions []plan.RegionID) (*Write, error) {
	if err := l.ensureStart(); err != nil {
		return nil, err
	}
	for _, region := range regions {
		if err := l.awaitRoom(ctx, region); err != nil {
			return nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sequence++
	w := &Write{ID: statementID(l.start, l.sequence), regions: regions}
	l.open = append(l.open, w)
	return w, nil
}

// Rollback has the regions drop what w staged. It does nothing if w is nil or has ended.
func (l *Ledger) Rollback(w *Write) {
	if w == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.doubted, w) {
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

// end lets the floor pass w, and reports whether it was open.
func (l *Ledger) end(w *Write) bool {
	i, open := slices.BinarySearchFunc(l.open, w.ID, func(w *Write, id plan.StatementID) int { return cmp.Compare(w.ID, id) })
	if open {
		l.open = slices.Delete(l.open, i, i+1)
	}
	return open
}

// floor returns an id below which every statement has ended. Those that committed are
// then in the Log.
func (l *Ledger) floor() plan.StatementID {
	if len(l.open) > 0 {
		return l.open[0].ID
	}
	return statementID(l.start, l.sequence+1)
}

// A Receipt describes a commit that the Log has made.
type Receipt struct {
	// Commit is its number, or the last of them if there were several writes. It is 0 if
	// no table's rows changed.
	Commit plan.Commit
	// Cleared are the tables that lost all their earlier rows.
	Cleared []*plan.Native
}

// Commit ends writes by calling record, which commits them to the Log, all or none.
//
// If record fails for its disk, the commit may yet be found there after a crash, so the
// regions keep what was staged until a later commit has taken its place.
func (l *Ledger) Commit(writes []*Write, record func() (Receipt, error)) (receipt Receipt, err error) {
	l.mu.Lock()
	before, superseded := l.config.Log.LastCommit(), slices.Clone(l.doubted)
	l.committing[before]++
	l.mu.Unlock()

	err = sqlerr.New(sqlerr.IOError, "the commit was interrupted") // by a panic
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		switch code := sqlerr.CodeOf(err); {
		case err == nil:
			l.announce(writes, receipt, superseded)
		case code == sqlerr.IOError, code == sqlerr.DiskFull:
			l.doubted = append(l.doubted, writes...)
		default:
			for _, w := range writes {
				l.rollback(w)
			}
		}
		if l.committing[before]--; l.committing[before] == 0 {
			delete(l.committing, before)
		}
		l.committed.send()
	}()
	return record()
}

func (l *Ledger) announce(writes []*Write, receipt Receipt, superseded []*Write) {
	for _, w := range writes {
		l.end(w)
		for _, effect := range w.Effects {
			l.courier(effect.Region).expect(w.ID)
		}
	}
	if receipt.Commit == 0 {
		return
	}
	for _, table := range receipt.Cleared {
		for _, region := range table.Regions {
			l.courier(region).expect("")
		}
	}
	for _, w := range superseded {
		l.rollback(w)
	}
	l.doubted = slices.DeleteFunc(l.doubted, func(w *Write) bool { return slices.Contains(superseded, w) })
	l.commits++
	l.noteChanges(writes, receipt)
}

// settled returns the newest commit up to which all have been announced. Those that share
// a sync return from the Log in any order.
func (l *Ledger) settled() plan.Commit {
	settled := l.config.Log.LastCommit()
	for before := range l.committing {
		settled = min(settled, before)
	}
	return settled
}

// AwaitCommit returns a commit later than after, as soon as there is one up to which
// Hold.Changes is complete.
func (l *Ledger) AwaitCommit(ctx context.Context, after plan.Commit) (plan.Commit, error) {
	for {
		l.mu.Lock()
		settled, next := l.settled(), l.committed.next()
		l.mu.Unlock()
		if settled > after {
			return settled, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}
