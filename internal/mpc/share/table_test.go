package share

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/mpctest"
)

func TestTheNetworkRoutesEveryPermutation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n, levels := 2, 1; n < 300; n++ {
		if n > 1<<levels {
			levels++
		}
		targets := make([]uint32, n)
		for i, target := range random.Perm(n) {
			targets[i] = uint32(target)
		}
		r, settings := newRouter(targets), make([][]uint8, 2*levels-1)
		for level := range levels {
			r.route(level, settings)
		}
		for layer, switches := range settings {
			level := min(layer, len(settings)-1-layer)
			for i, crossed := range switches {
				if row := upperRow(level, i); crossed == 1 {
					targets[row], targets[row+1<<level] = targets[row+1<<level], targets[row]
				}
			}
		}
		if !slices.IsSorted(targets) {
			t.Fatalf("%d rows arrived as %v", n, targets)
		}
	}
}

func TestShuffleKeepsRowsWhole(t *testing.T) {
	together(t, func(p *party) {
		for _, n := range []int{0, 1, 2, 3, 131} {
			plain := [][]int64{column(n, func(i int) int64 { return int64(i) }), p.values(n), p.values(n)}
			first, second := p.share(plain[0]), p.share(plain[1])
			out := p.Shuffle([]Column{first, second, p.share(plain[2]), second})
			order := p.reveal(out[0])
			if !slices.Equal(slices.Sorted(slices.Values(order)), plain[0]) || n > 100 && slices.IsSorted(order) {
				p.errorf("the order is %v", order)
				return
			}
			for c, source := range []int{1, 2, 1} {
				p.expect("Shuffle", out[c+1], column(n, func(i int) int64 { return plain[source][order[i]] }))
			}
			p.expect("the input", second, plain[1])
		}
	})
}

func TestAWideTableTakesSeveralMessages(t *testing.T) {
	t.Parallel()
	run(t, 2, 1, func(p *party) {
		const n = maxBatch / 2
		picks := column(n, func(int) int64 { return p.random.Int64N(2) })
		var plain [][]int64
		var shared []Column
		for c := range 7 {
			plain = append(plain, p.values(n))
			shared = append(shared, p.share(plain[c]))
		}
		for c, product := range p.timesBit(lowBits(p.share(picks)), shared...) {
			p.expect("a product", product, column(n, func(i int) int64 { return picks[i] * plain[c][i] }))
		}
	})
}

func TestSortIsStable(t *testing.T) {
	together(t, func(p *party) {
		for _, size := range [][2]int{{0, 1}, {1, 1}, {2, 2}, {33, 1}, {70, 6}} {
			n, descending := size[0], size[0]%2 == 0
			major, minor, want := p.few(n, size[1]), p.few(n, size[1]), column(n, func(i int) int64 { return int64(i) })
			key := p.share(major)
			out := p.Sort([]SortKey{{Column: key}, {Column: p.share(minor), Descending: descending}}, []Column{p.share(want), key})
			slices.SortStableFunc(want, func(a, b int64) int {
				return cmp.Or(cmp.Compare(major[a], major[b]), cmp.Compare(minor[a], minor[b])*int(1-2*truth(descending)))
			})
			p.expect("the rows", out[0], want)
			p.expect("the key", out[1], slices.Sorted(slices.Values(major)))
		}
	})
}

func TestLargeSortsWithAndWithoutMemoryToSpare(t *testing.T) {
	together(t, func(p *party) {
		const n = 1500
		plain := p.few(n, 500)
		want := column(n, func(i int) int64 { return int64(i) })
		slices.SortStableFunc(want, func(a, b int64) int { return cmp.Compare(plain[a], plain[b]) })
		keys := []SortKey{{Column: p.share(plain)}}
		p.expect("the rows", p.Sort(keys, []Column{p.sequence(n)})[0], want)
		if p.thorough() {
			if p.rank == 1 {
				p.host = frugalHost{p.host}
			}
			p.expect("the rows, with little memory", p.Sort(keys, []Column{p.sequence(n)})[0], want)
		}
	})
}

// A frugalHost refuses large reservations.
type frugalHost struct{ mpc.Host }

func (h frugalHost) Reserve(bytes int64) error {
	if bytes > 2<<20 {
		return errors.New("too much memory")
	}
	return h.Host.Reserve(bytes)
}

func percentile(sorted []int64, fraction float64) int64 {
	return sorted[max(int(math.Ceil(fraction*float64(len(sorted))))-1, 0)]
}

func total(x []int64) (sum int64) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func TestReductions(t *testing.T) {
	together(t, func(p *party) {
		for _, n := range []int{0, 1, 37} {
			plain := p.values(n)
			x := p.share(plain)
			one := func(f func([]int64) int64) []int64 { return column(min(n, 1), func(int) int64 { return f(plain) }) }
			p.expect("Sum", Sum(x), one(total))
			p.expect("ReduceMin", p.ReduceMin(x), one(slices.Min))
			p.expect("ReduceMax", p.ReduceMax(x), one(slices.Max))
			p.expect("ReduceAvg", p.ReduceAvg(x, false), one(func(x []int64) int64 { return quotient(total(x), int64(n), FractionBits) }))
			p.expect("ReduceAvg, fixed", p.ReduceAvg(x, true), one(func(x []int64) int64 { return quotient(total(x), int64(n), 0) }))
			p.expect("ReducePercentile", p.ReducePercentile(x, 0.3), one(func(x []int64) int64 { return percentile(slices.Sorted(slices.Values(x)), 0.3) }))
		}
	})
}

func TestGroupOperators(t *testing.T) {
	together(t, func(p *party) {
		for _, sizes := range [][]int{{}, {1}, {1, 1, 10, 2, 1, 6, 1}} {
			p.checkGroups(sizes)
		}
		if p.thorough() {
			p.checkGroups([]int{32})
		}
	})
}

func (p *party) checkGroups(sizes []int) {
	var major, minor, plain []int64
	var groups []span // of each row
	for g, size := range sizes {
		for range size {
			major, minor = append(major, int64(g/2)<<62), append(minor, EncodeString("ab"[g%2:]))
			groups = append(groups, span{len(plain), len(plain) + size})
		}
		plain = append(plain, p.few(size, 5)...)
	}
	n, keys, x := len(plain), []Column{p.share(major), p.share(minor)}, p.share(plain)
	running := func(f func([]int64) int64) []int64 {
		return column(n, func(i int) int64 { return f(plain[groups[i].from : i+1]) })
	}
	marks, wantMarks := p.GroupMark(keys), column(n, func(i int) int64 { return truth(i == groups[i].to-1) })
	p.expect("GroupMark", marks, wantMarks)
	p.expect("GroupCount", p.GroupCount(marks), running(func(x []int64) int64 { return int64(len(x)) }))
	p.expect("GroupSum", p.GroupSum(marks, x), running(total))
	p.expect("GroupMin", p.GroupMin(marks, x), running(slices.Min))
	p.expect("GroupMax", p.GroupMax(marks, x), running(slices.Max))
	p.expect("GroupAvg", p.GroupAvg(marks, x, false), running(func(x []int64) int64 { return quotient(total(x), int64(len(x)), FractionBits) }))

	group := func(i int) []int64 { return plain[groups[i].from:groups[i].to] }
	for i := range n {
		slices.Sort(group(i))
	}
	x = p.share(plain)
	for _, fraction := range []float64{0, 0.1, 0.5, 1} {
		want := column(n, func(i int) int64 { return wantMarks[i] * percentile(group(i), fraction) })
		p.expect("GroupPercentile", p.Select(marks, p.GroupPercentile(marks, x, fraction), make(Column, n)), want)
	}
	peerMarks := p.GroupMark(append(keys, x))
	ranks := column(n, func(i int) int64 { return int64(slices.Index(group(i), plain[i]) + 1) })
	p.expect("Rank", p.Rank(marks, peerMarks), ranks)
	p.expect("PercentRank", p.PercentRank(marks, peerMarks), column(n, func(i int) int64 {
		return quotient(ranks[i]-1, int64(len(group(i))-1), FractionBits)
	}))
}

func TestJoinMatchesNestedLoops(t *testing.T) {
	together(t, func(p *party) {
		for _, size := range [][3]int{{0, 3, 1}, {3, 0, 1}, {1, 1, 1}, {2, 2, 60}, {4, 3, 1}, {25, 18, 4}} {
			l, r := size[0], size[1]
			major, minor, payload := p.few(l+r, size[2]), p.few(l+r, size[2]), p.values(l+r)
			var want [][3]int64
			for i := range l {
				for j := l; j < l+r; j++ {
					if major[i] == major[j] && minor[i] == minor[j] {
						want = append(want, [3]int64{payload[i], payload[j], major[j]})
					}
				}
			}
			table := []Column{p.share(payload), p.share(major), p.share(minor)}
			left, right := slice(table, 0, l), slice(table, l, l+r)
			left, right = p.Join(left[1:], right[1:], left[:1], right[:2])
			got := make([][3]int64, len(left[0]))
			for c, out := range append(left, right...) {
				for i, v := range p.reveal(out) {
					got[i][c] = v
				}
			}
			for _, rows := range [][][3]int64{got, want} {
				slices.SortFunc(rows, func(a, b [3]int64) int { return slices.Compare(a[:], b[:]) })
			}
			if !slices.Equal(got, want) {
				p.errorf("joining %d and %d rows: got %v, want %v", l, r, got, want)
			}
		}
	})
}

func TestSumsByAnotherPartysGroups(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int{{0, 0}, {1, 1}, {5, 9}, {300, 7}} {
		p := party{random: rand.New(rand.NewPCG(1, 2))}
		n, groups := size[0], size[1]
		ints, floats, ids := p.values(n), make([]float64, n), make([]uint32, n)
		wantInts, wantFloats := make([]int64, groups), make([]float64, groups)
		for i := range n {
			ids[i], floats[i] = p.random.Uint32N(uint32(groups)), float64(ints[i]%(1<<30))/(1<<40)
			wantInts[ids[i]] += ints[i]
			wantFloats[ids[i]] += floats[i]
		}
		var gotInts []int64
		var gotFloats []float64
		if _, err := mpctest.Run(2, func(host *mpctest.Party) (err error) {
			link := host.Link(1 - host.Rank())
			if host.Rank() == 1 {
				return cmp.Or(LendGroups(link, host, ids, groups), LendGroups(link, host, ids, groups))
			}
			if gotInts, err = SumIntsByGroup(link, host, ints); err == nil {
				gotFloats, err = SumFloatsByGroup(link, host, floats)
			}
			return err
		}); err != nil || !slices.Equal(gotInts, wantInts) || !slices.Equal(gotFloats, wantFloats) {
			t.Errorf("%d rows: got %v and %v, want %v and %v (%v)", n, gotInts, gotFloats, wantInts, wantFloats, err)
		}
	}
}
