package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
)

// exported is the JSON of a State, in the version of the file's format.
type exported[V any] struct {
	Version string             `json:"version"`
	Entries []exportedEntry[V] `json:"entries"`
}

type exportedEntry[V any] struct {
	Ref
	storedEntry[V]
}

// Export writes the state as JSON, but for what is of a LocalKind. It holds the verifiers
// of the roles' passwords.
func (s *State) Export(w io.Writer) error {
	all := exported[any]{Version: formatVersion}
	s.entries.Ascend(func(e entry) bool {
		if !kinds[e.Kind].local {
			all.Entries = append(all.Entries, exportedEntry[any]{e.Ref, storedEntry[any]{e.ties, e.value}})
		}
		return true
	})
	return json.NewEncoder(w).Encode(all)
}

// ReadExport returns the state that Export wrote, to look at and to Import.
func ReadExport(r io.Reader) (*State, error) {
	var all exported[json.RawMessage]
	err := json.NewDecoder(r).Decode(&all)
	if all.Version != "" && all.Version != formatVersion {
		err = versionError(all.Version)
	}
	d := emptyState().draft()
	for i := 0; err == nil && i < len(all.Entries); i++ {
		err = d.load(all.Entries[i].Ref, all.Entries[i].storedEntry)
	}
	if err == nil {
		err = d.validate()
	}
	if err != nil {
		return nil, unreadable("the exported catalog", err)
	}
	return d.State, nil
}

// CheckEmpty refuses a catalog in which users have defined schemas, relations or roles.
func (s *State) CheckEmpty() error {
	var found string
	for name := range s.Schemas() {
		if name != bind.DefaultSchema {
			found = s.describe(SchemaRef(name))
		}
	}
	for _, ref := range s.tiedTo(SchemaRef(bind.DefaultSchema)) {
		if ref.Kind == tables.kind || ref.Kind == relations.kind || ref.Kind == rowTypes.kind {
			found = s.describe(ref)
		}
	}
	for name, role := range s.Policy().Roles {
		if !role.IsBuiltIn() {
			found = s.describe(roleRef(name))
		}
	}
	if found != "" {
		return sqlerr.New(sqlerr.WrongState, "the catalog is not empty: it has %s", found).WithHint("Restore into a new data directory.")
	}
	return nil
}

// Import makes an empty catalog a copy of from, with tables that have no rows. They keep
// their ids, and get the regions given for their schemas. Commits go on from the higher
// of the two numbers. If access.Admin has a password here, it stays.
func (d *Draft) Import(from *State, regions map[string][]plan.RegionID) (err error) {
	if err := d.CheckEmpty(); err != nil {
		return err
	}
	policy := from.Policy().Clone()
	if admin := d.Policy().Roles[access.Admin]; admin.Password != nil {
		policy.Roles[access.Admin] = admin
	}
	d.setGrants(access.Object{Schema: bind.DefaultSchema}, nil)
	from.entries.Ascend(func(e entry) bool {
		switch value := e.value.(type) {
		case counters:
			d.count(func(n *counters) {
				n.Commit, n.Table, n.Schema = max(n.Commit, value.Commit), max(n.Table, value.Table), max(n.Schema, value.Schema)
				n.Type = max(n.Type, value.Type)
			})
			return true
		case *access.Policy:
			e.value = policy
		case *Table:
			placed := *value
			if placed.Regions = regions[value.Schema]; len(placed.Regions) == 0 {
				err = sqlerr.New(sqlerr.Internal, "schema %q has no regions", value.Schema)
			}
			e.value = &placed
		}
		if !kinds[e.Kind].local {
			d.set(e)
		}
		return err == nil
	})
	return err
}

// validate checks what the rest of the package relies on, in a state that was read.
func (s *State) validate() error {
	if policy := s.Policy(); policy == nil || !policy.Roles[access.Admin].Superuser {
		return errors.New("its roles are damaged")
	}
	for key, t := range tables.All(s) {
		lacks := func(id plan.FieldID) bool { return t.position(id) < 0 }
		last := plan.FieldID(0)
		for _, c := range t.Columns {
			if c.ID <= last || c.ID > t.LastField {
				return fmt.Errorf("the columns of table %q are damaged", t.Name)
			}
			last = c.ID
		}
		if key != tableKey(t.ID) || t.ID > s.counters().Table || last == 0 || t.TimeColumn != 0 && lacks(t.TimeColumn) ||
			slices.ContainsFunc(t.SortKey, lacks) || !s.HasSchema(t.Schema) {
			return fmt.Errorf("table %q is damaged", t.Name)
		}
	}
	for key, r := range relations.All(s) {
		if r.Table != 0 && s.Table(r.Table) == nil {
			return fmt.Errorf("relation %q has no table", nameOfKey(key))
		}
	}
	return nil
}
