//go:build wasip1

// Module has entries that use every type, and entries that misbehave.
package main

import (
	"errors"
	"os"
	"time"

	"github.com/querndb/quern/guest"
)

var (
	hoard [][]byte
	calls int64
)

func fibonacci(n int64) int64 {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func init() {
	guest.Func1("negate", func(b bool) bool { return !b })
	guest.Func1("next", func(n int32) int32 { return n + 1 })
	guest.Func2("add", func(a, b int64) int64 { return a + b })
	guest.Func1("half", func(x float64) float64 { return x / 2 })
	guest.Func1("same", func(s string) string { return s })
	guest.Func1("twice", func(b []byte) []byte { return append(b, b...) })
	guest.Func1("as_text", func(b []byte) string { return string(b) })
	guest.Func1("calls", func(int64) int64 { calls++; return calls })
	bigint := []guest.Type{guest.TypeOf[int64]()}
	guest.Scalar("is_null", bigint, func(args guest.Args, out *guest.Column[bool]) error {
		for row, a := 0, guest.Arg[int64](args, 0); row < len(a.Values); row++ {
			out.Values[row] = a.IsNull(row)
		}
		return nil
	})
	guest.Aggregate("mean", guest.Aggregator[[2]int64, int64]{
		Params: bigint,
		Add: func(states []*[2]int64, args guest.Args) {
			for row, n := range guest.Arg[int64](args, 0).Values {
				states[row][0] += n
				states[row][1]++
			}
		},
		Merge:  func(state *[2]int64, other [2]int64) { state[0], state[1] = state[0]+other[0], state[1]+other[1] },
		Finish: func(state [2]int64) int64 { return state[0] / state[1] },
	})
	longer := func(state *[]byte, other []byte) {
		if len(other) > len(*state) {
			*state = other
		}
	}
	guest.Aggregate("longest", guest.Aggregator[[]byte, string]{
		Params: []guest.Type{guest.TypeOf[string]()},
		Add: func(states []*[]byte, args guest.Args) {
			for row, s := range guest.Arg[string](args, 0).Values {
				longer(states[row], []byte(s))
			}
		},
		Merge:  longer,
		Finish: func(state []byte) string { return string(state) },
	})

	guest.Func1("fibonacci", fibonacci)
	guest.Func1("divide", func(n int64) int64 { return 100 / n })
	guest.Func1("spin", func(n int64) int64 {
		for n != 0 {
			calls++
		}
		return n
	})
	guest.Func1("sleep", func(n int64) int64 { time.Sleep(time.Duration(n) * time.Hour); return n })
	guest.Func1("grow", func(n int64) int64 {
		for n != 0 {
			hoard = append(hoard, make([]byte, 1<<20))
		}
		return n
	})
	guest.Func1("exit", func(n int64) int64 { os.Exit(0); return n })
	guest.Func1("read_file", func(path string) bool { _, err := os.ReadFile(path); return err == nil })
	guest.Func1("environment", func(int64) int64 { return int64(len(os.Environ())) })
	guest.Scalar("refuse", bigint, func(guest.Args, *guest.Column[int64]) error { return errors.New("not today") })
	guest.Scalar("short", bigint, func(_ guest.Args, out *guest.Column[int64]) error { out.Values = out.Values[1:]; return nil })
}

func main() {}
