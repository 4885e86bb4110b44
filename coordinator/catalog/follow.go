package catalog

import (
	"crypto/rand"
	"iter"
	"slices"
	"time"

	"github.com/querndb/quern/planner"
)

// A Follower keeps copies of some schemas' devices and templates. Its methods are called
// while other commits wait, so they must not block.
type Follower interface {
	// Copies reports whether it may have a copy of a schema. Only there do drops leave removals.
	Copies(schema string) bool
	// Changed is told, in order, of each new state in which something with one of some names
	// differs, before the commit returns. A name may repeat. One with only a Schema is that schema.
	Changed(state *State, names []planner.Name)
}

// Follow sets the catalog's one follower.
func (c *Catalog) Follow(f Follower) { c.follower.Store(&f) }

// A Removal is a device, with only the series that one commit dropped. It is the record of
// the steps that the follower has yet to take. Its JSON is a stored format.
type Removal struct {
	Device
	Owner string `json:"owner"`
	// Held, unless it is zero, is since when it waits for its client's last step.
	Held time.Time `json:"held,omitzero"`
}

var removals = LocalKind[Removal]("removal") // by keyOfName, a separator and something unique

// Removals yields those of a schema, or of one name in it, by a key that has no schema.
func (s *State) Removals(schema string, name ...string) iter.Seq2[string, Removal] {
	prefix := schema + separator
	for _, part := range name {
		prefix += part + separator
	}
	return func(yield func(string, Removal) bool) {
		for key, r := range removals.Within(s, prefix) {
			if !yield(nameOfKey(key).Name, r) {
				return
			}
		}
	}
}

// ForgetRemoval deletes one, by its key from Removals.
func (d *Draft) ForgetRemoval(schema, key string) { d.remove(removals.Ref(schema + separator + key)) }

// noteRemovals records what the draft has dropped since before.
func (d *Draft) noteRemovals(before *State, f Follower) error {
	dropped := map[planner.Name]func(Series) bool{}
	for _, ref := range d.gone {
		dropped[nameOfKey(ref.Name)] = func(Series) bool { return true }
	}
	for _, table := range d.Altered() {
		if old := before.Table(table.ID); old != nil && !old.Hidden && slices.ContainsFunc(old.Columns, func(c Column) bool { return !table.HasColumn(c.ID) }) {
			dropped[old.QualifiedName()] = func(series Series) bool { return !table.HasColumn(series.id) }
		}
	}
	for name, lost := range dropped {
		if !d.HasSchema(name.Schema) || !f.Copies(name.Schema) {
			continue
		}
		device := before.Device(name)
		if device == nil {
			continue
		}
		device.Series = slices.DeleteFunc(device.Series, func(series Series) bool { return !lost(series) })
		key := keyOfName(name) + separator + rand.Text()
		removals.Put(d, key, Removal{Device: *device, Owner: before.Owner(objectOf(name)), Held: d.held})
		if err := d.Tie(removals.Ref(key), Ties{Needs: []Dependency{{On: SchemaRef(name.Schema), Bond: Follow}}}); err != nil {
			return err
		}
	}
	return nil
}

// changedNames returns those that Follower.Changed is told of.
func changedNames(before, after *State, changes changeSet) (names []planner.Name) {
	for ref := range changes {
		switch ref.Kind {
		case schemas.kind, relations.kind, rowTypes.kind, bars.kind:
			names = append(names, nameOfKey(ref.Name))
		case removals.kind:
			name := nameOfKey(ref.Name)
			name.Name = nameOfKey(name.Name).Schema
			names = append(names, name)
		case tables.kind:
			for _, state := range []*State{before, after} {
				if table, found := tables.Get(state, ref.Name); found && !table.Hidden {
					names = append(names, table.QualifiedName())
				}
			}
		}
	}
	return names
}
