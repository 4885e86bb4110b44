//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAClusterKeepsItsCatalogAndItsRoots(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--workers=2", "--data-dir=open/data", "--allow=open"}
	c := startCluster(t, dir, args...)
	c.value("COPY (SELECT n FROM generate_series(1, 100) g(n)) TO 'open/t.parquet'; CREATE TABLE t () WITH (location = 'open/t.parquet')")
	for _, sql := range []string{
		"COPY (SELECT 1) TO 'closed.parquet'",
		"SELECT * FROM read_csv('open/../closed.csv')",
		"SELECT * FROM read_csv('open/data/catalog.db')",
	} {
		if got := c.client(sql).finish(); !strings.HasPrefix(got.stderr, "ERROR 42501") {
			t.Errorf("%s: got %+v", sql, got)
		}
	}
	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	if got := c.finish(); got.status != 0 {
		t.Fatalf("got %+v", got)
	}
	if got := c.client("SELECT 1").finish(); !strings.HasPrefix(got.stderr, "ERROR 08006") {
		t.Errorf("with no cluster, got %+v", got)
	}
	if got := startCluster(t, dir, args...).value("SELECT sum(n) FROM t"); got != "5050" {
		t.Errorf("got %s", got)
	}
}

func TestAClientThatGoesAwayFreesTheWorkers(t *testing.T) {
	c := startCluster(t, "", "--workers=2")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		client := c.client(endless)
		c.awaitBusy()
		signalProcess(t, client.Process.Pid, signal)
		if got := client.finish(); signal == syscall.SIGINT && !strings.HasPrefix(got.stderr, "ERROR 57014") {
			t.Errorf("got %+v", got)
		}
		c.awaitIdle()
	}
}

const (
	aggregate = "SELECT count(*), sum(c) FROM (SELECT n % 1000, count(*) c FROM generate_series(1, 3000000) g(n) GROUP BY 1) t"
	exact     = "1000,3000000"
)

func TestKilledAndFrozenWorkers(t *testing.T) {
	c := startCluster(t, "", "--workers=3", "--worker-timeout=2s", "--worker-wait=1s")

	signalProcess(t, c.Workers[0].PID, syscall.SIGSTOP)
	if got := c.value(aggregate); got != exact {
		t.Errorf("with a frozen worker, got %s", got)
	}
	signalProcess(t, c.Workers[0].PID, syscall.SIGCONT)
	eventually(t, "the worker returns", func() bool { return c.value("SELECT count(*) FROM system.workers") == "3" })
	c.awaitIdle()

	signalProcess(t, c.Workers[1].PID, syscall.SIGKILL)
	if got := c.value(aggregate); got != exact {
		t.Errorf("with a killed worker, got %s", got)
	}

	client := c.client(endless)
	c.awaitBusy()
	signalProcess(t, c.Workers[0].PID, syscall.SIGKILL)
	signalProcess(t, c.Workers[2].PID, syscall.SIGKILL)
	if got := client.finish(); !strings.HasPrefix(got.stderr, "ERROR 53000") || !strings.Contains(got.stderr, "--worker-wait") {
		t.Errorf("with no worker, got %+v", got)
	}
}

func TestWorkersJoinAndDrain(t *testing.T) {
	c := startCluster(t, "", "--workers=1")
	path := filepath.Join(t.TempDir(), "worker.json")
	worker := start(t, "", "worker", "--threads=1", "--coordinator", c.Coordinator.Control, "--ready-file", path)
	mode := fmt.Sprintf("SELECT mode FROM system.workers WHERE datanode = '%s'", awaitReadyFile[ready](t, path).DataNode)
	eventually(t, "the worker joins", func() bool { return c.value(mode) == "Running" })

	client := c.client(endless)
	c.awaitBusy()
	signalProcess(t, worker.Process.Pid, syscall.SIGTERM)
	eventually(t, "the worker drains", func() bool { return c.value(mode) == "Removing" })
	if got := c.value(aggregate); got != exact {
		t.Errorf("got %s", got)
	}
	signalProcess(t, client.Process.Pid, syscall.SIGINT)
	if got := worker.finish(); got.status != 0 {
		t.Errorf("got %+v", got)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the ready file outlived its process")
	}
}
