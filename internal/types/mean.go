package types

import "math"

// Mean divides a sum of n intervals by n. It passes what is left of months down to days, and of days to time.
func (d Duration) Mean(n int64) Duration {
	days := int64(d.Days) + int64(d.Months)%n*30
	fromDays := float64(days%n) * MicrosPerDay / float64(n)
	return Duration{
		Months: int32(int64(d.Months) / n),
		Days:   int32(days / n),
		Micros: d.Micros/n + int64(math.RoundToEven(float64(d.Micros%n)/float64(n)+fromDays)),
	}
}
