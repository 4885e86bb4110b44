//go:build wasip1

package main

import (
	"errors"

	"github.com/querndb/quern/guest"
)

func init() {
	bigint, text := guest.TypeOf[int64](), guest.TypeOf[string]()
	one := []guest.Type{bigint}

	// tidy refuses negative numbers, drops multiples of 10, and doubles or fills in the text.
	guest.Trigger("tidy", []guest.Type{bigint, text}, nil, func(rows *guest.Rows) error {
		words := guest.Change[string](rows, 1)
		for row, n := range guest.Arg[int64](rows.Args, 0).Values {
			switch {
			case n < 0:
				rows.Reject("a number is negative")
			case n%10 == 0:
				rows.Drop(row)
			case words.IsNull(row):
				words.Values[row], words.Nulls[row] = "-", false
			default:
				words.Values[row] += words.Values[row]
			}
		}
		return nil
	})
	// echo emits n as often as its last digit says, and NULL for 99.
	guest.Trigger("echo", one, one, func(rows *guest.Rows) error {
		for _, n := range guest.Arg[int64](rows.Args, 0).Values {
			for range n % 10 {
				if n == 99 {
					rows.Emit(nil)
				} else {
					rows.Emit(n)
				}
			}
		}
		return nil
	})
	// number counts rows, and emits each number. It traps on a negative value.
	var count int64
	guest.Trigger("number", one, one, func(rows *guest.Rows) error {
		numbers := guest.Change[int64](rows, 0)
		for row, n := range numbers.Values {
			if n < 0 {
				panic("negative")
			}
			count++
			numbers.Values[row] = count
			rows.Emit(count)
		}
		return nil
	})
	// shift moves a time by some hours, and emits it as it was.
	guest.Trigger("shift", []guest.Type{bigint, bigint}, one, func(rows *guest.Rows) error {
		at := guest.Change[int64](rows, 0)
		for row, hours := range guest.Arg[int64](rows.Args, 1).Values {
			rows.Emit(at.Values[row])
			at.Values[row] += hours * 3600e6
		}
		return nil
	})
	// misbehave does as its first row says.
	guest.Trigger("misbehave", one, nil, func(rows *guest.Rows) error {
		values := guest.Change[int64](rows, 0)
		switch values.Values[0] {
		case 1:
			return errors.New("no")
		case 2:
			panic("no")
		case 3:
			for {
				calls++
			}
		case 4:
			for {
				hoard = append(hoard, make([]byte, 1<<20))
			}
		case 5:
			values.Values = append(values.Values, 0)
		case 6:
			rows.Reject("no")
		}
		values.Values[0] += 100
		return nil
	})
}
