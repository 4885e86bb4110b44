package planner

import (
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

const (
	// maxFunctionParameters is PostgreSQL's limit.
	maxFunctionParameters = 100
)

// CreateFunction is CREATE [OR REPLACE] FUNCTION … LANGUAGE wasm.
type CreateFunction struct {
	Name    Name
	Replace bool
	Params  []types.Type
	Result  types.Type
	// Module is the path of a file, or the code itself as a bytea's text. Entry names
	// the function in it.
	Module, Entry    string
	Strict, Volatile bool
	// Trigger says that it returns trigger. It then has no Params and no Result.
	Trigger, Stateful, Optimistic bool
	// Limits has zeros for those that are not set.
	Limits function.Limits
}

// DropFunction is DROP FUNCTION.
type DropFunction struct {
	Functions         []FunctionName
	IfExists, Cascade bool
}

// GrantFunction is GRANT or REVOKE of EXECUTE.
type GrantFunction struct {
	Revoke    bool
	Functions []FunctionName
	Grantees  []string
}

// A FunctionName picks a function. Params is nil if the statement gives none.
type FunctionName struct {
	Name   Name
	Params []types.Type
}

func (*CreateFunction) command() {}
func (*DropFunction) command()   {}
func (*GrantFunction) command()  {}

// Tag implements Definition.
func (*CreateFunction) Tag() string { return "CREATE FUNCTION" }

// Tag implements Definition.
func (*DropFunction) Tag() string { return "DROP FUNCTION" }

// Tag implements Definition.
func (g *GrantFunction) Tag() string { return (&Grant{Revoke: g.Revoke}).Tag() }

func (b statementBinder) createFunction(n *pg.CreateFunctionStmt) (_ Command, err error) {
	create := &CreateFunction{Replace: n.Replace, Volatile: true, Trigger: returnsTrigger(n.ReturnType)}
	if create.Name, err = bind.NameOfPath(n.Funcname); err != nil {
		return nil, err
	}
	if err := b.functionOptions(create, n); err != nil {
		return nil, err
	}
	switch {
	case bind.IsBuiltInFunction(create.Name.Name):
		return nil, sqlerr.New(sqlerr.DuplicateObject, "%s is the name of a built-in function", create.Name.Name)
	case create.Trigger && len(n.Parameters) > 0:
		return nil, sqlerr.New(sqlerr.InvalidFunctionDefinition, "trigger functions cannot have declared arguments").WithHint("CREATE TRIGGER names the columns.")
	case create.Trigger:
		return create, nil
	case n.ReturnType == nil || n.ReturnType.Setof:
		return nil, b.refuse("a function that does not return one value")
	case len(n.Parameters) == 0:
		return nil, b.refuse("a function with no parameters")
	case len(n.Parameters) > maxFunctionParameters:
		return nil, sqlerr.New(sqlerr.TooManyArguments, "functions cannot have more than %d arguments", maxFunctionParameters)
	}
	for _, node := range n.Parameters {
		p := node.GetFunctionParameter()
		if p.Defexpr != nil || p.Mode != pg.FunctionParameterMode_FUNC_PARAM_IN && p.Mode != pg.FunctionParameterMode_FUNC_PARAM_DEFAULT {
			return nil, b.refuse("a parameter that is OUT or VARIADIC, or has a default")
		}
		t, err := functionType(p.ArgType)
		if err != nil {
			return nil, err
		}
		create.Params = append(create.Params, t)
	}
	create.Result, err = functionType(n.ReturnType)
	return create, err
}

func functionType(n *pg.TypeName) (types.Type, error) {
	t, _, err := bind.ColumnType(n)
	if err == nil && t.IsNested() {
		err = sqlerr.Unsupported("an array in a function's signature").WithHint("Pass it as json or as text.").At(int(n.Location) + 1)
	}
	return t, err
}

func (b statementBinder) functionOptions(create *CreateFunction, n *pg.CreateFunctionStmt) error {
	var language string
	var as []*pg.Node
	for _, option := range n.Options {
		switch def := option.GetDefElem(); def.Defname {
		case "language":
			language = strings.ToLower(def.Arg.GetString_().GetSval())
		case "as":
			as = def.Arg.GetList().GetItems()
		case "strict":
			create.Strict = def.Arg.GetBoolean().GetBoolval()
		case "volatility":
			create.Volatile = def.Arg.GetString_().GetSval() != "immutable"
		case "set":
			if err := b.functionSetting(create, def.Arg.GetVariableSetStmt()); err != nil {
				return err
			}
		case "parallel":
			if def.Arg.GetString_().GetSval() == "safe" {
				continue
			}
			fallthrough
		default:
			return sqlerr.Unsupported("this %s option of a function", strings.ToUpper(def.Defname)).At(int(def.Location) + 1)
		}
	}
	switch {
	case n.IsProcedure || language != "wasm":
		return b.refuse("a procedure, or a function in any language but wasm")
	case len(as) == 0 || n.SqlBody != nil:
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "a function needs its module").WithHint("Write AS 'file.wasm', 'entry'.")
	}
	if create.Module, create.Entry = as[0].GetString_().GetSval(), create.Name.Name; len(as) > 1 {
		create.Entry = as[1].GetString_().GetSval()
	}
	return nil
}

func (b statementBinder) functionSetting(create *CreateFunction, n *pg.VariableSetStmt) error {
	command, err := b.set(n)
	if err != nil {
		return err
	}
	set, _ := command.(*Set)
	switch limits := &create.Limits; {
	case set != nil && (set.Name == "stateful" || set.Name == "optimistic"):
		return create.triggerSetting(set)
	case set != nil && set.Name == "memory_limit":
		if limits.Memory, err = bytesize.Parse(set.Value); err == nil && limits.Memory > 0 {
			return nil
		}
	case set != nil && set.Name == "time_limit":
		span, err := types.Parse(types.Interval, set.Value, nil)
		if d := span.Duration(); err == nil && d.Months == 0 && d.Days == 0 && d.Micros > 0 && d.Micros < types.MicrosPerDay {
			limits.Time = time.Duration(d.Micros) * time.Microsecond
			return nil
		}
	default:
		return b.refuse("a function's setting other than memory_limit, time_limit, stateful and optimistic")
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for %s: %q", set.Name, set.Value).WithHint("Give a size such as '128MiB', or a time such as '2s'.")
}

func (b statementBinder) dropFunction(n *pg.DropStmt) (Command, error) {
	functions, err := functionNames(n.Objects)
	return &DropFunction{Functions: functions, IfExists: n.MissingOk, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE}, err
}

func (b statementBinder) grantFunction(n *pg.GrantStmt) (Command, error) {
	if n.Targtype != pg.GrantTargetType_ACL_TARGET_OBJECT {
		return nil, b.refuse("ALL FUNCTIONS IN SCHEMA")
	}
	if _, err := b.privileges(n.Privileges, "function", []string{"EXECUTE"}); err != nil {
		return nil, err
	}
	functions, err := functionNames(n.Objects)
	return &GrantFunction{Revoke: !n.IsGrant, Functions: functions, Grantees: b.roleNames(n.Grantees)}, err
}

func functionNames(objects []*pg.Node) (functions []FunctionName, err error) {
	for _, object := range objects {
		n, f := object.GetObjectWithArgs(), FunctionName{}
		if f.Name, err = bind.NameOfPath(n.Objname); err != nil {
			return nil, err
		}
		if !n.ArgsUnspecified {
			f.Params = []types.Type{}
		}
		for _, arg := range n.Objargs {
			t, err := functionType(arg.GetTypeName())
			if err != nil {
				return nil, err
			}
			f.Params = append(f.Params, t)
		}
		functions = append(functions, f)
	}
	return functions, nil
}
