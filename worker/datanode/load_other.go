//go:build !linux && !darwin

package datanode

import "time"

func processCPU() time.Duration { return 0 }

func diskSpace(string) (free, total float64) { return 0, 0 }
