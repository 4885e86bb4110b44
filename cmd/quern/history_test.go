//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// A batch is the rows of one INSERT, which later statements change together. So a statement
// that shows in part leaves a batch with too few rows, too many, or several values.
type batch struct{ rows, value int }

// contents are a table's batches, by their ids. They are never changed in place.
type contents map[int]batch

type verb int

const (
	insertVerb verb = iota
	updateVerb
	deleteVerb
	truncateVerb
	readVerb
)

// An action is one statement on a table of batches.
type action struct {
	verb verb
	// id is that of the batch that it inserts, and is mixed into the values that it updates.
	id, rows int
	targets  []int
}

// valueRange bounds the values, which depend on the order of all updates.
const valueRange = 1000003

// apply returns the table after the action, and how many rows that changed.
func (a action) apply(before contents) (after contents, count int) {
	after = maps.Clone(before)
	switch a.verb {
	case insertVerb:
		after[a.id] = batch{a.rows, a.id}
		return after, a.rows
	case truncateVerb:
		return contents{}, 0
	}
	for _, id := range a.targets {
		b, found := after[id]
		if count += b.rows; found && a.verb == updateVerb {
			after[id] = batch{b.rows, (b.value*31 + a.id) % valueRange}
		} else {
			delete(after, id)
		}
	}
	return after, count
}

func (a action) sql(table string) string {
	targets := strings.ReplaceAll(strings.Trim(fmt.Sprint(a.targets), "[]"), " ", ", ")
	switch {
	case a.verb == insertVerb && a.rows == 1:
		return fmt.Sprintf("INSERT INTO %s VALUES (%d, 1, %[2]d, '')", table, a.id)
	case a.verb == insertVerb:
		return fmt.Sprintf("INSERT INTO %s SELECT %d, n, %[2]d, repeat('x', %d) FROM generate_series(1, %d) g(n)", table, a.id, paddingBytes, a.rows)
	case a.verb == updateVerb:
		return fmt.Sprintf("UPDATE %s SET v = (v * 31 + %d) %% %d WHERE batch IN (%s)", table, a.id, valueRange, targets)
	case a.verb == deleteVerb:
		return fmt.Sprintf("DELETE FROM %s WHERE batch IN (%s)", table, targets)
	case a.verb == truncateVerb:
		return "TRUNCATE " + table
	}
	return "SELECT batch, count(*), sum(n), min(v), max(v) FROM " + table + " GROUP BY batch"
}

const (
	batchColumns = "(batch int, n int, v bigint, padding text)"
	paddingBytes = 2000
)

// parseContents reads the result of a readVerb.
func parseContents(rows string) (contents, error) {
	seen := contents{}
	for line := range strings.Lines(rows) {
		var id, count, sum, least, most int
		if _, err := fmt.Sscanf(line, "%d|%d|%d|%d|%d", &id, &count, &sum, &least, &most); err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
		if _, twice := seen[id]; twice || sum != count*(count+1)/2 || least != most {
			return nil, fmt.Errorf("a statement shows in part: %s", line)
		}
		seen[id] = batch{count, least}
	}
	return seen, nil
}

// An answer is what the client learnt.
type answer struct {
	// unknown says that the action may take effect at any later time, or never.
	unknown bool
	count   int
	seen    contents
}

var tableModel = porcupine.NondeterministicModel{
	Init:  func() []any { return []any{contents{}} },
	Equal: func(a, b any) bool { return maps.Equal(a.(contents), b.(contents)) },
	Step: func(state, input, output any) []any {
		before, a, got := state.(contents), input.(action), output.(answer)
		if a.verb == readVerb {
			if maps.Equal(before, got.seen) {
				return []any{before}
			}
			return nil
		}
		switch after, count := a.apply(before); {
		case got.unknown:
			return []any{before, after}
		case got.count == count:
			return []any{after}
		}
		return nil
	},
}

// A clientHistory has the actions that took effect, or may have. One that was refused is
// left out, so any trace of it fails the check. It is safe for concurrent use.
type clientHistory struct {
	mu         sync.Mutex
	operations []porcupine.Operation
	restarted  int64
}

var origin = time.Now()

func instant() int64 { return int64(time.Since(origin)) }

func (h *clientHistory) add(a action, got answer, called, returned int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: a, Output: got, Call: called, Return: returned})
}

// restart forgets all but the latest actions that may yet take effect. A TRUNCATE must follow.
func (h *clientHistory) restart() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = slices.DeleteFunc(h.operations, func(o porcupine.Operation) bool { return !o.Output.(answer).unknown || o.Call < h.restarted })
	h.restarted = instant()
}

// check fails unless some order of the actions, each at an instant between its call and its
// return, explains every answer.
func (h *clientHistory) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Each action that stays open doubles the search. Nearly all that take effect do so at
	// once, and an order that is found under that restriction is one without it too.
	var verdict porcupine.CheckResult
	for _, lateness := range []time.Duration{0, 100 * time.Millisecond, time.Second, 5 * time.Second, 1000 * time.Hour} {
		operations := slices.Clone(h.operations)
		for i, o := range operations {
			if o.Output.(answer).unknown {
				operations[i].Return += int64(lateness)
			}
		}
		if verdict = porcupine.CheckOperationsTimeout(tableModel.ToModel(), operations, patience/4); verdict == porcupine.Ok {
			return nil
		}
	}
	slices.SortFunc(h.operations, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	var text strings.Builder
	for _, o := range h.operations {
		fmt.Fprintf(&text, "%d..%d µs %.90s: %v\n", o.Call/1000, o.Return/1000, o.Input.(action).sql("t"), o.Output)
	}
	return fmt.Errorf("the history is not shown to be linearizable (%s):\n%s", verdict, &text)
}

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	type event struct {
		action
		answer
		called, returned int64
	}
	insert, update := action{verb: insertVerb, id: 1, rows: 3}, action{verb: updateVerb, id: 2, targets: []int{1}}
	inserted, done, unknown := event{insert, answer{count: 3}, 0, 1}, answer{count: 3}, answer{unknown: true}
	read := func(at int64, seen contents) event {
		return event{action{verb: readVerb}, answer{seen: seen}, at, at + 1}
	}
	first, second := contents{1: {3, 1}}, contents{1: {3, 33}}
	for name, c := range map[string]struct {
		good   bool
		events []event
	}{
		"in order":                   {true, []event{inserted, read(2, first), {update, done, 4, 5}, read(6, second)}},
		"a read beside a write":      {true, []event{inserted, {update, done, 2, 9}, read(3, first), read(5, second)}},
		"an unknown write is late":   {true, []event{{insert, unknown, 0, 1}, read(2, nil), read(4, first)}},
		"an unknown write is void":   {true, []event{{insert, unknown, 0, 1}, read(2, nil)}},
		"a write is lost":            {false, []event{inserted, read(2, nil)}},
		"a write is taken back":      {false, []event{{insert, unknown, 0, 1}, read(2, first), read(4, nil)}},
		"a refused write shows":      {false, []event{read(2, first)}},
		"an insert shows in part":    {false, []event{inserted, read(2, contents{1: {2, 1}})}},
		"a read goes back in time":   {false, []event{inserted, {update, done, 2, 9}, read(3, second), read(5, first)}},
		"an update is made twice":    {false, []event{inserted, {update, unknown, 2, 3}, read(4, contents{1: {3, 33*31 + 2}})}},
		"an update misses its rows":  {false, []event{inserted, {update, answer{}, 2, 3}}},
		"truncated rows come back":   {false, []event{inserted, {action{verb: truncateVerb}, answer{}, 2, 3}, read(4, first)}},
		"two deletions get the rows": {false, []event{inserted, {action{verb: deleteVerb, targets: []int{1}}, done, 2, 5}, {action{verb: deleteVerb, targets: []int{1}}, done, 3, 4}}},
	} {
		var h clientHistory
		for _, e := range c.events {
			h.add(e.action, e.answer, e.called, e.returned)
		}
		if err := h.check(); (err == nil) != c.good {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, rows := range []string{"1|3|6|1|33", "1|3|7|1|1", "1|6|12|1|1"} {
		if _, err := parseContents(rows); err == nil {
			t.Errorf("%s passed for a whole batch", rows)
		}
	}
}
