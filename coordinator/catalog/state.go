package catalog

import (
	"cmp"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/bind"
)

// treeDegree keeps the nodes that a change must copy small.
const treeDegree = 8

// A State is the whole catalog at one moment: definitions, roles, records and commits.
// It is immutable, and so is all that is read from it. A lookup takes logarithmic time.
type State struct {
	entries *btree.BTreeG[entry]
	// links index the entries' Ties. They are not stored.
	links    *btree.BTreeG[link]
	replaced chan struct{}
	meaning  uint64
	cloning  sync.Mutex // a tree's Clone writes to it, though only where no reader looks
}

// An entry is one thing in the catalog.
type entry struct {
	Ref
	ties *Ties // nil if it has none
	// value is of its kind's type, or a json.RawMessage if the program has no such kind.
	value any
}

// A link says that by is owned by, or depends on, on.
type link struct{ on, by Ref }

func compareRefs(a, b Ref) int {
	if a.Kind != b.Kind {
		return strings.Compare(a.Kind, b.Kind)
	}
	return strings.Compare(a.Name, b.Name)
}

// counters are the catalog's own numbers.
type counters struct {
	Identity
	Commit plan.Commit `json:"commit"`
	// Table, Schema and Type are the last ids that were given out.
	Table  plan.TableID `json:"table"`
	Schema int64        `json:"schema"`
	Type   int32        `json:"type,omitempty"`
}

// The kinds that have one entry each, named "".
var (
	countersEntry = Kind[counters]("counters")
	policyEntry   = Kind[*access.Policy]("policy")
)

func emptyState() *State {
	return &State{
		entries: btree.NewG(treeDegree, func(a, b entry) bool { return compareRefs(a.Ref, b.Ref) < 0 }),
		links: btree.NewG(treeDegree, func(a, b link) bool {
			return cmp.Or(compareRefs(a.on, b.on), compareRefs(a.by, b.by)) < 0
		}),
		replaced: make(chan struct{}),
	}
}

// firstDraft returns a new catalog, in which all may use the default schema.
func firstDraft() *Draft {
	d := emptyState().draft()
	policyEntry.Put(d, "", access.NewPolicy())
	schemas.Put(d, bind.DefaultSchema, schema{})
	d.setGrants(access.Object{Schema: bind.DefaultSchema}, access.Grants{{Grantee: access.Public, Privilege: access.Usage}})
	return d
}

// Replaced is closed once the catalog has a newer state. A background loop reads
// Catalog.State, does its work, and waits for this.
func (s *State) Replaced() <-chan struct{} { return s.replaced }

// Meaning differs between two states of one run of a catalog if a query's text may be bound
// differently in them, files and row counts aside.
func (s *State) Meaning() uint64 { return s.meaning }

// touch notes that an entry has changed.
func (d *Draft) touch(ref Ref) {
	d.dirty[ref] = struct{}{}
	switch ref.Kind {
	case policyEntry.kind, schemas.kind, relations.kind, tables.kind, grants.kind, functions.kind, callers.kind:
		d.meaning++
	}
}

// Commit returns the newest commit, or 0.
func (s *State) Commit() plan.Commit { return s.counters().Commit }

// Identity is zero until Catalog.Start has first been called on the data directory.
func (s *State) Identity() Identity { return s.counters().Identity }

// Policy returns the roles.
func (s *State) Policy() *access.Policy {
	policy, _ := policyEntry.Get(s, "")
	return policy
}

func (s *State) counters() counters {
	numbers, _ := countersEntry.Get(s, "")
	return numbers
}

func (s *State) get(ref Ref) (entry, bool) { return s.entries.Get(entry{Ref: ref}) }

// from yields the entries of a kind in order, starting at a name.
func (s *State) from(first Ref) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		s.entries.AscendGreaterOrEqual(entry{Ref: first}, func(e entry) bool { return e.Kind == first.Kind && yield(e) })
	}
}

// tiedTo returns what is owned by ref, or depends on it directly.
func (s *State) tiedTo(ref Ref) (tied []Ref) {
	s.links.AscendGreaterOrEqual(link{on: ref}, func(l link) bool {
		if l.on == ref {
			tied = append(tied, l.by)
		}
		return l.on == ref
	})
	return tied
}

// A Draft is the catalog in the middle of an edit. Its State shows the changes so far,
// so an edit must not make one while it ranges over that State, nor keep it.
type Draft struct {
	*State
	dirty map[Ref]struct{}
	// cleared are the tables that lose their rows in this commit.
	cleared []*Table
	// gone are the relations that it has dropped, and held is for their removals.
	gone []Ref
	held time.Time
}

func (s *State) draft() *Draft {
	s.cloning.Lock()
	defer s.cloning.Unlock()
	next := &State{entries: s.entries.Clone(), links: s.links.Clone(), meaning: s.meaning, replaced: make(chan struct{})}
	return &Draft{State: next, dirty: make(map[Ref]struct{})}
}

// set adds or replaces an entry.
func (d *Draft) set(e entry) {
	d.touch(e.Ref)
	if old, _ := d.entries.ReplaceOrInsert(e); old.ties != e.ties {
		d.unlink(old)
		for _, on := range e.ties.targets() {
			d.links.ReplaceOrInsert(link{on, e.Ref})
		}
	}
}

// remove deletes an entry, whatever depends on it.
func (d *Draft) remove(ref Ref) {
	if old, existed := d.entries.Delete(entry{Ref: ref}); existed {
		d.touch(ref)
		d.unlink(old)
	}
}

func (d *Draft) unlink(e entry) {
	for _, on := range e.ties.targets() {
		d.links.Delete(link{on, e.Ref})
	}
}

func (d *Draft) count(change func(*counters)) counters {
	numbers := d.counters()
	change(&numbers)
	countersEntry.Put(d, "", numbers)
	return numbers
}
