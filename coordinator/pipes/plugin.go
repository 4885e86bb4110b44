package pipes

import (
	"cmp"
	"context"
	"fmt"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// A plugin is a function from a row to a row, both as JSON. It is a stored format.
type plugin struct {
	// Entry is its name in the module.
	Entry  string          `json:"entry"`
	Extern function.Extern `json:"extern"`
}

var plugins = catalog.Kind[plugin]("pipe plugin")

func (p plugin) extern(name string) *function.Extern {
	p.Extern.Name = wasm.PluginPrefix + name
	return &p.Extern
}

// HasPlugin reports whether a worker's module, by the name of its Extern, is a plugin's.
func HasPlugin(state *catalog.State, extern string) bool {
	name, is := wasm.PluginOf(extern)
	_, found := plugins.Get(state, name)
	return is && found
}

func noPlugin(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "pipe plugin %.100q does not exist", name)
}

func pluginNamed(state *catalog.State, name string) (*bind.Function, error) {
	p, found := plugins.Get(state, name)
	if !found {
		return nil, noPlugin(name)
	}
	return &bind.Function{Name: planner.Name{Name: name}, Params: []types.Type{types.Text}, Result: types.Text, Extern: p.extern(name)}, nil
}

// throughPlugin returns the query of what the plugin makes of some rows. Values other than
// numbers and booleans travel as their text, from which every type can be read back.
func throughPlugin(columns []catalog.Column, rows string) string {
	members := listOf(columns, ", ", func(i int, c catalog.Column) string {
		switch c.Type.Kind {
		case types.KindBool, types.KindInt16, types.KindInt32, types.KindInt64, types.KindFloat32, types.KindFloat64, types.KindDecimal:
			return sqltext.Literal(c.Name) + ", " + quoted(i, c)
		}
		return sqltext.Literal(c.Name) + ", " + quoted(i, c) + "::text"
	})
	values := listOf(columns, ", ", func(i int, c catalog.Column) string {
		return fmt.Sprintf("(made ->> %s)::%s AS %s", sqltext.Literal(c.Name), c.Type, quoted(i, c))
	})
	return fmt.Sprintf("SELECT %s, %[2]q, %[3]q FROM (SELECT %[4]q(json_build_object(%[5]s)::text)::json AS made, %[2]q, %[3]q FROM (%[6]s) r) r WHERE made IS NOT NULL",
		values, commitName, weightName, pluginName, members, rows)
}

func (m *Manager) createPlugin(ctx context.Context, call procedure.Call) error {
	name, entry := call.Text(0), cmp.Or(call.Text(2), call.Text(0))
	may := func(e *catalog.Editor) error {
		if !e.May(e.Rights, access.Create, access.Object{}) {
			return access.Denied("to create a pipe plugin").WithHint("It takes the CREATE privilege on the database.")
		}
		return checkName("pipe plugin", name)
	}
	if err := m.Host.Catalog().Inspect(ctx, call.User, call.Path, may); err != nil {
		return err
	}
	module, code, err := m.Host.Catalog().LoadModule(ctx, call.User, call.Text(1))
	if err != nil {
		return err
	}
	index, err := module.Find(entry)
	if err != nil {
		return err
	}
	text := wasm.TypeName(types.Text)
	if want := (wasm.Entry{Kind: wasm.Scalar, Name: entry, Result: text, Params: []string{text}}); want.String() != module.Entries[index].String() {
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module has %.300s, and a plugin is %s", module.Entries[index], want)
	}
	if err := module.CheckStarts(wasm.DefaultLimits); err != nil {
		return err
	}
	// Volatile has it called once for a row, and not once for each column that is read back.
	made := plugin{Entry: entry, Extern: function.Extern{
		Module: module.Hash, Entry: index, Params: []types.Kind{types.KindText}, Result: types.KindText, Volatile: true, Limits: wasm.DefaultLimits,
	}}
	return m.edit(ctx, call, func(e *catalog.Editor) error {
		if err := may(e); err != nil {
			return err
		}
		if old, found := plugins.Get(e.State, name); found {
			if old.Extern.Module == module.Hash && old.Entry == entry {
				return nil
			}
			return sqlerr.New(sqlerr.DuplicateObject, "pipe plugin %s already exists, with other code", name)
		}
		plugins.Put(e.Draft, name, made)
		return e.Tie(plugins.Ref(name), catalog.Ties{Owner: e.Rights.Name, Needs: []catalog.Dependency{e.PutModule(module.Hash, code)}})
	})
}

func (m *Manager) dropPlugin(ctx context.Context, call procedure.Call) error {
	name := call.Text(0)
	defer m.Unload(ctx, nil)
	return m.edit(ctx, call, func(e *catalog.Editor) error {
		if _, found := plugins.Get(e.State, name); !found {
			return noPlugin(name)
		}
		if !e.Rights.Has(e.Ties(plugins.Ref(name)).Owner) {
			return access.NotOwner("pipe plugin", name)
		}
		err := plugins.Delete(e.Draft, name)
		if sqlerr.CodeOf(err) == sqlerr.DependentObjectsExist {
			return sqlerr.From(err).WithHint("Drop the pipe first.")
		}
		return err
	})
}

// PluginsTable is system.pipe_plugins.
func (m *Manager) PluginsTable() catalog.Computed {
	return catalog.Computed{Fields: catalog.TextFields("name", "owner", "module", "entry"), Rows: func(context.Context) (rows [][]types.Value, err error) {
		state := m.state()
		for name, p := range plugins.All(state) {
			rows = append(rows, catalog.TextRow(name, state.Ties(plugins.Ref(name)).Owner, p.Extern.Module, p.Entry))
		}
		return rows, nil
	}}
}
