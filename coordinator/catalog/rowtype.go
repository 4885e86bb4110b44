package catalog

import (
	"cmp"
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// Types are numbered from firstTypeOID up to firstRelationOID.
const firstTypeOID = 3 << 22

// A rowType is a composite type. A table that is of it needs it, and has its attributes as
// its columns. Its JSON is a stored format.
type rowType struct {
	ID int32 `json:"id"`
	// Attributes have no ids and no rules but Declared.
	Attributes []Column `json:"attributes"`
}

var rowTypes = Kind[rowType]("type") // by keyOfName

func typeRef(name planner.Name) Ref { return rowTypes.Ref(keyOfName(name)) }

func (t rowType) oid() int32 { return firstTypeOID + t.ID }

func (t rowType) index(name string) int {
	return slices.IndexFunc(t.Attributes, func(c Column) bool { return c.Name == name })
}

// fits reports whether a table has the type's attributes, in order, and no other column.
func (t rowType) fits(table *Table) bool {
	return slices.EqualFunc(t.Attributes, table.Columns, func(a, c Column) bool {
		return a.Name == c.Name && a.Type.Equal(c.Type) && typeText(a) == typeText(c)
	})
}

// typeText returns the SQL of a column's type.
func typeText(c Column) string {
	if declared, ok := parseDeclared(c.Declared); ok {
		return declared.String()
	}
	return c.Type.String()
}

func (s *State) rowType(name planner.Name) (rowType, bool) { return rowTypes.Get(s, keyOfName(name)) }

func (s *State) isType(name planner.Name) bool {
	_, found := s.rowType(name)
	return found
}

// typeOf returns the name of a table's type, or false if it has none.
func (s *State) typeOf(table plan.TableID) (planner.Name, bool) {
	for _, need := range s.Ties(TableRef(table)).Needs {
		if need.On.Kind == rowTypes.kind {
			return nameOfKey(need.On.Name), true
		}
	}
	return planner.Name{}, false
}

// tablesOf returns the tables of a type.
func (s *State) tablesOf(name planner.Name) (typed []*Table) {
	for _, by := range s.tiedTo(typeRef(name)) {
		if table, found := tables.Get(s, by.Name); found && by.Kind == tables.kind {
			typed = append(typed, table)
		}
	}
	return typed
}

// findType returns name with the schema that holds it.
func (s *State) findType(rights access.Rights, path []string, name planner.Name) (planner.Name, error) {
	if name.Schema != "" {
		path = []string{name.Schema}
		if err := s.checkSchema(rights, access.Usage, name.Schema); err != nil {
			return name, err
		}
	}
	for _, schema := range path {
		switch found := (planner.Name{Schema: schema, Name: name.Name}); {
		case !s.MayUseSchema(rights, schema):
		case s.isType(found):
			return found, nil
		case s.relation(found) != nil:
			return name, sqlerr.New(sqlerr.WrongObjectType, "%q is not a composite type", name.Name).WithHint("CREATE TABLE ... (LIKE ...) copies the columns of a table.")
		}
	}
	return name, sqlerr.New(sqlerr.UndefinedObject, "composite type %q does not exist", name.String())
}

// Type implements planner.TypeCatalog.
func (s *Snapshot) Type(_ context.Context, written planner.Name) (name planner.Name, attributes []planner.ColumnDefinition, err error) {
	if name, err = s.state.findType(s.user, s.path, written); err != nil {
		return name, nil, err
	}
	t, _ := s.state.rowType(name)
	for _, attribute := range t.Attributes {
		attributes = append(attributes, attribute.ColumnDefinition)
	}
	return name, attributes, nil
}

func (e *Editor) checkTypeOwner(name planner.Name) error {
	if !e.Rights.Has(e.Ties(typeRef(name)).Owner) {
		return access.NotOwner("type", name.Name)
	}
	return nil
}

func (e *Editor) createType(command *planner.CreateType) error {
	if e.counters().Type >= firstRelationOID-firstTypeOID-1 {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "at most %d types can be made in the life of a catalog", firstRelationOID-firstTypeOID-1)
	}
	t := rowType{ID: e.count(func(n *counters) { n.Type++ }).Type}
	for _, attribute := range command.Attributes {
		t.Attributes = append(t.Attributes, Column{ColumnDefinition: attribute, Absent: types.Null})
	}
	_, err := e.nameType(command.Name, t, e.Rights.Name)
	return err
}

// nameType stores a type under a name that, as in PostgreSQL, no relation has.
func (e *Editor) nameType(written planner.Name, t rowType, owner string) (planner.Name, error) {
	name, err := e.Place(written)
	switch {
	case err != nil:
		return name, err
	case e.isType(name) || e.Exists(name):
		return name, sqlerr.New(sqlerr.DuplicateObject, "type %q already exists", name.Name).WithHint("Types and relations share their names.")
	}
	rowTypes.Put(e.Draft, keyOfName(name), t)
	return name, e.Tie(typeRef(name), Ties{Owner: owner, Needs: []Dependency{{On: SchemaRef(name.Schema)}}})
}

func (e *Editor) dropType(command *planner.DropType) error {
	var refs []Ref
	for _, written := range command.Names {
		switch name, err := e.findType(e.Rights, e.path, written); {
		case command.IfExists && (IsMissing(err) || sqlerr.CodeOf(err) == sqlerr.UndefinedObject):
		case err != nil:
			return err
		case e.checkTypeOwner(name) != nil && e.checkSchemaOwner(name.Schema) != nil:
			return e.checkTypeOwner(name)
		default:
			refs = append(refs, typeRef(name))
		}
	}
	return e.Drop(command.Cascade, refs...)
}

func (e *Editor) alterType(command *planner.AlterType) error {
	name, err := e.findType(e.Rights, e.path, command.Name)
	if err == nil {
		err = e.checkTypeOwner(name)
	}
	switch {
	case err != nil:
		return err
	case command.Owner != "":
		return e.give(typeRef(name), command.Owner)
	case command.NewName != "":
		return e.renameType(name, command.NewName)
	}
	t, _ := e.rowType(name)
	t.Attributes = slices.Clone(t.Attributes)
	typed := e.tablesOf(name)
	for _, change := range command.Changes {
		if !change.Cascade && len(typed) > 0 {
			return sqlerr.New(sqlerr.DependentObjectsExist, "cannot alter type %q because it is the type of a typed table", name.Name).
				WithHint("Use ALTER ... CASCADE to alter the typed tables too.")
		}
		if err := t.alter(name.Name, change); err != nil {
			return err
		}
	}
	rowTypes.Put(e.Draft, keyOfName(name), t)
	for _, table := range typed {
		if err := cmp.Or(e.CheckOwner(table.QualifiedName()), e.CheckUnbarred(table.QualifiedName())); err != nil {
			return err
		}
		if err := e.AlterTable(table.ID, command.Changes...); err != nil {
			return err
		}
	}
	return nil
}

func (t *rowType) alter(name string, change planner.ColumnChange) error {
	i, taken := t.index(change.Name), ""
	switch {
	case change.Action == planner.AddColumn && i >= 0:
		taken = change.Name
	case change.Action == planner.AddColumn && len(t.Attributes) >= planner.MaxTableColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "types can have at most %d attributes", planner.MaxTableColumns)
	case change.Action == planner.AddColumn:
		t.Attributes = append(t.Attributes, Column{ColumnDefinition: change.ColumnDefinition, Absent: types.Null})
	case i < 0 && change.Lenient:
	case i < 0:
		return sqlerr.New(sqlerr.UndefinedColumn, "attribute %q of type %q does not exist", change.Name, name)
	case change.Action == planner.RenameColumn && t.index(change.NewName) >= 0:
		taken = change.NewName
	case change.Action == planner.RenameColumn:
		t.Attributes[i].Name = change.NewName
	case len(t.Attributes) == 1:
		return sqlerr.Unsupported("dropping the only attribute of a type").WithHint("Use DROP TYPE.")
	default:
		t.Attributes = slices.Delete(t.Attributes, i, i+1)
	}
	if taken != "" {
		return sqlerr.New(sqlerr.DuplicateColumn, "attribute %q of type %q already exists", taken, name)
	}
	return nil
}

func (e *Editor) renameType(from planner.Name, newName string) error {
	t, _ := e.rowType(from)
	to, err := e.nameType(planner.Name{Schema: from.Schema, Name: newName}, t, e.Ties(typeRef(from)).Owner)
	if err != nil {
		return err
	}
	for _, table := range e.tablesOf(from) {
		if err := e.setType(table.ID, to); err != nil {
			return err
		}
	}
	e.remove(typeRef(from))
	return nil
}

// setType makes a table one of a type, or with the zero Name of none.
func (d *Draft) setType(table plan.TableID, of planner.Name) error {
	ties := d.Ties(TableRef(table))
	ties.Needs = slices.DeleteFunc(slices.Clone(ties.Needs), func(need Dependency) bool { return need.On.Kind == rowTypes.kind })
	if of.Name != "" {
		ties.Needs = append(ties.Needs, Dependency{On: typeRef(of)})
	}
	return d.Tie(TableRef(table), ties)
}

// createTyped makes a new table one of the type from which its statement took its columns.
func (e *Editor) createTyped(table *Table, of planner.Name) error {
	if t, _ := e.rowType(of); !t.fits(table) {
		return sqlerr.New(sqlerr.SerializationFailure, "type %q was altered or dropped while the statement ran", of.Name).WithHint("Run the statement again.")
	}
	return e.setType(table.ID, of)
}

func (e *Editor) setTableType(command *planner.SetTableType) error {
	name, ok, err := e.alterable(command.AlterTarget)
	if !ok {
		return err
	}
	table, err := e.writable(name, "set the type of")
	if err != nil {
		return err
	}
	if command.Of.Name == "" {
		if _, typed := e.typeOf(table.ID); !typed {
			return sqlerr.New(sqlerr.WrongObjectType, "%q is not a typed table", name.Name)
		}
		return e.setType(table.ID, planner.Name{})
	}
	of, err := e.findType(e.Rights, e.path, command.Of)
	if err != nil {
		return err
	}
	if t, _ := e.rowType(of); !t.fits(table) {
		return sqlerr.New(sqlerr.DatatypeMismatch, "the columns of table %q are not the attributes of type %q", name.Name, of.Name).
			WithHint("They must have the same names and types, in the same order.")
	}
	return e.setType(table.ID, of)
}

// checkUntyped refuses the changes that only its type can make to a table.
func (s *State) checkUntyped(table *Table, changes []planner.ColumnChange) error {
	of, typed := s.typeOf(table.ID)
	if typed && slices.ContainsFunc(changes, func(c planner.ColumnChange) bool {
		return c.Action == planner.AddColumn || c.Action == planner.DropColumn || c.Action == planner.RenameColumn
	}) {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot add, drop or rename a column of typed table %q", table.Name).
			WithHint("Use ALTER TYPE %s ... CASCADE, or first ALTER TABLE ... NOT OF.", shortName(of))
	}
	return nil
}
