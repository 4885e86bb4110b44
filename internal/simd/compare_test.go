package simd

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

var maskLengths = []int{0, 1, 63, 64, 65, 200, 2048}

func edgyValues[T int32 | int64](r *rand.Rand, n int) []T {
	top := T(1) << (unsafe.Sizeof(T(0))*8 - 1)
	values := make([]T, n)
	for i := range values {
		values[i] = []T{0, top, T(r.Uint64())}[r.IntN(3)] + T(r.IntN(5)-2)
	}
	return values
}

func checkMask(t *testing.T, name string, n int, kernel func(mask []uint64), want func(i int) bool) {
	t.Helper()
	mask := slices.Repeat([]uint64{0x5555}, (n+63)/64)
	kernel(mask)
	for i := range len(mask) * 64 {
		if got := mask[i/64]>>(i%64)&1 == 1; got != (i < n && want(i)) {
			t.Fatalf("%s over %d rows: row %d is %v", name, n, i, got)
		}
	}
}

func checkComparisons[T int32 | int64](t *testing.T, between func([]uint64, []T, T, T), compare func([]uint64, []T, []T, bool)) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, n := range slices.Repeat(maskLengths, 10) {
		a, b, ends := edgyValues[T](r, n), edgyValues[T](r, n), edgyValues[T](r, 2)
		lo, hi := slices.Min(ends), slices.Max(ends)
		checkMask(t, "between", n, func(m []uint64) { between(m, a, lo, hi) }, func(i int) bool { return lo <= a[i] && a[i] <= hi })
		checkMask(t, "less", n, func(m []uint64) { compare(m, a, b, false) }, func(i int) bool { return a[i] < b[i] })
		checkMask(t, "equal", n, func(m []uint64) { compare(m, a, b, true) }, func(i int) bool { return a[i] == b[i] })
	}
}

func TestComparisons(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		checkComparisons(t, Between32, Compare32)
		checkComparisons(t, Between64, Compare64)
	})
}

func TestLookupAndMatchViews(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 4))
		for _, n := range maskLengths {
			for _, words := range []int{1, 3, 8, 9, 100} {
				table, codes, views := make([]uint64, words), make([]uint32, n), make([]StringView, n)
				for i := range table {
					table[i] = r.Uint64()
				}
				for i := range codes {
					codes[i], views[i] = r.Uint32N(uint32(words*80)), StringView{r.Uint64N(4), r.Uint64N(4)}
				}
				checkMask(t, "lookup", n, func(m []uint64) { Lookup(m, codes, 5, table) }, func(i int) bool {
					at := min(codes[i]-5, uint32(words*64-1))
					return table[at/64]>>(at%64)&1 == 1
				})
				checkMask(t, "views", n, func(m []uint64) { MatchViews(m, views, StringView{1, 2}, StringView{1, 3}) },
					func(i int) bool { return views[i][0]&1 == 1 && views[i][1] == 2 })
			}
		}
	})
}

func TestMaskConversions(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(5, 6))
		for _, n := range maskLengths {
			for _, percent := range []int{0, 1, 50, 100} {
				flags, back, mask := make([]uint8, n), make([]uint8, n), make([]uint64, (n+63)/64)
				var want []uint32
				for i := range flags {
					if r.IntN(100) < percent {
						flags[i], want = 1, append(want, uint32(i))
					}
				}
				MaskFromBytes(mask, flags)
				BytesFromMask(back, mask)
				if got := Rows(make([]uint32, len(want)+RowsSlack), mask); !slices.Equal(got, want) || !slices.Equal(back, flags) {
					t.Fatalf("%d%% of %d rows: got rows %v, want %v", percent, n, got, want)
				}
			}
		}
	})
}

func viewsOf(texts []string) []StringView {
	views := make([]StringView, len(texts))
	for i, s := range texts {
		views[i][0] = uint64(len(s))
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&views[i])), 16)[4:], s)
		if len(s) > 12 {
			views[i][1] = uint64(uintptr(unsafe.Pointer(unsafe.StringData(s))))
		}
	}
	return views
}

func TestMayContain(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(7, 8))
		for _, needle := range []string{"x", "xy", "xyzzy", strings.Repeat("xyz", 30)} {
			texts := make([]string, 1000)
			for i := range texts {
				middle := []string{needle, needle[1:]}[i%2]
				texts[i] = strings.Repeat("-", r.IntN(1+i/7)) + middle + strings.Repeat("-", r.IntN(1+i/7))
			}
			mask := make([]uint64, 16)
			MayContain(mask, viewsOf(texts), needle)
			runtime.KeepAlive(texts)
			if slices.ContainsFunc(mask[:15], func(word uint64) bool { return ^word&0x5555555555555555 != 0 }) {
				t.Errorf("a string that contains %q is not marked", needle)
			}
			if useAVX2 && len(needle) < 10 && Count(mask) > 550 {
				t.Errorf("%d strings are marked for %q, of which 500 contain it", Count(mask), needle)
			}
		}
	})
}

func TestCountCharacters(t *testing.T) {
	texts, counts := make([]string, 200), make([]int32, 200)
	for i := range texts {
		texts[i] = strings.Repeat("é€", i/4) + strings.Repeat("a", i%4)
	}
	if !CountCharacters(counts, viewsOf(texts)) {
		t.Skip("needs AVX-512")
	}
	for i, s := range texts {
		if int(counts[i]) != len([]rune(s)) {
			t.Errorf("%q has %d characters", s, counts[i])
		}
	}
}

func TestArithmetic(t *testing.T) {
	kernels := []struct {
		run       func(dst, a, b []int64) bool
		want      func(a, b int64) int64
		bad, with int64
	}{
		{Add64, func(a, b int64) int64 { return a + b }, math.MaxInt64, 1},
		{Subtract64, func(a, b int64) int64 { return a - b }, math.MinInt64, 1},
		{MultiplySmall, func(a, b int64) int64 { return a * b }, 1 << 31, 1},
	}
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(9, 10))
		for k, kernel := range kernels {
			for _, n := range maskLengths[1:] {
				dst, a, b, small := make([]int64, n), make([]int64, n), make([]int64, n), edgyValues[int32](r, n)
				Widen32(a, small)
				Widen32(b, edgyValues[int32](r, n))
				ok := kernel.run(dst, a, b)
				for i := range dst {
					if !ok || dst[i] != kernel.want(int64(small[i]), b[i]) {
						t.Fatalf("kernel %d: %d and %d gave %d, %v", k, small[i], b[i], dst[i], ok)
					}
				}
				at := r.IntN(n)
				if a[at], b[at] = kernel.bad, kernel.with; kernel.run(dst, a, b) {
					t.Errorf("kernel %d missed an overflow in row %d of %d", k, at, n)
				}
			}
		}
	})
}

func BenchmarkBetween32(b *testing.B) {
	values, mask := edgyValues[int32](rand.New(rand.NewPCG(1, 2)), 2048), make([]uint64, 32)
	for b.Loop() {
		Between32(mask, values, -5, 1<<20)
	}
}

func BenchmarkRows(b *testing.B) {
	mask, rows := slices.Repeat([]uint64{0x9e3779b97f4a7c15}, 32), make([]uint32, 2048+RowsSlack)
	for b.Loop() {
		Rows(rows, mask)
	}
}

func BenchmarkMayContain(b *testing.B) {
	views, mask := viewsOf(slices.Repeat([]string{"a line of about the length of a remark in a form"}, 2048)), make([]uint64, 32)
	for b.Loop() {
		MayContain(mask, views, "needle")
	}
}
