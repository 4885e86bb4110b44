package order

import (
	"sync/atomic"

	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

// Cluster sorts input by the given columns, and gives each driver one stretch of it.
// It takes another driver for every stretchRows rows.
func Cluster(g *pipeline.Graph, part *pipeline.Part, input *pipeline.Stream, columns []int, stretchRows int) *pipeline.Stream {
	keys := make([]Key, len(columns))
	for i, column := range columns {
		keys[i].Column = column
	}
	sorted, opened := NewRelation(g, part, input, NewSchema(input.Columns), keys), new(atomic.Int64)
	drivers := func() int { return min(sorted.Len()/stretchRows+1, g.Scheduler.Threads()) }
	return g.Source(part, input.Columns, drivers, func() (pipeline.Source, error) {
		i, n := int(opened.Add(1)), sorted.Len()
		s := &stretchSource{rest: Range{n * (i - 1) / drivers(), n * i / drivers()}}
		s.out.Columns = make([]*vector.Vector, len(input.Columns))
		for column := range input.Columns {
			s.readers = append(s.readers, sorted.NewReader(column))
		}
		return s, nil
	}, sorted.Ready)
}

type stretchSource struct {
	rest    Range
	readers []*Reader
	out     vector.Batch
}

func (s *stretchSource) Next() (_ *vector.Batch, err error) {
	if s.out.Rows = min(s.rest.Len(), vector.MaxRows); s.out.Rows == 0 {
		return nil, nil
	}
	for i, reader := range s.readers {
		if s.out.Columns[i], err = reader.Range(s.rest.From, s.out.Rows); err != nil {
			return nil, err
		}
	}
	s.rest.From += s.out.Rows
	return &s.out, nil
}

func (s *stretchSource) Close() {
	for _, reader := range s.readers {
		reader.Close()
	}
}
