package operators

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/native"
)

func (c *compiler) nativeNode() (native.Node, error) {
	if c.instance.Native == nil {
		return native.Node{}, sqlerr.Unsupported("a native table on this worker")
	}
	return c.instance.Native()
}

// readRegions returns the rows of a scan of a native table.
func (s *scan) readRegions(node *plan.Node, request format.Request) (*pipeline.Stream, error) {
	c := s.compiler
	if len(s.splits) == 0 {
		return c.g.Source(s.part, node.Columns(), func() int { return 0 }, nil), nil
	}
	holder, err := c.nativeNode()
	if err != nil {
		return nil, err
	}
	regions := native.NewScan(c.g.Ctx, holder, c.instance.Store.Parquet(), request, s.splits)
	c.g.Defer(func() { s.count(regions.Close) })
	drivers := regions.Morsels
	if request.Scan.Table.Native.Only != nil {
		drivers = pipeline.One // a rewrite keeps the order of the rows, and makes the fewest segments
	}
	return c.g.Source(s.part, node.Columns(), drivers, func() (pipeline.Source, error) {
		return &nativeSource{scan: s, reader: regions.NewReader()}, nil
	}), nil
}

// A nativeSource reads the morsels that it claims.
type nativeSource struct {
	scan   *scan
	reader *native.Reader
}

func (s *nativeSource) Next() (*vector.Batch, error) {
	if b, err := s.reader.Next(); b != nil || err != nil {
		return b, err
	}
	if err := s.scan.awaitFilters(); err != nil {
		return nil, err
	}
	claimed, work, err := s.reader.Claim()
	if s.scan.compiler.workDone.Add(work); !claimed || err != nil {
		return nil, err
	}
	return nil, wait.ErrYield
}

func (s *nativeSource) Close() { s.scan.count(s.reader.Close) }
