package planner

import (
	"context"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

// A TypeCatalog is a Catalog that has composite types, which are the templates of tables.
type TypeCatalog interface {
	// Type returns a type's full name and its attributes. It fails if there is none.
	Type(ctx context.Context, name Name) (Name, []ColumnDefinition, error)
}

// CreateType is CREATE TYPE … AS (…).
type CreateType struct {
	Name       Name
	Attributes []ColumnDefinition
}

// AlterType has Changes, a NewName or an Owner. A change with Cascade is also made to the
// tables of the type, of which there must otherwise be none.
type AlterType struct {
	Name           Name
	Changes        []ColumnChange
	NewName, Owner string
}

// DropType is DROP TYPE.
type DropType struct {
	Names             []Name
	IfExists, Cascade bool
}

// SetTableType is ALTER TABLE … OF, or with the zero Name NOT OF.
type SetTableType struct {
	AlterTarget
	Of Name
}

// Tag implements Definition.
func (*CreateType) Tag() string { return "CREATE TYPE" }

// Tag implements Definition.
func (*AlterType) Tag() string { return "ALTER TYPE" }

// Tag implements Definition.
func (*DropType) Tag() string { return "DROP TYPE" }

// Tag implements Definition.
func (s *SetTableType) Tag() string { return s.tag() }

func (*CreateType) command()   {}
func (*AlterType) command()    {}
func (*DropType) command()     {}
func (*SetTableType) command() {}

// bindType returns nil and no error for a statement that is not about a composite type.
func (b statementBinder) bindType(tree *pg.Node) (_ Command, err error) {
	alter := &AlterType{}
	switch rename, owner := tree.GetRenameStmt(), tree.GetAlterOwnerStmt(); {
	case tree.GetCompositeTypeStmt() != nil:
		return b.createType(tree.GetCompositeTypeStmt())
	case tree.GetAlterTableStmt().GetObjtype() == pg.ObjectType_OBJECT_TYPE:
		return b.alterType(tree.GetAlterTableStmt())
	case rename.GetRenameType() == pg.ObjectType_OBJECT_ATTRIBUTE:
		change := ColumnChange{Action: RenameColumn, NewName: rename.Newname, Cascade: rename.Behavior == pg.DropBehavior_DROP_CASCADE}
		change.Name = rename.Subname
		alter.Changes = []ColumnChange{change}
		alter.Name, err = bind.NameOf(rename.Relation)
	case rename.GetRenameType() == pg.ObjectType_OBJECT_TYPE:
		alter.NewName = rename.Newname
		alter.Name, err = dottedName(rename.Object.GetList().GetItems())
	case owner.GetObjectType() == pg.ObjectType_OBJECT_TYPE:
		alter.Owner = b.roleName(owner.Newowner)
		alter.Name, err = dottedName(owner.Object.GetList().GetItems())
	default:
		return nil, nil
	}
	return alter, err
}

func (b statementBinder) createType(n *pg.CompositeTypeStmt) (_ Command, err error) {
	create := &CreateType{}
	if create.Name, err = bind.NameOf(n.Typevar); err != nil {
		return nil, err
	}
	if len(n.Coldeflist) == 0 {
		return nil, b.refuse("a type with no attributes")
	}
	for _, node := range n.Coldeflist[:min(len(n.Coldeflist), MaxTableColumns+1)] {
		attribute, _, err := b.column(node.GetColumnDef())
		if err != nil {
			return nil, err
		}
		create.Attributes = append(create.Attributes, attribute)
	}
	return create, (&CreateNative{Columns: create.Attributes}).Check()
}

func (b statementBinder) alterType(n *pg.AlterTableStmt) (_ Command, err error) {
	alter := &AlterType{}
	if alter.Name, err = bind.NameOf(n.Relation); err != nil {
		return nil, err
	}
	if len(n.Cmds) > 2*MaxTableColumns {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "ALTER TYPE can have at most %d actions", 2*MaxTableColumns)
	}
	for _, node := range n.Cmds {
		action := node.GetAlterTableCmd()
		change := ColumnChange{Action: DropColumn, Lenient: action.MissingOk, Cascade: action.Behavior == pg.DropBehavior_DROP_CASCADE, Absent: types.Null}
		switch change.Name = action.Name; action.Subtype {
		case pg.AlterTableType_AT_AddColumn:
			change.Action, err = AddColumn, b.addColumn(&change, action.Def.GetColumnDef())
		case pg.AlterTableType_AT_DropColumn:
		default:
			err = b.refuse(syntax.Verb(b.statement.Text) + " with ALTER ATTRIBUTE").WithHint("Add another attribute, and drop this one.")
		}
		if err != nil {
			return nil, err
		}
		alter.Changes = append(alter.Changes, change)
	}
	return alter, nil
}

func dropType(n *pg.DropStmt) (Command, error) {
	drop := &DropType{IfExists: n.MissingOk, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE}
	for _, object := range n.Objects {
		name, err := dottedName(object.GetTypeName().GetNames())
		if err != nil {
			return nil, err
		}
		if len(object.GetTypeName().ArrayBounds) > 0 {
			name.Name += "[]"
		}
		drop.Names = append(drop.Names, name)
	}
	return drop, nil
}

// setTableType returns nil and no error unless action is OF or NOT OF.
func setTableType(target AlterTarget, action *pg.AlterTableCmd) (Command, error) {
	switch action.Subtype {
	case pg.AlterTableType_AT_DropOf:
		return &SetTableType{AlterTarget: target}, nil
	case pg.AlterTableType_AT_AddOf:
		of, err := dottedName(action.Def.GetTypeName().GetNames())
		return &SetTableType{AlterTarget: target, Of: of}, err
	default:
		return nil, nil
	}
}

// createTyped binds CREATE TABLE … OF, whose elements add rules to the type's attributes.
func (b statementBinder) createTyped(n *pg.CreateStmt) (Command, error) {
	catalog, ok := b.catalog.(TypeCatalog)
	if !ok {
		return nil, b.refuse("CREATE TABLE OF a type")
	}
	written, err := dottedName(n.OfTypename.Names)
	if err != nil {
		return nil, err
	}
	of, columns, err := catalog.Type(b.ctx, written)
	if err != nil {
		return nil, sqlerr.From(err).At(int(n.OfTypename.Location) + 1)
	}
	columns, seen := slices.Clone(columns), map[string]bool{}
	for _, element := range n.TableElts {
		if constraint := element.GetConstraint(); constraint != nil {
			return nil, refuseConstraint(constraint)
		}
		def := element.GetColumnDef()
		i := slices.IndexFunc(columns, func(c ColumnDefinition) bool { return c.Name == def.Colname })
		switch {
		case i < 0:
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist in type %s", def.Colname, of.Name).At(int(def.Location) + 1)
		case seen[def.Colname]:
			return nil, duplicateColumn(def.Colname)
		}
		seen[def.Colname] = true
		if columns[i], _, err = b.constrain(columns[i], def); err != nil {
			return nil, err
		}
	}
	create, err := b.defineNative(n.Relation, columns, n.Options, n.IfNotExists)
	if err != nil {
		return nil, err
	}
	create.Of = of
	return create, nil
}

// dottedName reads a name that the grammar leaves as a list of its parts.
func dottedName(items []*pg.Node) (Name, error) {
	var path [3]string
	if len(items) > len(path) {
		return Name{}, sqlerr.New(sqlerr.SyntaxError, "improper relation name (too many dotted names)")
	}
	for i, item := range items {
		path[len(path)-len(items)+i] = item.GetString_().Sval
	}
	return bind.NameOf(&pg.RangeVar{Catalogname: path[0], Schemaname: path[1], Relname: path[2], Location: -1})
}
