package catalog

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// AlterTable changes the columns of a native table. It touches no rows, and checks no rights.
func (d *Draft) AlterTable(id plan.TableID, changes ...planner.ColumnChange) error {
	for _, change := range changes {
		old := d.Table(id)
		if old == nil {
			return droppedTable()
		}
		t := *old
		t.Columns = slices.Clone(old.Columns)
		if err := d.alter(&t, change); err != nil {
			return err
		}
		if d.Table(id) == nil {
			return sqlerr.New(sqlerr.DependentObjectsExist, "the change would cascade to table %q itself", t.Name)
		}
		tables.Put(d, tableKey(id), &t)
	}
	return nil
}

func (d *Draft) alter(t *Table, change planner.ColumnChange) error {
	i := t.index(change.Name)
	switch {
	case change.Action == planner.AddColumn:
		return d.addColumn(t, change)
	case i < 0 && change.Lenient:
		return nil
	case i < 0:
		return t.noColumn(change.Name)
	}
	column := &t.Columns[i]
	switch change.Action {
	case planner.DropColumn:
		return d.dropColumn(t, i, change.Cascade)
	case planner.RenameColumn:
		return d.renameColumn(t, column, change.NewName)
	case planner.SetDefault:
		if change.Default != "" && !change.Type.Equal(column.Type) {
			return sqlerr.New(sqlerr.SerializationFailure, "column %q changed its type while the statement ran", column.Name)
		}
		column.Default = change.Default
	case planner.DropNotNull:
		column.NotNull = false
	default:
		return sqlerr.Unsupported("this change to a column")
	}
	return nil
}

func (t *Table) duplicateColumn(name string) error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name, t.Name)
}

func (d *Draft) addColumn(t *Table, change planner.ColumnChange) error {
	hasRows := d.Usage(t.ID).Rows > 0
	switch exists := t.index(change.Name) >= 0; {
	case exists && change.Lenient:
		return nil
	case exists:
		return t.duplicateColumn(change.Name)
	case len(t.Columns) >= planner.MaxTableColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", planner.MaxTableColumns)
	case t.LastField >= maxFieldID:
		return sqlerr.New(sqlerr.TooManyColumns, "a table can be given at most %d columns in its life", maxFieldID)
	case change.Volatile && hasRows:
		return sqlerr.Unsupported("adding to a table that has rows a column whose default is volatile or calls a user's function").
			WithHint("Add it with no default, then SET DEFAULT, then UPDATE the rows.")
	case change.NotNull && change.Absent.IsNull() && hasRows:
		return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", change.Name, t.Name).WithHint("Give it a DEFAULT.")
	}
	t.LastField++
	t.Columns = append(t.Columns, Column{t.LastField, change.ColumnDefinition, change.Absent})
	return nil
}

// maxFieldID keeps ids within a smallint.
const maxFieldID = 1<<15 - 1

// usersOf returns what depends on a column, in a way that passes a test.
func (s *State) usersOf(table plan.TableID, column plan.FieldID, counts func(Dependency) bool) []Ref {
	ref := TableRef(table)
	return slices.DeleteFunc(s.tiedTo(ref), func(by Ref) bool {
		return !slices.ContainsFunc(s.needsOn(by, ref), func(need Dependency) bool { return slices.Contains(need.Columns, column) && counts(need) })
	})
}

// timedUsersOf returns what needs a table's time column through views.
func (s *State) timedUsersOf(table plan.TableID) (users []Ref) {
	var reached refSet
	reached.add(TableRef(table))
	for i := 0; i < len(reached.refs); i++ {
		for _, by := range s.tiedTo(reached.refs[i]) {
			if slices.ContainsFunc(s.needsOn(by, reached.refs[i]), func(need Dependency) bool { return need.Timed }) {
				users = append(users, by)
			} else if by.Kind == relations.kind {
				reached.add(by)
			}
		}
	}
	return users
}

func (t *Table) describeColumn(c Column) string {
	return fmt.Sprintf("column %s of table %s", c.Name, shortName(t.QualifiedName()))
}

func (d *Draft) dropColumn(t *Table, i int, cascade bool) error {
	column := t.Columns[i]
	users := d.usersOf(t.ID, column.ID, func(Dependency) bool { return true })
	if time, _ := t.Time(); time.ID == column.ID {
		users = append(users, d.timedUsersOf(t.ID)...)
	}
	switch {
	case slices.Contains(t.SortKey, column.ID) || column.ID == t.TimeColumn:
		return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop %s because it is in its sort_key or is its time_column", t.describeColumn(column)).
			WithHint("Copy the other columns with CREATE TABLE AS.")
	case len(t.Columns) == 1:
		return sqlerr.Unsupported("dropping the only column of a table").WithHint("Use DROP TABLE.")
	case len(users) > 0 && !cascade:
		return d.stillNeeded("drop "+t.describeColumn(column), users[0]).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	}
	if err := d.checkRetained(t, column); err != nil {
		return err
	}
	t.Columns = slices.Delete(t.Columns, i, i+1)
	var doomed []Ref
	for _, user := range users {
		doomed = append(doomed, d.wholes(user)...)
	}
	return d.Drop(true, doomed...)
}

func (d *Draft) renameColumn(t *Table, column *Column, to string) error {
	if t.index(to) >= 0 {
		return t.duplicateColumn(to)
	}
	if users := d.usersOf(t.ID, column.ID, func(need Dependency) bool { return !need.ByID }); len(users) > 0 {
		return d.stillNeeded("rename "+t.describeColumn(*column), users[0]).WithHint("Drop that, and create it again afterwards.")
	}
	column.Name = to
	return nil
}

// rename gives a relation that has an entry a free name in its schema.
func (d *Draft) rename(from, to planner.Name) error {
	granted := d.grantsOn(objectOf(from))
	if old := d.TableNamed(from); old != nil {
		ref := TableRef(old.ID)
		for _, by := range slices.Concat(d.tiedTo(ref), d.tiedTo(RelationRef(from))) {
			if needs := d.needsOn(by, ref); len(needs) == 0 || slices.ContainsFunc(needs, func(need Dependency) bool { return !need.ByID }) {
				return d.stillNeeded("rename "+d.describe(ref), by).WithHint("Drop that, and create it again afterwards.")
			}
		}
		t := *old
		t.Name = to.Name
		tables.Put(d, tableKey(t.ID), &t)
		if err := d.nameTable(&t); err != nil {
			return err
		}
	} else {
		if readers := d.tiedTo(RelationRef(to)); len(readers) > 0 {
			return d.readsFormerFiles(readers[0], to)
		}
		if err := d.putRelation(to, d.relation(from), d.Owner(objectOf(from))); err != nil {
			return err
		}
		if err := d.repoint(from, to); err != nil {
			return err
		}
	}
	d.remove(RelationRef(from))
	d.setGrants(objectOf(from), nil)
	d.setGrants(objectOf(to), granted)
	return nil
}

// readsFormerFiles refuses to give away the name of a table whose files are gone.
func (s *State) readsFormerFiles(reader Ref, name planner.Name) error {
	return sqlerr.New(sqlerr.DependentObjectsExist, "%s reads the files that were called %q", s.describe(reader), name.Name).WithHint("Drop that first.")
}
