package graph

import (
	"fmt"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
)

// An aggregate is one function in its plain and its secret forms.
type aggregate struct {
	// sql has a %s for its argument.
	sql string
	// gives is the least class of the result; noClass means the argument's own type.
	gives class
	// counts says that the result is an integer whatever the argument.
	counts bool
	// whole reduces a column to one row, and running gives each row its group so far.
	whole   func(s *share.Session, x share.Column, isFixed bool) share.Column
	running func(s *share.Session, marks, x share.Column, isFixed bool) share.Column
}

func ignoringClass(f func(s *share.Session, marks, x share.Column) share.Column) func(*share.Session, share.Column, share.Column, bool) share.Column {
	return func(s *share.Session, marks, x share.Column, _ bool) share.Column { return f(s, marks, x) }
}

var (
	sum = aggregate{
		sql: "sum(%s)", gives: integers, running: ignoringClass((*share.Session).GroupSum),
		whole: func(_ *share.Session, x share.Column, _ bool) share.Column { return share.Sum(x) },
	}
	average = aggregate{sql: "avg(%s::float8)", gives: floats, whole: (*share.Session).ReduceAvg, running: (*share.Session).GroupAvg}
	minimum = aggregate{
		sql: "min(%s)", running: ignoringClass((*share.Session).GroupMin),
		whole: func(s *share.Session, x share.Column, _ bool) share.Column { return s.ReduceMin(x) },
	}
	maximum = aggregate{
		sql: "max(%s)", running: ignoringClass((*share.Session).GroupMax),
		whole: func(s *share.Session, x share.Column, _ bool) share.Column { return s.ReduceMax(x) },
	}
	count = aggregate{
		sql: "count(%s)", counts: true,
		running: func(s *share.Session, marks, _ share.Column, _ bool) share.Column { return s.GroupCount(marks) },
	}
	countDistinct = aggregate{sql: "count(distinct %s)", counts: true}
)

func (a aggregate) check(n *node) {
	if a.gives != noClass {
		n.need("In", booleans, integers, floats)
	} else if !a.counts && n.touches(secret) {
		n.needOrder("In")
	}
}

// needOrder refuses secret strings, whose hashes are in no useful order.
func (n *node) needOrder(parameters ...string) {
	for _, parameter := range parameters {
		for _, t := range n.inputs(parameter) {
			if classOf(t.ElemType) == texts {
				n.refuse(sqlerr.Unsupported("%s of secret strings", n.OpType))
			}
		}
	}
}

func (a aggregate) result(v *value) pb.PrimitiveDataType {
	switch {
	case a.counts:
		return integers.widest()
	case a.gives == noClass:
		return v.elem
	}
	return max(a.gives, v.class()).widest()
}

// over spells the call on the ith value of a query.
func (a aggregate) over(i int, v *value) string {
	if v.class() == booleans {
		return fmt.Sprintf(a.sql, ref(i)+"::integer")
	}
	return fmt.Sprintf(a.sql, ref(i))
}

func (a aggregate) reduce(n *node) action {
	a.check(n)
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			if v.isSecret() {
				return &value{elem: a.result(v), shares: a.whole(s.session, v.shares, v.class() == floats)}, nil
			}
			return s.computeOne("select "+a.over(0, v)+" from t", a.result(v), v)
		})
	}
}

func (a aggregate) grouped(n *node) action {
	a.check(n)
	return func(s *step) error {
		if _, err := s.grouping(); err != nil {
			return err
		}
		return s.each("In", "Out", func(v *value) (*value, error) {
			return s.computeOne("select "+a.over(1, v)+" from t group by c0 order by c0", a.result(v), s.one("GroupId"), v)
		})
	}
}

func (a aggregate) oblivious(n *node) action {
	a.check(n)
	n.need("Group", booleans, integers)
	return func(s *step) error {
		if err := sameRows(s.all("Group", "In")...); err != nil {
			return err
		}
		return s.each("In", "Out", func(v *value) (*value, error) {
			return &value{elem: a.result(v), shares: a.running(s.session, s.one("Group").shares, v.shares, v.class() == floats)}, nil
		})
	}
}

func compileObliviousPercentile(n *node) action {
	percent := n.percent()
	return aggregate{running: func(s *share.Session, marks, x share.Column, _ bool) share.Column {
		return s.GroupPercentile(marks, x, percent)
	}}.oblivious(n)
}

func compileReducePercentile(n *node) action {
	percent := n.percent()
	if n.touches(secret) {
		return aggregate{whole: func(s *share.Session, x share.Column, _ bool) share.Column { return s.ReducePercentile(x, percent) }}.reduce(n)
	}
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			sorted, err := s.computeOne("select c0 from t order by c0", v.elem, v)
			if err != nil {
				return nil, err
			}
			return s.take(sorted, min(v.rows(), 1), func(int) int64 { return percentileRow(percent, int64(v.rows())) })
		})
	}
}
