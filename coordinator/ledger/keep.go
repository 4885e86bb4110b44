package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
)

// A Keep is a durable hold on one table, for a view or a pipe that follows its changes.
// Its JSON is a stored format.
type Keep struct {
	Owner  catalog.Ref  `json:"owner"`
	Table  plan.TableID `json:"table"`
	Commit plan.Commit  `json:"commit"`
	// Behind is when the table was first seen to have changed since Commit, or zero.
	Behind time.Time `json:"behind,omitzero"`
}

// keeps are not exported with the catalog, as a backup has no history.
var keeps = catalog.LocalKind[Keep]("kept history")

func keepPrefix(table plan.TableID) string { return fmt.Sprintf("%016x/", int64(table)) }

func keepKey(owner catalog.Ref, table plan.TableID) string {
	return keepPrefix(table) + owner.Kind + "/" + owner.Name
}

// Keep makes the hold durable with the draft's commit, in the place of what owner kept of
// those tables. It lasts until the owner or the table is dropped, or it is given up: see
// Kept. The hold must not be released before that commit has returned.
func (h *Hold) Keep(d *catalog.Draft, owner catalog.Ref) error {
	for table, at := range h.at {
		key := keepKey(owner, table)
		keeps.Put(d, key, Keep{Owner: owner, Table: table, Commit: at})
		needs := []catalog.Dependency{{On: owner, Bond: catalog.Follow, ByID: true}, {On: catalog.TableRef(table), Bond: catalog.Follow, ByID: true}}
		if err := d.Tie(keeps.Ref(key), catalog.Ties{Needs: needs}); err != nil {
			return err
		}
	}
	return nil
}

// Unkeep lets go of what owner keeps of a table, if anything.
func Unkeep(d *catalog.Draft, owner catalog.Ref, table plan.TableID) error {
	return keeps.Delete(d, keepKey(owner, table))
}

// Kept returns the commit from which owner keeps a table. If it keeps none, as when it fell
// too far behind or was restored from a backup, it has to start again from a snapshot.
func Kept(state *catalog.State, owner catalog.Ref, table plan.TableID) (plan.Commit, bool) {
	k, found := keeps.Get(state, keepKey(owner, table))
	return k.Commit, found
}

// KeepLimits say how far behind a Keep may fall.
type KeepLimits struct {
	// Age is counted from when Expire first finds that the table has changed since.
	Age time.Duration
	// Bytes bounds what small writes have added to a table since, in this run. Regions
	// hold those rows in memory for as long as they are kept.
	Bytes int64
}

// Expire gives up the keeps that are past the limits, and returns them.
func (l *Ledger) Expire(ctx context.Context, limits KeepLimits, now time.Time) (expired []Keep, err error) {
	var behind []Keep
	state := l.state()
	for _, k := range keeps.All(state) {
		switch {
		case state.Usage(k.Table).Changed <= k.Commit:
		case l.inMemorySince(k) > limits.Bytes, !k.Behind.IsZero() && now.Sub(k.Behind) > limits.Age:
			expired = append(expired, k)
		case k.Behind.IsZero():
			behind = append(behind, k)
		}
	}
	if len(expired)+len(behind) == 0 {
		return nil, nil
	}
	_, err = l.config.Catalog.Commit(ctx, func(d *catalog.Draft) error {
		hasMoved := func(k Keep) bool {
			at, found := Kept(d.State, k.Owner, k.Table)
			return !found || at != k.Commit
		}
		for _, k := range slices.DeleteFunc(behind, hasMoved) {
			k.Behind = now
			keeps.Put(d, keepKey(k.Owner, k.Table), k)
		}
		expired = slices.DeleteFunc(expired, hasMoved)
		for _, k := range expired {
			if err := Unkeep(d, k.Owner, k.Table); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return expired, nil
}

func (l *Ledger) inMemorySince(k Keep) (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.tables[k.Table]; h != nil {
		for _, change := range h.changes[h.after(k.Commit):] {
			bytes += change.memory
		}
	}
	return bytes
}
