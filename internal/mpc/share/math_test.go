package share

import (
	"math"
	"testing"
)

// TestFunctionsAreAsPreciseAsDocumented allows a step, plus a part of the result.
func TestFunctionsAreAsPreciseAsDocumented(t *testing.T) {
	const largest = 1<<45 - 1
	limited := func(f func(float64) float64) func(float64) float64 {
		return func(x float64) float64 { return f(min(max(x, -1), 1)) }
	}
	cases := []struct {
		name      string
		secret    func(*Session, Column) Column
		plain     func(float64) float64
		limit     float64
		precision float64
	}{
		{"Sqrt", (*Session).Sqrt, math.Sqrt, largest, 1e-8},
		{"Exp", (*Session).Exp, math.Exp, 64, 1e-8},
		{"Ln", (*Session).Ln, math.Log, largest, 0},
		{"Sin", (*Session).Sin, math.Sin, 1 << 40, 0},
		{"Cos", (*Session).Cos, math.Cos, 1 << 40, 0},
		{"Tan", (*Session).Tan, math.Tan, 100, 1e-5},
		{"Cot", (*Session).Cot, func(x float64) float64 { return 1 / math.Tan(x) }, 100, 1e-3},
		{"Atan", (*Session).Atan, math.Atan, largest, 0},
		{"Asin", (*Session).Asin, limited(math.Asin), 2, 0},
		{"Acos", (*Session).Acos, limited(math.Acos), 2, 0},
		{"Degrees", (*Session).Degrees, func(x float64) float64 { return x * 180 / math.Pi }, 1 << 38, 1e-8},
		{"Radians", (*Session).Radians, func(x float64) float64 { return x * math.Pi / 180 }, largest, 3e-8},
	}
	together(t, func(p *party) {
		for i, c := range cases {
			// The functions are circuits of the operators, so one can stand for all.
			if !p.thorough() && i > 0 {
				break
			}
			x := p.fixedValues(c.limit)
			p.expectNear(c.name, c.secret(p.Session, p.share(x)), c.precision, func(i int) float64 { return c.plain(DecodeFixed(x[i])) })
			p.expect(c.name, c.secret(p.Session, nil), nil)
		}
	})
}

func TestFunctionsOfTwoArguments(t *testing.T) {
	together(t, func(p *party) {
		if !p.thorough() {
			return
		}
		x, y := p.fixedValues(1000), p.fixedValues(8)
		p.random.Shuffle(len(y)-1, func(i, j int) { y[i+1], y[j+1] = y[j+1], y[i+1] })
		for i := 0; i < len(y); i += 2 {
			y[i] &^= fixedOne - 1
		}
		x[9], y[9] = 2*fixedOne, 45*fixedOne
		p.expectNear("Atan2", p.Atan2(p.share(y), p.share(x)), 0, func(i int) float64 { return math.Atan2(float64(y[i]), float64(x[i])) })
		p.expectNear("Pow", p.Pow(p.share(x), p.share(y)), 5e-7, func(i int) float64 { return math.Pow(DecodeFixed(x[i]), DecodeFixed(y[i])) })
	})
}

// fixedValues returns 64 numbers of every size and sign up to a limit.
func (p *party) fixedValues(limit float64) []int64 {
	top := int64(limit * fixedOne)
	x := []int64{0, 1, -1, fixedOne, -fixedOne, fixedOne - 1, top, -top}
	return append(x, column(64-len(x), func(i int) int64 {
		size := math.Pow(float64(top), 1-p.random.Float64()*[2]float64{0.15, 1}[i%2])
		return int64(size) * (2*truth(i%3 > 0) - 1)
	})...)
}

func (p *party) expectNear(name string, x Column, precision float64, plain func(i int) float64) {
	for i, v := range p.reveal(x) {
		want := plain(i)
		if math.IsNaN(want) || math.IsInf(want, 0) {
			want = 0
		}
		want = min(max(want, -1<<45), 1<<45)
		if got := DecodeFixed(v); math.Abs(got-want) > 1.0/fixedOne+precision*math.Abs(want) {
			p.errorf("%s: row %d is %v, want %v", name, i, got, want)
		}
	}
}
