package catalog

import (
	"cmp"
	"math"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A read fixes what a name in a view stands for, as of the view's creation. So no later
// CREATE, RENAME or ADD COLUMN changes what the view means, though its text stays as it was.
type read struct {
	// WrittenSchema and Written are the name as the text has it. Written is "" in a view
	// from version 1 of the file, whose names were not fixed.
	WrittenSchema string `json:"written_schema,omitempty"`
	Written       string `json:"written,omitempty"`

	// Schema and Name are set for any relation but a native table.
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name,omitempty"`

	// Table is a native table, Columns those that it had, and Used those that the view reads.
	Table   plan.TableID   `json:"table,omitempty"`
	Columns []Column       `json:"columns,omitempty"`
	Used    []plan.FieldID `json:"used,omitempty"`
}

func newRead(source planner.Source) read {
	r := read{WrittenSchema: source.Written.Schema, Written: source.Written.Name, Used: source.Used}
	table := source.Relation.Table
	if table == nil || table.Native == nil {
		r.Schema, r.Name = source.Relation.Name.Schema, source.Relation.Name.Name
		return r
	}
	r.Table = table.Native.ID
	for i, field := range table.Fields {
		r.Columns = append(r.Columns, Column{table.Native.Fields[i].ID, planner.ColumnDefinition{Field: field}, types.Null})
	}
	return r
}

func (r read) name() planner.Name { return planner.Name{Schema: r.Schema, Name: r.Name} }

func (r read) dependency() Dependency {
	if r.Table != 0 {
		return Dependency{On: TableRef(r.Table), Columns: r.Used, ByID: true}
	}
	return Dependency{On: RelationRef(r.name())}
}

// find returns what a view's name is fixed to, or nil.
func (r *relation) find(written planner.Name) *read {
	if r == nil {
		return nil
	}
	for i, read := range r.Reads {
		if read.Written == written.Name && read.WrittenSchema == written.Schema {
			return &r.Reads[i]
		}
	}
	return nil
}

// project returns table as the view knows it. A column that has since been dropped is
// one that the view does not read, but it keeps its place: aliases go by position.
func (r read) project(table *Table) *planner.Relation {
	known := *table
	known.Columns = slices.Clone(r.Columns)
	for i, column := range r.Columns {
		if at := table.position(column.ID); at >= 0 {
			known.Columns[i] = table.Columns[at]
			known.Columns[i].Name = column.Name
		}
	}
	relation := known.Relation()
	for i, column := range r.Columns {
		if !table.HasColumn(column.ID) {
			relation.Table.Native.Fields[i] = plan.NativeField{ID: math.MaxInt32 - column.ID, Absent: types.Null} // no row has it
		}
	}
	return relation
}

func (e *Editor) createView(command *planner.CreateView) error {
	name, err := e.Place(command.Name)
	if err != nil {
		return err
	}
	owner := e.Rights.Name
	switch {
	case e.isType(name):
		return duplicate(name.Name)
	case !e.Exists(name):
		e.setGrants(objectOf(name), nil) // those of files that once had the name
	case !command.Replace:
		return duplicate(name.Name)
	case !e.relation(name).isView():
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a view", name.Name)
	default:
		if err := cmp.Or(e.CheckOwner(name), e.CheckUnbarred(name)); err != nil {
			return err
		}
		owner = e.Owner(objectOf(name))
	}
	view := &relation{SQL: command.View.SQL, Columns: command.View.Columns, Path: e.path, Calls: FunctionNeeds(command.Calls)}
	for _, column := range planner.ColumnsOf(command.Columns) {
		view.Shape = append(view.Shape, Series{Name: column.Name, Type: column.Type.String()})
	}
	above := refSet{}
	above.add(RelationRef(name))
	e.spread(&above, true)
	for _, source := range command.Sources {
		read := newRead(source)
		if above.has[read.dependency().On] {
			return sqlerr.New(sqlerr.InvalidRecursion, "view %q would read itself through %q", name.Name, source.Written.Name)
		}
		if read.Table == 0 && !isBuiltIn(read.Schema) && (!e.Exists(read.name()) || e.TableNamed(read.name()) != nil) {
			return e.vanished(RelationRef(read.name()))
		}
		view.Reads = append(view.Reads, read)
	}
	return e.putRelation(name, view, owner)
}

// repoint makes the views that read one name read another, which exists.
func (d *Draft) repoint(from, to planner.Name) error {
	for _, by := range d.tiedTo(RelationRef(from)) {
		e, _ := d.get(by)
		old, _ := e.value.(*relation)
		if old == nil || old.Reads[0].Written == "" {
			return d.stillNeeded("rename "+d.describe(RelationRef(from)), by).WithHint("Drop that, and create it again afterwards.")
		}
		view := *old
		view.Reads = slices.Clone(old.Reads)
		for i, read := range view.Reads {
			if read.name() == from {
				view.Reads[i].Schema, view.Reads[i].Name = to.Schema, to.Name
			}
		}
		if err := d.putRelation(nameOfKey(by.Name), &view, d.Ties(by).Owner); err != nil {
			return err
		}
	}
	return nil
}
