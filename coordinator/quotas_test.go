package coordinator_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/quota"
)

func expectOverQuota(t *testing.T, on executor, sql string, want quota.Kind) {
	t.Helper()
	if _, err := query(t.Context(), on, sql); quota.Of(err) != want {
		t.Fatalf("%s\ngot %v, want the quota %s", sql, err, want)
	}
}

func TestSpaceQuotas(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()}).session("CREATE SCHEMA q", "SET search_path = q",
		"CALL set_space_quota('q', disk => '64KiB', tables => 2, series => 3)", "CREATE TABLE a (at timestamptz, n bigint)")
	const many = "SELECT (random() * 1e18)::bigint FROM generate_series(1, 20000)"
	expectOverQuota(t, s, "CREATE TABLE b (x int, y int, z int)", quota.Series)
	expectOverQuota(t, s, "CREATE TABLE b AS "+many, quota.Disk)
	expectOverQuota(t, s, "INSERT INTO a (n) "+many, quota.Disk)
	expectAll(t, s, "CREATE TABLE b (x int, y int)", "", "INSERT INTO a (n) "+many+" LIMIT 1000", "", "CREATE TABLE public.free AS "+many, "")
	expectOverQuota(t, s, "ALTER TABLE b ADD z int", quota.Series)
	expect(t, s, "CALL set_space_quota('q', series => 0, disk => 100)", "")
	expectOverQuota(t, s, "CREATE TABLE c (x int)", quota.Tables)
	expectOverQuota(t, s, "INSERT INTO b VALUES (1, 1)", quota.Disk)

	// A schema that is over its quota can still be made smaller.
	expectAll(t, s, "SELECT quota, used > 1000, allowed FROM system.quotas WHERE schema_name = 'q'", "disk|t|100\ntables|f|2\nseries|f|NULL", "ALTER TABLE b ADD z int", "")
	for _, sql := range []string{"CALL flush()", "DELETE FROM a", "CALL compact()", "INSERT INTO b VALUES (1, 1)"} {
		must(query(t.Context(), s, sql))
	}
	expectAll(t, s, "CALL set_space_quota('absent', tables => 1)", "error 3F000", "CALL set_space_quota('q', tables => '1/s')", "error 22023",
		"DROP SCHEMA q CASCADE", "", "CREATE SCHEMA q", "", "SELECT count(allowed) FROM system.quotas", "0")
}

func TestThrottleQuotas(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{DataDir: t.TempDir()})
	admin := p.session("CREATE USER ann PASSWORD 'secret'", "CREATE USER bob PASSWORD 'secret'", "CREATE TABLE t (n bigint)", "GRANT ALL ON t TO ann",
		"CALL set_throttle_quota('ann', requests => '5/day', read_bytes => '1KiB/day', write_bytes => '1KiB/day')")
	ann, bob := p.sessionOf("ann"), p.sessionOf("bob")
	expectAll(t, ann, "CALL set_throttle_quota('ann', requests => 0)", "error 42501", "INSERT INTO t SELECT n FROM generate_series(1, 1000) g(n)", "")
	expectOverQuota(t, ann, "INSERT INTO t VALUES (1)", quota.WriteBytes)
	expectAll(t, ann, "SELECT repeat('a', 1000)", strings.Repeat("a", 1000), "SELECT 1::bigint, 2::bigint, 3::bigint", "1|2|3")
	expectOverQuota(t, ann, "SELECT 1", quota.ReadBytes)
	expect(t, admin, "CALL set_throttle_quota('ann', read_bytes => 0)", "")
	expectAll(t, ann, "SELECT used, allowed, period_ms FROM system.quotas WHERE quota = 'requests'", "3|5|86400000", "SELECT 1", "1", "SET timezone = 'UTC'", "")
	expectOverQuota(t, ann, "SELECT 1", quota.Requests)
	expect(t, bob, "SELECT count(user_name) FROM system.quotas", "0")
	expectAll(t, admin, "SELECT refusals FROM system.quotas WHERE user_name = 'ann'", "1\n1", "DROP USER ann", "", "SELECT count(user_name) FROM system.quotas", "0",
		"CALL set_throttle_quota('ann', threads => 1)", "error 42704", "CALL set_throttle_quota('bob', requests => 5)", "error 22023",
		"CALL set_throttle_quota('bob', memory => '16MiB', threads => 1)", "")

	// What can spill does, and what cannot fails.
	const groups = "SELECT count(*) FROM (SELECT n::text || 'abcdefghijklmnop' FROM generate_series(1, 700000) g(n) GROUP BY 1) t"
	const whole = "SELECT length(string_agg(repeat('a', 1000), '')) FROM generate_series(1, 50000)"
	if plan := analyze(t, bob, groups); !strings.Contains(plan, "spilled") {
		t.Error(plan)
	}
	expectOverQuota(t, bob, whole, quota.Memory)
	expect(t, admin, whole, "50000000")

	// A user's queries take turns on their one thread.
	ctx, cancel := context.WithCancel(t.Context())
	wait := inBackground(ctx, bob, endless)
	eventually(t, "the heartbeats tell of the thread", func() bool {
		return outcome(query(ctx, admin, "SELECT used FROM system.quotas WHERE quota = 'threads'")) == "1"
	})
	expect(t, bob, "SELECT count(*) FROM generate_series(1, 1000000)", "1000000")
	cancel()
	wait()
	p.checkIdle()
}

// BenchmarkThrottle takes turns, five seconds each, between one user's queries alone, and beside
// another user who asks ten times as often as a quota of 50 a second allows.
func BenchmarkThrottle(b *testing.B) {
	const allowed, turn, sql = 50, 5 * time.Second, "SELECT sum(n) FROM generate_series(1, 10000) g(n)"
	p := newPool(b, 0, coordinator.Config{})
	free := p.session("CREATE USER ann PASSWORD 'secret'", "CALL set_throttle_quota('ann', requests => '50/s')")
	ann, admitted := p.sessionOf("ann"), 0
	var latencies [2][]time.Duration
	measure := func(i int) {
		for end := time.Now().Add(turn); time.Now().Before(end); {
			start := time.Now()
			must(query(b.Context(), free, sql))
			latencies[i] = append(latencies[i], time.Since(start))
		}
	}
	ask := func() bool {
		_, err := query(b.Context(), ann, sql)
		if err != nil && quota.Of(err) == "" {
			b.Error(err)
		}
		return err == nil
	}
	for b.Loop() {
		measure(0)
		for ask() { // what was saved up meanwhile is no part of the rate
		}
		var flood sync.WaitGroup
		flood.Go(func() {
			ticks := time.NewTicker(time.Second / (10 * allowed))
			defer ticks.Stop()
			for end := time.Now().Add(turn); (<-ticks.C).Before(end); {
				if ask() {
					admitted++
				}
			}
		})
		measure(1)
		flood.Wait()
	}
	median := func(i int) float64 {
		slices.Sort(latencies[i])
		return latencies[i][len(latencies[i])/2].Seconds()
	}
	b.ReportMetric(float64(admitted)/(allowed*turn.Seconds()*float64(b.N)), "rate/quota")
	b.ReportMetric(median(1)/median(0), "latency-beside/alone")
	b.ReportMetric(float64(len(latencies[1]))/float64(len(latencies[0])), "queries-beside/alone")
}
