package ml

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// The most series of one call, and the most tables that they may be in.
const maxSeries, maxDevices = 1024, 128

// A series is a column of a device.
type series struct {
	*device
	types.Field
}

// A device is a table or a view, and time is its time column.
type device struct {
	name    planner.Name
	time    types.Field
	columns []types.Field
}

// wireTypes are IoTDB's names. A numeric is sent as a double, and any other type as text.
var wireTypes = map[types.Kind]string{
	types.KindBool: "BOOLEAN", types.KindInt16: "INT32", types.KindInt32: "INT32", types.KindInt64: "INT64",
	types.KindFloat32: "FLOAT", types.KindFloat64: "DOUBLE", types.KindText: "TEXT",
}

func (s series) sent() types.Type {
	switch {
	case wireTypes[s.Type.Kind] != "":
		return s.Type
	case s.Type.Kind == types.KindDecimal:
		return types.Float64
	}
	return types.Text
}

// A finder resolves the paths of one call.
type finder struct {
	session *coordinator.Session
	state   *catalog.State
	// devices has nil for a table with no time column.
	devices map[planner.Name]*device
	found   []series
}

// add finds what a path names, or the columns of native tables that a pattern matches.
func (f *finder) add(ctx context.Context, path string) error {
	pattern, err := seriespath.Parse(path)
	if err != nil {
		return err
	}
	var candidates []*device
	if names, literal := pattern.Names(); !literal {
		for table := range f.state.Tables() {
			if !table.Hidden && !table.Materialized {
				candidates = append(candidates, f.native(table))
			}
		}
	} else if len(names) != 3 {
		return sqlerr.New(sqlerr.InvalidName, "%.200q is not the path of a series, which is root.schema.table.column", path)
	} else if d, err := f.named(ctx, planner.Name{Schema: names[0], Name: names[1]}); err != nil {
		return err
	} else {
		candidates = append(candidates, d)
	}
	before := len(f.found)
	for _, d := range candidates {
		for i := 0; d != nil && i < len(d.columns); i++ {
			if column := d.columns[i]; column.Name != d.time.Name && pattern.Match(d.name.Schema, d.name.Name, column.Name) {
				f.found = append(f.found, series{d, column})
			}
		}
		if len(f.found) > maxSeries {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a call can read at most %d series", maxSeries)
		}
	}
	if len(f.found) == before {
		return sqlerr.New(sqlerr.UndefinedColumn, "there is no series %.200s", path).WithHint("A series is a column of a table that has a time column besides.")
	}
	return nil
}

func (f *finder) native(table *catalog.Table) *device {
	name := table.QualifiedName()
	if time, ok := table.Time(); ok && f.devices[name] == nil {
		f.devices[name] = &device{name, time.Field, table.Plan().Fields}
	}
	return f.devices[name]
}

func (f *finder) named(ctx context.Context, name planner.Name) (*device, error) {
	if table := f.state.TableNamed(name); table != nil && !table.Materialized {
		return f.native(table), nil
	}
	if f.devices[name] != nil || !f.state.HasSchema(name.Schema) {
		return f.devices[name], nil
	}
	all, err := f.session.Prepare(ctx, "TABLE "+sqltext.Name(name.Schema, name.Name))
	if err != nil {
		return nil, err
	}
	isTime := func(f types.Field) bool {
		return f.Type.Kind == types.KindTimestamp || f.Type.Kind == types.KindTimestampTZ
	}
	if i := slices.IndexFunc(all.Columns, isTime); i >= 0 {
		f.devices[name] = &device{name, all.Columns[i], all.Columns}
	}
	return f.devices[name], nil
}

// A query is SQL while it is composed. Names are quoted, and values are parameters.
type query struct{ parameters []planner.Parameter }

func (q *query) parameter(t types.Type, value types.Value) string {
	q.parameters = append(q.parameters, planner.Parameter{Type: t, Value: value})
	return fmt.Sprintf("$%d", len(q.parameters))
}

func valueNames(n int, format string) string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(names, ", ")
}

// aligned returns a SELECT of the columns t, v0, v1 and so on. Devices share a row where their
// times are equal. If one has several rows at a time, each goes with the next of the others'.
func (q *query) aligned(all []series, within timeRange) (string, error) {
	var devices []*device
	for _, s := range all {
		if !slices.Contains(devices, s.device) {
			devices = append(devices, s.device)
		}
	}
	if len(devices) > maxDevices {
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "a call can read at most %d tables", maxDevices)
	}
	if len(devices) == 1 {
		return q.selectFrom(devices[0], all, within, false), nil
	}
	parts := make([]string, len(devices))
	for i, d := range devices {
		parts[i] = q.selectFrom(d, all, within, true)
	}
	return fmt.Sprintf("SELECT t, %s FROM (%s) parts GROUP BY t, n", valueNames(len(all), "any_value(v%d) AS v%[1]d"), strings.Join(parts, " UNION ALL ")), nil
}

// selectFrom leaves out the rows in which none of the device's series has a value.
func (q *query) selectFrom(d *device, all []series, within timeRange, numbered bool) string {
	time := sqltext.Name(d.time.Name)
	targets, present := []string{time + "::timestamptz AS t"}, []string{}
	for i, s := range all {
		value := "NULL"
		if s.device == d {
			value = sqltext.Name(s.Name)
			present = append(present, value+" IS NOT NULL")
		}
		targets = append(targets, fmt.Sprintf("%s::%s AS v%d", value, s.sent(), i))
	}
	if numbered {
		targets = append(targets, "row_number() OVER (PARTITION BY "+time+") AS n")
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s >= %s AND %[3]s < %[5]s AND (%[6]s)", strings.Join(targets, ", "), sqltext.Name(d.name.Schema, d.name.Name), time,
		q.parameter(d.time.Type, types.IntValue(within.start)), q.parameter(d.time.Type, types.IntValue(within.end)), strings.Join(present, " OR "))
}

// open starts to read series. The caller must use the cursor. windows may be nil.
func (s *Server) open(ctx context.Context, paths []string, within timeRange, windows *windows) (*cursor, error) {
	if len(paths) == 0 || len(paths) > maxSeries {
		return nil, invalid("queryExpressions must have from 1 to %d paths", maxSeries)
	}
	c := &cursor{session: s.c.NewSession()}
	defer func() {
		if c.rows == nil {
			s.cursors.end(c, nil)
		}
	}()
	if err := s.cursors.add(c); err != nil {
		return nil, err
	}
	// The whole result is taken from the workers at once, so that a slow reader holds nothing of theirs.
	for name, value := range map[string]string{"result_hold": "all", "idle_result_timeout": "0", "timezone": "UTC"} {
		if err := c.session.Configure(name, value); err != nil {
			return nil, err
		}
	}
	f := &finder{session: c.session, state: s.c.Catalog().State(), devices: map[planner.Name]*device{}}
	for _, path := range paths {
		if err := f.add(ctx, path); err != nil {
			return nil, err
		}
	}
	var q query
	rows, err := q.aligned(f.found, within)
	if err != nil {
		return nil, err
	}
	sql := fmt.Sprintf("SELECT t, %s FROM (%s) series ORDER BY t", valueNames(len(f.found), "v%d"), rows)
	if windows != nil {
		sql, c.windows = windows.spread(&q, rows, len(f.found)), len(windows.starts)
	}
	statement, err := c.session.Prepare(ctx, sql, q.parameters...)
	if err != nil {
		return nil, err
	}
	c.series, c.rows = f.found, statement.Open(ctx)
	return c, nil
}
