// Package order sorts rows: ORDER BY, top-n, the merge of sorted senders, and the
// sorted input of a window. It is not a supported API.
//
// Drivers append their rows to tables, and never move them again. What is sorted is
// an entry for each row: its number, and 96 bits of an encoding of its keys that
// compares as an integer. A radix sort splits the entries into ever smaller buckets,
// which the threads share; entries that tie are given their next 96 bits. Columns
// are gathered once, on the way out.
//
// A table that does not fit in memory is sorted and written as a run, and the runs
// are merged.
package order

import (
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage/format"
)

// Sort adds a plan.Sort or a plan.TopN, which emits only the wanted positions of its
// order. publish, if not nil, may be given ever tighter filters on the first key.
func Sort(g *pipeline.Graph, node *plan.Node, input *pipeline.Stream, wanted Range, publish func(format.KeyFilter)) *pipeline.Stream {
	name, schema := "sort", NewSchema(input.Columns)
	var keys []Key
	switch op := node.Op.(type) {
	case *plan.Sort:
		keys = schema.AddKeys(op.Keys)
	case *plan.TopN:
		name, keys, wanted = "top-n", schema.AddKeys(op.Keys), wanted.within(int(op.Count))
	}
	s := newSorter(g, g.Part(node, name), schema, keys, wanted)
	if len(keys) > 0 && wanted.To > 0 && wanted.To <= maxCutoffRows {
		s.cutoff = &cutoff{count: wanted.To, keys: keys, publish: publish}
	}
	return s.emit(node, input)
}

// emit returns the wanted rows of input, in order.
func (s *Sorter) emit(node *plan.Node, input *pipeline.Stream) *pipeline.Stream {
	width := len(input.Columns)
	open := func() (pipeline.Source, error) {
		if s.sorting != nil {
			return &tableSource{Sorter: s, rest: s.sorting.order, out: vector.NewBatch(s.schema.Types[:width])}, nil
		}
		merger := s.mergeRuns(s.runs, s.graph.BatchRows())
		return &mergeSource{from: merger, wanted: s.wanted, out: vector.NewBatch(s.schema.Types[:width]), close: func() {
			merger.Close()
			s.release()
		}}, nil
	}
	return s.graph.Source(s.graph.Part(node, "sorted rows"), input.Columns, pipeline.One, open, s.consume(input))
}

// A tableSource emits a table in its order.
type tableSource struct {
	*Sorter
	rest []uint32
	out  *vector.Batch
}

func (t *tableSource) Next() (*vector.Batch, error) {
	n := min(len(t.rest), t.graph.BatchRows())
	if n == 0 {
		return nil, nil
	}
	t.table.gather(t.rest[:n], t.out)
	t.rest = t.rest[n:]
	return t.out, nil
}

func (t *tableSource) Close() {
	t.out.Release()
	t.release()
}

// A mergeSource emits the wanted positions of a merge, without the computed columns.
type mergeSource struct {
	from   batchReader
	wanted Range
	at     int
	out    *vector.Batch
	close  func()
}

func (m *mergeSource) Next() (*vector.Batch, error) {
	if m.at >= m.wanted.To {
		return nil, nil
	}
	b, err := m.from.Next()
	if b == nil || err != nil {
		return nil, err
	}
	from, to := max(m.wanted.From-m.at, 0), min(m.wanted.To-m.at, b.Rows)
	if m.at += b.Rows; from >= to {
		return nil, wait.ErrYield
	}
	m.out.Slice(b, from, to-from)
	return m.out, nil
}

func (m *mergeSource) Close() {
	m.out.Release()
	m.close()
}

// Receive adds a plan.Receive that has an Order. It closes inlet when it is done.
func Receive(g *pipeline.Graph, node *plan.Node, inlet cluster.Inlet) *pipeline.Stream {
	op, part := node.Op.(*plan.Receive), g.Part(node, "merge")
	schema := NewSchema(op.Out)
	keys := schema.AddKeys(op.Order)
	open := func() (pipeline.Source, error) {
		readers := make([]batchReader, inlet.Senders())
		for i := range readers {
			extender, err := schema.newExtender(g.Env)
			if err != nil {
				return nil, err
			}
			readers[i] = &senderReader{inlet.NewReader(i), extender}
		}
		merger := newMerger(schema.Types, keys, g.BatchRows(), readers)
		return &mergeSource{from: merger, wanted: Everything, out: vector.NewBatch(plan.Types(op.Out)), close: func() {
			merger.Close()
			part.Count(plan.BytesReceived, inlet.BytesReceived())
			inlet.Close()
		}}, nil
	}
	return g.Source(part, op.Out, pipeline.One, open)
}

// A senderReader reads one sender's rows, with their keys.
type senderReader struct {
	blocks   cluster.BlockReader
	extender *extender
}

func (r *senderReader) Next() (*vector.Batch, error) {
	b, err := r.blocks.Next()
	if b == nil || err != nil {
		return nil, err
	}
	return r.extender.extend(b)
}
