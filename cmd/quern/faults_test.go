//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
)

var errDropped = status.Error(codes.Unavailable, "the call was dropped")

// A workload is a query with its answer. Each can spill, and makes more than latestCall
// calls between workers.
type workload struct{ name, sql, want string }

const latestCall = 40

var workloads = []workload{
	{"aggregate", "SELECT count(*), sum(c), sum(k * c) FROM (SELECT n % 50000 k, count(*) c FROM generate_series(1, 200000) g(n) GROUP BY 1) t", "50000|200000|4999900000"},
	{"join", "SELECT count(*), sum(b.n) FROM generate_series(1, 200000) a(n) JOIN generate_series(1, 50000) b(n) USING (n)", "50000|1250025000"},
	{
		"skew", `SELECT count(*), sum(d.k) FROM (SELECT CASE WHEN n % 10 = 0 THEN n / 10 ELSE 1 END k FROM generate_series(1, 600000) n) f
			JOIN generate_series(1, 60000) d(k) USING (k)`, "600000|1800570000",
	},
	{"sort", "SELECT n::bigint FROM generate_series(1, 90000) g(n) ORDER BY n DESC", countdown(90000)},
}

func countdown(from int) string {
	var text []byte
	for n := from; n > 0; n-- {
		text = fmt.Appendln(text, n)
	}
	return strings.TrimSpace(string(text))
}

// A trial is one query under one fault. Its seed decides the query, the victim, the call
// at which the fault strikes, and the sequence of any later ones.
type trial struct {
	pool   *tappedPool
	client client
	victim *tappedWorker
	// healed closes once the query has ended.
	healed chan struct{}
	struck atomic.Bool
	// failure is the error that the query must give, and hint what that must name.
	failure sqlerr.Code
	hint    string

	mu     sync.Mutex
	random *rand.Rand
}

func (r *trial) intN(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.random.IntN(n)
}

// strike calls do at launch or in mid-query, and from then on judges calls by then.
func (r *trial) strike(do func(), then func(call) rpctest.Fault) {
	var calls atomic.Int64
	atLaunch, at := r.intN(3) == 0, int64(1+r.intN(latestCall))
	r.pool.setRule(func(c call) rpctest.Fault {
		due := !atLaunch && c.exchange && calls.Add(1) == at || atLaunch && c.worker == r.victim && c.method == "sendFragmentInstance"
		if due && !r.struck.Swap(true) && do != nil {
			do()
		}
		if then != nil && r.struck.Load() {
			return then(c)
		}
		return rpctest.Pass
	})
}

func (r *trial) end(s syscall.Signal, workers ...*tappedWorker) {
	for _, w := range workers {
		w.gone = true
	}
	r.strike(func() {
		for _, w := range workers {
			w.signal(s)
		}
	}, nil)
}

// fillDisks makes every write to a file fail, past its first kilobyte.
func (r *trial) fillDisks(workers ...*tappedWorker) {
	r.client.value("SET debug.force_spill = on")
	r.struck.Store(true)
	for _, w := range workers {
		var old unix.Rlimit
		check := func(err error) { must(0, err) }
		check(unix.Prlimit(w.Process.Pid, unix.RLIMIT_FSIZE, nil, &old))
		check(unix.Prlimit(w.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 10, Max: old.Max}, nil))
		r.client.t.Cleanup(func() { check(unix.Prlimit(w.Process.Pid, unix.RLIMIT_FSIZE, &old, nil)) })
	}
}

var faults = []struct {
	name string
	arm  func(*trial)
}{
	{"kill", func(r *trial) { r.end(syscall.SIGKILL, r.victim) }},
	{"kill two", func(r *trial) { r.end(syscall.SIGKILL, r.pool.workers[:2]...) }},
	{"kill all", func(r *trial) {
		r.failure, r.hint = sqlerr.InsufficientResources, "--worker-wait"
		r.end(syscall.SIGKILL, r.pool.workers...)
	}},
	{"drain", func(r *trial) { r.end(syscall.SIGTERM, r.victim) }},
	{"freeze", func(r *trial) { r.strike(func() { r.victim.signal(syscall.SIGSTOP) }, nil) }},
	{"cut off", func(r *trial) {
		r.strike(nil, func(c call) rpctest.Fault {
			if c.worker != r.victim {
				return rpctest.Pass
			}
			<-r.healed
			return rpctest.Fault(r.intN(2)) // some arrive very late
		})
	}},
	{"cut off from peers", func(r *trial) {
		r.strike(nil, func(c call) rpctest.Fault {
			if c.worker == r.victim && c.exchange {
				return rpctest.DropRequest
			}
			return rpctest.Pass
		})
	}},
	{"bad network", func(r *trial) {
		r.strike(nil, func(call) rpctest.Fault {
			switch n := r.intN(50); {
			case n <= int(rpctest.Repeat):
				return rpctest.Fault(n)
			case n < 7:
				time.Sleep(time.Duration(r.intN(20)) * time.Millisecond)
			}
			return rpctest.Pass
		})
	}},
	{"full disk", func(r *trial) { r.fillDisks(r.victim) }},
	{"all disks full", func(r *trial) {
		r.failure, r.hint = sqlerr.DiskFull, "--spill-dir"
		r.fillDisks(r.pool.workers...)
	}},
}

// Each subtest is named by its seed, so -run can repeat one.
func TestSeededFaults(t *testing.T) {
	t.Parallel()
	runs := len(faults)
	if soaking {
		runs = 200
	}
	p := startTappedPool(t, 3, "--worker-timeout=2s", "--worker-wait=3s")
	p.restore(connect(t, p.coordinator.Flight))
	for seed := range runs {
		random := rand.New(rand.NewPCG(uint64(seed), 5))
		fault, load := faults[seed%len(faults)], workloads[random.IntN(len(workloads))]
		passed := t.Run(fmt.Sprintf("%d %s %s", seed, fault.name, load.name), func(t *testing.T) {
			r := &trial{pool: p, random: random, victim: p.workers[random.IntN(len(p.workers))], healed: make(chan struct{})}
			r.client = connect(t, p.coordinator.Flight, "SET join_distribution = 'shuffle'", "SET debug.block_bytes = 8192")
			if random.IntN(4) == 0 {
				r.client.value("SET debug.force_spill = on")
			}
			fault.arm(r)
			r.run(t, load)
		})
		if !passed {
			return
		}
	}
}

func (r *trial) run(t *testing.T, load workload) {
	got, err := r.client.try(t.Context(), load.sql)
	r.pool.setRule(nil)
	close(r.healed)
	r.victim.signal(syscall.SIGCONT)
	switch {
	case !r.struck.Load():
		t.Fatalf("the query ended before its fault, with %v", err)
	case r.failure == "" && (err != nil || got != load.want):
		t.Fatalf("got %.100q, %v", got, err)
	case r.failure != "" && (err == nil || sqlerr.CodeOf(err) != r.failure || !strings.Contains(sqlerr.From(err).Hint, r.hint)):
		t.Fatalf("got %.100q, %v; want error %s", got, err, r.failure)
	}
	r.client.value("RESET ALL")
	r.pool.restore(r.client)
	if got := r.client.value("SELECT 1"); got != "1" {
		t.Errorf("SELECT 1 gave %s", got)
	}
}
