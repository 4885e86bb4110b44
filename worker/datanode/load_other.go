//go:build !linux && !darwin

package datanode

import "time"

func processCPU() time.Duration { return 0 }
