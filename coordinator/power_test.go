//go:build linux

package coordinator_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/storage/durable/durabletest"
	"github.com/querndb/quern/worker/holder"
)

// A machine runs a pool on a disk that can lose power or fill up.
type machine struct {
	testing.TB
	dir      string
	disk     *durabletest.Disk
	cleanups []func()
}

func (m *machine) powered() bool {
	_, err := m.disk.List(m.dir)
	return err == nil
}

// The pool is stopped by shutDown, and may complain once the power is off.
func (m *machine) Cleanup(f func()) { m.cleanups = append(m.cleanups, f) }
func (m *machine) Failed() bool     { return !m.powered() || m.TB.Failed() }
func (m *machine) Error(args ...any) {
	if m.powered() {
		m.TB.Error(args...)
	}
}

func newMachine(t *testing.T, seed uint64) *machine {
	m := &machine{TB: t, dir: t.TempDir(), disk: durabletest.New(seed)}
	t.Cleanup(m.shutDown)
	return m
}

func (m *machine) boot(workers int) *pool {
	p := &pool{t: m, size: size{threads: 2, memory: 1 << 30}, directory: holder.Config{DataDir: m.dir, Disk: m.disk}}
	if config := (coordinator.Config{DataDir: m.dir}); workers == 0 {
		p.embed(config)
	} else {
		p.serve(config)
	}
	for range workers {
		p.addWorker()
	}
	return p
}

func (m *machine) shutDown() {
	for _, f := range slices.Backward(m.cleanups) {
		f()
	}
	m.cleanups = nil
}

// A catalogImage is what a power cut would leave of catalog.db, which bbolt writes by itself.
type catalogImage struct {
	*machine
	mu     sync.Mutex
	random *rand.Rand
	// lasting is the file as of its last sync. cutIn counts the commits until one is torn.
	lasting []byte
	cutIn   int
}

func (c *catalogImage) path() string { return filepath.Join(c.dir, "catalog.db") }

// unsyncedPages returns 0 also where the system cannot tell.
func unsyncedPages(path string) uint64 {
	file := must(os.Open(path))
	defer file.Close()
	var state unix.Cachestat_t
	_ = unix.Cachestat(uint(file.Fd()), new(unix.CachestatRange), &state, 0)
	return state.Dirty + state.Writeback
}

func (c *catalogImage) watch(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name != "catalog.synced" || !c.powered() || unsyncedPages(c.path()) > 0 {
		return
	}
	written := must(os.ReadFile(c.path()))
	if c.cutIn--; c.cutIn != 0 || c.lasting == nil {
		c.lasting = written
		return
	}
	// bbolt syncs the pages of a commit, and then writes the one of its first two that names them.
	c.cut()
	torn, page := bytes.Clone(written), os.Getpagesize()
	switch c.random.IntN(3) {
	case 0:
		for at := 2 * page; at+page <= len(c.lasting); at += page {
			if c.random.IntN(2) == 0 {
				copy(torn[at:at+page], c.lasting[at:])
			}
		}
		copy(torn[:2*page], c.lasting)
	case 1:
		from := c.random.IntN(80)
		copy(torn[from:page], c.lasting[from:])
		copy(torn[page+from:2*page], c.lasting[page+from:])
	}
	c.lasting = torn
}

func (m *machine) cut() {
	m.disk.CutAfter(0)
	_ = m.disk.SyncFolder(m.dir) // it is the step that fails
}

// An account is what one writer's statements have made of its tables.
type account struct {
	// batches has the rows and the value of each.
	batches map[int][2]int
	widened bool
	copied  string
}

func (a account) sum() string {
	var rows, total int
	for id, b := range a.batches {
		rows, total = rows+b[0], total+id*b[0]*b[1]
	}
	return fmt.Sprint(rows, "|", total)
}

func (a account) String() string { return fmt.Sprint(a.sum(), " ", a.widened, " ", a.copied) }

// audit returns what account.String should.
func audit(ctx context.Context, s *coordinator.Session, table string) string {
	const sum = "SELECT count(*), coalesce(sum(batch * v), 0) FROM "
	_, narrow := query(ctx, s, "SELECT extra FROM "+table+" LIMIT 0")
	copied := strings.TrimPrefix(outcome(query(ctx, s, sum+table+"_copy")), "error 42P01")
	return fmt.Sprint(outcome(query(ctx, s, sum+table)), " ", narrow == nil, " ", copied)
}

// next returns a statement, and the account after it.
func (a account) next(random *rand.Rand, table string) (string, account) {
	a.batches = maps.Clone(a.batches)
	id := 1 + random.IntN(8)
	b, found := a.batches[id]
	switch n := random.IntN(20); {
	case n == 0:
		clear(a.batches)
		return "TRUNCATE " + table, a
	case n == 1:
		if a.widened = !a.widened; a.widened {
			return "ALTER TABLE " + table + " ADD extra int DEFAULT 7", a
		}
		return "ALTER TABLE " + table + " DROP extra", a
	case n == 2 && a.copied == "":
		a.copied = a.sum()
		return "CREATE TABLE " + table + "_copy AS SELECT * FROM " + table, a
	case n == 2:
		a.copied = ""
		return "DROP TABLE " + table + "_copy", a
	case n < 6:
		return fmt.Sprintf("CALL %s('%s')", []string{"flush", "compact"}[n%2], table), a
	case !found:
		a.batches[id] = [2]int{[]int{1, 5, 200, 400}[n%4], n}
		return fmt.Sprintf("INSERT INTO %s (batch, v, padding) SELECT %d, %d, repeat('x', 2000) FROM generate_series(1, %d)", table, id, n, a.batches[id][0]), a
	case n < 12:
		a.batches[id] = [2]int{b[0], b[1] + 1}
		return fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE batch = %d", table, id), a
	}
	delete(a.batches, id)
	return fmt.Sprintf("DELETE FROM %s WHERE batch = %d", table, id), a
}

// It is not parallel, as it must be the only test to reach steps.
func TestAPowerCutLosesNoAcknowledgedStatement(t *testing.T) {
	t.Cleanup(func() { step.Watch(func(string) {}) })
	for workers, cuts := range map[int]int{0: 3, 3: 1} {
		if os.Getenv("QUERN_SOAK") != "" {
			cuts *= 25
		}
		t.Run(fmt.Sprint(workers, "_workers"), func(t *testing.T) { cutPower(t, workers, cuts) })
	}
}

func cutPower(t *testing.T, workers, cuts int) {
	m, random := newMachine(t, 1), rand.New(rand.NewPCG(1, uint64(workers)))
	image := &catalogImage{machine: m, random: rand.New(rand.NewPCG(2, 0))}
	step.Watch(image.watch)
	// Each writer has an account as acknowledged, and one with the statement that was cut short.
	accounts := make([][2]account, 3)
	for cut := 0; ; cut++ {
		p := m.boot(workers)
		s := p.session()
		for i := range accounts {
			table := fmt.Sprint("t", i)
			if cut == 0 {
				expect(t, s, "CREATE TABLE "+table+" (batch bigint, v bigint, padding text)", "")
				accounts[i][0].batches = map[int][2]int{}
			}
			if got := audit(t.Context(), s, table); got != accounts[i][0].String() {
				if accounts[i][0] = accounts[i][1]; got != accounts[i][1].String() {
					t.Fatalf("after cut %d, %s has %s, and not %s", cut, table, got, accounts[i][1])
				}
			}
		}
		if cut == cuts {
			return
		}
		m.disk.CutAfter(random.IntN(300 * max(workers, 1)))
		image.mu.Lock()
		image.cutIn = 1 + random.IntN(60)
		image.mu.Unlock()

		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for i := range accounts {
			s, random := p.session(), rand.New(rand.NewPCG(random.Uint64(), 0))
			writers.Go(func() {
				for ; ; accounts[i][0] = accounts[i][1] {
					var sql string
					sql, accounts[i][1] = accounts[i][0].next(random, fmt.Sprint("t", i))
					if _, err := query(ctx, s, sql); !m.powered() {
						return
					} else if err != nil {
						t.Errorf("%s: %v", sql, err)
						m.cut()
					}
				}
			})
		}
		eventually(t, "the power fails", func() bool { return !m.powered() })
		stop()
		writers.Wait()
		if m.shutDown(); t.Failed() {
			return
		}
		m.disk, image.cutIn = m.disk.PowerCut(), 0
		must(0, os.WriteFile(image.path(), image.lasting, 0o600))
	}
}

func TestAFullDiskMakesTheNodeReadOnlyUntilItHasRoom(t *testing.T) {
	m := newMachine(t, 1)
	s := m.boot(0).session("CREATE TABLE t AS SELECT n, md5(n::text) AS s FROM generate_series(1, 30000) g(n)", "INSERT INTO t VALUES (0, '')")
	m.disk.SetFree(100 << 10)
	expect(t, s, "INSERT INTO t SELECT * FROM t", "error 53100")
	m.disk.SetFree(0)
	eventually(t, "the worker is read-only", func() bool { return outcome(query(t.Context(), s, "SELECT mode FROM system.workers")) == "ReadOnly" })
	expect(t, s, "DELETE FROM t", "error "+string(sqlerr.ReadOnlyTransaction))
	expect(t, s, "SELECT count(*), sum(n) FROM t", "30001|450015000")

	m.disk.SetFree(-1)
	eventually(t, "it takes a write", func() bool {
		_, err := query(t.Context(), s, "INSERT INTO t VALUES (1, '')")
		return err == nil
	})
	m.shutDown()
	expect(t, m.boot(0).session(), "SELECT count(*), sum(n) FROM t", "30002|450015001")
}

// rewriteFiles changes the files of a machine that is off, and returns how to undo that.
func (m *machine) rewriteFiles(pattern string, change func([]byte) []byte) (undo func()) {
	originals := map[string][]byte{}
	for _, path := range must(filepath.Glob(filepath.Join(m.dir, pattern))) {
		originals[path] = must(os.ReadFile(path))
		must(0, os.WriteFile(path, change(bytes.Clone(originals[path])), 0o600))
	}
	if len(originals) == 0 {
		m.Fatalf("no file matches %s", pattern)
	}
	m.disk = durabletest.New(1)
	return func() {
		for path, original := range originals {
			must(0, os.WriteFile(path, original, 0o600))
		}
	}
}

func TestTheOnlyCopyIsRecoveredOrItsDamageReported(t *testing.T) {
	const sum = "SELECT count(*) FROM t WHERE s = md5(n::text)"
	m := newMachine(t, 1)
	m.boot(0).session("CREATE TABLE t AS SELECT n, md5(n::text) AS s FROM generate_series(1, 30000) g(n)")
	m.shutDown()
	oldCatalog := must(os.ReadFile(filepath.Join(m.dir, "catalog.db")))
	m.boot(0).session("INSERT INTO t VALUES (0, md5('0'))")
	m.shutDown()
	flip := func(data []byte) []byte {
		data[len(data)/2] ^= 1
		return data
	}
	for _, c := range []struct {
		pattern string
		change  func([]byte) []byte
		want    string
	}{
		{"nodes/1/containers/*/1.block", flip, "error XX001"},
		{"nodes/1/containers/*/1.block", func(data []byte) []byte { return data[:len(data)-1] }, "error XX001"},
		{"nodes/1/regions/1.log", flip, "error XX001"},
		{"nodes/1/node.json", func(data []byte) []byte { return bytes.Replace(data, []byte(`"version":1`), []byte(`"version":99`), 1) }, "error 0A000"},
		{"catalog.db", func([]byte) []byte { return oldCatalog }, "error XX001"},
		{"nodes/1/regions/1.log", func(data []byte) []byte { return append(data, data[16:60]...) }, "30001"},
	} {
		undo := m.rewriteFiles(c.pattern, c.change)
		if rows, err := query(t.Context(), m.boot(0).session(), sum); outcome(rows, err) != c.want {
			t.Errorf("with %s changed, got %v, %v; want %s", c.pattern, rows, err, c.want)
		}
		m.shutDown()
		undo()
	}
}
