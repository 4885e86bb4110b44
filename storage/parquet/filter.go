package parquet

import (
	"cmp"
	"slices"
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

// One span in this many is timed, and the filters are then put in order again.
const spansPerSample = 8

// A group has few rows left if no more than one in this many is.
const fewRowsShare = 16

// A filterChain runs a scan's filters, those that reject rows most cheaply first.
type filterChain struct {
	steps []*step
	// given has the steps in the order of the request, in which indexes are consulted.
	given []*step
	// The steps from movable on may raise errors, so they stay last, as written.
	movable int
	spans   int
	passed  []uint32
}

func newFilterChain(request format.Request, columns []column) (*filterChain, error) {
	chain := new(filterChain)
	for _, dynamic := range request.Dynamic {
		chain.steps = append(chain.steps, &step{columns: []*column{&columns[dynamic.Column]}, current: dynamic.Current})
	}
	safe, failing := groupConditions(request.Scan.Filters)
	chain.movable = len(chain.steps) + len(safe)
	ids := plan.IDs(request.Scan.Read)
	for _, condition := range slices.Concat(safe, failing) {
		s, input := &step{condition: condition}, condition.Columns()
		for _, id := range input {
			i := slices.Index(ids, id)
			if i < 0 {
				return nil, sqlerr.New(sqlerr.Internal, "a scan's filter uses column %d, which the scan does not read", id)
			}
			s.columns = append(s.columns, &columns[i])
		}
		var err error
		if s.filter, err = expr.NewFilter(condition, input, request.Env); err != nil {
			return nil, err
		}
		chain.steps = append(chain.steps, s)
	}
	for _, s := range chain.steps {
		s.batch.Columns = make([]*vector.Vector, len(s.columns))
		s.perEntry = len(s.columns) == 1 && (s.condition == nil || !s.condition.IsVolatile())
	}
	chain.given = slices.Clone(chain.steps)
	return chain, nil
}

// groupConditions joins the conditions on each single column into one, apart from
// those that may raise an error.
func groupConditions(filters []*expr.Expr) (safe, failing []*expr.Expr) {
	byColumn := make(map[expr.ColumnID]int)
	for _, condition := range expr.And(filters...).Conjuncts() {
		ids := condition.Columns()
		switch {
		case condition.CanFail() || condition.IsVolatile():
			failing = append(failing, condition)
		case len(ids) != 1:
			safe = append(safe, condition)
		default:
			if i, ok := byColumn[ids[0]]; ok {
				safe[i] = expr.And(safe[i], condition)
			} else {
				byColumn[ids[0]], safe = len(safe), append(safe, condition)
			}
		}
	}
	return safe, failing
}

func (c *filterChain) release() {
	memory.Free(c.passed)
	for _, s := range c.steps {
		memory.Free(s.scratch)
	}
}

// startGroup returns the rows among ranges that the group's metadata cannot rule out.
func (c *filterChain) startGroup(group *rowGroup, ranges []rowRange, bounds func(expr.ColumnID) expr.Bounds) ([]rowRange, error) {
	for _, s := range c.steps {
		s.refresh()
		if len(ranges) == 0 || !s.mayHold(bounds) {
			return nil, nil
		}
	}
	narrowed := false
	for _, s := range c.given {
		s.startGroup(group, bounds)
		if narrowed || s.holds || len(s.columns) != 1 || s.columns[0].field.isNested() || s.columns[0].field.supplied != nil {
			continue
		}
		var err error
		if ranges, err = s.consultIndexes(ranges); err != nil || len(ranges) == 0 {
			return nil, s.columns[0].locate(err)
		}
		// Testing a few small pages costs less than reading another index.
		narrowed = s.keys != nil && !group.isRemote && rowsIn(ranges) <= min(group.Rows/fewRowsShare, 4*vector.MaxRows)
	}
	if c.spans == 0 {
		c.reorder()
	}
	return ranges, nil
}

// rejectedUntil returns the end of the rows, from first on, that are known to fail
// because no entry of their dictionary passes.
func (c *filterChain) rejectedUntil(first int64) (int64, error) {
	for _, s := range c.steps {
		if s.verdict.dictionary == nil || !s.verdict.none {
			continue
		}
		column := s.columns[0]
		if err := column.findDictionary(first); err != nil {
			return 0, err
		}
		if column.dictionary == s.verdict.dictionary {
			return column.encodedEnd, nil
		}
	}
	return first, nil
}

// apply narrows the span to the rows that pass every filter.
func (c *filterChain) apply(sp *span) error {
	if len(c.steps) == 0 {
		return nil
	}
	sampled := c.movable > 1 && (c.spans < spansPerSample || c.spans%spansPerSample == 0)
	c.spans++
	passed := scratch(&c.passed, sp.n)
	for _, s := range c.steps {
		if len(sp.rows) == 0 {
			break
		}
		if !s.active() {
			continue
		}
		offered := len(sp.rows)
		settled, err := s.prepare(sp)
		if err == nil && !settled {
			var start time.Time
			if sampled {
				start = time.Now()
			}
			if sp.rows, err = s.run(passed, sp); sampled {
				s.observeTime(time.Since(start), offered)
			}
		}
		if err != nil {
			return err
		}
		s.observe(offered, len(sp.rows))
	}
	if sampled {
		c.reorder()
	}
	return nil
}

func (c *filterChain) reorder() {
	slices.SortStableFunc(c.steps[:c.movable], func(a, b *step) int { return cmp.Compare(a.rank(), b.rank()) })
}
