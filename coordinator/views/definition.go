package views

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/cover"
	"github.com/querndb/quern/planner/incremental"
)

// A definition is a view's query, bound to the catalog and the files as they now are. It
// is bound anew when either may have changed, so that it heeds the owner's rights too.
type definition struct {
	*incremental.View
	owner string
	// format is View.Format, and a digest of what the plain views, files and functions add to it.
	format string
	polled bool
	// meaning is that of the catalog. A definition that reads files lasts for one epoch.
	meaning    uint64
	readsFiles bool
	// covers is nil if no query can be answered from the view.
	covers *cover.View
}

func (d *definition) nativeSources() (tables []plan.TableID) {
	for _, source := range d.Sources {
		if source.Native != nil {
			tables = append(tables, source.Native.ID)
		}
	}
	return tables
}

// selectAll reads the one relation that a binder has outside any view.
var selectAll = sync.OnceValues(func() ([]planner.Statement, error) { return planner.Parse("TABLE definition") })

// A binder is the catalog of a definition.
type binder struct {
	*catalog.Snapshot
	view *planner.View
	// indirect describes the plain views and the tables of files that have been read.
	indirect   []string
	readsFiles bool
	// calls are the users' functions, each with its code.
	calls []string
}

func (b *binder) Relation(ctx context.Context, name planner.Name) (*planner.Relation, error) {
	if bind.EnclosingView(ctx) == nil {
		return &planner.Relation{View: b.view}, nil
	}
	r, err := b.Snapshot.Relation(ctx, name)
	switch {
	case err != nil:
	case r == nil && name.Schema != catalog.SystemSchema:
	case r == nil || r.Table == nil && r.View == nil:
		err = sqlerr.Unsupported("reading the catalog or a system table (%s) in a materialized view", name.String())
	case r.View != nil:
		b.indirect = append(b.indirect, r.View.SQL)
	case r.Table.Native == nil:
		b.noteFiles(r.Table)
	}
	return r, err
}

func (b *binder) Files(ctx context.Context, format plan.Format, paths []string, options map[string]string) (*plan.Table, error) {
	table, err := b.Snapshot.Files(ctx, format, paths, options)
	if err == nil {
		b.noteFiles(table)
	}
	return table, err
}

func (b *binder) Function(ctx context.Context, name planner.Name) (*bind.Function, error) {
	f, err := b.Snapshot.Function(ctx, name)
	if f == nil {
		return nil, err
	}
	if f.Extern.Volatile {
		return nil, sqlerr.Unsupported("%s(), which is not IMMUTABLE, in a materialized view", f.Name.Name).
			WithHint("Declare it IMMUTABLE if its result depends on its arguments alone.")
	}
	b.calls = append(b.calls, fmt.Sprint(f.Extern.Module, " ", f.Extern.Entry, " ", f.Extern.Strict))
	return f, nil
}

func (b *binder) MatchSeries(context.Context, types.Value) (*planner.Relation, error) {
	return nil, sqlerr.Unsupported("reading the catalog (match_series) in a materialized view")
}

func (b *binder) noteFiles(table *plan.Table) {
	b.readsFiles = true
	for _, field := range table.Fields {
		b.indirect = append(b.indirect, fmt.Sprintf("%q %s", field.Name, field.Type))
	}
}

// bindStored binds the definition of a view that exists.
func (m *Manager) bindStored(ctx context.Context, r Record) (*definition, error) {
	state := m.state()
	if d := m.track(r, nil).bound; d != nil && d.meaning == state.Meaning() {
		return d, nil
	}
	view := state.Definition(r.Table)
	if view == nil {
		return nil, errDropped
	}
	d, err := m.bind(ctx, view, r)
	if err == nil && !d.readsFiles {
		d.meaning = state.Meaning() // the oldest of the states that binding saw
		m.track(r, func(t *tracker) { t.bound = d })
	}
	return d, err
}

func (m *Manager) bind(ctx context.Context, view *planner.View, r Record) (*definition, error) {
	query, b, env, err := m.bindQuery(ctx, view, r)
	if err != nil {
		return nil, err
	}
	d := &definition{owner: view.Owner, polled: len(b.indirect) > 0, readsFiles: b.readsFiles, covers: cover.Describe(query.Plan, env)}
	if d.View, err = incremental.Plan(query.Plan, env); err != nil {
		return nil, unplaced(err)
	}
	if d.format = d.Format; d.polled || len(b.calls) > 0 {
		d.format += fmt.Sprintf(":%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", append(b.indirect, b.calls...))))
	}
	return d, nil
}

func (m *Manager) bindQuery(ctx context.Context, view *planner.View, r Record) (_ *planner.Query, b *binder, env expr.Env, err error) {
	env = expr.Env{Now: r.Created.UnixMicro(), Done: ctx.Done()}
	if env.Zone, err = types.LoadZone(r.Zone); err != nil {
		return nil, nil, env, err
	}
	owner, err := m.state().Policy().UserOf(view.Owner)
	if err != nil {
		return nil, nil, env, err
	}
	b = &binder{view: view}
	if b.Snapshot, err = m.host.Catalog().Snapshot(owner, view.Path, nil); err != nil {
		return nil, nil, env, err
	}
	statements, err := selectAll()
	if err != nil {
		return nil, nil, env, err
	}
	var settings []string
	command, err := planner.Bind(ctx, statements[0], b, planner.Session{Env: env, User: view.Owner, Setting: func(name string) (string, bool) {
		settings = append(settings, name)
		return "", true
	}})
	switch {
	case len(settings) > 0:
		return nil, nil, env, sqlerr.Unsupported("reading a setting (%s) in a materialized view", settings[0])
	case err != nil:
		return nil, nil, env, unplaced(err)
	}
	return command.(*planner.Query), b, env, nil
}

// unplaced takes from an error what refers to the statement that stood in for the view's.
func unplaced(err error) error {
	plain := *sqlerr.From(err)
	plain.Position, plain.Message = 0, strings.TrimPrefix(plain.Message, "in view definition: ")
	return &plain
}

// tableDefinition returns the native table that a layout describes.
func tableDefinition(name planner.Name, layout incremental.Layout) *planner.CreateNative {
	create := &planner.CreateNative{Name: name, Columns: planner.ColumnsOf(layout.Fields), PageRows: layout.PageRows}
	for _, field := range layout.SortKey {
		create.SortKey = append(create.SortKey, layout.Fields[field].Name)
	}
	return create
}
