package pipes

import (
	"crypto/rand"
	"regexp"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// nowhere is the offset of a target that has been given nothing.
const nowhere plan.Commit = -1

// A request is what the user chose of a pipe. Its JSON is a stored format.
type request struct {
	Table   plan.TableID `json:"table"`
	Target  string       `json:"target"`
	History bool         `json:"history,omitempty"`
	Filter  string       `json:"filter,omitempty"`
	Plugin  string       `json:"plugin,omitempty"`
	// Format is "" unless the target is a folder.
	Format plan.Format `json:"format,omitempty"`
}

// A definition is a stored format.
type definition struct {
	request
	// Alias and Columns are the table's name and columns as they were, which the filter uses.
	Alias   string           `json:"alias"`
	Columns []catalog.Column `json:"columns"`
	// Path finds the filter's functions.
	Path    []string     `json:"path,omitempty"`
	Backlog plan.TableID `json:"backlog"`
	// Created is the clock by which the filter reads words such as 'today', at every step.
	Created time.Time `json:"created,omitzero"`
}

// A progress is a stored format. It is in no backup, so a pipe that is restored stands still.
type progress struct {
	// Stream is how the target knows the pipe.
	Stream  string `json:"stream"`
	Running bool   `json:"running,omitempty"`
	// Claimed says that the target has been reached, and so must not be taken from another.
	Claimed bool `json:"claimed,omitempty"`
	// Snapshot says that the target needs all the table's rows before any change.
	Snapshot bool `json:"snapshot,omitempty"`
	// The target has at least the changes up to Delivered. Those after it, up to Saved, are
	// in the backlog, and the table's history is kept from there on.
	Delivered plan.Commit `json:"delivered"`
	Saved     plan.Commit `json:"saved"`
	// Since is no later than the oldest change that is still owed.
	Since time.Time `json:"since"`
}

var (
	definitions = catalog.Kind[definition]("pipe")
	progresses  = catalog.LocalKind[progress]("progress of pipe")
)

// A pipe is a definition, with what the catalog holds around it.
type pipe struct {
	definition
	name, owner string
}

func (p pipe) ref() catalog.Ref { return definitions.Ref(p.name) }

func find(state *catalog.State, name string) (pipe, bool) {
	d, found := definitions.Get(state, name)
	return pipe{d, name, state.Ties(definitions.Ref(name)).Owner}, found
}

// findOwn is find for one who means to manage the pipe.
func findOwn(state *catalog.State, rights access.Rights, name string) (pipe, error) {
	p, found := find(state, name)
	switch {
	case !found:
		return p, sqlerr.New(sqlerr.UndefinedObject, "pipe %.100q does not exist", name)
	case !rights.Has(p.owner):
		return p, access.NotOwner("pipe", name)
	}
	return p, nil
}

var wellNamed = regexp.MustCompile(`^[A-Za-z_][\w-]{0,62}$`)

func checkName(kind, name string) error {
	if !wellNamed.MatchString(name) {
		return sqlerr.New(sqlerr.InvalidName, "%.100q cannot name a %s", name, kind).
			WithHint("Use up to 63 letters, digits, hyphens and underscores, starting with a letter.")
	}
	return nil
}

// begin gives a pipe its first progress, from the newest commit of hold.
func (p pipe) begin(d *catalog.Draft, hold *ledger.Hold, running, snapshot bool) error {
	now := hold.State.Commit()
	progresses.Put(d, p.name, progress{Stream: rand.Text(), Running: running, Snapshot: snapshot, Delivered: now, Saved: now, Since: time.Now()})
	if err := d.Tie(progresses.Ref(p.name), follows(p.ref())); err != nil {
		return err
	}
	if err := emptied(d, p.Backlog); err != nil {
		return err
	}
	return hold.Keep(d, p.ref())
}

func follows(ref catalog.Ref) catalog.Ties {
	return catalog.Ties{Needs: []catalog.Dependency{{On: ref, Bond: catalog.Follow, ByID: true}}}
}

func partOf(ref catalog.Ref) catalog.Ties {
	return catalog.Ties{Needs: []catalog.Dependency{{On: ref, Bond: catalog.PartOf}}}
}

// emptied clears a table unless it has no rows, as that takes a commit's number.
func emptied(d *catalog.Draft, table plan.TableID) error {
	if d.Usage(table).Rows == 0 {
		return nil
	}
	return d.Clear(table)
}

// owes reports whether the target lacks anything.
func (p pipe) owes(state *catalog.State, at progress) bool {
	return at.Snapshot || at.Delivered < at.Saved || state.Usage(p.Table).Changed > at.Saved
}
