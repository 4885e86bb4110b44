package graph

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// noRow has take make a NULL.
const noRow = -1

// take returns n rows, of which the ith is row(i) of v.
func (s *step) take(v *value, n int, row func(i int) int64) (*value, error) {
	if v.isSecret() {
		shares := make(share.Column, n)
		for i := range shares {
			shares[i] = v.shares[row(i)]
		}
		return v.withShares(shares), nil
	}
	source := v.column
	if v.rows() == 0 {
		source = vector.Of(source.Type(), types.Null)
	}
	out, view := vector.New(source.Type()), vector.New(source.Type())
	chosen := make([]uint32, min(n, vector.MaxRows))
	return &value{elem: v.elem, column: out}, s.build(out, n, func(from, n int) error {
		var nulls []int
		for i := range n {
			r := row(from + i)
			if chosen[i] = uint32(max(r, 0)); r == noRow {
				nulls = append(nulls, from+i)
			}
		}
		view.Select(source, chosen[:n])
		out.Append(view)
		for _, i := range nulls {
			out.SetNull(i)
		}
		return nil
	})
}

func (s *step) takeEach(input, output string, n int, row func(i int) int64) error {
	return s.each(input, output, func(v *value) (*value, error) { return s.take(v, n, row) })
}

// keep sets Out to the listed rows of In.
func (s *step) keep(rows []int64) error {
	return s.takeEach("In", "Out", len(rows), func(i int) int64 { return rows[i] })
}

func filter(s *step) error {
	mask := s.one("Filter")
	if mask.class() != booleans {
		return sqlerr.New(sqlerr.DatatypeMismatch, "Filter must be BOOL, not %v", mask.elem)
	} else if err := cmp.Or(sameRows(s.all("Filter", "In")...), s.scratch.Reserve(8*int64(mask.rows()))); err != nil {
		return err
	}
	var rows []int64
	valid := mask.column.Validity()
	for i, passes := range vector.Values[uint8](mask.column) {
		if passes != 0 && !valid.IsNull(i) {
			rows = append(rows, int64(i))
		}
	}
	return s.keep(rows)
}

func compileLimit(n *node) action {
	offset, count := n.integer("offset", 0, math.MaxInt64), n.integer("count", 0, math.MaxInt64)
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			return s.take(v, int(max(0, min(count, int64(v.rows())-offset))), func(i int) int64 { return offset + int64(i) })
		})
	}
}

func compileConcat(n *node) action {
	n.integer("axis", 0, 0)
	return func(s *step) error {
		parts, err := s.commonSecrets(s.all("In"))
		if err != nil {
			return err
		}
		rows := 0
		for _, part := range parts {
			rows += part.rows()
		}
		if err := cmp.Or(checkRows(rows), s.scratch.Reserve(8*int64(rows))); err != nil {
			return err
		}
		return s.set("Out", shared(parts[0].class(), slices.Concat(sharesOf(parts)...)))
	}
}

func compileSort(n *node) action {
	descending := n.flag("reverse")
	return func(s *step) error {
		keys, in := s.all("Key"), s.all("In")
		if err := sameRows(s.all("Key", "In")...); err != nil {
			return err
		} else if keys[0].isSecret() {
			return s.sortSecrets(keys, in, descending)
		}
		order := orderBy(0, slices.Repeat([]bool{descending}, len(keys)), false)
		rows, err := s.computeOne("select n from t order by "+order+", n", 0, keys...)
		if err != nil {
			return err
		}
		return s.keep(vector.Values[int64](rows.column))
	}
}

// orderBy spells the keys of an ORDER BY, which are columns from the first on.
func orderBy(first int, descending []bool, nullsFirst bool) string {
	keys := make([]string, len(descending))
	for i, down := range descending {
		if keys[i] = ref(first + i); down {
			keys[i] += " desc"
		}
		if nullsFirst {
			keys[i] += " nulls first"
		} else {
			keys[i] += " nulls last"
		}
	}
	return strings.Join(keys, ", ")
}

func (s *step) sortSecrets(keys, in []*value, descending bool) error {
	by := convertAll(keys, func(key *value) share.SortKey { return share.SortKey{Column: key.shares, Descending: descending} })
	return s.permute(in, func(columns []share.Column) []share.Column { return s.session.Sort(by, columns) })
}

func shuffle(s *step) error { return s.permute(s.all("In"), s.session.Shuffle) }

// permute sets Out from a protocol that reorders rows. A tensor that recurs is moved once.
func (s *step) permute(in []*value, protocol func([]share.Column) []share.Column) error {
	if err := sameRows(in...); err != nil {
		return err
	}
	var distinct []*value
	for _, v := range in {
		if !slices.Contains(distinct, v) {
			distinct = append(distinct, v)
		}
	}
	moved := withShares(distinct, protocol(sharesOf(distinct)))
	if err := s.session.Err(); err != nil {
		return err
	}
	return s.set("Out", convertAll(in, func(v *value) *value { return moved[slices.Index(distinct, v)] })...)
}

func compileShape(n *node) action {
	n.peers = nil // a share has the length of its secret
	axis := n.integer("axis", -1, 1)
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			shape := []int64{int64(v.rows()), 1}
			if axis >= 0 {
				shape = shape[axis : axis+1]
			}
			return plainOf(integers, shape), nil
		})
	}
}
