package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/native"
)

const (
	// A table of fewer than minSurveyedRows is planned by its count alone.
	minSurveyedRows = 16
	// surveyPatience is how long a query waits for a table's first statistics.
	surveyPatience = time.Second
)

// statistics are those of the fields of native tables, for the planner. A query waits for
// them only the first time that its table is read, or when that has since been loaded with
// several times its rows. Once a fifth has changed they are renewed, while queries go on.
type statistics struct {
	c      *Coordinator
	mu     sync.Mutex
	tables map[plan.TableID]*tableStatistics
}

type tableStatistics struct {
	fields map[plan.FieldID]plan.FieldStats // replaced, never changed
	// rows is the table's size at the last survey, and changed the rows written since.
	rows, changed int64
	// surveying is closed when the survey in progress ends. It is nil if there is none.
	surveying chan struct{}
	// notBefore rests a table whose survey failed.
	notBefore time.Time
}

func newStatistics(c *Coordinator) *statistics {
	return &statistics{c: c, tables: make(map[plan.TableID]*tableStatistics)}
}

// of returns an entry for each field of table, or nil.
func (s *statistics) of(ctx context.Context, state *catalog.State, table *plan.Table) []plan.FieldStats {
	id := table.Native.ID
	rows, defined := state.Usage(id).Rows, state.Table(id)
	if rows < minSurveyedRows || defined == nil {
		return nil
	}
	const loadRows = 100_000
	s.mu.Lock()
	t, known := s.tables[id]
	if !known {
		t = new(tableStatistics)
		s.tables[id] = t
	}
	worthWaiting := !known || t.changed >= max(2*t.rows, loadRows) && t.surveying == nil
	if due := t.fields == nil || 5*t.changed > t.rows; due && t.surveying == nil && time.Now().After(t.notBefore) {
		t.surveying, t.rows, t.changed = make(chan struct{}), rows, 0
		s.c.busy.Go(func() { s.survey(defined.Plan(), t) }) // the statement keeps busy above 0
	}
	surveying, fields := t.surveying, t.fields
	s.mu.Unlock()

	if worthWaiting && surveying != nil {
		waiting, cancel := context.WithTimeout(ctx, surveyPatience)
		defer cancel()
		select {
		case <-surveying:
		case <-waiting.Done():
		}
		s.mu.Lock()
		fields = t.fields
		s.mu.Unlock()
	}
	if fields == nil {
		return nil
	}
	stats := make([]plan.FieldStats, len(table.Fields))
	for i, field := range table.Native.Fields {
		if stats[i], known = fields[field.ID]; !known {
			stats[i] = plan.FieldStats{Min: types.Null, Max: types.Null}
		}
	}
	return stats
}

func (s *statistics) survey(table *plan.Table, t *tableStatistics) {
	regions := table.Native.Regions
	states, failures := make([][]cluster.TableState, len(regions)), make([]error, len(regions))
	inParallel(regions, func(i int, region plan.RegionID) {
		states[i], failures[i] = s.c.Survey(s.c.alive, region, table.Native.ID)
	})
	var fields map[plan.FieldID]plan.FieldStats
	if errors.Join(failures...) == nil { // the query will report what is wrong
		fields = make(map[plan.FieldID]plan.FieldStats)
		_, stats := native.Stats(table, slices.Concat(states...))
		for i, field := range stats {
			fields[table.Native.Fields[i].ID] = field
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if fields != nil {
		t.fields = fields
	} else {
		t.rows, t.changed, t.notBefore = 0, 1, time.Now().Add(surveyPatience)
	}
	close(t.surveying)
	t.surveying = nil
}

// note counts the rows of a write. A flush counts too, as only segments have statistics.
func (s *statistics) note(effects []ledger.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, effect := range effects {
		if t := s.tables[effect.Table]; t != nil {
			t.changed += max(effect.Inserted, effect.Deleted)
		}
	}
}

func (s *statistics) forget(table plan.TableID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, table)
}
