package catalog

import (
	"fmt"
	"iter"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A Table is a native table. Its JSON is a stored format.
type Table struct {
	ID     plan.TableID `json:"id"`
	Schema string       `json:"schema"`
	Name   string       `json:"name"`
	// Materialized marks the rows of a materialized view, which users cannot write or alter.
	Materialized bool `json:"materialized,omitempty"`
	// Query is the SQL of a materialized view, for the tables that describe it.
	Query string `json:"query,omitempty"`
	// Unpopulated marks a materialized view that cannot be read until it is refreshed.
	Unpopulated bool `json:"unpopulated,omitempty"`
	// Hidden marks a table that SQL cannot name. Its Name is for plans, and need not be unique.
	Hidden bool `json:"hidden,omitempty"`

	// Columns are in the order of their ids.
	Columns []Column `json:"columns"`
	// LastField is the highest id that any column has had.
	LastField plan.FieldID   `json:"last_field"`
	SortKey   []plan.FieldID `json:"sort_key,omitempty"`
	// TimeColumn is 0 unless the option names one.
	TimeColumn plan.FieldID    `json:"time_column,omitempty"`
	PageRows   int             `json:"page_rows,omitempty"`
	Regions    []plan.RegionID `json:"regions"`
}

// A Column is one of a native table.
type Column struct {
	ID plan.FieldID
	planner.ColumnDefinition
	// Absent is its value in the rows that were written before it was added.
	Absent types.Value
}

var tables = Kind[*Table]("table") // by tableKey

func tableKey(id plan.TableID) string { return fmt.Sprintf("%016x", int64(id)) }

// TableRef names a native table, whatever it is called.
func TableRef(id plan.TableID) Ref { return tables.Ref(tableKey(id)) }

// Table returns a native table, or nil.
func (s *State) Table(id plan.TableID) *Table {
	table, _ := tables.Get(s, tableKey(id))
	return table
}

// TableNamed returns the native table that has a name in a schema, or nil.
func (s *State) TableNamed(name planner.Name) *Table {
	if r := s.relation(name); r != nil {
		return s.Table(r.Table)
	}
	return nil
}

// Tables yields every native table, hidden ones too, in the order of their ids.
func (s *State) Tables() iter.Seq[*Table] {
	return func(yield func(*Table) bool) {
		for _, table := range tables.All(s) {
			if !yield(table) {
				return
			}
		}
	}
}

// QualifiedName returns the table's name with its schema.
func (t *Table) QualifiedName() planner.Name { return planner.Name{Schema: t.Schema, Name: t.Name} }

// Plan returns a new plan.Table that reads t at plan.Latest. It has no estimates.
func (t *Table) Plan() *plan.Table {
	native := &plan.Native{ID: t.ID, PageRows: t.PageRows, Regions: t.Regions, At: plan.Latest}
	table := &plan.Table{Name: shortName(t.QualifiedName()), Native: native}
	for _, c := range t.Columns {
		table.Fields = append(table.Fields, types.Field{Name: c.Name, Type: c.Type})
		native.Fields = append(native.Fields, plan.NativeField{ID: c.ID, NotNull: c.NotNull, Absent: c.Absent})
	}
	for _, id := range t.SortKey {
		native.SortKey = append(native.SortKey, t.position(id))
	}
	return table
}

// Relation returns t as the binder takes it, with a new Plan.
func (t *Table) Relation() *planner.Relation {
	r := &planner.Relation{Name: t.QualifiedName(), Table: t.Plan()}
	for _, c := range t.Columns {
		r.Rules = append(r.Rules, c.ColumnRule)
		if c.ID == t.TimeColumn {
			r.TimeColumn = c.Name
		}
	}
	return r
}

func (t *Table) kind() planner.RelationKind {
	if t.Materialized {
		return planner.MaterializedViewKind
	}
	return planner.TableKind
}

// position returns the index of a column, or -1.
func (t *Table) position(id plan.FieldID) int {
	if i, found := slices.BinarySearchFunc(t.Columns, id, func(c Column, id plan.FieldID) int { return int(c.ID - id) }); found {
		return i
	}
	return -1
}

// HasColumn reports whether a column is still there.
func (t *Table) HasColumn(id plan.FieldID) bool { return t.position(id) >= 0 }

// HasDropped reports whether the table once had a column, and no longer does.
func (t *Table) HasDropped(id plan.FieldID) bool {
	return id > 0 && id <= t.LastField && !t.HasColumn(id)
}

// DroppedColumns counts those that the table once had.
func (t *Table) DroppedColumns() int { return int(t.LastField) - len(t.Columns) }

// index is position by name.
func (t *Table) index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

func (t *Table) noColumn(name string) error {
	return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, t.Name)
}

// NewTable returns the table that a definition describes, under an id of its own. It is
// in no catalog, but rows can be staged in it. The caller sets its Regions, and perhaps
// Materialized or Hidden, and then hands it to Draft.CreateTable. Name must have its schema.
func (c *Catalog) NewTable(definition *planner.CreateNative) (*Table, error) {
	t := &Table{Schema: definition.Name.Schema, Name: definition.Name.Name, PageRows: definition.PageRows}
	if err := definition.Check(); err != nil {
		return nil, err
	}
	for _, column := range definition.Columns {
		t.LastField++
		t.Columns = append(t.Columns, Column{t.LastField, column, types.Null})
	}
	for _, name := range definition.SortKey {
		t.SortKey = append(t.SortKey, t.Columns[t.index(name)].ID)
	}
	if definition.TimeColumn != "" {
		t.TimeColumn = t.Columns[t.index(definition.TimeColumn)].ID
	}
	// An id that was never committed may be given again after a restart, which is harmless:
	// so were none of its rows.
	c.ids.Lock()
	defer c.ids.Unlock()
	c.lastTable = max(c.lastTable, c.State().counters().Table) + 1
	t.ID = c.lastTable
	return t, nil
}

// CreateTable adds a table from NewTable. A hidden one should be PartOf its record.
func (d *Draft) CreateTable(t *Table, ties Ties) error {
	name := t.QualifiedName()
	switch {
	case len(t.Regions) == 0 || d.Table(t.ID) != nil:
		return sqlerr.New(sqlerr.Internal, "table %q has no regions, or exists", t.Name)
	case !d.HasSchema(t.Schema):
		return noSchema(t.Schema)
	case !t.Hidden && (d.relation(name) != nil || d.isType(name)):
		return duplicate(t.Name)
	}
	tables.Put(d, tableKey(t.ID), t)
	d.count(func(n *counters) { n.Table = max(n.Table, t.ID) })
	ties.Needs = append(slices.Clip(ties.Needs), Dependency{On: SchemaRef(t.Schema)})
	if err := d.Tie(TableRef(t.ID), ties); err != nil || t.Hidden {
		return err
	}
	return d.nameTable(t)
}

func (d *Draft) nameTable(t *Table) error {
	name := t.QualifiedName()
	if readers := d.tiedTo(RelationRef(name)); len(readers) > 0 {
		return d.readsFormerFiles(readers[0], name)
	}
	d.setGrants(objectOf(name), nil) // those of files that once had the name
	relations.Put(d, keyOfName(name), &relation{Table: t.ID})
	return d.Tie(RelationRef(name), Ties{Needs: []Dependency{{On: TableRef(t.ID), Bond: PartOf, ByID: true}}})
}

// Clear makes a table lose its rows at this commit, but for those that the commit inserts.
func (d *Draft) Clear(id plan.TableID) error {
	table := d.Table(id)
	if table == nil {
		return droppedTable()
	}
	d.cleared = append(d.cleared, table)
	return nil
}

// Cleared returns the tables that the edit has so far dropped or cleared.
func (d *Draft) Cleared() []*Table { return slices.Clone(d.cleared) }

// Altered returns the native tables that the edit has so far made or redefined.
func (d *Draft) Altered() (altered []*Table) {
	for ref := range d.dirty {
		if table, found := tables.Get(d.State, ref.Name); found && ref.Kind == tables.kind {
			altered = append(altered, table)
		}
	}
	return altered
}

func droppedTable() error {
	return sqlerr.New(sqlerr.UndefinedTable, "the table was dropped while the statement ran")
}
