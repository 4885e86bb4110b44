package catalog

import (
	"iter"
	"slices"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A period is how long rows are kept. Its JSON is a stored format.
type period struct {
	Micros int64 `json:"micros"`
}

var (
	tablePeriods  = Kind[period]("table retention")  // by tableKey
	schemaPeriods = Kind[period]("schema retention") // by name
)

// A Retention is the one in force on a table.
type Retention struct {
	// Micros is how long a row is kept after its time, which is in Column.
	Micros int64
	Column Column
	// Inherited says that it is the schema's.
	Inherited bool
}

// Cutoff returns the earliest time that has not expired.
func (r Retention) Cutoff(now time.Time) int64 { return now.UnixMicro() - r.Micros }

// Time returns the table's time column: the one that the option names, or else its first timestamp.
func (t *Table) Time() (Column, bool) {
	i := t.position(t.TimeColumn)
	if i < 0 {
		i = slices.IndexFunc(t.Columns, func(c Column) bool { return c.Type.Kind == types.KindTimestamp || c.Type.Kind == types.KindTimestampTZ })
	}
	if i < 0 {
		return Column{}, false
	}
	return t.Columns[i], true
}

// Retention returns that of a table, which may be nil, or not yet in the catalog.
func (s *State) Retention(t *Table) (r Retention, ok bool) {
	if t == nil || t.Hidden || t.Materialized {
		return r, false
	}
	p, own := tablePeriods.Get(s, tableKey(t.ID))
	if !own {
		p.Micros = s.SchemaRetention(t.Schema)
	}
	if r.Micros, r.Inherited = p.Micros, !own; r.Micros > 0 {
		r.Column, ok = t.Time()
	}
	return r, ok
}

// SchemaRetention returns that of a schema in microseconds, or 0.
func (s *State) SchemaRetention(schema string) int64 {
	p, _ := schemaPeriods.Get(s, schema)
	return p.Micros
}

// HasRetention reports whether any schema or table has one.
func (s *State) HasRetention() bool {
	for _, periods := range []Records[period]{tablePeriods, schemaPeriods} {
		for range periods.All(s) {
			return true
		}
	}
	return false
}

// Retentions yields every table on which one is in force.
func (s *State) Retentions() iter.Seq2[*Table, Retention] {
	return func(yield func(*Table, Retention) bool) {
		if !s.HasRetention() {
			return
		}
		for t := range s.Tables() {
			if r, ok := s.Retention(t); ok && !yield(t, r) {
				return
			}
		}
	}
}

// SetRetention gives one to a table that the user owns or, if there is no Name, to a
// schema. 0 takes it away.
func (e *Editor) SetRetention(of planner.Name, micros int64) error {
	if of.Name == "" {
		if err := e.checkSchemaOwner(of.Schema); err != nil {
			return err
		}
		return e.setPeriod(schemaPeriods, SchemaRef(of.Schema), micros)
	}
	name, err := e.Find(of, "relation")
	if err == nil {
		err = e.CheckOwner(name)
	}
	if err != nil {
		return err
	}
	t, err := e.writable(name, "set the retention of")
	if err != nil {
		return err
	}
	if _, timed := t.Time(); !timed && micros > 0 {
		return sqlerr.New(sqlerr.WrongObjectType, "table %q has no timestamp column by which its rows could expire", t.Name)
	}
	return e.setPeriod(tablePeriods, TableRef(t.ID), micros)
}

func (d *Draft) setPeriod(periods Records[period], of Ref, micros int64) error {
	if micros == 0 {
		return periods.Delete(d, of.Name)
	}
	periods.Put(d, of.Name, period{micros})
	return d.Tie(periods.Ref(of.Name), Ties{Needs: []Dependency{{On: of, Bond: Follow, ByID: true}}})
}

// checkRetained refuses the drop of a column after which another would decide what expires.
func (s *State) checkRetained(t *Table, dropped Column) error {
	if r, ok := s.Retention(t); ok && r.Column.ID == dropped.ID {
		return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop %s because its rows expire by it", t.describeColumn(dropped)).
			WithHint("Remove the retention first.")
	}
	return nil
}
