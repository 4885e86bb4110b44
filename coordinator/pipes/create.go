package pipes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/storage/files"
)

const maxPipes, maxFilterBytes, maxTargetBytes = 256, 64 << 10, 4 << 10

// newHidden returns a table for CreateTable, in the regions of another.
func (m *Manager) newHidden(beside *catalog.Table, role string, fields []types.Field) (*catalog.Table, error) {
	name := planner.Name{Schema: beside.Schema, Name: beside.Name + "$" + role}
	table, err := m.Host.Catalog().NewTable(&planner.CreateNative{Name: name, Columns: planner.ColumnsOf(fields)})
	if err == nil {
		table.Hidden, table.Regions = true, beside.Regions
	}
	return table, err
}

// permit refuses a pipe whose owner may not read its table, or write to its target.
func (m *Manager) permit(state *catalog.State, p pipe) error {
	rights, table := state.Policy().Rights(p.owner), state.Table(p.Table)
	switch {
	case table == nil:
		return errDropped
	case !state.May(rights, access.Select, access.Object(table.QualifiedName())) || !state.May(rights, access.Usage, access.Object{Schema: table.Schema}):
		return access.Denied("for table %s", table.Name)
	case p.Format != "":
		return catalog.CheckFiles(rights, access.WriteFiles)
	}
	name, _, err := splitPeer(p.Target)
	if err != nil {
		return err
	} else if m.Peers == nil {
		return access.Denied("for peer %s", name).WithHint("The coordinator has no --peers file.")
	}
	return m.Peers.Permit(name, rights)
}

// requestOf reads the arguments of create_pipe, but for the table.
func requestOf(call procedure.Call) (r request, err error) {
	r = request{
		Target: call.Text(2), History: call.Bool(3, true),
		Filter: strings.TrimSpace(call.Text(4)), Plugin: call.Text(5), Format: plan.Format(strings.ToLower(call.Text(6))),
	}
	switch toPeer := strings.HasPrefix(r.Target, peerScheme); {
	case len(r.Filter) > maxFilterBytes || len(r.Target) > maxTargetBytes:
		return r, sqlerr.New(sqlerr.ProgramLimitExceeded, "a filter can have at most %d bytes, and a target %d", maxFilterBytes, maxTargetBytes)
	case toPeer && r.Format == "":
		return r, nil
	case toPeer || !slices.Contains([]plan.Format{"", plan.Parquet, plan.CSV, plan.JSON}, r.Format):
		return r, sqlerr.New(sqlerr.InvalidParameterValue, "format is for a folder, and must be parquet, csv or json")
	}
	r.Format = cmp.Or(r.Format, plan.Parquet)
	r.Target, err = files.Absolute(r.Target)
	return r, err
}

func (m *Manager) create(ctx context.Context, call procedure.Call) error {
	running, replace := call.Bool(7, true), call.Bool(8, false)
	p := pipe{name: call.Text(0), owner: call.User.Name}
	p.Created = time.Now()
	var table *catalog.Table
	var old pipe
	err := m.Host.Catalog().Inspect(ctx, call.User, call.Path, func(e *catalog.Editor) (err error) {
		if p.request, err = requestOf(call); err != nil {
			return err
		}
		if table, err = e.FindNative(call.Text(1)); err != nil {
			return err
		}
		p.Table, p.Alias, p.Columns, p.Path = table.ID, table.Name, table.Columns, call.Path
		if old, err = displaced(e, p.name, replace); err != nil {
			return err
		}
		return cmp.Or(checkName("pipe", p.name), m.permit(e.State, p), p.checkTable(table))
	})
	if err != nil {
		return err
	}
	if old.request == p.request {
		return m.turn(ctx, call, running)
	}
	needs, err := m.check(ctx, p)
	if err != nil {
		return err
	}
	if err := m.wake(ctx, table); err != nil {
		return err
	}
	backlog, err := m.newHidden(table, "backlog", append(table.Plan().Fields, number(commitName), number(weightName)))
	if err != nil {
		return err
	}
	p.Backlog = backlog.ID
	hold, err := m.Host.Ledger().Hold(map[plan.TableID]plan.Commit{p.Table: plan.Latest})
	if err != nil {
		return err
	}
	defer hold.Release()
	defer m.arrange()
	return m.edit(ctx, call, func(e *catalog.Editor) error {
		if _, err := displaced(e, p.name, replace); err != nil {
			return err
		}
		if err := cmp.Or(e.Drop(false, p.ref()), p.checkRoom(e.State)); err != nil {
			return err
		}
		definitions.Put(e.Draft, p.name, p.definition)
		if err := cmp.Or(e.Tie(p.ref(), catalog.Ties{Owner: p.owner, Needs: needs}), e.CreateTable(backlog, partOf(p.ref()))); err != nil {
			return err
		}
		return p.begin(e.Draft, hold, running, p.History)
	})
}

// displaced returns the pipe that a new one is to replace, or the zero pipe.
func displaced(e *catalog.Editor, name string, replace bool) (pipe, error) {
	if _, found := find(e.State, name); !found {
		return pipe{}, nil
	} else if !replace {
		return pipe{}, sqlerr.New(sqlerr.DuplicateObject, "pipe %s already exists", name)
	}
	return findOwn(e.State, e.Rights, name)
}

func (p pipe) checkTable(table *catalog.Table) error {
	if table.Materialized {
		return sqlerr.Unsupported("a pipe from a materialized view")
	}
	for _, c := range p.Columns {
		if strings.HasPrefix(c.Name, "$") || p.Format != "" && (c.Name == commitColumn || c.Name == weightColumn) {
			return sqlerr.New(sqlerr.DuplicateColumn, "a pipe needs the name of column %q for itself", c.Name).WithHint("Rename the column.")
		}
		if holds(c.Type, types.KindStruct) && (p.Format == "" || p.Plugin != "") {
			return sqlerr.Unsupported("a record, as in column %q, through a plugin or to another cluster", c.Name)
		}
	}
	return nil
}

func (p pipe) checkRoom(state *catalog.State) error {
	count := 0
	for _, other := range definitions.All(state) {
		if count++; other.Target == p.Target {
			return sqlerr.New(sqlerr.ObjectInUse, "another pipe already has this target")
		}
	}
	if count >= maxPipes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "there can be at most %d pipes", maxPipes)
	}
	return nil
}

// check tries what can be tried of a new pipe, and returns what it depends on. A target
// that is down is no obstacle.
func (m *Manager) check(ctx context.Context, p pipe) ([]catalog.Dependency, error) {
	needs := []catalog.Dependency{{On: catalog.TableRef(p.Table), ByID: true}}
	for _, c := range p.Columns {
		needs[0].Columns = append(needs[0].Columns, c.ID)
	}
	if p.Filter != "" {
		s, err := m.newScope(p.owner, p.Path)
		if err != nil {
			return nil, err
		}
		calls, err := p.checkFilter(ctx, s)
		if err != nil {
			cause := *sqlerr.From(err)
			cause.Message = "in the filter: " + cause.Message
			return nil, &cause
		}
		needs = append(needs, catalog.FunctionNeeds(calls)...)
	}
	if p.Plugin != "" {
		needs = append(needs, catalog.Dependency{On: plugins.Ref(p.Plugin)})
	}
	if _, err := m.plan(ctx, p, step{}, func(rows string) string { return rows }); err != nil || p.Format == "" {
		return needs, err
	}
	_, err := (&folder{Manager: m, pipe: p}).survey(ctx)
	if code := sqlerr.CodeOf(err); err != nil && code != sqlerr.IOError && code != sqlerr.ConnectionFailure {
		return nil, err
	}
	return needs, nil
}
