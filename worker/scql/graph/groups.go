package graph

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// A numbering gives each distinct key a number, from 0.
type numbering struct {
	*keys.Grouper
	step *step
	held memory.Reservation
}

func (s *step) newNumbering(like []*value) *numbering {
	columns := convertAll(like, func(v *value) types.Type { return v.column.Type() })
	return &numbering{Grouper: keys.NewGrouper(columns, int64(like[0].rows()), false), step: s, held: memory.Reservation{Account: s.scratch}}
}

func (g *numbering) assign(columns []*value) ([]int64, error) {
	rows := columns[0].rows()
	if err := cmp.Or(sameRows(columns...), g.step.scratch.Reserve(8*int64(rows))); err != nil {
		return nil, err
	}
	ids, some := make([]int64, 0, rows), make([]uint32, vector.MaxRows)
	views := convertAll(columns, func(v *value) *vector.Vector { return vector.New(v.column.Type()) })
	err := g.step.inBatches(rows, func(from, n int) error {
		for i, v := range columns {
			views[i].Slice(v.column, from, n)
		}
		g.Assign(views, some[:n])
		for _, id := range some[:n] {
			ids = append(ids, int64(id))
		}
		return g.held.Resize(g.Size())
	})
	return ids, err
}

func group(s *step) error {
	numbering := s.newNumbering(s.all("Key"))
	defer numbering.Release()
	ids, err := numbering.assign(s.all("Key"))
	if err != nil {
		return err
	}
	return cmp.Or(s.set("GroupId", plainOf(integers, ids)), s.set("GroupNum", plainOf(integers, []int64{int64(numbering.Len())})))
}

func unique(s *step) error {
	numbering := s.newNumbering(s.all("Key"))
	defer numbering.Release()
	if _, err := numbering.assign(s.all("Key")); err != nil {
		return err
	}
	distinct := &value{elem: s.one("Key").elem, column: numbering.Keys().Columns[0]}
	return s.each("Key", "UniqueKey", func(*value) (*value, error) {
		return s.take(distinct, numbering.Len(), func(i int) int64 { return int64(i) })
	})
}

// A grouping is the inputs GroupId and GroupNum, checked.
type grouping struct {
	ids []int64
	// sizes has the rows of each group, and none is 0.
	sizes []int64
}

func (s *step) grouping() (g grouping, err error) {
	id, number := s.one("GroupId"), s.one("GroupNum")
	if g.ids, err = integersOf(id, "GroupId"); err != nil {
		return g, err
	}
	count, err := integersOf(number, "GroupNum")
	if err != nil {
		return g, err
	}
	mismatch := sqlerr.New(sqlerr.DataException, "GroupId does not number GroupNum groups from 0")
	if len(count) != 1 || number.hasNulls() || id.hasNulls() || count[0] < 0 || count[0] > int64(len(g.ids)) {
		return g, mismatch
	}
	g.sizes = make([]int64, count[0])
	for _, id := range g.ids {
		if id < 0 || id >= count[0] {
			return g, mismatch
		}
		g.sizes[id]++
	}
	if slices.Contains(g.sizes, 0) {
		return g, mismatch
	}
	return g, s.scratch.Reserve(16 * count[0])
}

func groupFirstOf(s *step) error {
	g, err := s.grouping()
	if err = cmp.Or(err, sameRows(s.all("GroupId", "In")...)); err != nil {
		return err
	}
	first := make([]int64, len(g.sizes))
	for row, id := range slices.Backward(g.ids) {
		first[id] = int64(row)
	}
	return s.keep(first)
}

// percentileRow returns the place of a percentile among n values in order.
func percentileRow(percent float64, n int64) int64 {
	return min(max(int64(math.Ceil(percent*float64(n)))-1, 0), n-1)
}

func compileGroupPercentile(n *node) action {
	percent := n.percent()
	return func(s *step) error {
		g, err := s.grouping()
		if err != nil {
			return err
		}
		rows, start := make([]int64, len(g.sizes)), int64(0)
		for i, size := range g.sizes {
			rows[i], start = start+percentileRow(percent, size), start+size
		}
		return s.each("In", "Out", func(v *value) (*value, error) {
			sorted, err := s.computeOne("select c1 from t order by c0, c1", v.elem, s.one("GroupId"), v)
			if err != nil {
				return nil, err
			}
			return s.take(sorted, len(rows), func(i int) int64 { return rows[i] })
		})
	}
}

func compileGroupHeSum(n *node) action {
	groupHolder, valueHolder, peer := n.pair(false)
	n.at(groupHolder, "GroupId", "GroupNum")
	n.at(valueHolder, "In", "Out")
	n.need("In", booleans, integers, floats)
	if n.Self == valueHolder {
		return func(s *step) error {
			return s.each("In", "Out", func(v *value) (*value, error) { return s.sumByHiddenGroups(v, peer) })
		}
	}
	return func(s *step) error {
		g, err := s.grouping()
		if err != nil {
			return err
		}
		return share.LendGroups(s.Link(peer), s.run, convertAll(g.ids, func(id int64) uint32 { return uint32(id) }), len(g.sizes))
	}
}

func (s *step) sumByHiddenGroups(v *value, peer int) (*value, error) {
	if v.hasNulls() {
		return nil, errNull("a value in a private sum")
	} else if v.class() == floats {
		sums, err := share.SumFloatsByGroup(s.Link(peer), s.run, vector.Values[float64](v.column))
		return plainOf(floats, sums), err
	}
	words, err := s.encode(v)
	if err == nil {
		words, err = share.SumIntsByGroup(s.Link(peer), s.run, words)
	}
	return plainOf(integers, words), err
}

func markGroups(s *step) error {
	keys := s.all("Key")
	if err := sameRows(keys...); err != nil {
		return err
	}
	return s.set("Group", shared(booleans, s.session.GroupMark(sharesOf(keys))))
}

// window is the compile of a ranking function. tieBreak ends its ORDER BY.
func window(function, tieBreak string) func(*node) action {
	return func(n *node) action {
		descending := convertAll(attribute(n, "reverse", len(n.inputs("Key")), (*pb.Tensor).GetStringData), func(text string) bool {
			if text != "0" && text != "1" {
				n.fail(`the attribute reverse must hold "0" or "1" for each key`)
			}
			return text == "1"
		})
		sql := fmt.Sprintf("select %s() over (partition by c0 order by %s%s) from t order by n", function, orderBy(1, descending, !descending[0]), tieBreak)
		return func(s *step) error {
			values, err := s.compute(sql, nil, s.all("PartitionId", "Key")...)
			if err != nil {
				return err
			}
			return s.set("Out", values...)
		}
	}
}
