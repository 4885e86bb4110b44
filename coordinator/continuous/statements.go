package continuous

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// Limits on the queries of a catalog.
const maxQueries, maxNameBytes, maxSQLBytes = 1000, 63, 64 << 10

// Procedures returns those that create, drop and run continuous queries.
func (m *Manager) Procedures() []procedure.Procedure {
	name, query := types.Field{Name: "name", Type: types.Text}, types.Field{Name: "query", Type: types.Text}
	return []procedure.Procedure{
		{Name: "create_continuous_query", Public: true, Required: 3, Run: procedure.NoRows(m.create), Parameters: []types.Field{
			name, query, {Name: "every", Type: types.Interval}, {Name: "range_start", Type: types.Interval}, {Name: "range_end", Type: types.Interval},
			{Name: "boundary", Type: types.TimestampTZ}, {Name: "timeout_policy", Type: types.Text},
		}},
		{Name: "drop_continuous_query", Public: true, Required: 1, Run: procedure.NoRows(m.drop), Parameters: []types.Field{name}},
		{Name: "run_continuous_query", Public: true, Required: 3, Run: m.run, Results: []types.Field{{Name: "rows", Type: types.Int64}}, Parameters: []types.Field{
			name, {Name: "window_start", Type: types.TimestampTZ}, {Name: "window_end", Type: types.TimestampTZ}, query,
		}},
	}
}

// recordOf returns the query that a call describes, but for its target.
func recordOf(call procedure.Call, now time.Time) (r record, err error) {
	policy, boundary := strings.ToLower(cmp.Or(call.Text(6), "blocked")), call.Args[5]
	r = record{ID: rand.Text(), SQL: call.Text(1), Path: call.Path, Discard: policy == "discard"}
	r.schedule = schedule{Every: spanOf(call.Args[2]), RangeStart: spanOf(call.Args[3]), RangeEnd: spanOf(call.Args[4]), Zone: call.Zone.String()}
	switch r.Boundary = time.UnixMicro(boundary.Int()).UTC(); {
	case call.Text(0) == "" || len(call.Text(0)) > maxNameBytes:
		return r, invalid("the name of a continuous query must have from 1 to %d bytes", maxNameBytes)
	case len(r.SQL) > maxSQLBytes:
		return r, sqlerr.New(sqlerr.ProgramLimitExceeded, "a continuous query can have at most %d bytes", maxSQLBytes)
	case policy != "blocked" && policy != "discard":
		return r, invalid("timeout_policy must be 'blocked' or 'discard', not %.40q", policy)
	case !call.Args[3].IsNull() && r.RangeStart == span{}:
		return r, invalid("range_start must be above zero")
	case !boundary.IsNull() && (r.Boundary.Year() < 1 || r.Boundary.Year() > 9999 || boundary.Int()%1000 != 0):
		return r, invalid("boundary must be a whole millisecond in the years 1 to 9999")
	}
	if err = r.check(); err == nil && boundary.IsNull() {
		r.Boundary, err = r.evaluateTime("time_bucket", r.Every.constant(), moment(time.Date(2000, 1, 4, 0, 0, 0, 0, time.UTC)))
	}
	if err == nil {
		r.Next, err = r.latest(now.Add(-time.Microsecond))
		r.Next++
	}
	return r, err
}

func (m *Manager) create(ctx context.Context, call procedure.Call) error {
	r, err := recordOf(call, m.clock.Now())
	if err != nil {
		return err
	}
	name := call.Text(0)
	first := &window{name: name, sql: r.SQL, role: call.User.Name, path: r.Path, zone: call.Zone}
	if first.start, first.end, err = r.window(r.Next); err != nil {
		return err
	}
	in, err := m.bind(ctx, first)
	if err != nil {
		return err
	}
	r.Target, r.Source = in.target.ID, in.source
	ties := catalog.Ties{Owner: call.User.Name, Rebinds: true}
	if ties.Needs, err = m.needs(ctx, first, in); err != nil {
		return err
	}
	defer m.nudge()
	_, err = m.host.Commit(ctx, func(d *catalog.Draft) error {
		if _, taken := records.Get(d.State, name); taken {
			return sqlerr.New(sqlerr.DuplicateObject, "continuous query %q already exists", name)
		}
		count := 0
		for otherName, other := range records.All(d.State) {
			if count++; other.Target == r.Target {
				return sqlerr.New(sqlerr.ObjectInUse, "continuous query %q already writes table %q", otherName, in.target.Name).
					WithHint("Each would replace the rows of the other. Join them with UNION ALL.")
			}
		}
		if count >= maxQueries {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "there can be at most %d continuous queries", maxQueries)
		}
		records.Put(d, name, r)
		return d.Tie(records.Ref(name), ties)
	})
	return err
}

// owned returns a query of which a role is the owner.
func owned(state *catalog.State, name, role string) (record, error) {
	r, found := records.Get(state, name)
	switch {
	case !found:
		return r, sqlerr.New(sqlerr.UndefinedObject, "continuous query %.100q does not exist", name)
	case !state.Policy().Rights(role).Has(ownerOf(state, name)):
		return r, access.NotOwner("continuous query", name)
	}
	return r, nil
}

func (m *Manager) drop(ctx context.Context, call procedure.Call) error {
	defer m.nudge()
	_, err := m.host.Commit(ctx, func(d *catalog.Draft) error {
		if _, err := owned(d.State, call.Text(0), call.User.Name); err != nil {
			return err
		}
		return records.Delete(d, call.Text(0))
	})
	return err
}

// run runs a window of a stored query as its owner, or of the given one as the caller.
func (m *Manager) run(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	start, end := call.Args[1].Int(), call.Args[2].Int()
	if start >= end || types.IsInfiniteTimestamp(start) || types.IsInfiniteTimestamp(end) {
		return nil, invalid("the window of a continuous query must be finite, and start before it ends")
	}
	w := &window{name: call.Text(0), sql: call.Text(3), role: call.User.Name, path: call.Path, zone: call.Zone, start: time.UnixMicro(start), end: time.UnixMicro(end)}
	state, given := m.state(), !call.Args[3].IsNull()
	if id, scheduled := strings.CutPrefix(w.name, scheduledPrefix); scheduled && given {
		w.name, given = "", false
		for name, r := range records.All(state) {
			if r.ID == id {
				w.name = name
			}
		}
	}
	if !given {
		r, err := owned(state, w.name, w.role)
		if err != nil {
			return nil, err
		}
		w.id, w.sql, w.role, w.path, w.source = r.ID, r.SQL, ownerOf(state, w.name), r.Path, r.Source
		if w.zone, err = types.LoadZone(r.Zone); err != nil {
			return nil, err
		}
	}
	rows, err := m.write(ctx, w)
	return [][]types.Value{{types.IntValue(rows)}}, err
}
