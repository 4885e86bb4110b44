package cover

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

// maxPairings bounds the ways that are tried to pair leaves with those alike, as in a self-join.
const maxPairings = 120

// digest is equal only for the same parts.
func digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return string(sum[:])
}

// mirrored gives the comparison that holds with its sides swapped.
var mirrored = map[string]string{
	expr.Equal: expr.Equal, expr.NotEqual: expr.NotEqual, expr.NotDistinct: expr.NotDistinct,
	expr.Less: expr.Greater, expr.LessEqual: expr.GreaterEqual, expr.Greater: expr.Less, expr.GreaterEqual: expr.LessEqual,
}

// A naming gives two expressions the same name only if they have the same value in every
// row that passes some terms.
type naming struct {
	// labels take some leaves for others.
	labels map[expr.ColumnID]expr.ColumnID
	// equal leads from an atom towards the least of those that the terms make equal to it.
	equal map[string]string
	known map[*expr.Expr]string
}

func newNaming(labels map[expr.ColumnID]expr.ColumnID, terms []*expr.Expr) *naming {
	n := &naming{labels: labels, equal: map[string]string{}, known: map[*expr.Expr]string{}}
	for _, term := range terms {
		if !term.IsCall(expr.Equal) {
			continue
		}
		if a, b := term.Args[0], term.Args[1]; a.Op == expr.OpColumn && b.Op == expr.OpColumn && a.Type.Equal(b.Type) && !traits.MayBeLoose(a.Type) {
			if x, y := n.ofAtom(a), n.ofAtom(b); x != y {
				n.equal[max(x, y)] = min(x, y)
			}
		}
	}
	return n
}

func (n *naming) label(leaf expr.ColumnID) expr.ColumnID {
	if label, ok := n.labels[leaf]; ok {
		return label
	}
	return leaf
}

func (n *naming) ofAtom(e *expr.Expr) string {
	return n.least(digest("atom", strconv.Itoa(int(n.label(e.Column))), e.Name, e.Type.String()))
}

func (n *naming) least(name string) string {
	for n.equal[name] != "" {
		name = n.equal[name]
	}
	return name
}

// of returns the name of e, which may be nil.
func (n *naming) of(e *expr.Expr) string {
	name, ok := n.known[e]
	if ok || e == nil {
		return name
	}
	args, function := n.all(e.Args), e.Name
	switch {
	case e.Op == expr.OpAnd, e.Op == expr.OpOr:
		args = sortedSet(args)
	case e.Op == expr.OpIn:
		args = append(args[:1:1], sortedSet(args[1:])...)
	case e.Op != expr.OpCall || len(args) != 2:
	case mirrored[function] != "" && args[0] > args[1]:
		function, args[0], args[1] = mirrored[function], args[1], args[0]
	case function == "+", function == "*":
		slices.Sort(args)
	}
	switch e.Op {
	case expr.OpColumn:
		name = n.ofAtom(e)
	case expr.OpConstant:
		name = digest("constant", e.Type.String(), fmt.Sprint(e.Value.IsNull(), e.Value.Int128().Hi, e.Value.Int()), e.Value.Str())
	default:
		name = digest(append(args, strconv.Itoa(int(e.Op)), function, e.Type.String())...)
	}
	n.known[e] = name
	return name
}

func (n *naming) all(exprs []*expr.Expr) []string { return mapped(exprs, n.of) }

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (n *naming) ofSet(exprs []*expr.Expr) string { return digest(sortedSet(n.all(exprs))...) }

func (n *naming) ofOrder(keys []plan.SortKey) string {
	return digest(mapped(keys, func(key plan.SortKey) string { return fmt.Sprint(key.Descending, key.NullsFirst) + n.of(key.Expr) })...)
}

func (n *naming) ofCall(c plan.AggregateCall) string {
	if c.Name == "count" && !c.Distinct && len(c.Args) == 1 && c.Args[0].Op == expr.OpConstant && !c.Args[0].Value.IsNull() {
		c.Args = nil
	}
	distinct := c.Distinct && !traits.IgnoresRepeats(c.Name)
	return digest("aggregate", c.Name, strconv.FormatBool(distinct), digest(n.all(c.Args)...), n.of(c.Filter), n.ofOrder(c.OrderBy))
}

// canonical returns a digest of the block's rows, their order and a set of keys, and the
// naming of its expressions that goes with that. Neither depends on how it was written.
func (b *block) canonical(keys ...*expr.Expr) (names *naming, rows string) {
	places := slices.SortedStableFunc(slices.Values(b.leaves), func(x, y *leaf) int { return strings.Compare(x.rows, y.rows) })
	for pairing := range pairings(places, b.leaves) {
		labels := make(map[expr.ColumnID]expr.ColumnID, len(pairing))
		for i, l := range pairing {
			labels[l.id] = expr.ColumnID(i)
		}
		n := newNaming(labels, b.terms)
		var equalities []string
		for name := range n.equal {
			equalities = append(equalities, name+n.least(name))
		}
		leaves := mapped(pairing, func(l *leaf) string { return digest(l.rows, n.ofSet(l.on)) })
		if these := digest(digest(leaves...), digest(sortedSet(equalities)...), n.ofSet(b.terms), n.ofOrder(b.order), n.ofSet(keys)); names == nil || these < rows {
			names, rows = n, these
		}
	}
	return names, rows
}

// pairings yields the ways to give each of some leaves its own among others that has the
// same rows. The list is reused.
func pairings(some, others []*leaf) iter.Seq[[]*leaf] {
	return func(yield func([]*leaf) bool) {
		spare := map[string]int{}
		for _, l := range others {
			spare[l.rows]++
		}
		for _, l := range some {
			if spare[l.rows]--; spare[l.rows] < 0 {
				return
			}
		}
		left := maxPairings
		var extend func(chosen []*leaf) bool
		extend = func(chosen []*leaf) bool {
			if len(chosen) == len(some) {
				left--
				return yield(chosen) && left > 0
			}
			for _, l := range others {
				if l.rows == some[len(chosen)].rows && !slices.Contains(chosen, l) && !extend(append(chosen, l)) {
					return false
				}
			}
			return true
		}
		extend(make([]*leaf, 0, len(some)))
	}
}
