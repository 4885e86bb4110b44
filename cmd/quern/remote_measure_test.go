//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

// These report ratios of times, and assert only the answers. "make measure-storage" runs
// them against SeaweedFS.

// measured returns the folder of a TPC-H suite that qbench made.
func measured(t *testing.T) string {
	suite := os.Getenv("QUERN_MEASURE_TPCH")
	if suite == "" || !s3test.IsReal() {
		t.Skip("this needs a real store, and a suite in QUERN_MEASURE_TPCH")
	}
	return suite
}

// timeScript returns a script's rows, sorted, and the milliseconds of each statement.
func timeScript(t *testing.T, script string, args ...string) (rows []string, times []float64) {
	r := run(t, "", append([]string{"sql", "--workers=3", "--threads=2", "--format=csv", "--timer", "-c", script}, args...)...)
	if r.status != 0 {
		t.Fatal(r.stderr)
	}
	for line := range strings.Lines(r.stderr) {
		var ms float64
		if _, err := fmt.Sscanf(line, "Time: %f ms", &ms); err == nil {
			times = append(times, ms)
		}
	}
	return slices.Sorted(strings.Lines(r.stdout)), times
}

func TestMeasureTPCH(t *testing.T) {
	suite, store := measured(t), s3test.New(t)
	local, remote := suite+"/tables", store.Root+"/tables"
	succeed(t, "", "fs", "cp", "-r", local, remote)
	queries := must(filepath.Glob(suite + "/queries/*.sql"))
	var script string
	for _, query := range queries {
		script += "\n" + strings.TrimRight(string(must(os.ReadFile(query))), "; \n") + ";"
	}
	want, _ := timeScript(t, script, "--tables", local, "--cache=0")
	// total runs the suite some times, and sums each query's best.
	total := func(name string, rounds int, args ...string) (sum float64) {
		requests, faults := store.Requests.Load(), store.Faults.Load()
		rows, times := timeScript(t, strings.Repeat(script, rounds), args...)
		if !slices.Equal(rows, slices.Sorted(slices.Values(slices.Repeat(want, rounds)))) {
			t.Errorf("%s: the answers differ from those of local files", name)
		}
		for i, best := range times[:len(queries)] {
			for ; i < len(times); i += len(queries) {
				best = min(best, times[i])
			}
			sum += best
		}
		t.Logf("%s: %.0f ms (%d requests and %d faults at the proxy)", name, sum, store.Requests.Load()-requests, store.Faults.Load()-faults)
		return sum
	}
	t.Run("faults", func(*testing.T) {
		store.Inject(s3test.Sometimes(0.05))
		defer store.Inject(nil)
		total("5% faults", 1, "--tables", remote, "--cache=0")
	})
	t.Run("delay", func(t *testing.T) {
		prompt := total("no delay", 2, "--tables", remote, "--cache=0")
		store.Inject(func(*http.Request) s3test.Fault {
			time.Sleep(30 * time.Millisecond)
			return s3test.Pass
		})
		defer store.Inject(nil)
		t.Logf("30 ms a request takes %.2f times as long; the target is 2", total("30 ms", 2, "--tables", remote, "--cache=0")/prompt)
	})
	t.Run("warm", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL_S3", store.Direct)
		t.Logf("warm takes %.2f times as long as local files; the target is 1.2", total("warm", 4, "--tables", remote)/total("warm, local", 4, "--tables", local))
	})
	t.Run("selective", func(t *testing.T) {
		size := must(os.Stat(local + "/lineitem.parquet")).Size()
		for _, filter := range []string{"l_orderkey = 3000000", "l_orderkey BETWEEN 1000000 AND 1100000"} {
			store.Bytes.Store(0)
			timeScript(t, "SELECT * FROM lineitem WHERE "+filter, "--tables", remote, "--cache=0")
			t.Logf("WHERE %s fetches %.1f%% of the table; the target is 10%%", filter, 100*float64(store.Bytes.Load())/float64(size))
		}
	})
}

func TestMeasureSmallFiles(t *testing.T) {
	measured(t)
	store, dir := s3test.New(t), t.TempDir()
	t.Setenv("AWS_ENDPOINT_URL_S3", store.Direct)
	succeed(t, dir, "sql", "-c", "COPY "+series(100)+" TO 'one.parquet'")
	system, one := direct(store), must(os.ReadFile(dir+"/one.parquet"))
	var times []float64
	for _, count := range []int{1000, 10_000} {
		folder := fmt.Sprintf("%s/%d", store.Root, count)
		err := files.Each(t.Context(), folder, count, func(i int) error {
			w := must(system.Create(t.Context(), fmt.Sprintf("%s/%d.parquet", folder, i)))
			must(w.Write(one))
			return w.Close()
		})
		if err != nil {
			t.Fatal(err)
		}
		rows, ms := timeScript(t, fmt.Sprintf("SELECT sum(n) FROM read_parquet('%s/*.parquet')", folder), "--cache=0")
		if rows[0] != fmt.Sprintln(5050*count) {
			t.Errorf("%d files: got %q", count, rows)
		}
		times = append(times, ms[0])
	}
	t.Logf("1,000 files take %.0f ms, and 10,000 take %.1f times as long; the target is 12", times[0], times[1]/times[0])
}
