package order

import (
	"math"
	"sync"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// maxTableRows keeps row numbers within 32 bits. More rows are sorted as runs.
const maxTableRows = math.MaxInt32

// A Sorter is what the drivers of one sort share. The rows end up either all in one
// table, with their order, or all in runs.
type Sorter struct {
	graph  *pipeline.Graph
	part   *pipeline.Part
	schema *Schema
	keys   []Key
	wanted Range
	file   *spill.File
	cutoff *cutoff // nil unless few rows are wanted

	mu          sync.Mutex
	tables      []*table // from the sinks that have finished
	runs        []*run
	reservation memory.Reservation

	table   *table
	sorting *sorting
	workers []sortWorker
	pass    *pass
}

// A sortWorker is the state of one task of the sorter's job.
type sortWorker struct {
	sorter radixSorter
	writer *runWriter
}

func newSorter(g *pipeline.Graph, part *pipeline.Part, schema *Schema, keys []Key, wanted Range) *Sorter {
	s := &Sorter{graph: g, part: part, schema: schema, keys: keys, wanted: wanted, file: g.Spill.NewFile()}
	s.reservation.Account = part.Memory
	g.Defer(s.release)
	return s
}

// consume ends input in the sorter, and returns the step after which it can be read.
func (s *Sorter) consume(input *pipeline.Stream) *pipeline.Step {
	collected := input.Into(s.part, s.newSink, nil)
	sorted := s.graph.Job(s.part, s.plan, s.work, collected)
	return s.graph.Job(s.part, s.endSorting, func(int) error { return s.reduceRuns() }, sorted)
}

func (s *Sorter) addRun(r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = append(s.runs, r)
}

// addTable takes over a sink's rows, and the bytes it had reserved for them.
func (s *Sorter) addTable(t *table, reserved int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = append(s.tables, t)
	s.reservation.TryResize(s.reservation.Held() + reserved)
}

// plan chooses between sorting the tables together and writing each as a run, and
// returns the number of tasks.
func (s *Sorter) plan() int {
	rows := 0
	for _, t := range s.tables {
		rows += t.rows
	}
	tasks := len(s.tables)
	if len(s.runs) == 0 && rows > 0 && rows <= maxTableRows {
		s.table, s.tables = concatenate(s.tables), nil
		s.sorting = newSorting(s.table, s.wanted)
		tasks = min(rows/taskRows+1, s.graph.Scheduler.Threads())
	}
	s.workers = make([]sortWorker, tasks)
	return tasks
}

func (s *Sorter) work(task int) error {
	w := &s.workers[task]
	if s.sorting != nil {
		return s.sorting.step(&w.sorter)
	}
	if w.writer == nil {
		w.writer = newRunWriter(s.tables[task], s.wanted.To)
	}
	if err := w.writer.step(s.file); err != nil {
		return err
	}
	s.addRun(w.writer.run)
	return nil
}

// endSorting frees what only sorting needed, and returns the number of tasks that
// reduce the runs.
func (s *Sorter) endSorting() int {
	s.releaseWorkers()
	if s.sorting == nil {
		s.reservation.Release()
		return min(len(s.runs), 1)
	}
	s.sorting.releaseEntries()
	s.reservation.TryResize(s.table.size() + 4*int64(len(s.sorting.order)))
	return 0
}

func (s *Sorter) releaseWorkers() {
	for i := range s.workers {
		w := &s.workers[i]
		if w.sorter.release(); w.writer != nil {
			w.writer.release()
		}
	}
	for _, t := range s.tables {
		t.clear()
	}
	s.workers, s.tables = nil, nil
}

// release frees the rows. It may be called again.
func (s *Sorter) release() {
	s.releaseWorkers()
	s.endPass()
	if s.sorting != nil {
		s.sorting.release()
		s.table.clear()
	}
	s.reservation.Release()
	if s.file != nil {
		s.part.Count(plan.BytesSpilled, s.file.Written())
		s.file.Close()
	}
	s.table, s.sorting, s.runs, s.file = nil, nil, nil, nil
}
