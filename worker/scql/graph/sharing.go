package graph

import (
	"math"
	"slices"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// knownBytes is about what one remembered string costs beside its text.
const knownBytes = 64

func errNull(what string) error {
	return sqlerr.New(sqlerr.NullValueNotAllowed, "%s cannot be NULL", what)
}

func compileMakeShare(n *node) action {
	n.anyOwner = true
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (_ *value, err error) {
			var words []int64
			if v != nil {
				if words, err = s.encode(v); err != nil {
					return nil, err
				}
			}
			_, elem, err := s.findOwner(v)
			if err != nil {
				return nil, err
			}
			return &value{elem: elem, shares: s.session.Input(words, v != nil)}, s.session.Err()
		})
	}
}

func compileMakePublic(n *node) action {
	n.anyOwner = statusOf(n.inputs("In")[0]) == private
	n.withEveryone()
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			if v != nil && v.isSecret() {
				return s.open(v, share.Everyone)
			} else if v != nil && v.hasNulls() {
				return nil, errNull("a public value")
			}
			owner, _, err := s.findOwner(v)
			if err == nil && v == nil {
				return s.recvValue(owner)
			}
			for _, peer := range n.peers {
				if err == nil {
					err = s.sendValue(peer, v)
				}
			}
			return v, err
		})
	}
}

func compileMakePrivate(n *node) action {
	to := n.ranks("reveal_to", 1)[0]
	n.at(to, "Out")
	if slices.ContainsFunc(n.inputs("In"), func(t *pb.Tensor) bool { return classOf(t.ElemType) == texts }) {
		n.withEveryone()
	}
	return func(s *step) (err error) {
		values := s.all("In")
		for i, v := range values {
			if v.isSecret() {
				v, err = s.open(v, to)
			} else if v.isHashes() {
				err = s.gatherStrings(v, to)
			}
			if err == nil && n.Self == to && v.isHashes() {
				v, err = s.spell(v)
			}
			if values[i] = v; err != nil {
				return err
			}
		}
		if n.Self != to {
			return nil
		}
		return s.set("Out", values...)
	}
}

// encode returns a plain value as elements of the ring.
func (s *step) encode(v *value) ([]int64, error) {
	if v.hasNulls() {
		return nil, errNull("a secret")
	} else if v.column.Type().Kind == types.KindInt64 {
		return vector.Values[int64](v.column), nil
	}
	if err := s.scratch.Reserve(8 * int64(v.rows())); err != nil {
		return nil, err
	}
	words := make([]int64, v.rows())
	return words, s.inBatches(len(words), func(from, n int) (err error) {
		for row := from; row < from+n && err == nil; row++ {
			switch x := v.column.Peek(row); v.class() {
			case texts:
				words[row], err = s.hash(v.column.Value(row).Str())
			case floats:
				var ok bool
				if words[row], ok = share.EncodeFixed(x.Float()); !ok {
					err = sqlerr.New(sqlerr.NumericOutOfRange, "a float is NaN, or too large to be a secret")
				}
			default:
				words[row] = x.Int()
			}
		}
		return err
	})
}

// hash returns the number that stands for a string in this job, and remembers it.
func (s *step) hash(text string) (int64, error) {
	word := share.EncodeString(string(s.Salt) + text)
	if _, ok := s.known[word]; ok {
		return word, nil
	}
	s.known[word] = text
	return word, s.memory.Reserve(knownBytes + int64(len(text)))
}

// open reveals a secret to one party or to all. Strings come out as hashes.
func (s *step) open(v *value, to int) (*value, error) {
	words, err := s.session.Reveal(v.shares, to)
	opened := plainOf(integers, words)
	switch v.class() {
	case booleans:
		opened = plainOf(booleans, convertAll(words, func(word int64) uint8 { return uint8(word & 1) }))
	case floats:
		opened = plainOf(floats, convertAll(words, shortestDecimal))
	default:
	}
	opened.elem = v.elem
	return opened, err
}

// shortestDecimal returns the float with the fewest decimals that is within one step of a
// fixed-point number, so that 19.99 comes out of a secret as it went in.
func shortestDecimal(word int64) float64 {
	x := share.DecodeFixed(word)
	for scale := 1.0; scale < 1e7; scale *= 10 {
		if rounded := math.Round(x*scale) / scale; math.Abs(rounded-x) < share.DecodeFixed(1) {
			return rounded
		}
	}
	return x
}

func convertAll[From, To any](values []From, f func(From) To) []To {
	converted := make([]To, len(values))
	for i, x := range values {
		converted[i] = f(x)
	}
	return converted
}

// gatherStrings has each party tell the receiver the strings that it knows among some public
// hashes, and no others.
func (s *step) gatherStrings(hashes *value, to int) error {
	if s.Rank() != to {
		mine, told := vector.New(types.Text), map[int64]bool{}
		for _, word := range vector.Values[int64](hashes.column) {
			if text, ok := s.known[word]; ok && !told[word] {
				told[word] = true
				mine.AppendValue(types.StringValue(text))
			}
		}
		return s.sendValue(to, plain(texts, mine))
	}
	for _, peer := range s.node.peers {
		theirs, err := s.recvValue(peer)
		if err == nil {
			_, err = s.encode(theirs)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spell returns the strings that hashes stand for.
func (s *step) spell(hashes *value) (*value, error) {
	words, out := vector.Values[int64](hashes.column), vector.New(types.Text)
	return plain(texts, out), s.build(out, len(words), func(from, n int) error {
		for _, word := range words[from : from+n] {
			text, ok := s.known[word]
			if !ok {
				return sqlerr.New(sqlerr.DataException, "a secret string is revealed to a party that never held it")
			}
			out.AppendValue(types.StringValue(text))
		}
		return nil
	})
}

// widen returns v in a class that is its own or wider.
func (s *step) widen(v *value, to class) (*value, error) {
	switch {
	case v.class() == to:
		return v, nil
	case !v.isSecret():
		return s.computeOne("select c0 from t", to.widest(), v)
	case to == floats:
		return shared(floats, share.ToFixed(v.shares)), nil
	}
	return shared(to, v.shares), nil
}

// secrets returns secret or public values as secrets, of their own classes or at least a given one.
func (s *step) secrets(values []*value, least class) ([]*value, error) {
	out := make([]*value, len(values))
	for i, v := range values {
		v, err := s.widen(v, max(least, v.class()))
		if err == nil && !v.isSecret() {
			var words []int64
			words, err = s.encode(v)
			v = v.withShares(s.session.Public(words))
		}
		if out[i] = v; err != nil {
			return nil, err
		}
	}
	return out, nil
}
