package catalog

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A Device is a native table or a view, as paths name it. Its JSON is a stored format.
type Device struct {
	Schema string               `json:"schema"`
	Name   string               `json:"name"`
	Kind   planner.RelationKind `json:"kind"`
	// Series are its columns, but for TimeColumn.
	Series     []Series `json:"series"`
	TimeColumn string   `json:"time_column,omitempty"`
	// TemplateID is the OID of its type, or 0.
	TemplateID int32 `json:"template,omitempty"`

	Template planner.Name `json:"-"`
	SQL      string       `json:"-"`
	// Barred says that it, or some of its series, are about to be dropped.
	Barred bool `json:"-"`
}

// A Series is a column of a Device, or an attribute of a Template.
type Series struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Barred bool   `json:"-"`

	id plan.FieldID
}

// A Template is a composite type.
type Template struct {
	ID      int32
	Columns []Series
}

// A DropKind says by which of IoTDB's calls a device is dropped.
type DropKind string

// The kinds.
const (
	SeriesDrop   DropKind = "series"
	TemplateDrop DropKind = "template"
	ViewDrop     DropKind = "view"
)

// DropKind returns that of the device.
func (d *Device) DropKind() DropKind {
	switch {
	case d.Kind != planner.TableKind:
		return ViewDrop
	case d.TemplateID != 0:
		return TemplateDrop
	}
	return SeriesDrop
}

func (d *Device) name() planner.Name { return planner.Name{Schema: d.Schema, Name: d.Name} }

// Device returns the native table or the view that has a name, or nil.
func (s *State) Device(name planner.Name) *Device {
	r := s.relation(name)
	if r == nil || r.Table == 0 && !r.isView() {
		return nil
	}
	d := &Device{Schema: name.Schema, Name: name.Name, Kind: s.kindOf(r), SQL: r.SQL}
	columns, clock := slices.Clone(r.Shape), plan.FieldID(0)
	for i := range columns {
		columns[i].id = plan.FieldID(i + 1)
	}
	if table := s.Table(r.Table).shown(); table != nil {
		clock, d.SQL = table.TimeColumn, table.Query
		for _, c := range table.Columns {
			columns = append(columns, Series{Name: c.Name, Type: typeText(c), id: c.ID})
		}
		if of, typed := s.typeOf(table.ID); typed {
			t, _ := s.rowType(of)
			d.Template, d.TemplateID = of, t.oid()
		}
	}
	var b bar
	b, d.Barred = s.barOn(name)
	for _, c := range columns {
		if clock == 0 && strings.HasPrefix(c.Type, "timestamp") && !strings.HasSuffix(c.Type, "]") {
			clock = c.id
		}
		if c.Barred = b.has(c.id); c.id == clock {
			d.TimeColumn = c.Name
		} else {
			d.Series = append(d.Series, c)
		}
	}
	return d
}

// Template returns the type that has a name, or nil.
func (s *State) Template(name planner.Name) *Template {
	t, found := s.rowType(name)
	if !found {
		return nil
	}
	template := &Template{ID: t.oid()}
	for _, c := range t.Attributes {
		template.Columns = append(template.Columns, Series{Name: c.Name, Type: typeText(c)})
	}
	return template
}

// Defined returns, in order, the names of a schema's relations, types and removals.
func (s *State) Defined(schema string) (names []string) {
	for key := range relations.Within(s, schema+separator) {
		names = append(names, nameOfKey(key).Name)
	}
	for key := range rowTypes.Within(s, schema+separator) {
		names = append(names, nameOfKey(key).Name)
	}
	for _, removal := range s.Removals(schema) {
		names = append(names, removal.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// matching yields, in order, the devices in which something may match. It looks only at
// those whose names start as the patterns do.
func (s *State) matching(paths *seriespath.Set, within string) iter.Seq2[*Device, seriespath.Match] {
	return func(yield func(*Device, seriespath.Match) bool) {
		for schema := range s.Schemas() {
			prefix, ok := paths.Prefix(schema)
			if !ok || within != "" && schema != within {
				continue
			}
			for key := range relations.Within(s, schema+separator+prefix) {
				name := nameOfKey(key)
				if m := paths.On(schema, name.Name); m.Possible() {
					if d := s.Device(name); d != nil && !yield(d, m) {
						return
					}
				}
			}
		}
	}
}

// sees reports whether rights include any privilege on a device, and the use of its schema.
func (s *State) sees(rights access.Rights, d *Device) bool {
	return s.MayUseSchema(rights, d.Schema) && s.mayUse(rights, d.name())
}

var seriesFields = TextFields("path", "schema_name", "table_name", "column_name", "data_type", "kind")

func (d *Device) row(series Series) []types.Value {
	return TextRow(seriespath.Format(d.Schema, d.Name, series.Name), d.Schema, d.Name, series.Name, series.Type, string(d.Kind))
}

// MatchSeries implements bind.SeriesCatalog. It leaves out the series that are barred.
func (s *Snapshot) MatchSeries(ctx context.Context, patterns types.Value) (*planner.Relation, error) {
	found := &planner.Relation{Fields: slices.Concat(seriesFields, TextFields("template"))}
	if patterns.IsNull() {
		return found, nil
	}
	paths, err := seriespath.ParseSet(patterns.Str())
	if err != nil {
		return nil, err
	}
	for d, m := range s.state.matching(paths, "") {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !s.state.sees(s.user, d) {
			continue
		}
		template := types.Null
		if d.TemplateID != 0 {
			template = types.StringValue(d.Template.String())
		}
		for _, series := range d.Series {
			if !series.Barred && m.Has(series.Name) {
				found.Rows = append(found.Rows, append(d.row(series), template))
			}
		}
	}
	return found, nil
}
