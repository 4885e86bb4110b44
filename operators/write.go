package operators

import (
	"fmt"
	"path"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// partitionStretchRows is the fewest partitioned rows that are worth another driver.
const partitionStretchRows = 256 << 10

// A write is what the drivers of one Write node share. A driver has one file open at
// a time: rows are first sorted by their partition, if they have one.
type write struct {
	*compiler
	op   *plan.Write
	part *pipeline.Part
	// stored are the input's columns that go in the files, as fields.
	stored []int
	fields []types.Field
	named  atomic.Int64

	// only is the file of a OneFile write, which drivers take turns at.
	only   *fileWriter
	onlyMu sync.Mutex

	mu      sync.Mutex
	written *vector.Batch // the node's output
}

func (c *compiler) write(node *plan.Node, op *plan.Write, input *pipeline.Stream) *pipeline.Stream {
	w := &write{compiler: c, op: op, part: c.g.Part(node, "write"), written: vector.NewBatch(plan.Types(op.Out))}
	for i, column := range input.Columns {
		if !slices.Contains(op.PartitionBy, i) {
			w.stored, w.fields = append(w.stored, i), append(w.fields, types.Field{Name: op.Names[i], Type: column.Type})
		}
	}
	if len(op.PartitionBy) > 0 {
		input = order.Cluster(c.g, c.g.Part(node, "write partitions"), input, op.PartitionBy, partitionStretchRows)
	}
	w.only = w.newFileWriter()
	c.g.Defer(w.only.Close)
	consumed := input.Into(w.part, func() (pipeline.Sink, error) {
		var sink pipeline.Sink = sharedFile{write: w}
		if !op.OneFile {
			sink = w.newFileWriter()
		}
		if files.IsRemote(op.Staging) {
			sink = newOffloadedSink(c.g.Scheduler, sink, plan.Types(input.Columns))
		}
		return sink, nil
	}, nil)
	end := w.end
	if files.IsRemote(op.Staging) {
		ending := &offload{scheduler: c.g.Scheduler}
		end = func() error { return ending.once(w.end) }
		c.g.Defer(ending.join)
	}
	ended := c.g.Job(w.part, pipeline.One, func(int) error { return end() }, consumed)
	return c.g.Source(c.g.Part(node, "files written"), op.Out, pipeline.One, func() (pipeline.Source, error) {
		return &batchSource{rows: w.written, slice: vector.NewBatch(w.written.Types())}, nil
	}, ended)
}

// end closes the shared file. The first instance makes it even for no rows, so that an
// empty result can be read back; but a partition cannot be named without a row.
func (w *write) end() error {
	if w.named.Load() == 0 && w.instance.Index == 0 && len(w.op.PartitionBy) == 0 {
		if err := w.only.open(""); err != nil {
			return err
		}
	}
	return w.only.Finish()
}

// A fileWriter writes rows to a file, and starts another when their partition changes.
type fileWriter struct {
	*write
	reservation memory.Reservation
	batch       *vector.Batch

	file         files.Writer // nil between files
	encoder      format.Writer
	folder, name string
	rows         int64
}

func (w *write) newFileWriter() *fileWriter {
	f := &fileWriter{write: w, reservation: memory.Reservation{Account: w.part.Memory}, batch: &vector.Batch{}}
	for _, field := range w.fields {
		f.batch.Columns = append(f.batch.Columns, vector.New(field.Type))
	}
	return f
}

func (f *fileWriter) Consume(b *vector.Batch) error {
	for from := 0; from < b.Rows; from += f.batch.Rows {
		folder := f.folderOf(b, from)
		if f.file == nil || folder != f.folder {
			if err := f.open(folder); err != nil {
				return err
			}
		}
		f.batch.Rows = sort.Search(b.Rows-from, func(i int) bool { return !f.samePartition(b, from, from+i) })
		for i, column := range f.stored {
			f.batch.Columns[i].Slice(b.Columns[column], from, f.batch.Rows)
		}
		if err := f.encoder.Write(f.batch); err != nil {
			return err
		}
		f.rows += int64(f.batch.Rows)
	}
	f.reservation.TryResize(f.encoder.Buffered()) // the format bounds it; others make room
	return nil
}

func (w *write) samePartition(b *vector.Batch, i, j int) bool {
	return !slices.ContainsFunc(w.op.PartitionBy, func(column int) bool {
		v := b.Columns[column]
		return types.Compare(v.Type(), v.Peek(i), v.Peek(j)) != 0
	})
}

func (w *write) folderOf(b *vector.Batch, row int) (folder string) {
	for _, column := range w.op.PartitionBy {
		v := b.Columns[column]
		folder = path.Join(folder, storage.PartitionFolder(w.op.Names[column], v.Type(), v.Peek(row)))
	}
	return folder
}

// open ends the current file, if there is one, and starts another.
func (f *fileWriter) open(folder string) (err error) {
	if err := f.Finish(); err != nil {
		return err
	}
	f.folder, f.rows = folder, 0
	f.name = path.Join(folder, fmt.Sprintf("part-%d-%d%s", f.instance.Index, f.named.Add(1)-1, storage.Extension(f.op)))
	store := f.instance.Store
	if f.file, err = store.Files().Create(f.g.Ctx, files.Join(f.op.Staging, f.name)); err != nil {
		return err
	}
	f.encoder, err = store.NewWriter(f.op.Format, f.file, f.fields, f.op.Options, f.g.Env)
	return err
}

func (f *fileWriter) Finish() error {
	if f.file == nil {
		return nil
	}
	if err := f.encoder.Close(); err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	f.file, f.encoder = nil, nil
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written.Columns[0].AppendValue(types.StringValue(f.name))
	f.written.Columns[1].AppendValue(types.IntValue(f.rows))
	f.written.Rows++
	return nil
}

func (f *fileWriter) Close() {
	if f.file != nil {
		f.file.Abort()
	}
	f.batch.Release()
	f.reservation.Release()
}

// A sharedFile is one driver's way to the only file.
type sharedFile struct {
	pipeline.NoClose
	write *write
}

func (s sharedFile) Consume(b *vector.Batch) error {
	s.write.onlyMu.Lock()
	defer s.write.onlyMu.Unlock()
	return s.write.only.Consume(b)
}

func (sharedFile) Finish() error { return nil }

// A batchSource emits a batch of any length.
type batchSource struct {
	pipeline.NoClose
	rows, slice *vector.Batch
	at          int
}

func (s *batchSource) Next() (*vector.Batch, error) {
	n := min(s.rows.Rows-s.at, vector.MaxRows)
	if n == 0 {
		return nil, nil
	}
	s.slice.Slice(s.rows, s.at, n)
	s.at += n
	return s.slice, nil
}
