package order

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/spill"
)

const (
	// runBlockBytes is about the size of the blocks of a run. A merge holds one of each.
	runBlockBytes = 256 << 10
	maxFanIn      = 64
	// forcedFanIn has ForceSpill exercise merging in several passes.
	forcedFanIn = 4
	// mergeShare is the fraction of the memory limit, as a divisor, that one merge uses.
	mergeShare = 8
)

// A run is sorted rows in the spill file.
type run struct {
	blocks    []spill.Block
	rows      int
	blockRows int   // the most rows in a block
	rowBytes  int64 // on average
}

func newRun(rowBytes int64) *run {
	return &run{rowBytes: rowBytes, blockRows: int(min(runBlockBytes/(rowBytes+1)+1, vector.MaxRows))}
}

func (r *run) write(file *spill.File, b *vector.Batch) error {
	block, err := file.Write(b)
	r.blocks, r.rows = append(r.blocks, block), r.rows+b.Rows
	return err
}

// mergeBytes returns the memory that r takes in a merge: a block, and its share of a round.
func (r *run) mergeBytes() int64 { return int64(r.blockRows) * (2*r.rowBytes + sortingBytes) }

// A runWriter sorts a table and writes it as a run, a step at a time.
type runWriter struct {
	table   *table
	sorting *sorting
	sorter  radixSorter
	run     *run
	block   *vector.Batch
}

// newRunWriter returns a writer of the first limit rows of t, which is not empty.
func newRunWriter(t *table, limit int) *runWriter {
	return &runWriter{
		table: t, sorting: newSorting(t, Range{To: limit}),
		run: newRun(t.size() / int64(t.rows)), block: vector.NewBatch(t.types),
	}
}

// step returns wait.ErrYield until the run is complete.
func (w *runWriter) step(file *spill.File) error {
	if err := w.sorting.step(&w.sorter); err != nil {
		return err
	}
	w.sorting.releaseEntries()
	rest := w.sorting.order[w.run.rows:]
	if len(rest) == 0 {
		return nil
	}
	w.table.gather(rest[:min(len(rest), w.run.blockRows)], w.block)
	if err := w.run.write(file, w.block); err != nil {
		return err
	}
	return wait.ErrYield
}

func (w *runWriter) release() {
	w.sorting.release()
	w.sorter.release()
	w.block.Release()
}

type runReader struct {
	file   *spill.File
	blocks []spill.Block
	loader spill.Loader
	batch  *vector.Batch
}

func (r *runReader) Next() (*vector.Batch, error) {
	if len(r.blocks) == 0 {
		return nil, nil
	}
	block := r.blocks[0]
	r.blocks = r.blocks[1:]
	return r.batch, r.loader.Load(r.file, block, r.batch)
}

// A runMerger is a merger of runs.
type runMerger struct {
	*merger
	readers     []*runReader
	reservation memory.Reservation
}

func (s *Sorter) mergeRuns(runs []*run, batchRows int) *runMerger {
	m := &runMerger{reservation: memory.Reservation{Account: s.part.Memory}}
	var readers []batchReader
	var size int64
	for _, r := range runs {
		reader := &runReader{file: s.file, blocks: r.blocks, batch: vector.NewBatch(s.schema.Types)}
		m.readers, readers, size = append(m.readers, reader), append(readers, reader), size+r.mergeBytes()
	}
	m.reservation.TryResize(size) // needed to go on, whether or not it fits
	m.merger = newMerger(s.schema.Types, s.keys, batchRows, readers)
	return m
}

func (m *runMerger) Close() {
	m.merger.Close()
	for _, reader := range m.readers {
		reader.loader.Close()
	}
	m.reservation.Release()
}

// fanIn returns how many of the runs can be merged at once.
func (s *Sorter) fanIn() int {
	if s.graph.Settings.ForceSpill {
		return forcedFanIn
	}
	budget, each := s.part.Memory.Limit()/mergeShare, int64(1)
	if budget == 0 {
		return maxFanIn
	}
	for _, r := range s.runs {
		each = max(each, r.mergeBytes())
	}
	return int(min(max(budget/each, 2), maxFanIn))
}

// A pass merges some runs into a longer one.
type pass struct {
	from *runMerger
	into *run
	// block gathers the merger's batches, which may be short, into full blocks.
	block *vector.Batch
}

// reduceRuns merges runs until one merge can read those that are left. It returns
// wait.ErrYield after each step.
func (s *Sorter) reduceRuns() error {
	if s.pass == nil {
		fanIn := s.fanIn()
		if len(s.runs) <= fanIn {
			return nil
		}
		n := min(fanIn, len(s.runs)-fanIn+1)
		var rowBytes int64
		for _, r := range s.runs[:n] {
			rowBytes = max(rowBytes, r.rowBytes)
		}
		into := newRun(rowBytes)
		s.pass = &pass{from: s.mergeRuns(s.runs[:n], (into.blockRows+1)/2), into: into, block: vector.NewBatch(s.schema.Types)}
		s.runs = append(s.runs[n:], into)
	}
	p := s.pass
	b, err := p.from.Next()
	if err != nil {
		return err
	}
	if p.block.Rows > 0 && (b == nil || p.block.Rows+b.Rows > p.into.blockRows) {
		if err := p.into.write(s.file, p.block); err != nil {
			return err
		}
		p.block.Reset(0)
	}
	if b == nil || p.into.rows >= s.wanted.To {
		s.endPass()
	} else {
		p.block.Append(b)
	}
	return wait.ErrYield
}

func (s *Sorter) endPass() {
	if s.pass != nil {
		s.pass.from.Close()
		s.pass.block.Release()
		s.pass = nil
	}
}
