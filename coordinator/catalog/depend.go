package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
)

// Ties say whose a thing is, and what it cannot be without.
type Ties struct {
	// Owner is a role, which then cannot be dropped. "" is access.Admin.
	Owner string       `json:"owner,omitempty"`
	Needs []Dependency `json:"needs,omitempty"`
	// Rebinds says that it binds its text anew at each use, and so lets a function be replaced.
	Rebinds bool `json:"rebinds,omitempty"`
}

// A Dependency is one thing's need of another.
type Dependency struct {
	// On is best a TableRef for a native table, since only that can have Columns.
	On   Ref  `json:"on"`
	Bond Bond `json:"bond,omitempty"`
	// Columns are those that cannot be dropped without it.
	Columns []plan.FieldID `json:"columns,omitempty"`
	// ByID says that it knows a native table and its columns by their ids, and so lets
	// them be renamed.
	ByID bool `json:"by_id,omitempty"`
	// Timed, where On is a view, says that it also needs the time column of each native table
	// that the view reads, whichever those are by then.
	Timed bool `json:"timed,omitempty"`
}

// A Bond says what becomes of a thing when what it needs is dropped.
type Bond string

// The bonds.
const (
	// Restrict takes CASCADE, as a view does of its table.
	Restrict Bond = ""
	// Follow goes with it unasked, as a trigger does with its table.
	Follow Bond = "follow"
	// PartOf is Follow, and a cascade that reaches the part drops the whole too. The
	// record of a materialized view is part of its table, and a hidden table of its record.
	PartOf Bond = "part"
)

// roleKind is for links alone: the roles are all in one entry.
const roleKind = "role"

func roleRef(name string) Ref { return Ref{roleKind, name} }

func (t *Ties) targets() (refs []Ref) {
	if t == nil {
		return nil
	}
	if t.Owner != "" && t.Owner != access.Admin {
		refs = append(refs, roleRef(t.Owner))
	}
	for _, need := range t.Needs {
		refs = append(refs, need.On)
	}
	return refs
}

// Ties returns those of a thing. The Owner is never "".
func (s *State) Ties(ref Ref) (ties Ties) {
	if e, _ := s.get(ref); e.ties != nil {
		ties = *e.ties
	}
	ties.Owner = cmp.Or(ties.Owner, access.Admin)
	return ties
}

// Tie replaces the ties of a thing. It, its owner and all that it needs must exist.
func (d *Draft) Tie(ref Ref, ties Ties) error {
	e, found := d.get(ref)
	if !found {
		return d.vanished(ref)
	}
	if err := d.Policy().CheckRoles(cmp.Or(ties.Owner, access.Admin)); err != nil {
		return err
	}
	for _, need := range ties.Needs {
		needed, found := d.get(need.On)
		if !found && !mayBeFolderTable(need.On) {
			return d.vanished(need.On)
		}
		for _, id := range need.Columns {
			if table, _ := needed.value.(*Table); table == nil || table.position(id) < 0 {
				return sqlerr.New(sqlerr.UndefinedColumn, "a column of %s no longer exists", d.describe(need.On))
			}
		}
	}
	e.ties = &ties
	d.set(e)
	return nil
}

func mayBeFolderTable(ref Ref) bool {
	return ref.Kind == relations.kind && nameOfKey(ref.Name).Schema == bind.DefaultSchema
}

func (s *State) vanished(ref Ref) error {
	code := sqlerr.UndefinedObject
	if ref.Kind == tables.kind || ref.Kind == relations.kind {
		code = sqlerr.UndefinedTable
	}
	return sqlerr.New(code, "%s no longer exists", s.describe(ref))
}

// describe names a thing for a message.
func (s *State) describe(ref Ref) string {
	switch e, _ := s.get(ref); value := e.value.(type) {
	case *Table:
		return string(value.kind()) + " " + shortName(value.QualifiedName())
	case *Trigger:
		return "trigger " + value.Name + " on " + s.describe(TableRef(value.Table))
	case *relation:
		if value.Defines != 0 {
			return s.describe(TableRef(value.Defines))
		}
		return string(s.kindOf(value)) + " " + shortName(nameOfKey(ref.Name))
	}
	return ref.Kind + " " + strings.ReplaceAll(ref.Name, separator, ".")
}

// needsOn returns the dependencies of by upon on.
func (s *State) needsOn(by, on Ref) []Dependency {
	return slices.DeleteFunc(slices.Clone(s.Ties(by).Needs), func(need Dependency) bool { return need.On != on })
}

// Drop removes things, with all that follows them or is part of them. Whatever else
// depends on them goes too if cascade is set, and otherwise makes it fail.
func (d *Draft) Drop(cascade bool, refs ...Ref) error {
	doomed := refSet{}
	doomed.add(refs...)
	d.spread(&doomed, cascade)
	for _, on := range doomed.refs {
		for _, by := range d.tiedTo(on) {
			if !doomed.has[by] {
				return d.stillNeeded("drop "+d.describe(on), by).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
			}
		}
	}
	if err := d.dropDefaults(doomed, cascade); err != nil {
		return err
	}
	d.destroy(doomed.refs)
	d.dropUnusedModules()
	return nil
}

func (s *State) stillNeeded(action string, by Ref) *sqlerr.Error {
	return sqlerr.New(sqlerr.DependentObjectsExist, "cannot %s because %s depends on it", action, s.describe(by))
}

// A refSet keeps the order in which things were added. The zero value is empty.
type refSet struct {
	refs []Ref
	has  map[Ref]bool
}

func (s *refSet) add(refs ...Ref) {
	if s.has == nil {
		s.has = make(map[Ref]bool)
	}
	for _, ref := range refs {
		if !s.has[ref] {
			s.has[ref], s.refs = true, append(s.refs, ref)
		}
	}
}

// spread adds what goes with the doomed things.
func (s *State) spread(doomed *refSet, cascade bool) {
	for i := 0; i < len(doomed.refs); i++ {
		on := doomed.refs[i]
		for _, by := range s.tiedTo(on) {
			if cascade {
				doomed.add(s.wholes(by)...)
			} else if slices.ContainsFunc(s.needsOn(by, on), func(need Dependency) bool { return need.Bond != Restrict }) {
				doomed.add(by)
			}
		}
	}
}

// wholes returns ref, and all that it is a part of.
func (s *State) wholes(ref Ref) []Ref {
	found := []Ref{ref}
	for i := 0; i < len(found); i++ {
		for _, need := range s.Ties(found[i]).Needs {
			if need.Bond == PartOf && !slices.Contains(found, need.On) {
				found = append(found, need.On)
			}
		}
	}
	return found
}

func (d *Draft) destroy(refs []Ref) {
	for _, ref := range refs {
		switch e, _ := d.get(ref); value := e.value.(type) {
		case *Table:
			d.cleared = append(d.cleared, value)
			d.remove(usages.Ref(ref.Name))
		case *relation:
			d.gone = append(d.gone, ref)
			d.setGrants(objectOf(nameOfKey(ref.Name)), nil)
		case schema:
			var objects []access.Object // the tables of the folder have grants and no entry
			for key := range grants.Within(d.State, ref.Name+separator) {
				objects = append(objects, objectOf(nameOfKey(key)))
			}
			for _, object := range objects {
				d.setGrants(object, nil)
			}
		}
		d.remove(ref)
	}
}
