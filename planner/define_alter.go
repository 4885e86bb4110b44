package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

func (b statementBinder) alterTarget(relation *pg.RangeVar, object pg.ObjectType, ifExists bool) (target AlterTarget, err error) {
	target = AlterTarget{Kind: relationKinds[object], IfExists: ifExists}
	if target.Kind == "" {
		return target, b.refuse(syntax.Verb(b.statement.Text))
	}
	target.Name, err = bind.NameOf(relation)
	return target, err
}

func (b statementBinder) rename(n *pg.RenameStmt) (Command, error) {
	switch {
	case relationKinds[n.RenameType] != "":
		target, err := b.alterTarget(n.Relation, n.RenameType, n.MissingOk)
		return &Rename{AlterTarget: target, To: n.Newname}, err
	case n.RenameType == pg.ObjectType_OBJECT_COLUMN && n.RelationType == pg.ObjectType_OBJECT_TABLE:
		target, err := b.alterTarget(n.Relation, n.RelationType, n.MissingOk)
		change := ColumnChange{Action: RenameColumn, NewName: n.Newname}
		change.Name = n.Subname
		return &AlterTable{AlterTarget: target, Changes: []ColumnChange{change}}, err
	case n.RenameType == pg.ObjectType_OBJECT_COLUMN:
		return nil, b.refuse(syntax.Verb(b.statement.Text) + " with RENAME COLUMN")
	}
	return nil, b.refuse(syntax.Verb(b.statement.Text) + " with RENAME")
}

func (b statementBinder) alterTable(n *pg.AlterTableStmt) (Command, error) {
	target, err := b.alterTarget(n.Relation, n.Objtype, n.MissingOk)
	if err != nil {
		return nil, err
	}
	if first := n.Cmds[0].GetAlterTableCmd(); len(n.Cmds) == 1 && first.Subtype == pg.AlterTableType_AT_ChangeOwner {
		return &SetOwner{AlterTarget: target, Owner: b.roleName(first.Newowner)}, nil
	}
	if len(n.Cmds) == 1 {
		if command, err := setTableType(target, n.Cmds[0].GetAlterTableCmd()); command != nil || err != nil {
			return command, err
		}
	}
	if target.Kind == MaterializedViewKind {
		return b.setViewOptions(target, n.Cmds)
	}
	if target.Kind != TableKind {
		return nil, b.refuse(syntax.Verb(b.statement.Text) + " with anything but OWNER TO and RENAME TO")
	}
	if slices.ContainsFunc(n.Cmds, switchesTrigger) {
		return b.switchTriggers(target, n.Cmds)
	}
	if len(n.Cmds) > 2*MaxTableColumns {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "ALTER TABLE can have at most %d actions", 2*MaxTableColumns)
	}
	alter := &AlterTable{AlterTarget: target}
	defaults := syntax.SetDefaults(b.statement.Text)
	for _, node := range n.Cmds {
		action := node.GetAlterTableCmd()
		change := ColumnChange{Lenient: action.MissingOk, Cascade: action.Behavior == pg.DropBehavior_DROP_CASCADE, Absent: types.Null}
		switch change.Name = action.Name; action.Subtype {
		case pg.AlterTableType_AT_AddColumn:
			change.Action, err = AddColumn, b.addColumn(&change, action.Def.GetColumnDef())
		case pg.AlterTableType_AT_DropColumn:
			change.Action = DropColumn
		case pg.AlterTableType_AT_DropNotNull:
			change.Action = DropNotNull
		case pg.AlterTableType_AT_ColumnDefault:
			if change.Action = SetDefault; action.Def != nil {
				err, defaults = b.alterDefault(alter, &change, defaults[0]), defaults[1:]
			}
		default:
			err = b.refuseAlteration(action)
		}
		if err != nil {
			return nil, err
		}
		alter.Changes = append(alter.Changes, change)
	}
	return alter, nil
}

func (b statementBinder) addColumn(change *ColumnChange, n *pg.ColumnDef) (err error) {
	var fallback *expr.Expr
	if change.ColumnDefinition, fallback, err = b.column(n); err != nil || fallback == nil {
		return err
	}
	onWorkers := false // only they can run a user's function
	fallback.Walk(func(e *expr.Expr) { onWorkers = onWorkers || function.ExternOf(e.Name) != nil })
	if change.Volatile = onWorkers || fallback.IsVolatile(); change.Volatile {
		return nil
	}
	if change.Absent, err = expr.Evaluate(fallback, b.session.Env); err == nil && len(change.Absent.Str()) > MaxDefaultBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the default of a new column can have at most %d bytes", MaxDefaultBytes)
	}
	return err
}

// alterDefault checks a default against its column. If there is no such column, it leaves
// the catalog to say so.
func (b statementBinder) alterDefault(alter *AlterTable, change *ColumnChange, sql string) error {
	table, err := b.catalog.Relation(b.ctx, alter.Name)
	if change.Default = sql; err != nil || table == nil {
		return err
	}
	var column *ColumnDefinition
	for i, rule := range table.Rules {
		if field := table.Table.Fields[i]; field.Name == change.Name {
			column = &ColumnDefinition{Field: field, ColumnRule: rule}
		}
	}
	for _, earlier := range alter.Changes {
		switch {
		case earlier.Name != change.Name:
		case earlier.Action == DropColumn:
			column = nil
		case earlier.Action == AddColumn && column == nil:
			column = &earlier.ColumnDefinition
		}
	}
	if column != nil {
		change.ColumnDefinition = *column
		_, err = b.setDefault(&change.ColumnDefinition, sql)
	}
	return err
}

func (b statementBinder) refuseAlteration(action *pg.AlterTableCmd) error {
	const copyIt = "Make a new table, fill it with INSERT ... SELECT, and rename it."
	switch action.Subtype {
	case pg.AlterTableType_AT_AddConstraint:
		return refuseConstraint(action.Def.GetConstraint())
	case pg.AlterTableType_AT_AlterColumnType:
		return b.refuse("ALTER COLUMN TYPE").WithHint(copyIt)
	case pg.AlterTableType_AT_SetNotNull:
		return b.refuse("SET NOT NULL").WithHint(copyIt)
	case pg.AlterTableType_AT_SetRelOptions, pg.AlterTableType_AT_ResetRelOptions:
		return b.refuse("changing a table's options").WithHint(copyIt)
	case pg.AlterTableType_AT_ChangeOwner:
		return b.refuse("OWNER TO with other actions")
	case pg.AlterTableType_AT_AddOf, pg.AlterTableType_AT_DropOf:
		return b.refuse("OF or NOT OF with other actions")
	default:
		return b.refuse("ALTER TABLE with " + strings.TrimPrefix(action.Subtype.String(), "AT_"))
	}
}
