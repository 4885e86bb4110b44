//go:build wasip1

// Triggers is a module with a stateless trigger and a stateful one. See triggers.sql.
package main

import (
	"math"
	"strings"

	"github.com/querndb/quern/guest"
)

func init() {
	text, double := guest.TypeOf[string](), guest.TypeOf[float64]()
	reading := []guest.Type{text, double}

	// Before the insert, a trigger can refuse the statement, drop rows and change them.
	guest.Trigger("clean", reading, nil, func(rows *guest.Rows) error {
		sensors, celsius := guest.Change[string](rows, 0), guest.Arg[float64](rows.Args, 1)
		for row := range rows.Len() {
			sensors.Values[row] = strings.ToLower(sensors.Values[row])
			if celsius.IsNull(row) {
				rows.Drop(row)
			} else if celsius.Values[row] < -273.15 {
				rows.Reject(sensors.Values[row] + " reads below absolute zero")
			}
		}
		return nil
	})

	// The variables of a stateful one last from one statement to the next.
	last := map[string]float64{}
	guest.Trigger("jumps", reading, reading, func(rows *guest.Rows) error {
		celsius := guest.Arg[float64](rows.Args, 1).Values
		for row, sensor := range guest.Arg[string](rows.Args, 0).Values {
			if before, seen := last[sensor]; seen && math.Abs(celsius[row]-before) > 10 {
				rows.Emit(sensor, celsius[row]-before)
			}
			last[strings.Clone(sensor)] = celsius[row] // the argument is only lent
		}
		return nil
	})
}

func main() {}
