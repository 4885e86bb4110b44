package views

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/cover"
)

// An Offer says that a view can answer queries of some tables. Its JSON is a stored format.
type Offer struct {
	Table plan.TableID `json:"table"`
	// Sources are those of the cover.View that describes the rows.
	Sources []string `json:"sources"`

	name   string
	covers *cover.View
}

// offers are named by a view's first source, so that a query meets only those that concern
// its tables. They are not exported, as the offsets of a restored view mean nothing.
var offers = catalog.LocalKind[Offer]("view offer")

// offerName has a digest of the definition that made the rows. That may no longer be what the
// view's text means: a plain view may have been replaced, or a file rewritten.
func offerName(r Record, covers *cover.View) string {
	if covers == nil {
		return ""
	}
	return covers.Sources[0] + "/" + key(r.Table) + "/" + covers.Digest
}

// putOffer makes the offer that r names, in the place of an older one.
func putOffer(d *catalog.Draft, r Record, covers *cover.View, old string) error {
	if old != r.Offer && old != "" {
		if err := offers.Delete(d, old); err != nil {
			return err
		}
	}
	if _, made := offers.Get(d.State, r.Offer); made || covers == nil {
		return nil
	}
	offers.Put(d, r.Offer, Offer{Table: r.Table, Sources: covers.Sources})
	return d.Tie(offers.Ref(r.Offer), catalog.Ties{Needs: []catalog.Dependency{{On: r.ref(), Bond: catalog.Follow}}})
}

// Offers returns those of the views that read nothing but some tables, and one another.
func (m *Manager) Offers(ctx context.Context, tables []*plan.Table, zone string) (found []Offer) {
	state, available := m.state(), map[string]bool{}
	var sources []string
	add := func(source string) {
		if !available[source] {
			available[source], sources = true, append(sources, source)
		}
	}
	for _, table := range tables {
		if table.Native != nil || hasOffers(state, cover.FilesPrefix) {
			add(cover.Source(table))
		}
	}
	var waiting []Offer
	for len(sources) > 0 {
		for _, source := range sources {
			for name, offer := range offers.Within(state, source+"/") {
				offer.name = name
				waiting = append(waiting, offer)
			}
		}
		sources = nil
		waiting = slices.DeleteFunc(waiting, func(offer Offer) bool {
			if slices.ContainsFunc(offer.Sources, func(source string) bool { return !available[source] }) {
				return false
			}
			r, _ := RecordOf(state, offer.Table)
			if offer.covers = m.describe(ctx, r); offer.covers != nil && (!offer.covers.Zoned || r.Zone == zone) {
				found = append(found, offer)
				add(cover.NativeSource(offer.Table))
			}
			return true
		})
	}
	return found
}

func hasOffers(state *catalog.State, prefix string) bool {
	for range offers.Within(state, prefix) {
		return true
	}
	return false
}

// A description is what a view's definition was found to be, when it had some offer.
type description struct {
	offer string
	at    time.Time
	// covers is nil if the definition was not the one that the offer was made for.
	covers *cover.View
}

// describe returns what the rows of a view are, or nil if that is not known.
func (m *Manager) describe(ctx context.Context, r Record) *cover.View {
	last := m.track(r, nil).described
	if last.offer == r.Offer && (last.covers != nil || time.Since(last.at) < pollInterval) {
		return last.covers
	}
	found := description{offer: r.Offer, at: time.Now()}
	if view := m.state().Definition(r.Table); view != nil {
		// A view that cannot be bound is of no use to a query, and its next epoch tells why.
		if query, _, env, err := m.bindQuery(ctx, view, r); err == nil {
			found.covers = cover.Describe(query.Plan, env)
		}
	}
	if offerName(r, found.covers) != r.Offer {
		found.covers = nil
	}
	if ctx.Err() == nil {
		m.track(r, func(t *tracker) { t.described = found })
	}
	return found.covers
}

// A Use is a view that is good enough for a query.
type Use struct {
	cover.Candidate
	// Lag, if not 0, is at least the age of the oldest commit that it lacks.
	Lag time.Duration
}

// String returns the line of EXPLAIN.
func (u Use) String() string {
	if u.Lag == 0 {
		return fmt.Sprintf("Uses materialized view %s, which is current", u.Table.Name)
	}
	return fmt.Sprintf("Uses materialized view %s, which is up to %.3f s behind", u.Table.Name, u.Lag.Seconds())
}

// Accept returns the use of an offer by a query that reads the commit of state, if the view is
// then no more than staleness behind.
func (m *Manager) Accept(state *catalog.State, offer Offer, staleness time.Duration) (u Use, ok bool) {
	r, _ := RecordOf(state, offer.Table)
	if !r.Populated() || r.Offer != offer.name {
		return u, false
	}
	if r.lastChange(state) != 0 {
		if staleness == 0 || lacksViewCommit(state, r) {
			return u, false
		}
		since := r.Complete
		if changes, known := m.changes(r); known && len(changes) > 0 {
			since = slices.MinFunc(changes, func(a, b ledger.Change) int { return a.Time.Compare(b.Time) }).Time
		}
		if u.Lag = max(time.Since(since), 1); u.Lag > staleness {
			return u, false
		}
	}
	u.View, u.Table = offer.covers, state.Table(r.Table).Plan()
	u.Table.Rows = float64(state.Usage(r.Table).Rows)
	return u, true
}

// lacksViewCommit reports whether a view is behind one that it reads. A recent commit to that
// may hold changes of any age.
func lacksViewCommit(state *catalog.State, r Record) bool {
	return slices.ContainsFunc(r.sources(), func(source plan.TableID) bool {
		_, isView := RecordOf(state, source)
		return isView && state.Usage(source).Changed > r.Offsets[source]
	})
}

func (p Progress) lacksNothing(state *catalog.State) bool {
	for source, offset := range p.Offsets {
		if state.Usage(source).Changed > offset {
			return false
		}
	}
	return true
}
