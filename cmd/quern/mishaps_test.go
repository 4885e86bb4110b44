//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// An ordeal puts a rig through mishaps that its seed chooses. The seed does not fix how the
// processes are scheduled, so a run cannot be repeated exactly.
type ordeal struct {
	*rig
	random *rand.Rand
	// progress returns once a write and a read that it began have succeeded.
	progress func()
	// weakened says that a copy has been destroyed since the regions were last whole.
	weakened bool
	// struckAt counts the signals that fell on a step.
	struckAt int
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

// linger lets a mishap last. Nothing is being waited for.
func (o *ordeal) linger(most time.Duration) { time.Sleep(time.Duration(o.random.Int64N(int64(most)))) }

// outlast lets a mishap that spares all but one worker last until statements succeed in spite of it.
func (o *ordeal) outlast() {
	if !o.weakened {
		o.progress()
	}
	o.linger(time.Second)
}

// A point is a kind of step, and how many of them a busy process reaches in a moment.
type point struct {
	prefix string
	often  int
}

var (
	workerPoints = []point{
		{"disk.written", 12}, {"disk.named", 3}, {"net.raft", 60}, {"net.container", 4}, {"net.datanode.read", 15}, {"net.datanode.write", 15}, {"net.exchange", 10},
	}
	coordinatorPoints = []point{
		{"commit.staged", 5}, {"commit.recorded", 5}, {"commit.delivered", 8}, {"layout.decided", 3}, {"layout.saved", 3}, {"catalog.synced", 5},
		{"net.flight.write", 20}, {"net.control", 20},
	}
)

// strike signals p at a step, or wherever it is if it does not get there soon.
func (o *ordeal) strike(p *puppet, signal syscall.Signal) {
	at := pick(o.random, workerPoints...)
	if p == o.coordinator {
		at = pick(o.random, coordinatorPoints...)
	}
	p.signalAt(at.prefix, 1+o.random.IntN(at.often), signal)
	for limit := time.Now().Add(time.Second); !p.struck() && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	if p.struck() {
		o.struckAt++
	}
	if p.signal(signal); signal == syscall.SIGKILL {
		p.kill()
	}
}

func (o *ordeal) someWorkers(n int) []*puppet {
	workers := slices.Clone(o.workers)
	o.random.Shuffle(len(workers), func(i, j int) { workers[i], workers[j] = workers[j], workers[i] })
	return workers[:n]
}

func (o *ordeal) aWorker() *puppet { return pick(o.random, o.workers...) }

func (o *ordeal) coin() bool { return o.random.IntN(2) == 0 }

// spoil kills a worker, and harms one of its files that match a pattern. It does so once
// only until the regions are whole, as no region could stand more.
func (o *ordeal) spoil(pattern string, harm func(path string, data []byte) error) {
	w := o.aWorker()
	o.strike(w, syscall.SIGKILL)
	if paths := must(filepath.Glob(filepath.Join(w.dataDir, "nodes", "1", pattern))); len(paths) > 0 && !o.weakened {
		path := pick(o.random, paths...)
		o.note("spoiling %s", path)
		o.weakened = true
		must(0, harm(path, must(os.ReadFile(path))))
	}
}

func flipAt(offset func(size int) int) func(string, []byte) error {
	return func(path string, data []byte) error {
		data[offset(len(data))] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
}

// A mishap returns once it has lasted long enough. rig.heal ends it.
type mishap struct {
	name   string
	befall func(*ordeal)
}

// survivable are the mishaps that end no process.
var survivable = []mishap{
	{"a worker is cut off", func(o *ordeal) {
		o.partition(o.someWorkers(1), o.coin())
		o.outlast()
	}},
	{"a worker freezes", func(o *ordeal) {
		o.strike(o.aWorker(), syscall.SIGSTOP)
		o.outlast()
	}},
	{"one port of some workers is cut off", func(o *ordeal) {
		o.partition(o.someWorkers(1+o.random.IntN(2)), o.coin(), pick(o.random, "raft", "raft", "container", "datanode", "exchange"))
		o.linger(2500 * time.Millisecond)
	}},
	{"the coordinator freezes", func(o *ordeal) {
		o.strike(o.coordinator, syscall.SIGSTOP)
		o.linger(1500 * time.Millisecond)
	}},
	{"the workers are split", func(o *ordeal) {
		o.partition(append(o.someWorkers(o.random.IntN(3)), o.coordinator), o.coin())
		o.linger(2500 * time.Millisecond)
	}},
	{"a worker hears nothing, and is heard", func(o *ordeal) {
		w := o.aWorker()
		w.deafen(slices.DeleteFunc(slices.Clone(o.workers), func(p *puppet) bool { return p == w }), o.coin())
		o.linger(2 * time.Second)
	}},
}

var lethal = []mishap{
	{"a worker is killed", func(o *ordeal) {
		o.strike(o.aWorker(), syscall.SIGKILL)
		o.outlast()
	}},
	{"the coordinator is killed", func(o *ordeal) {
		o.strike(o.coordinator, syscall.SIGKILL)
		o.linger(200 * time.Millisecond)
	}},
	{"all are killed", func(o *ordeal) {
		o.strike(pick(o.random, o.all()...), syscall.SIGKILL)
		for _, p := range o.all() {
			p.signal(syscall.SIGKILL)
		}
		for _, p := range o.all() {
			p.kill()
		}
	}},
	{"two workers are killed", func(o *ordeal) {
		for _, w := range o.someWorkers(2) {
			o.strike(w, syscall.SIGKILL)
		}
		o.linger(time.Second)
	}},
	{"a process is killed while it recovers", func(o *ordeal) {
		p := pick(o.random, o.all()...)
		o.strike(p, syscall.SIGKILL)
		p.start()
		o.strike(p, syscall.SIGKILL)
	}},
	{"the coordinator restarts while a worker is frozen", func(o *ordeal) {
		o.strike(o.aWorker(), syscall.SIGSTOP)
		o.strike(o.coordinator, syscall.SIGKILL)
		o.coordinator.start()
		o.outlast()
	}},
	{"a process is stopped", func(o *ordeal) {
		p := pick(o.random, o.all()...)
		p.signal(pick(o.random, syscall.SIGTERM, syscall.SIGINT))
		eventually(o.t, "it exits", p.ended)
	}},
	{"a log is damaged", func(o *ordeal) {
		o.spoil("regions/*.log", flipAt(func(int) int { return 30 })) // in its first frame, which is never its last
	}},
	{"a segment is damaged", func(o *ordeal) {
		o.spoil("containers/*.r*/1*", flipAt(func(size int) int { return o.random.IntN(size) }))
	}},
}

var mishaps = slices.Concat(survivable, lethal)

func (o *ordeal) suffer(m mishap) {
	o.note("%s", m.name)
	m.befall(o)
	o.note("healing")
	o.heal()
}

// meddle moves replicas and leaders, flushes and compacts, until ctx ends. Any of it may fail.
func meddle(ctx context.Context, r *rig, random *rand.Rand, pace time.Duration) {
	for rest(ctx, random, pace) {
		rows, _ := r.try(ctx, "SELECT region, node FROM system.regions WHERE kind = 'data'")
		region, node, found := strings.Cut(pick(random, strings.Split(rows, "\n")...), "|")
		if !found {
			continue
		}
		calls := []string{"flush()", "flush()", "compact()", fmt.Sprintf("move_leader(%s, %s)", region, node)}
		for to := 1; to <= len(r.workers); to++ {
			if !slices.Contains(strings.Split(rows, "\n"), fmt.Sprint(region, "|", to)) {
				calls = append(calls, slices.Repeat([]string{fmt.Sprintf("move_replica(%s, %s, %d)", region, node, to)}, 2)...)
			}
		}
		call := pick(random, calls...)
		limited, cancel := context.WithTimeout(ctx, 2*time.Second)
		_, err := r.try(limited, "CALL "+call)
		cancel()
		r.note("%s: %v", call, err)
	}
}

// rest pauses for up to twice pace, and reports whether ctx lasted.
func rest(ctx context.Context, random *rand.Rand, pace time.Duration) bool {
	select {
	case <-time.After(time.Duration(random.Int64N(int64(2 * pace)))):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// awaitWhole waits until every region has three sound replicas that agree, and no more.
func (o *ordeal) awaitWhole() {
	o.t.Helper()
	if o.weakened {
		o.await("SELECT count(node) FROM system.workers", fmt.Sprint(len(o.workers)))
		eventually(o.t, "a scrub ends", func() bool {
			_, err := o.try(o.t.Context(), "CALL scrub()")
			return err == nil
		})
	}
	o.await(`SELECT region, string_agg(concat_ws(' ', node, role, applied_commit, log_index, memory_bytes, missing_containers, problem), ', ')
		FROM system.regions GROUP BY region HAVING NOT (count(*) = 3 AND bool_and(role IN ('leader', 'follower')) AND bool_or(role = 'leader')
		AND sum(missing_containers) = 0 AND min(log_index) = max(log_index)
		AND min(applied_commit) = max(applied_commit) AND min(memory_bytes) = max(memory_bytes))`, "")
	o.weakened = false
}
