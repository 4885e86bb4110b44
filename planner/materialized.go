package planner

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

// CreateMaterialized is CREATE MATERIALIZED VIEW.
type CreateMaterialized struct {
	Definition *CreateView
	// Options are those of WITH, as text. The caller checks them.
	Options             map[string]string
	IfNotExists, NoData bool
}

// Refresh is REFRESH MATERIALIZED VIEW. CONCURRENTLY changes nothing, as no refresh blocks a reader.
type Refresh struct {
	Name   Name
	NoData bool
}

// SetViewOptions is ALTER MATERIALIZED VIEW with SET (…) or RESET (…).
type SetViewOptions struct {
	AlterTarget
	Set   map[string]string
	Reset []string
}

func (*CreateMaterialized) command() {}
func (*Refresh) command()            {}
func (*SetViewOptions) command()     {}

func (b statementBinder) createMaterialized(n *pg.CreateTableAsStmt) (Command, error) {
	into := n.Into
	if into.TableSpaceName != "" || into.AccessMethod != "" {
		return nil, b.refuse("CREATE MATERIALIZED VIEW with TABLESPACE or USING")
	}
	options, err := optionMap(into.Options)
	if err != nil {
		return nil, err
	}
	b.statement.Text = syntax.WithoutDataClause(b.statement.Text)
	definition, err := b.createView(&pg.ViewStmt{View: into.Rel, Aliases: into.ColNames, Query: n.Query})
	if err != nil {
		return nil, err
	}
	return &CreateMaterialized{Definition: definition.(*CreateView), Options: options, IfNotExists: n.IfNotExists, NoData: into.SkipData}, nil
}

func (b statementBinder) refresh(n *pg.RefreshMatViewStmt) (Command, error) {
	name, err := bind.NameOf(n.Relation)
	return &Refresh{Name: name, NoData: n.SkipData}, err
}

func (b statementBinder) setViewOptions(target AlterTarget, actions []*pg.Node) (Command, error) {
	command := &SetViewOptions{AlterTarget: target, Set: map[string]string{}}
	for _, node := range actions {
		action := node.GetAlterTableCmd()
		resets := action.Subtype == pg.AlterTableType_AT_ResetRelOptions
		if !resets && action.Subtype != pg.AlterTableType_AT_SetRelOptions {
			return nil, b.refuse("ALTER MATERIALIZED VIEW with anything but SET (…), RESET (…), OWNER TO and RENAME TO")
		}
		options, err := optionMap(action.Def.GetList().GetItems())
		if err != nil {
			return nil, err
		}
		for name, value := range options {
			if command.Set[name] = value; resets {
				delete(command.Set, name)
				command.Reset = append(command.Reset, name)
			}
		}
	}
	return command, nil
}
