package join

import (
	"errors"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// An input is one side of a join.
type input struct {
	columns []plan.Column
	batches []*vector.Batch
}

// An outcome is an output row: the ids of its two rows, 0 for none, and its mark, 2 for NULL.
type outcome [3]int64

// drive takes a join through the steps of its graph, with two drivers at once to probe it.
// It shows the table to before and after, on either side of that.
func drive(resources pipeline.Resources, op *plan.Join, left, right input, before, after func(*table)) (rows []outcome, err error) {
	g, node := pipeline.NewGraph(resources), plan.New(op, plan.New(&plan.Values{Out: left.columns}), plan.New(&plan.Values{Out: right.columns}))
	j := &join{
		shape: shape{op: op, left: left.columns, right: right.columns},
		graph: g, file: g.Spill.NewFile(), build: g.Part(node, "build"), probe: g.Part(node, "probe"),
	}
	j.describe()
	j.table, j.reservation.Account = j.newTable(), j.build.Memory
	defer j.release()

	sink := must(j.newSink())
	for _, b := range right.batches {
		err = errors.Join(err, sink.Consume(b))
	}
	err = errors.Join(err, sink.Finish())
	sink.Close()
	if err = errors.Join(err, j.endBuild()); err != nil {
		return nil, err
	}
	before(j.table)

	var (
		drivers sync.WaitGroup
		found   [2][]outcome
		errs    [2]error
	)
	for d := range found {
		drivers.Go(func() {
			probe := must(j.newProbe())
			defer probe.Close()
			for i := d; i < len(left.batches) && errs[d] == nil; i += len(found) {
				if errs[d] = probe.Push(left.batches[i]); errs[d] == nil {
					found[d], errs[d] = drain(found[d], probe, node.Columns())
				}
			}
		})
	}
	drivers.Wait()
	after(j.table)
	rows, err = slices.Concat(found[:]...), errors.Join(errs[0], errs[1], j.endProbe())
	if err == nil && j.lastDrivers() > 0 {
		last := must(j.newLastSource())
		defer last.Close()
		rows, err = drain(rows, last, node.Columns())
	}
	slices.SortFunc(rows, func(a, b outcome) int { return slices.Compare(a[:], b[:]) })
	return rows, err
}

// drain appends the outcomes of a source's rows, whose columns it knows by their names.
func drain(rows []outcome, source pipeline.Source, columns []plan.Column) ([]outcome, error) {
	for {
		b, err := source.Next()
		if errors.Is(err, wait.ErrYield) {
			continue
		} else if b == nil || err != nil {
			return rows, err
		}
		first := len(rows)
		rows = append(rows, make([]outcome, b.Rows)...)
		for i, column := range columns {
			place := slices.Index([]string{"left id", "right id", "mark"}, column.Name)
			for row := 0; place >= 0 && row < b.Rows; row++ {
				if value := b.Columns[i].Peek(row); !value.IsNull() {
					rows[first+row][place] = value.Int()
				} else if column.Name == "mark" {
					rows[first+row][place] = 2
				}
			}
		}
	}
}
