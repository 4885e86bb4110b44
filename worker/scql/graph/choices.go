package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
)

func errCannotTake(n *node, elem pb.PrimitiveDataType) error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "%s cannot take %v", n.OpType, elem)
}

// choose is the compile of If and CaseWhen. The former is NULL where its condition is.
func choose(then, otherwise string) func(*node) action {
	return func(n *node) action {
		n.need("Condition", booleans, integers, floats)
		return func(s *step) error {
			conditions, choices := s.all("Condition"), s.all(then, otherwise)
			common, err := commonClass(choices...)
			if err = cmp.Or(err, sameRows(slices.Concat(conditions, choices)...)); err != nil {
				return err
			}
			pick := s.choosePlain
			if n.touches(secret) {
				pick = s.chooseSecret
			}
			v, err := pick(conditions, choices, common)
			if err != nil {
				return err
			}
			return s.set("Out", v)
		}
	}
}

func (s *step) choosePlain(conditions, choices []*value, common class) (*value, error) {
	var arms strings.Builder
	if s.node.OpType == "If" {
		arms.WriteString("when c0 is null then null ")
	}
	n := len(conditions)
	for i, condition := range conditions {
		fmt.Fprintf(&arms, "when %s <> 0 then %s ", widened(i, condition, integers), widened(n+i, choices[i], common))
	}
	sql := fmt.Sprintf("select case %s else %s end from t", &arms, widened(2*n, choices[n], common))
	return s.computeOne(sql, common.widest(), slices.Concat(conditions, choices)...)
}

func (s *step) chooseSecret(conditions, choices []*value, common class) (_ *value, err error) {
	if conditions, err = s.secrets(conditions, booleans); err != nil {
		return nil, err
	}
	if choices, err = s.secrets(choices, common); err != nil {
		return nil, err
	}
	result := choices[len(conditions)].shares
	for i, condition := range slices.Backward(conditions) {
		result = s.session.Select(s.truth(condition), choices[i].shares, result)
	}
	return shared(common, result), nil
}

// truth returns 1 where a secret is not zero.
func (s *step) truth(v *value) share.Column {
	if v.class() == booleans {
		return v.shares
	}
	return s.session.NonZero(v.shares)
}

func compileCast(n *node) action {
	from, to := n.inputs("In")[0], n.outputs("Out")[0].ElemType
	if statusOf(from) != private && (classOf(from.ElemType) == texts || classOf(to) == texts) {
		n.refuse(sqlerr.Unsupported("a cast to or from a string that is not private"))
	}
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			switch {
			case !v.isSecret() && v.elem == pb.PrimitiveDataType_DATETIME && classOf(to) == texts:
				return s.computeOne("select to_timestamp(c0)::timestamp from t", to, v)
			case !v.isSecret():
				return s.computeOne("select c0 from t", to, v)
			case classOf(to) == booleans:
				return shared(booleans, s.truth(v)), nil
			case classOf(to) < v.class():
				return shared(integers, s.session.Trunc(v.shares)), nil
			}
			return v, nil
		})
	}
}
