//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/flightsql"
)

// Transfers between accounts leave their total as it is.
const (
	accounts     = 600
	accountTotal = "600|60000"
)

var soakViews = []struct{ name, query string }{
	{"branches", "SELECT branch, count(*) AS accounts, sum(balance) AS total, min(balance) AS least FROM accounts GROUP BY branch"},
	{"bank", "SELECT sum(accounts) AS accounts, sum(total) AS total FROM branches"},
	{"richest", "SELECT id, balance FROM accounts ORDER BY balance DESC, id LIMIT 5"},
	{"joined", "SELECT branch, count(*) AS rows, sum(v + balance) AS total FROM t JOIN accounts ON id = n GROUP BY branch"},
}

// A soak is one rig with every kind of work on it.
type soak struct {
	*contest
	random *rand.Rand
	// questions have the same answers at every moment.
	questions []workload
	answered  atomic.Int64
}

func startSoak(t *testing.T) *soak {
	files := t.TempDir()
	r := startRig(t, 4, []string{"--allow", files}, "--replace-after=5s", "--history-size=1MiB")
	s := &soak{contest: &contest{rig: r, table: "t", tally: new(tally)}, random: rand.New(rand.NewPCG(13, 0))}
	path := filepath.Join(files, "numbers.parquet")
	r.await("COPY (SELECT n, n % 100 AS k FROM generate_series(1, 20000) g(n)) TO '"+path+"'", "")
	r.await("CREATE TABLE IF NOT EXISTS t "+batchColumns, "")
	r.await(fmt.Sprintf("CREATE TABLE IF NOT EXISTS accounts WITH (sort_key = 'id') AS SELECT n AS id, n %% 7 AS branch, 100::bigint AS balance FROM generate_series(1, %d) g(n)", accounts), "")
	for _, view := range soakViews {
		r.await("CREATE MATERIALIZED VIEW IF NOT EXISTS "+view.name+" AS "+view.query, "")
	}
	s.questions = append(slices.Repeat([]workload{
		{sql: "SELECT count(*), sum(balance) FROM accounts", want: accountTotal},
		{sql: "SELECT * FROM bank", want: accountTotal},
		{sql: "SELECT sum(accounts), sum(total) FROM branches", want: accountTotal},
		{sql: "SELECT count(*), sum(balance) FROM accounts JOIN read_parquet('" + path + "') ON id = n", want: accountTotal},
		{sql: "SELECT count(*), sum(n) FROM read_parquet('" + path + "') WHERE k = 7", want: "200|1991400"},
		{sql: "SELECT max(r) FROM (SELECT row_number() OVER (ORDER BY balance) AS r FROM accounts) a", want: "600"},
	}, 4), workloads[:2]...)
	return s
}

// ask runs a statement that a mishap may fail, but may not make wrong.
func (s *soak) ask(load workload) {
	switch got, err := s.try(s.t.Context(), load.sql); {
	case err == nil && got == load.want:
		s.answered.Add(1)
	case err == nil || !isExcused(err):
		s.t.Errorf("%s gave %.100q, %v", load.sql, got, err)
	}
}

// round runs all the work through one mishap, and then checks what it left.
func (s *soak) round(m mishap, calm time.Duration) {
	source := func() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }
	referee := &contestant{contest: s.contest, random: source()}
	defer referee.leave()
	o := &ordeal{rig: s.rig, random: source(), progress: referee.progress}
	s.inserted = nil
	s.history.restart()
	eventually(s.t, "the table is emptied", func() bool { return succeeded(referee.perform(action{verb: truncateVerb}, patience)) })

	ctx, stop := context.WithCancel(s.t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i := range 3 {
		c := &contestant{contest: s.contest, random: source()}
		clients.Go(func() { c.compete(ctx, i < 2, 200*time.Millisecond) })
	}
	asking, paying, meddling := source(), source(), source()
	clients.Go(func() { meddle(ctx, s.rig, meddling, time.Second) })
	clients.Go(func() {
		for rest(ctx, asking, 100*time.Millisecond) {
			s.ask(pick(asking, s.questions...))
		}
	})
	clients.Go(func() {
		for rest(ctx, paying, 200*time.Millisecond) {
			from := 1 + paying.IntN(accounts/2)
			s.ask(workload{sql: fmt.Sprintf("UPDATE accounts SET balance = balance + CASE id WHEN %d THEN -7 ELSE 7 END WHERE id IN (%[1]d, %d)", from, from+1+paying.IntN(accounts/2))})
		}
	})
	time.Sleep(calm)
	o.suffer(m)
	referee.progress()
	stop()
	clients.Wait()
	s.tally.mishaps.Add(1)
	s.tally.struck.Add(int64(o.struckAt))

	o.awaitWhole()
	referee.read()
	if err := s.history.check(); err != nil {
		s.t.Fatal(err)
	}
	for _, view := range soakViews {
		s.await("REFRESH MATERIALIZED VIEW "+view.name, "")
		s.compare(view.name, view.query)
	}
}

// compare checks a view against its query, which must not be answered from the view.
func (s *soak) compare(view, query string) {
	c := client{must(flightsql.Dial(s.flight)), s.t}
	defer c.Close()
	c.value("SET use_materialized_views = off")
	eventually(s.t, "a view is compared with its query", func() bool {
		differences, err := c.try(s.t.Context(), fmt.Sprintf("((TABLE %s) EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL (TABLE %[1]s))", view, query))
		if err == nil && differences != "" || err != nil && !isExcused(err) {
			s.t.Fatalf("%s differs from its query in\n%s\n%v", view, differences, err)
		}
		return err == nil
	})
}

// A gauge is something that must not grow in a process that goes on doing the same work.
type gauge struct {
	name string
	// slack is the growth that is put down to chance, besides a quarter.
	slack int
	read  func(*puppet) int
}

func fromProfile(page, pattern string, unit int) func(*puppet) int {
	return func(p *puppet) int {
		reply := must(http.Get("http://" + p.HTTP + "/debug/pprof/" + page))
		defer reply.Body.Close()
		return must(strconv.Atoi(string(regexp.MustCompile(pattern).FindSubmatch(must(io.ReadAll(reply.Body)))[1]))) / unit
	}
}

var gauges = []gauge{
	{"goroutines", 20, fromProfile("goroutine?debug=1", `total (\d+)`, 1)},
	{"live MiB", 8, fromProfile("heap?debug=1&gc=1", `# HeapAlloc = (\d+)`, 1<<20)},
	{"resident MiB", 16, func(p *puppet) int { _, resident := usage(p.PID); return resident >> 20 }},
	{"open files", 20, func(p *puppet) int { return len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID)))) }},
}

// judge compares the last fifth of some samples with the second, as the first fills caches.
func (g gauge) judge(samples []int) (medians [5]int, flat bool) {
	for i := range medians {
		from := i * len(samples) / 5
		medians[i] = median(samples[from:max(from+1, (i+1)*len(samples)/5)])
	}
	return medians, medians[4] <= medians[1]*5/4+g.slack
}

func TestALeakIsNotTakenForFlat(t *testing.T) {
	var steady, leaking []int
	for i := range 100 {
		steady, leaking = append(steady, min(20*i, 200)+i%7*5), append(leaking, 200+2*i)
	}
	if _, flat := gauges[0].judge(steady); !flat {
		t.Error("a steady process is said to grow")
	}
	if _, flat := gauges[0].judge(leaking); flat {
		t.Error("a leak went unseen")
	}
}

// The long form takes QUERN_SOAK_TIME, or 30 minutes. For most of that the coordinator and
// one worker are never killed, so that what they leak adds up.
func TestEverythingAtOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("its parts have tests of their own")
	}
	t.Parallel()
	var length, calm time.Duration = 0, 500 * time.Millisecond
	if soaking {
		length, calm = must(time.ParseDuration(cmp.Or(os.Getenv("QUERN_SOAK_TIME"), "30m"))), 4*time.Second
	}
	s, begun := startSoak(t), time.Now()
	watched := []*puppet{s.coordinator, s.workers[0]}
	sparing := append(slices.Clip(survivable), slices.Repeat([]mishap{{"another worker is killed", func(o *ordeal) {
		o.strike(pick(o.random, o.workers[1:]...), syscall.SIGKILL)
		o.outlast()
	}}}, 3)...)
	samples := map[[2]int][]int{}
	for again := true; again && !t.Failed(); again = time.Since(begun) < length*9/10 {
		s.round(pick(s.random, sparing...), calm)
		for i, p := range watched {
			for j, g := range gauges {
				samples[[2]int{i, j}] = append(samples[[2]int{i, j}], g.read(p))
			}
		}
	}
	for i, p := range watched {
		for j, g := range gauges {
			medians, flat := g.judge(samples[[2]int{i, j}])
			if t.Logf("the %s's %s in each fifth of the run: %v", p.args[0], g.name, medians); !flat {
				t.Errorf("the %s's %s grow", p.args[0], g.name)
			}
		}
	}
	for again := true; again && !t.Failed(); again = time.Since(begun) < length {
		s.round(pick(s.random, lethal...), calm)
	}
	s.await("SELECT sum(instances + reserved_bytes + spill_files) FROM system.workers", "0")
	if t.Logf("%v; %d other statements", s.tally, s.answered.Load()); s.answered.Load() == 0 {
		t.Error("no other statement succeeded")
	}
}
