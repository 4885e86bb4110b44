package cluster

import "time"

// Load is a worker's use of its machine. An embedded worker reports none.
type Load struct {
	// CPUPercent is of all the machine's processors, from 0 to 100.
	CPUPercent float64
	// FreeDiskBytes is the room where the worker spills.
	FreeDiskBytes int64
}

// A Job is work that a worker took from someone other than its coordinator.
type Job struct {
	// Kind is such as "scql".
	ID, Kind, State string
	Start           time.Time
	// Progress runs from 0 to 1.
	Progress float64
}

// MaxJobs bounds the jobs that a worker tells its coordinator of.
const MaxJobs = 100
