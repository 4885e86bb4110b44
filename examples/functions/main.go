//go:build wasip1

// Functions is a module with two scalar functions and an aggregate. See functions.sql.
package main

import (
	"math"
	"strings"
	"unicode"

	"github.com/querndb/quern/guest"
)

func init() {
	// A row at a time is the simplest way.
	guest.Func1("slug", func(title string) string {
		words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		return strings.Join(words, "-")
	})

	// A batch at a time is the fastest.
	double := []guest.Type{guest.TypeOf[float64]()}
	guest.Scalar("fahrenheit", double, func(args guest.Args, out *guest.Column[float64]) error {
		results := out.Values
		for row, celsius := range guest.Arg[float64](args, 0).Values {
			results[row] = celsius*1.8 + 32
		}
		return nil
	})

	type logs struct{ sum, count float64 }
	guest.Aggregate("geometric_mean", guest.Aggregator[logs, float64]{
		Params: double,
		Add: func(states []*logs, args guest.Args) {
			for row, x := range guest.Arg[float64](args, 0).Values {
				states[row].sum += math.Log(x)
				states[row].count++
			}
		},
		Merge:  func(state *logs, other logs) { state.sum, state.count = state.sum+other.sum, state.count+other.count },
		Finish: func(state logs) float64 { return math.Exp(state.sum / state.count) },
	})
}

func main() {}
