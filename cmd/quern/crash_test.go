//go:build linux

package main

import (
	"strconv"
	"syscall"
	"testing"
)

func TestACoordinatorKilledAtEachStepOfACommit(t *testing.T) {
	t.Parallel()
	r := startRig(t, 3, nil)
	r.connect("CREATE TABLE t (n bigint)")
	for _, c := range []struct{ step, count string }{{"commit.staged", "0"}, {"commit.recorded", "100"}, {"commit.delivered", "200"}} {
		r.await("SELECT count(*) >= 0 FROM t", "t")
		r.coordinator.signalAt(c.step, 1, syscall.SIGKILL)
		_, err := r.try(t.Context(), "INSERT INTO t SELECT * FROM generate_series(1, 100)")
		eventually(t, "it dies at "+c.step, r.coordinator.ended)
		r.heal()
		if c.step != "commit.delivered" || err == nil { // an earlier commit may have been the one delivered
			r.connect().expect("SELECT count(*) FROM t", c.count)
		}
	}
}

func TestAPartitionCutsOffItsSideAndNoOther(t *testing.T) {
	t.Parallel()
	r := startRig(t, 2, nil)
	r.partition(r.workers[:1], true)
	r.await("SELECT pid FROM system.workers", strconv.Itoa(r.workers[1].PID))
	r.heal()
}
