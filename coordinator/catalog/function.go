package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// A userFunction is a stored format.
type userFunction struct {
	Params []functionType `json:"params"`
	Result functionType   `json:"result"`
	// Entry is its name in the module.
	Entry  string          `json:"entry"`
	Extern function.Extern `json:"extern"`
	// Trigger is set if it returns trigger. Of Extern, only the module and the limits then count.
	Trigger *triggerCode `json:"trigger,omitempty"`
}

// A functionType is a type that is not nested.
type functionType struct {
	Kind      types.Kind `json:"kind"`
	Precision uint8      `json:"precision,omitempty"`
	Scale     uint8      `json:"scale,omitempty"`
}

func functionTypeOf(t types.Type) functionType { return functionType{t.Kind, t.Precision, t.Scale} }

func (t functionType) sql() types.Type {
	return types.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
}

var (
	functions = Kind[*userFunction]("function") // by keyOfName
	// callers hold EXECUTE, by a function's key and a role. Each is owned by its role.
	callers = Kind[struct{}]("privilege on function")
)

// FunctionRef names a function. The name must have its schema.
func FunctionRef(name planner.Name) Ref { return functions.Ref(keyOfName(name)) }

// FunctionNeeds returns the dependencies of something that calls the named functions.
func FunctionNeeds(names []planner.Name) (needs []Dependency) {
	for _, name := range names {
		needs = append(needs, Dependency{On: FunctionRef(name)})
	}
	return needs
}

func (s *State) function(name planner.Name) *userFunction {
	f, _ := functions.Get(s, keyOfName(name))
	return f
}

// Externs returns every function as plans call it, by Extern.Name.
func (s *State) Externs() (externs map[string]*function.Extern) {
	for key, f := range functions.All(s) {
		if f.Trigger != nil {
			continue
		}
		if externs == nil {
			externs = map[string]*function.Extern{}
		}
		extern := f.bound(nameOfKey(key)).Extern
		externs[extern.Name] = extern
	}
	return externs
}

func (f *userFunction) bound(name planner.Name) *bind.Function {
	extern := f.Extern
	// Quotes keep apart two names that differ only in where their dots are.
	if extern.Name = name.String(); strings.Count(extern.Name, ".") > 1 {
		extern.Name = sqltext.Name(name.Schema, name.Name)
	}
	bound := &bind.Function{Name: name, Result: f.Result.sql(), Extern: &extern}
	for _, t := range f.Params {
		bound.Params = append(bound.Params, t.sql())
	}
	return bound
}

// Function returns the named function of a user's, or nil if there is none.
func (s *Snapshot) Function(ctx context.Context, written planner.Name) (*bind.Function, error) {
	var view *relation
	if enclosing := bind.EnclosingView(ctx); enclosing != nil {
		view = s.state.relation(enclosing.Name)
	}
	for _, schema := range s.searched(ctx, written.Schema) {
		name := planner.Name{Schema: schema, Name: written.Name}
		f := s.state.function(name)
		// A view keeps its function, though another comes earlier on its path.
		if f == nil || view != nil && !slices.ContainsFunc(view.Calls, func(need Dependency) bool { return need.On == FunctionRef(name) }) {
			continue
		}
		if err := s.state.checkSchema(s.user, access.Usage, schema); err != nil && bind.EnclosingView(ctx) == nil {
			return nil, err
		}
		if !s.state.mayCall(s.acting(ctx), name) {
			return nil, access.Denied("for function %s", name.Name)
		}
		if f.Trigger != nil {
			return nil, sqlerr.New(sqlerr.FeatureNotSupported, "trigger functions can only be called as triggers")
		}
		return f.bound(name), nil
	}
	return nil, nil
}

func (s *State) mayCall(rights access.Rights, name planner.Name) bool {
	prefix := keyOfName(name) + separator
	for key := range callers.Within(s, prefix) {
		if rights.Has(key[len(prefix):]) {
			return true
		}
	}
	return rights.Has(s.Ties(FunctionRef(name)).Owner)
}

// createFunction compiles the module once, however often the edit runs.
func (c *Catalog) createFunction(ctx context.Context, user access.User, path []string, command *planner.CreateFunction) (func(*Editor) error, error) {
	// A user who may not create it must not be able to have a module compiled either.
	err := c.Inspect(ctx, user, path, func(e *Editor) error {
		_, err := e.Place(command.Name)
		return cmp.Or(err, checkLimits(e.Rights, command.Limits))
	})
	if err != nil {
		return nil, err
	}
	module, code, err := c.LoadModule(ctx, user, command.Module)
	if err != nil {
		return nil, err
	}
	f, err := newFunction(command, module)
	if err != nil {
		return nil, err
	}
	return func(e *Editor) error {
		name, err := e.Place(command.Name)
		if err != nil {
			return err
		}
		return e.putFunction(name, f, command.Replace, e.PutModule(module.Hash, code))
	}, nil
}

func checkLimits(rights access.Rights, limits wasm.Limits) error {
	exceeds := func(most wasm.Limits) bool { return limits.Memory > most.Memory || limits.Time > most.Time }
	switch most := wasm.GreatestLimits; {
	case exceeds(most):
		return sqlerr.New(sqlerr.InvalidParameterValue, "memory_limit can be at most %s, and time_limit %s", bytesize.Format(most.Memory), most.Time)
	case exceeds(wasm.DefaultLimits) && !rights.Superuser:
		return access.Denied("to raise the limits of a function").WithHint("Only a superuser may.")
	}
	return nil
}

// newFunction checks the declared signature against the module's.
func newFunction(command *planner.CreateFunction, module *wasm.Module) (*userFunction, error) {
	index, err := module.Find(command.Entry)
	if err != nil {
		return nil, err
	}
	entry := module.Entries[index]
	f := &userFunction{Result: functionTypeOf(command.Result), Entry: command.Entry, Extern: function.Extern{
		Module: module.Hash, Entry: index, Result: function.Carrier(command.Result).Kind,
		Aggregate: entry.Kind == wasm.Aggregate, Strict: command.Strict, Volatile: command.Volatile,
		Limits: wasm.Limits{Memory: cmp.Or(command.Limits.Memory, wasm.DefaultLimits.Memory), Time: cmp.Or(command.Limits.Time, wasm.DefaultLimits.Time)},
	}}
	if command.Trigger {
		f.Trigger, err = newTriggerCode(command, entry)
		return f, cmp.Or(err, module.CheckStarts(f.Extern.Limits))
	}
	declared := wasm.Entry{Kind: wasm.Scalar, Name: entry.Name, Result: wasm.TypeName(function.Carrier(command.Result))}
	if f.Extern.Aggregate {
		declared.Kind = wasm.Aggregate
	}
	for _, t := range command.Params {
		carrier := function.Carrier(t)
		f.Params, f.Extern.Params = append(f.Params, functionTypeOf(t)), append(f.Extern.Params, carrier.Kind)
		declared.Params = append(declared.Params, wasm.TypeName(carrier))
	}
	if declared.String() != entry.String() {
		return nil, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module has %.300s, and not %s", entry, declared)
	}
	return f, module.CheckStarts(f.Extern.Limits)
}

func (e *Editor) putFunction(name planner.Name, f *userFunction, replace bool, module Dependency) error {
	old, ties := e.function(name), Ties{Owner: e.Rights.Name, Needs: []Dependency{{On: SchemaRef(name.Schema)}, module}}
	switch {
	case old == nil:
	case !slices.Equal(old.Params, f.Params):
		return sqlerr.Unsupported("a second function named %s", name.Name).WithHint("Give it a name of its own, or drop the first.")
	case !replace:
		return sqlerr.New(sqlerr.DuplicateFunction, "function %s already exists", name.Name)
	case old.Result != f.Result || old.Extern.Aggregate != f.Extern.Aggregate || !old.Trigger.fits(f.Trigger):
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "cannot change the return type or the kind of function %s", name.Name).WithHint("Use DROP FUNCTION first.")
	default:
		if err := e.checkReplaceable(name); err != nil {
			return err
		}
		ties.Owner = e.Ties(FunctionRef(name)).Owner
	}
	functions.Put(e.Draft, keyOfName(name), f)
	if err := e.Tie(FunctionRef(name), ties); err != nil || old != nil {
		e.dropUnusedModules()
		return err
	}
	return e.letCall(name, access.Public)
}

// checkReplaceable refuses to change a function whose results something has stored.
func (e *Editor) checkReplaceable(name planner.Name) error {
	above := refSet{}
	above.add(FunctionRef(name))
	e.spread(&above, true)
	for _, ref := range above.refs[1:] {
		if ref.Kind != callers.kind && ref.Kind != relations.kind && ref.Kind != triggers.kind && !e.Ties(ref).Rebinds {
			return e.stillNeeded("replace function "+name.Name, ref)
		}
	}
	return e.checkFunctionOwner(name)
}

func (e *Editor) checkFunctionOwner(name planner.Name) error {
	if !e.Rights.Has(e.Ties(FunctionRef(name)).Owner) {
		return access.NotOwner("function", name.Name)
	}
	return nil
}

func (e *Editor) letCall(name planner.Name, role string) error {
	key, ties := keyOfName(name)+separator+role, Ties{Needs: []Dependency{{On: FunctionRef(name), Bond: Follow}}}
	if role != access.Public {
		ties.Owner = role
	}
	callers.Put(e.Draft, key, struct{}{})
	return e.Tie(callers.Ref(key), ties)
}

// ownFunction returns the full name of a function, which the user must own.
func (e *Editor) ownFunction(picked planner.FunctionName) (planner.Name, error) {
	name, err := e.find(picked.Name, "function", func(name planner.Name) bool {
		f := e.function(name)
		return f != nil && (picked.Params == nil || slices.EqualFunc(f.Params, picked.Params, func(a functionType, b types.Type) bool { return a.Kind == b.Kind }))
	})
	switch {
	case sqlerr.CodeOf(err) == sqlerr.UndefinedTable:
		return name, sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist, or has other parameters", picked.Name)
	case err != nil:
		return name, err
	}
	return name, e.checkFunctionOwner(name)
}

func (e *Editor) dropFunction(command *planner.DropFunction) error {
	var refs []Ref
	for _, picked := range command.Functions {
		switch name, err := e.ownFunction(picked); {
		case command.IfExists && (IsMissing(err) || sqlerr.CodeOf(err) == sqlerr.UndefinedFunction):
		case err != nil:
			return err
		default:
			refs = append(refs, FunctionRef(name))
		}
	}
	return e.Drop(command.Cascade, refs...)
}

// dropDefaults takes away the defaults that call doomed functions, which needs cascade.
func (d *Draft) dropDefaults(doomed refSet, cascade bool) error {
	for _, ref := range doomed.refs {
		if ref.Kind != functions.kind {
			continue
		}
		for _, t := range slices.Collect(d.Tables()) {
			for _, c := range t.Columns {
				if !strings.Contains(c.Default, "(") || doomed.has[TableRef(t.ID)] || !planner.DefaultCalls(c.Default, nameOfKey(ref.Name)) {
					continue
				}
				if !cascade {
					return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop %s because the default of %s depends on it", d.describe(ref), t.describeColumn(c)).
						WithHint("Use DROP ... CASCADE to drop the default too.")
				}
				change := planner.ColumnChange{Action: planner.SetDefault}
				change.Name = c.Name
				if err := d.AlterTable(t.ID, change); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (e *Editor) grantFunction(command *planner.GrantFunction) error {
	for _, picked := range command.Functions {
		name, err := e.ownFunction(picked)
		for _, role := range command.Grantees {
			if err == nil && role != access.Public {
				err = e.Policy().CheckRoles(role)
			}
			if err == nil && command.Revoke {
				err = callers.Delete(e.Draft, keyOfName(name)+separator+role)
			} else if err == nil {
				err = e.letCall(name, role)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
