package aggregate

import (
	"github.com/querndb/quern/internal/expr/exactsum"
	"github.com/querndb/quern/internal/vector"
)

// An unroundedSum adds up encoded exactsum.Sums. Its inputs, states and results are alike.
type unroundedSum struct {
	blobs
	total, term exactsum.Sum
}

func (s *unroundedSum) update(groups []uint32, args []*vector.Vector) error {
	for i, group := range groups {
		if err := s.total.Decode(s.groups[group]); err != nil {
			return err
		}
		if err := s.term.Decode([]byte(args[0].Peek(i).Str())); err != nil {
			return err
		}
		s.total.Add(&s.term)
		s.set(group, s.total.Append(s.groups[group][:0]))
	}
	return nil
}

func (s *unroundedSum) merge(groups []uint32, states []*vector.Vector) error {
	return s.update(groups, states)
}

func (s *unroundedSum) result(from, n int, out *vector.Vector) error {
	return s.state(from, n, []*vector.Vector{out})
}
