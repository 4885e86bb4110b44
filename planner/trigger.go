package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// The bits of a trigger's type, as PostgreSQL numbers them.
const (
	TriggerOnRow    = 1 << 0
	TriggerBefore   = 1 << 1
	TriggerOnInsert = 1 << 2
)

// CreateTrigger is CREATE [OR REPLACE] TRIGGER.
type CreateTrigger struct {
	Name            string
	Table, Function Name
	Replace, After  bool
	// Arguments name the columns that the function takes and then, if it emits rows, their table.
	Arguments []string
}

// DropTrigger is DROP TRIGGER.
type DropTrigger struct {
	Name     string
	Table    Name
	IfExists bool
}

// SwitchTriggers is ALTER TABLE with ENABLE TRIGGER or DISABLE TRIGGER.
type SwitchTriggers struct {
	AlterTarget
	Switches []TriggerSwitch
}

// A TriggerSwitch turns on or off a trigger, or for "" all.
type TriggerSwitch struct {
	Name   string
	Enable bool
}

func (*CreateTrigger) command()  {}
func (*DropTrigger) command()    {}
func (*SwitchTriggers) command() {}

// Tag implements Definition.
func (*CreateTrigger) Tag() string { return "CREATE TRIGGER" }

// Tag implements Definition.
func (*DropTrigger) Tag() string { return "DROP TRIGGER" }

// Tag implements Definition.
func (*SwitchTriggers) Tag() string { return "ALTER TABLE" }

func (b statementBinder) createTrigger(n *pg.CreateTrigStmt) (_ Command, err error) {
	switch {
	case n.Events != TriggerOnInsert:
		return nil, b.refuse("a trigger on anything but INSERT")
	case n.Timing&^TriggerBefore != 0:
		return nil, b.refuse("an INSTEAD OF trigger")
	case n.Isconstraint || len(n.TransitionRels) > 0:
		return nil, b.refuse("a CONSTRAINT trigger, or REFERENCING")
	case !n.Row:
		return nil, b.refuse("a trigger for each statement").WithHint("Write FOR EACH ROW. The function is still called a batch at a time.")
	case n.WhenClause != nil:
		return nil, b.refuse("a trigger with WHEN").WithHint("Test the condition in its function.")
	}
	create := &CreateTrigger{Name: n.Trigname, Replace: n.Replace, After: n.Timing == 0}
	for _, argument := range n.Args {
		create.Arguments = append(create.Arguments, argument.GetString_().GetSval())
	}
	if create.Table, err = bind.NameOf(n.Relation); err != nil {
		return nil, err
	}
	create.Function, err = bind.NameOfPath(n.Funcname)
	return create, err
}

func (b statementBinder) dropTrigger(n *pg.DropStmt) (Command, error) {
	path := n.Objects[0].GetList().GetItems()
	table, err := bind.NameOfPath(path[:len(path)-1])
	return &DropTrigger{Name: path[len(path)-1].GetString_().GetSval(), Table: table, IfExists: n.MissingOk}, err
}

// enables says of each action on triggers whether it turns them on.
var enables = map[pg.AlterTableType]bool{
	pg.AlterTableType_AT_EnableTrig: true, pg.AlterTableType_AT_EnableTrigAll: true, pg.AlterTableType_AT_EnableTrigUser: true,
	pg.AlterTableType_AT_DisableTrig: false, pg.AlterTableType_AT_DisableTrigAll: false, pg.AlterTableType_AT_DisableTrigUser: false,
}

func switchesTrigger(action *pg.Node) bool {
	_, found := enables[action.GetAlterTableCmd().Subtype]
	return found
}

func (b statementBinder) switchTriggers(target AlterTarget, actions []*pg.Node) (Command, error) {
	if slices.ContainsFunc(actions, func(action *pg.Node) bool { return !switchesTrigger(action) }) {
		return nil, b.refuse("ENABLE or DISABLE TRIGGER with other actions")
	}
	command := &SwitchTriggers{AlterTarget: target}
	for _, node := range actions {
		action := node.GetAlterTableCmd()
		command.Switches = append(command.Switches, TriggerSwitch{action.Name, enables[action.Subtype]})
	}
	return command, nil
}

// returnsTrigger reports whether a function's result, which may be nil, is trigger.
func returnsTrigger(result *pg.TypeName) bool {
	name, err := bind.NameOfPath(result.GetNames())
	return err == nil && name.Name == "trigger" && (name.Schema == "" || name.Schema == bind.CatalogSchema) && !result.Setof && len(result.ArrayBounds) == 0
}

// triggerSetting takes SET stateful or SET optimistic.
func (create *CreateFunction) triggerSetting(set *Set) error {
	on, err := types.Parse(types.Bool, set.Value, nil)
	switch {
	case !create.Trigger:
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "only a function that returns trigger can be %s", set.Name)
	case err != nil:
		return sqlerr.New(sqlerr.InvalidParameterValue, "%s requires a Boolean value, not %.40q", set.Name, set.Value)
	case set.Name == "stateful":
		create.Stateful = on.Bool()
	default:
		create.Optimistic = on.Bool()
	}
	return nil
}
