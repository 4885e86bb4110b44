package operators

import (
	"slices"
	"sync/atomic"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage/format"
)

// A scan is what the drivers of one Scan node share.
type scan struct {
	compiler *compiler
	part     *pipeline.Part
	splits   []plan.Split
	claimed  atomic.Int64
	arrivals []*filterArrival
}

func (c *compiler) scan(node *plan.Node, op *plan.Scan) (stream *pipeline.Stream, err error) {
	s := &scan{compiler: c, part: c.g.Part(node, "scan"), splits: c.instance.Splits[node.ID]}
	for _, split := range s.splits {
		c.workTotal.Add(split.Bytes)
	}
	request := format.Request{Scan: op, Env: c.g.Env, BatchRows: c.g.BatchRows(), Memory: s.part.Memory}
	for _, target := range op.RuntimeFilters {
		filter := format.DynamicFilter{Column: slices.Index(plan.IDs(op.Read), target.Column), Current: c.filters.Watch(target.ID)}
		if filter.Prefers = c.prefers[target.ID]; target.Exchange != 0 {
			arrival := c.awaitFilter(target.Exchange)
			filter.Current, s.arrivals = arrival.current, append(s.arrivals, arrival)
		}
		request.Dynamic = append(request.Dynamic, filter)
	}
	if op.Table.Native == nil {
		stream = s.readFiles(node, request)
	} else if stream, err = s.readRegions(node, request); err != nil {
		return nil, err
	}
	if len(s.arrivals) > 0 {
		stream.Drained(func() error {
			for _, arrival := range s.arrivals {
				arrival.leave()
			}
			return nil
		})
	}
	return stream, nil
}

func (s *scan) readFiles(node *plan.Node, request format.Request) *pipeline.Stream {
	c := s.compiler
	readers := c.instance.Store.NewScan(c.g.Ctx, request, s.splits, c.g.Scheduler.IO)
	c.g.Defer(readers.Close)
	return c.g.Source(s.part, node.Columns(), func() int { return len(s.splits) }, func() (pipeline.Source, error) {
		reader, err := readers.NewReader()
		return &scanSource{scan: s, reader: reader}, err
	})
}

// awaitFilters returns a *wait.Blocked while a filter from another fragment is worth waiting for.
func (s *scan) awaitFilters() error {
	for _, arrival := range s.arrivals {
		if err := arrival.poll(); err != nil {
			return err
		}
	}
	return nil
}

// count calls a reader's Close, and adds its counters to the profile.
func (s *scan) count(closeReader func(counters map[string]int64)) {
	counters := make(map[string]int64)
	closeReader(counters)
	for name, n := range counters {
		s.part.Count(name, n)
	}
}

// A scanSource reads the splits that it claims.
type scanSource struct {
	scan   *scan
	reader format.Reader
	split  *plan.Split // nil between splits
}

func (s *scanSource) Next() (*vector.Batch, error) {
	if s.split != nil {
		if b, err := s.reader.Next(); b != nil || err != nil {
			return b, err
		}
		s.scan.compiler.workDone.Add(s.split.Bytes)
		s.split = nil
	}
	if err := s.scan.awaitFilters(); err != nil {
		return nil, err
	}
	next := int(s.scan.claimed.Add(1)) - 1
	if next >= len(s.scan.splits) {
		return nil, nil
	}
	s.split = &s.scan.splits[next]
	if err := s.reader.Open(s.scan.compiler.g.Ctx, *s.split); err != nil {
		return nil, err
	}
	return nil, wait.ErrYield
}

func (s *scanSource) Close() { s.scan.count(s.reader.Close) }
