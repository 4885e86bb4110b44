package window

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// A ranking is a function of where a row stands in its partition.
type ranking struct {
	name  string
	peers marks
	// These number the peer groups of the rows, and of the partitions' first rows.
	groups, firstGroups groupCounter
	out                 *vector.Vector
}

func (w *window) prepareRanking(call *plan.WindowCall) func() (function, error) {
	w.usesPeers = w.usesPeers || call.Name != "row_number"
	return func() (function, error) {
		return &ranking{name: call.Name, peers: w.peers, out: vector.New(call.Out.Type)}, nil
	}
}

func (r *ranking) evaluate(b *batch) (*vector.Vector, error) {
	r.out.Reset(b.rows)
	ranks, fractions := vector.Values[int64](r.out), vector.Values[float64](r.out)
	starts, ends := b.partition.starts, b.partition.ends
	switch r.name {
	case "row_number":
		for i, start := range starts {
			ranks[i] = int64(b.from + i - start + 1)
		}
	case "rank":
		for i, start := range starts {
			ranks[i] = int64(b.peers.starts[i] - start + 1)
		}
	case "dense_rank":
		for i, start := range starts {
			ranks[i] = int64(r.groups.groupOf(r.peers, b.from+i) - r.firstGroups.groupOf(r.peers, start) + 1)
		}
	case "percent_rank":
		for i, start := range starts {
			fractions[i] = float64(b.peers.starts[i]-start) / float64(max(ends[i]-start-1, 1))
		}
	case "cume_dist":
		for i, start := range starts {
			fractions[i] = float64(b.peers.ends[i]-start) / float64(ends[i]-start)
		}
	}
	return r.out, nil
}

func (r *ranking) close() { r.out.Release() }

// tiles is ntile. Its argument is that of the partition's first row.
type tiles struct {
	args arguments
	out  *vector.Vector
}

func (w *window) prepareTiles(call *plan.WindowCall) func() (function, error) {
	args := w.prepareArguments(call.Args...)
	return func() (function, error) { return &tiles{args(), vector.New(call.Out.Type)}, nil }
}

func (t *tiles) evaluate(b *batch) (*vector.Vector, error) {
	counts, err := t.args[0].At(b.partition.starts)
	if err != nil {
		return nil, err
	}
	counts = counts.Flat()
	t.out.Reset(b.rows)
	out := vector.Values[int32](t.out)
	for i, count := range vector.Values[int64](counts) {
		switch start := b.partition.starts[i]; {
		case counts.Validity().IsNull(i):
			t.out.SetNull(i)
		case count <= 0:
			return nil, sqlerr.New(sqlerr.InvalidNtileArgument, "argument of ntile must be greater than zero")
		default:
			out[i] = int32(tileOf(b.from+i-start, b.partition.ends[i]-start, int(count)) + 1)
		}
	}
	return t.out, nil
}

// tileOf deals rows into count tiles, the larger ones first, and returns that of row.
func tileOf(row, rows, count int) int {
	size, larger := rows/count, rows%count
	if inLarger := larger * (size + 1); row >= inLarger {
		return larger + (row-inLarger)/size
	}
	return row / (size + 1)
}

func (t *tiles) close() {
	t.args.close()
	t.out.Release()
}
