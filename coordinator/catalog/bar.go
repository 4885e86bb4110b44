package catalog

import (
	"slices"
	"strconv"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// A bar is the first step of a drop: what it covers can be neither read nor written, and
// its device cannot be altered. It follows the device, and so never outlives it.
type bar struct {
	// Whole covers the device, and otherwise Columns say what is covered.
	Whole   bool           `json:"whole,omitempty"`
	Columns []plan.FieldID `json:"columns,omitempty"`
	Since   time.Time      `json:"since"`
}

var bars = LocalKind[bar]("bar") // by keyOfName

func (b bar) has(column plan.FieldID) bool { return b.Whole || slices.Contains(b.Columns, column) }

func (s *State) barOn(name planner.Name) (bar, bool) { return bars.Get(s, keyOfName(name)) }

func barred(names ...string) error {
	return sqlerr.New(sqlerr.SeriesBarred, "%s is about to be dropped", seriespath.Format(names...)).WithHint("CALL cancel_drop or finish_drop ends that.")
}

// CheckUnbarred refuses a relation of which anything is barred.
func (s *State) CheckUnbarred(name planner.Name) error {
	b, found := s.barOn(name)
	if table := s.TableNamed(name); found && !b.Whole && table != nil {
		for _, column := range table.Columns {
			if b.has(column.ID) {
				return barred(name.Schema, name.Name, column.Name)
			}
		}
	}
	if found {
		return barred(name.Schema, name.Name)
	}
	return nil
}

// barredColumns returns the Relation.Barred of a table.
func (b bar) barredColumns(table *Table) (refusals map[int]error) {
	for _, id := range b.Columns {
		if i := table.position(id); i >= 0 {
			if refusals == nil {
				refusals = map[int]error{}
			}
			refusals[i] = barred(table.Schema, table.Name, table.Columns[i].Name)
		}
	}
	return refusals
}

// A Selection is what a step of a drop is about.
type Selection struct {
	Paths *seriespath.Set
	// Kind, Schema and Template narrow it, unless they are "". Template is a type's name or OID.
	Kind             DropKind
	Schema, Template string
}

// A pick is the part of a device that is selected.
type pick struct {
	*Device
	whole  bool
	series []Series
}

// count is by series for a plain table, and else by device, as IoTDB's is.
func (p pick) count() int {
	if p.DropKind() == SeriesDrop {
		return len(p.series)
	}
	return 1
}

// selector returns a function that says what of a device is selected, if anything.
func (e *Editor) selector(s Selection) (func(*Device, seriespath.Match) (pick, bool, error), error) {
	template, err := e.templateID(s.Template)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains([]DropKind{"", SeriesDrop, TemplateDrop, ViewDrop}, s.Kind):
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "kind must be series, template or view, not %.40q", s.Kind)
	case s.Schema != "" && !e.HasSchema(s.Schema):
		return nil, noSchema(s.Schema)
	}
	return func(d *Device, m seriespath.Match) (p pick, ok bool, err error) {
		if s.Kind != "" && s.Kind != d.DropKind() || template != 0 && template != d.TemplateID {
			return p, false, nil
		}
		p = pick{Device: d, whole: m.Device && s.Kind != SeriesDrop}
		p.series = slices.DeleteFunc(slices.Clone(d.Series), func(series Series) bool { return !p.whole && !m.Has(series.Name) })
		switch p.whole = p.whole || len(p.series) > 0 && len(p.series) == len(d.Series); {
		case p.whole || len(p.series) == 0 || d.DropKind() == SeriesDrop:
			return p, p.whole || len(p.series) > 0, nil
		case s.Kind == TemplateDrop:
			return p, false, nil
		}
		return p, true, sqlerr.New(sqlerr.WrongObjectType, "%s cannot be dropped alone: a view or a typed table goes whole",
			seriespath.Format(d.Schema, d.Name, p.series[0].Name)).WithHint("Use CREATE OR REPLACE VIEW, or ALTER TYPE.")
	}, nil
}

func (e *Editor) templateID(written string) (int32, error) {
	if written == "" {
		return 0, nil
	}
	if id, err := strconv.ParseInt(written, 10, 32); err == nil {
		for _, t := range rowTypes.All(e.State) {
			if int64(t.oid()) == id {
				return t.oid(), nil
			}
		}
		return 0, sqlerr.New(sqlerr.UndefinedObject, "no composite type has the OID %d", id)
	}
	name, err := planner.ParseName(written)
	if err == nil {
		name, err = e.findType(e.Rights, e.path, name)
	}
	t, _ := e.rowType(name)
	return t.oid(), err
}

// picks returns what is selected among the devices that the user sees, or among those of
// them that have a bar. The user must be able to drop it all.
func (e *Editor) picks(s Selection, onlyBarred bool) (picks []pick, err error) {
	selected, err := e.selector(s)
	if err != nil {
		return nil, err
	}
	for d, m := range e.matching(s.Paths, s.Schema) {
		ownsSchema := e.checkSchemaOwner(d.Schema) == nil
		if onlyBarred && !d.Barred || !ownsSchema && !e.sees(e.Rights, d) {
			continue
		}
		p, ok, err := selected(d, m)
		if ok && err == nil && !ownsSchema {
			err = e.CheckOwner(d.name())
		}
		if err != nil {
			return nil, err
		} else if ok {
			picks = append(picks, p)
		}
	}
	return picks, nil
}

// setBar bars exactly the series of d that pass a test, and all of d if whole.
func (d *Draft) setBar(device *Device, whole bool, since time.Time, covered func(Series) bool) error {
	b, key := bar{Whole: whole, Since: since}, keyOfName(device.name())
	for _, series := range device.Series {
		if covered(series) {
			b.Columns = append(b.Columns, series.id)
		}
	}
	if b.Whole = whole || len(b.Columns) > 0 && len(b.Columns) == len(device.Series); !b.Whole && len(b.Columns) == 0 {
		d.remove(bars.Ref(key))
		return nil
	}
	bars.Put(d, key, b)
	return d.Tie(bars.Ref(key), Ties{Needs: []Dependency{{On: d.refOf(device.name()), Bond: Follow}}})
}

func (p pick) has(series Series) bool {
	_, found := slices.BinarySearchFunc(p.series, series.id, func(s Series, id plan.FieldID) int { return int(s.id - id) })
	return found
}

// Bar bars what is selected, and counts it. It fails if that could not then be dropped.
func (e *Editor) Bar(s Selection, now time.Time) (count int, err error) {
	picks, err := e.picks(s, false)
	if err != nil {
		return 0, err
	}
	for i, p := range picks {
		before, _ := e.barOn(p.name())
		if err := e.setBar(p.Device, p.whole || before.Whole, now, func(series Series) bool { return series.Barred || p.has(series) }); err != nil {
			return 0, err
		}
		after, _ := e.barOn(p.name())
		count, picks[i].whole = count+p.count(), after.Whole
	}
	return count, e.draft().dropPicks(picks)
}

// Unbar takes back Bar, and counts what it frees.
func (e *Editor) Unbar(s Selection) (count int, err error) {
	picks, err := e.barredPicks(s)
	for i := 0; err == nil && i < len(picks); i++ {
		count, err = count+picks[i].count(), e.unbar(picks[i])
	}
	return count, err
}

func (d *Draft) unbar(p pick) error {
	b, _ := d.barOn(p.name())
	return d.setBar(p.Device, false, b.Since, func(series Series) bool { return series.Barred && !p.has(series) })
}

// barredPicks returns the part of what is selected that is barred.
func (e *Editor) barredPicks(s Selection) ([]pick, error) {
	picks, err := e.picks(s, true)
	for i := range picks {
		b, _ := e.barOn(picks[i].name())
		picks[i].whole = picks[i].whole && b.Whole
		picks[i].series = slices.DeleteFunc(picks[i].series, func(series Series) bool { return !series.Barred })
	}
	return slices.DeleteFunc(picks, func(p pick) bool { return !p.whole && len(p.series) == 0 }), err
}

// DropBarred drops what is selected and barred, and counts it. If held is not zero, its
// removals are held from then on. Otherwise those that are selected and held are let go.
func (e *Editor) DropBarred(s Selection, held time.Time) (count int, err error) {
	picks, err := e.barredPicks(s)
	if err != nil {
		return 0, err
	}
	for _, p := range picks {
		if count += p.count(); !p.whole {
			err = e.unbar(p)
		}
		if err != nil {
			return 0, err
		}
	}
	if e.held = held; held.IsZero() {
		released, err := e.release(s)
		if count += released; err != nil {
			return 0, err
		}
	}
	return count, e.dropPicks(picks)
}

func (e *Editor) release(s Selection) (count int, err error) {
	selected, err := e.selector(s)
	if err != nil {
		return 0, err
	}
	released := map[string]Removal{}
	for key, r := range removals.All(e.State) {
		if r.Held.IsZero() || s.Schema != "" && s.Schema != r.Schema || !e.Rights.Has(r.Owner) && e.checkSchemaOwner(r.Schema) != nil {
			continue
		}
		if p, ok, _ := selected(&r.Device, s.Paths.On(r.Schema, r.Name)); ok {
			r.Held = time.Time{}
			count, released[key] = count+p.count(), r
		}
	}
	for key, r := range released {
		removals.Put(e.Draft, key, r)
	}
	return count, nil
}

func (d *Draft) dropPicks(picks []pick) error {
	var wholes []Ref
	for _, p := range picks {
		if p.whole {
			wholes = append(wholes, d.refOf(p.name()))
		}
	}
	err := d.Drop(false, wholes...)
	for _, p := range picks {
		for i := 0; err == nil && !p.whole && i < len(p.series); i++ {
			change := planner.ColumnChange{Action: planner.DropColumn}
			change.Name = p.series[i].Name
			err = d.AlterTable(d.TableNamed(p.name()).ID, change)
		}
	}
	return err
}

// abandoned returns the bars and the held removals that date from before a time.
func (s *State) abandoned(before time.Time) (refs []Ref) {
	for key, b := range bars.All(s) {
		if b.Since.Before(before) {
			refs = append(refs, bars.Ref(key))
		}
	}
	for key, r := range removals.All(s) {
		if !r.Held.IsZero() && r.Held.Before(before) {
			refs = append(refs, removals.Ref(key))
		}
	}
	return refs
}

// HasAbandonedDrops reports whether EndAbandonedDrops would change anything.
func (s *State) HasAbandonedDrops(before time.Time) bool { return len(s.abandoned(before)) > 0 }

// EndAbandonedDrops rolls back the drops that were begun before a time and have deleted
// nothing, and lets those that have go on.
func (d *Draft) EndAbandonedDrops(before time.Time) {
	for _, ref := range d.abandoned(before) {
		if r, found := removals.Get(d.State, ref.Name); found && ref.Kind == removals.kind {
			r.Held = time.Time{}
			removals.Put(d, ref.Name, r)
		} else {
			d.remove(ref)
		}
	}
}
