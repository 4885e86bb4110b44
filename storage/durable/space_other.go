//go:build !linux && !darwin

package durable

// Space returns 0s: the size of a disk is not known here.
func Space(string) (free, total float64) { return 0, 0 }
