package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Commits returns how many one-row inserts a new cluster acknowledges in a second, for
// each count of writers. A writer has a connection of its own, and one insert under way.
func Commits(ctx context.Context, quern string, workers int, writers []int, span time.Duration) (rates []float64, err error) {
	dir, err := os.MkdirTemp("", "qbench-cluster-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	doors, stop, err := startCluster(ctx, quern, dir, "--workers", strconv.Itoa(workers))
	if err != nil {
		return nil, err
	}
	defer stop()
	for i, n := range writers {
		rate, err := commitRate(ctx, "postgres://quern@"+doors.Postgres+"/quern?sslmode=disable", fmt.Sprint("t", i), n, span)
		if err != nil {
			return nil, err
		}
		rates = append(rates, rate)
	}
	return rates, nil
}

// commitRate fails unless the table ends with a row for each insert that was acknowledged.
func commitRate(ctx context.Context, url, table string, writers int, span time.Duration) (_ float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, span+clusterTimeout)
	defer cancel()
	conns := make([]*pgconn.PgConn, writers)
	for i := range conns {
		if conns[i], err = pgconn.Connect(ctx, url); err != nil {
			return 0, err
		}
		defer func() { _ = conns[i].Close(ctx) }()
	}
	if err := conns[0].Exec(ctx, "CREATE TABLE "+table+" (n bigint, v text)").Close(); err != nil {
		return 0, err
	}
	var all sync.WaitGroup
	var inserts atomic.Int64
	failures, begun := make([]error, writers), time.Now()
	for i, conn := range conns {
		all.Go(func() {
			for failures[i] == nil && time.Since(begun) < span {
				failures[i] = conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%d, 'one row')", table, inserts.Add(1))).Close()
			}
		})
	}
	all.Wait()
	elapsed := time.Since(begun)
	if err := errors.Join(failures...); err != nil {
		return 0, err
	}
	results, err := conns[0].Exec(ctx, "SELECT count(DISTINCT n) FROM "+table).ReadAll()
	if err != nil {
		return 0, err
	}
	if rows := string(results[0].Rows[0][0]); rows != fmt.Sprint(inserts.Load()) {
		return 0, fmt.Errorf("%d inserts were acknowledged, and the table has %s", inserts.Load(), rows)
	}
	return float64(inserts.Load()) / elapsed.Seconds(), nil
}
