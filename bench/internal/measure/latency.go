package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/shell"
)

const (
	tinyQuery      = "SELECT k, count(*) FROM tiny GROUP BY k"
	latencySamples = 200
	roundTrips     = 100
	clusterTimeout = 30 * time.Second // to start, to answer, and to stop
)

// Latency returns the median milliseconds of a grouped count of three tiny
// files on a running cluster of three workers, and of 100 bare round trips on
// loopback, taken in turn. The echo command, given an address as one more
// argument, must call Echo: the round trips cross processes as the query does.
func Latency(ctx context.Context, quern string, echo []string) (query, trips float64, err error) {
	dir, err := os.MkdirTemp("", "qbench-cluster-")
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	want, err := writeTinyTable(ctx, filepath.Join(dir, "tables"))
	if err != nil {
		return 0, 0, err
	}
	doors, stop, err := startCluster(ctx, quern, dir, "--workers", "3", "--tables", filepath.Join(dir, "tables"))
	if err != nil {
		return 0, 0, err
	}
	defer stop()
	conn, stopEcho, err := startEcho(ctx, echo)
	if err != nil {
		return 0, 0, err
	}
	defer stopEcho()
	command := shell.Quern(quern, "--connect", doors.Flight)
	command.Timeout = clusterTimeout
	session := command.Open()
	defer session.Close()

	var queryTimes, tripTimes []float64
	for range latencySamples {
		result, err := session.Check(ctx, tinyQuery, want)
		if err != nil {
			return 0, 0, err
		}
		elapsed, err := pingPong(conn)
		if err != nil {
			return 0, 0, err
		}
		queryTimes, tripTimes = append(queryTimes, result.Millis), append(tripTimes, elapsed.Seconds()*1000)
	}
	return median(queryTimes), median(tripTimes), nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func writeTinyTable(ctx context.Context, dir string) (*answer.Answer, error) {
	db, err := duck.Open(ctx, duck.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	for i := range 3 {
		path := filepath.Join(dir, "tiny", fmt.Sprintf("part-%d.parquet", i))
		if err := db.WriteParquet(ctx, fmt.Sprintf("SELECT range %% %d AS k FROM range(100)", 5+i), path); err != nil {
			return nil, err
		}
	}
	if err := db.Mount(ctx, dir); err != nil {
		return nil, err
	}
	return db.Answer(ctx, tinyQuery)
}

// spawn starts a process. The stop function interrupts it and waits for its end.
func spawn(ctx context.Context, path string, args ...string) (exited <-chan struct{}, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...) //nolint:gosec // the user's own command
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = clusterTimeout
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(done)
	}()
	return done, func() { cancel(); <-done }, nil
}

// frontDoors are a coordinator's addresses.
type frontDoors struct{ Flight, Postgres string }

// startCluster starts a cluster that keeps its data under dir.
func startCluster(ctx context.Context, quern, dir string, flags ...string) (doors frontDoors, stop func(), err error) {
	readyFile := filepath.Join(dir, "ready.json")
	exited, stop, err := spawn(ctx, quern, append([]string{"cluster", "--data-dir", filepath.Join(dir, "data"), "--ready-file", readyFile}, flags...)...)
	if err != nil {
		return doors, nil, err
	}
	deadline := time.After(clusterTimeout)
	for {
		var ready struct{ Coordinator frontDoors }
		if data, err := os.ReadFile(readyFile); err == nil && json.Unmarshal(data, &ready) == nil {
			return ready.Coordinator, stop, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		stop()
		return doors, nil, errors.New("the cluster did not come up")
	}
}

func startEcho(ctx context.Context, echo []string) (conn net.Conn, stop func(), err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	if err := listener.SetDeadline(time.Now().Add(clusterTimeout)); err != nil {
		return nil, nil, err
	}
	_, stopProcess, err := spawn(ctx, echo[0], slices.Concat(echo[1:], []string{listener.Addr().String()})...)
	if err != nil {
		return nil, nil, err
	}
	if conn, err = listener.Accept(); err != nil {
		stopProcess()
		return nil, nil, err
	}
	return conn, func() { _ = conn.Close(); stopProcess() }, nil
}

func pingPong(conn net.Conn) (time.Duration, error) {
	message := make([]byte, 64)
	start := time.Now()
	for range roundTrips {
		if _, err := conn.Write(message); err != nil {
			return 0, err
		}
		if _, err := io.ReadFull(conn, message); err != nil {
			return 0, err
		}
	}
	return time.Since(start), nil
}

// Echo connects to address and sends back what it reads, until the peer closes.
func Echo(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// The wrappers keep io.Copy to plain reads and writes.
	_, err = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	return err
}
