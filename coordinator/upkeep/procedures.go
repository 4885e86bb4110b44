package upkeep

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// Procedures returns flush, compact and settle. Each returns once its rewrites have committed.
func (k *Keeper) Procedures() []procedure.Procedure {
	scope := catalog.TextFields("name", "schema_name")
	onScope := func(do func(context.Context, place) error) func(context.Context, procedure.Call) ([][]types.Value, error) {
		return func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
			tables, err := k.resolve(ctx, call)
			if err != nil {
				return nil, err
			}
			places, err := k.occupied(ctx, tables, func(cluster.TableState) bool { return true })
			if err != nil {
				return nil, err
			}
			return nil, inEach(ctx, places, do)
		}
	}
	return []procedure.Procedure{
		{Name: "flush", Parameters: scope, Public: true, Run: onScope(func(ctx context.Context, at place) error { return k.flush(ctx, at, false) })},
		{Name: "compact", Parameters: scope, Public: true, Run: onScope(k.compact)},
		{Name: "settle", Parameters: []types.Field{{Name: "containers", Type: containerList}}, Required: 1, Run: k.settle},
	}
}

var containerList = types.List(types.Int64)

// resolve returns the tables that a call names: one table, or else those of a schema, or
// with no name all. Of the last two, it leaves out those that the user does not own.
func (k *Keeper) resolve(ctx context.Context, call procedure.Call) (tables []*catalog.Table, err error) {
	err = k.engine.Catalog().Inspect(ctx, call.User, call.Path, func(e *catalog.Editor) error {
		schema := call.Text(1)
		if !call.Args[0].IsNull() {
			table, named, err := findTable(e, call.Text(0), schema)
			if table != nil || err != nil {
				tables = append(tables, table)
				return err
			}
			schema = named
		} else if !call.Args[1].IsNull() && !e.HasSchema(schema) {
			return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", schema)
		}
		for table := range e.Tables() {
			if (schema == "" || table.Schema == schema) && e.Rights.Has(e.Ties(catalog.TableRef(table.ID)).Owner) {
				tables = append(tables, table)
			}
		}
		return nil
	})
	return tables, err
}

// findTable returns the table that text names as SQL would, or else the schema.
func findTable(e *catalog.Editor, text, within string) (table *catalog.Table, schema string, err error) {
	written, err := planner.ParseName(text)
	if err != nil {
		return nil, "", err
	}
	if written.Schema == "" {
		written.Schema = within
	}
	switch table, err = e.FindNativeNamed(written); {
	case catalog.IsMissing(err) && written.Schema == "" && e.HasSchema(written.Name):
		return nil, written.Name, nil
	case err != nil:
		return nil, "", err
	}
	return table, "", e.CheckOwner(table.QualifiedName())
}

// occupied returns the places in which tables have rows, and that pass a test.
func (k *Keeper) occupied(ctx context.Context, tables []*catalog.Table, wanted func(cluster.TableState) bool) (places []place, err error) {
	byRegion := make(map[plan.RegionID][]plan.TableID)
	for _, table := range tables {
		for _, region := range table.Regions {
			byRegion[region] = append(byRegion[region], table.ID)
		}
	}
	for region, ids := range byRegion {
		states, err := k.engine.Survey(ctx, region, ids...)
		if err != nil {
			return nil, err
		}
		for _, state := range states {
			if state.MemoryPieces+len(state.Segments) > 0 && wanted(state) {
				places = append(places, place{state.Table, region})
			}
		}
	}
	return places, nil
}

func inEach(ctx context.Context, places []place, do func(context.Context, place) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(flushers)
	for _, at := range places {
		group.Go(func() error { return do(ctx, at) })
	}
	return group.Wait()
}

// compact leaves a place with nothing in memory, nothing to purge, and few segments.
func (k *Keeper) compact(ctx context.Context, at place) error {
	if err := k.flush(ctx, at, false); err != nil {
		return err
	}
	return k.mergeAll(ctx, at, func(table *catalog.Table, s cluster.SegmentState) bool { return !isFull(s) || hasWaste(table, s) }, false)
}

// mergeAll rewrites the segments that a place has now and that are wanted, a group at a
// time. A lone one without waste is left, unless forced.
func (k *Keeper) mergeAll(ctx context.Context, at place, wanted func(*catalog.Table, cluster.SegmentState) bool, forced bool) error {
	newest := int64(-1) // a rewrite's own segments come after it
	choose := func(table *catalog.Table, state cluster.TableState) *plan.Parts {
		if newest < 0 {
			for _, s := range state.Segments {
				newest = max(newest, s.First)
			}
		}
		left := slices.DeleteFunc(slices.Clone(state.Segments), func(s cluster.SegmentState) bool { return s.First > newest || !wanted(table, s) })
		if len(left) == 1 && !forced && !hasWaste(table, left[0]) {
			return nil
		}
		return group(left)
	}
	for {
		if merged, err := k.rewrite(ctx, rewrite{at, &k.merging, false, choose}); !merged || err != nil {
			return err
		}
	}
}

// settle rewrites the segments that some containers hold.
func (k *Keeper) settle(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	found := make(map[int64]bool)
	for id := range types.Elements(containerList, call.Args[0].Str()) {
		if id.IsNull() {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "a container cannot be NULL")
		}
		found[id.Int()] = false
	}
	isNamed := func(_ *catalog.Table, s cluster.SegmentState) bool {
		_, named := found[s.Container]
		return named
	}
	places, err := k.occupied(ctx, slices.Collect(k.engine.Catalog().State().Tables()), func(state cluster.TableState) (holds bool) {
		for _, s := range state.Segments {
			if isNamed(nil, s) {
				found[s.Container], holds = true, true
			}
		}
		return holds
	})
	if err != nil {
		return nil, err
	}
	for id, live := range found {
		if !live {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "container %d holds no live segment of a table", id).WithHint("system.containers lists them.")
		}
	}
	return nil, inEach(ctx, places, func(ctx context.Context, at place) error { return k.mergeAll(ctx, at, isNamed, true) })
}
