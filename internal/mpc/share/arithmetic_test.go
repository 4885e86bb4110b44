package share

import (
	"math"
	"math/big"
	"testing"
)

// quotient returns x·2^places/y, with halves rounded away from zero, modulo 2^64.
func quotient(x, y int64, places uint) int64 {
	if y == 0 {
		return 0
	}
	doubled := new(big.Int).Quo(new(big.Int).Lsh(big.NewInt(x), places+1), big.NewInt(y))
	return wrap(doubled.Quo(doubled.Add(doubled, big.NewInt(int64(doubled.Sign()))), big.NewInt(2)))
}

func wrap(n *big.Int) int64 { return int64(n.And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()) }

type binaryCase struct {
	name   string
	secret func(s *Session, x, y Column) Column
	plain  func(x, y int64) int64
}

func ofFirst(f func(*Session, Column) Column) func(s *Session, x, y Column) Column {
	return func(s *Session, x, _ Column) Column { return f(s, x) }
}

func ofTruths(f func(s *Session, x, y Column) Column) func(s *Session, x, y Column) Column {
	return func(s *Session, x, y Column) Column { return f(s, s.NonZero(x), s.NonZero(y)) }
}

func unlessZero(f func(x, y int64) int64) func(x, y int64) int64 {
	return func(x, y int64) int64 {
		if y == 0 {
			return 0
		}
		return f(x, y)
	}
}

var lightCases = []binaryCase{
	{"Add", func(_ *Session, x, y Column) Column { return Add(x, y) }, func(x, y int64) int64 { return x + y }},
	{"Mul", (*Session).Mul, func(x, y int64) int64 { return x * y }},
	{"MulFixed", (*Session).MulFixed, func(x, y int64) int64 {
		n := new(big.Int).Mul(big.NewInt(x), big.NewInt(y))
		return wrap(n.Rsh(n.Add(n, big.NewInt(fixedOne/2)), FractionBits))
	}},
	{"Less", (*Session).Less, func(x, y int64) int64 { return truth(x < y) }},
	{"Equal", (*Session).Equal, func(x, y int64) int64 { return truth(x == y) }},
	{"Min", (*Session).Min, func(x, y int64) int64 { return min(x, y) }},
	{"Max", (*Session).Max, func(x, y int64) int64 { return max(x, y) }},
	{"And", ofTruths((*Session).And), func(x, y int64) int64 { return truth(x != 0 && y != 0) }},
	{"Or", ofTruths((*Session).Or), func(x, y int64) int64 { return truth(x != 0 || y != 0) }},
	{"Abs", ofFirst((*Session).Abs), func(x, _ int64) int64 { return max(x, -x) }},
	{"Floor", ofFirst((*Session).Floor), func(x, _ int64) int64 { return x >> FractionBits }},
	{"Ceil", ofFirst((*Session).Ceil), func(x, _ int64) int64 { return x>>FractionBits + truth(x%fixedOne != 0) }},
	{"Trunc", ofFirst((*Session).Trunc), func(x, _ int64) int64 { return x / fixedOne }},
}

var divisionCases = []binaryCase{
	{"Div", (*Session).Div, func(x, y int64) int64 { return quotient(x, y, FractionBits) }},
	{"IntDiv", (*Session).IntDiv, unlessZero(func(x, y int64) int64 { return x / y })},
	{"Mod", (*Session).Mod, unlessZero(func(x, y int64) int64 { return x % y })},
}

func (p *party) checkBinary(cases []binaryCase, x, y []int64) {
	sharedX, sharedY := p.share(x), p.share(y)
	for _, c := range cases {
		p.expect(c.name, c.secret(p.Session, sharedX, sharedY), column(len(x), func(i int) int64 { return c.plain(x[i], y[i]) }))
	}
}

func TestOperatorsMatchTheirPlainTwins(t *testing.T) {
	together(t, func(p *party) {
		k := len(extremes)
		x := append(column(k*k, func(i int) int64 { return extremes[i/k] }), p.values(7)...)
		y := append(column(k*k, func(i int) int64 { return extremes[i%k] }), p.values(7)...)
		p.checkBinary(lightCases, x, y)
		p.checkBinary(lightCases, nil, nil)
		p.checkBinary(lightCases[3:5], p.values(64*rippleWords+1), p.values(64*rippleWords+1))
		if p.thorough() {
			p.checkBinary(lightCases, p.values(1), p.values(1))
			p.checkBinary(lightCases[:3], p.values(64*rippleWords+1), p.values(64*rippleWords+1))
		}
	})
}

func TestDivisionMatchesItsPlainTwin(t *testing.T) {
	together(t, func(p *party) {
		hard := []int64{0, 1, -1, math.MaxInt64, math.MinInt64}
		x := append(column(25, func(i int) int64 { return hard[i/5] }), p.values(39)...)
		y := append(column(25, func(i int) int64 { return hard[i%5] }), p.values(39)...)
		if p.checkBinary(divisionCases[:1], x, y); p.thorough() {
			p.checkBinary(divisionCases[1:], x, y)
		}
		p.checkBinary(divisionCases, nil, nil)
	})
}

func TestLongColumnsSpanChunks(t *testing.T) {
	t.Parallel()
	run(t, 2, 1, func(p *party) {
		const n = 2*maxBatch + 77
		x, y, picks := p.values(n), p.values(n), column(n, func(int) int64 { return p.random.Int64N(2) })
		p.expect("Select", p.Select(p.share(picks), p.share(x), p.Public(y)), column(n, func(i int) int64 {
			return [2]int64{y[i], x[i]}[picks[i]]
		}))
	})
}

func TestIntPow(t *testing.T) {
	together(t, func(p *party) {
		x := []int64{0, 0, 2, -2, 3, 7, -1, -1, 1, 0, 5, 10}
		y := []int64{0, 5, 62, 63, 39, 63, 1 << 40, 1<<40 + 1, 64, 128, -1, 1}
		want := []int64{1, 0, 1 << 62, math.MinInt64, 4052555153018976267, wrap(new(big.Int).Exp(big.NewInt(7), big.NewInt(63), nil)), 1, -1, 1, 0, 0, 10}
		p.expect("IntPow", p.IntPow(p.share(x), p.share(y)), want)
	})
}

func TestEncodings(t *testing.T) {
	for _, x := range []float64{math.NaN(), math.Inf(1), 1 << 45, -1 << 45} {
		if v, ok := EncodeFixed(x); ok {
			t.Errorf("%g became %d", x, v)
		}
	}
	if v, ok := EncodeFixed(-1234.25); !ok || DecodeFixed(v) != -1234.25 {
		t.Errorf("-1234.25 became %d, %v", v, ok)
	}
	// The SHA-256 of "abc" starts ba7816bf8f01cfea.
	if got := EncodeString("abc"); got != 0xeacf018fbf1678ba>>1 {
		t.Errorf("abc became %x", got)
	}
}
