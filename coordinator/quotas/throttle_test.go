package quotas

import (
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// A rig is a Manager whose clock moves only when a test says so.
type rig struct {
	*Manager
	clock time.Time
}

func newRig(t *testing.T, limits map[quota.Kind]string) *rig {
	c, err := catalog.Open(catalog.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	changes := catalog.Quotas{}
	for kind, text := range limits {
		if changes[kind], err = parseLimit(kind, text); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := c.Commit(t.Context(), func(d *catalog.Draft) error { return d.SetThrottleQuotas(access.Admin, changes) }); err != nil {
		t.Fatal(err)
	}
	r := &rig{clock: time.Unix(1e9, 0)}
	r.Manager = New(c, func() time.Time { return r.clock })
	return r
}

func parse(t *testing.T, sql string) planner.Statement {
	parsed, err := planner.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	return parsed[0]
}

func TestTheRateIsExact(t *testing.T) {
	read := parse(t, "SELECT 1")
	// In ten minutes a client that never rests gets the first period's amount, and then the rate.
	for rate, want := range map[string]int{"7/s": 7 + 4200, "3/700ms": 3 + 2571, "100/min": 100 + 1000, "2/day": 2} {
		r, admitted := newRig(t, map[quota.Kind]string{quota.Requests: rate}), 0
		for end := r.clock.Add(10 * time.Minute); !r.clock.After(end); r.clock = r.clock.Add(40 * time.Millisecond) {
			for _, err := r.Admit(access.Admin, read); err == nil; _, err = r.Admit(access.Admin, read) {
				admitted++
			}
		}
		if admitted != want {
			t.Errorf("%s admitted %d, not %d", rate, admitted, want)
		}
	}
}

func TestBytesAreOwed(t *testing.T) {
	r, write := newRig(t, map[quota.Kind]string{quota.WriteBytes: "1000/s", quota.Writes: "2/day"}), parse(t, "INSERT INTO t VALUES (1)")
	meter, _ := r.Admit(access.Admin, write)
	meter.Wrote(3999)
	r.clock = r.clock.Add(2999 * time.Millisecond)
	if _, err := r.Admit(access.Admin, write); quota.Of(err) != quota.WriteBytes || !strings.Contains(sqlerr.From(err).Hint, "in 1ms") {
		t.Fatalf("a millisecond early: %v", err)
	}
	r.clock = r.clock.Add(time.Millisecond)
	if _, err := r.Admit(access.Admin, write); err != nil { // the refusal used up no write
		t.Fatal(err)
	}
	for sql, want := range map[string]quota.Kind{
		"SELECT 1": "", "EXPLAIN SELECT 1": "", "COPY t TO 'f'": "", "SET a = 1": "", "COMMIT": "", "CALL set_throttle_quota('a')": "",
		"SELECT 1 INTO t UNION SELECT 2": quota.Writes, "EXPLAIN ANALYZE DELETE FROM t": quota.Writes, "COPY t FROM 'f'": quota.Writes, "CALL flush()": quota.Writes,
	} {
		if err := r.Check(access.Admin, parse(t, sql)); quota.Of(err) != want {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func TestAUserWithNoQuotaCostsNoAllocation(t *testing.T) {
	r, read := newRig(t, map[quota.Kind]string{quota.Requests: "1/s"}), parse(t, "SELECT 1")
	r.mu.Lock() // nor the lock
	defer r.mu.Unlock()
	if n := testing.AllocsPerRun(10, func() {
		if meter, err := r.Admit("other", read); meter != nil || err != nil {
			t.Error(meter, err)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzParseLimit(f *testing.F) {
	for _, text := range []string{"100/s", "5MiB/10min", "0", "1/", "/", "-1/s", "1/-1s", "1/1 month", "1e30/s"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := parseLimit(quota.ReadBytes, text); err == nil && (l.Amount < 0 || l.Amount > 0 && l.Period < time.Millisecond) {
			t.Errorf("%q gives %v", text, l)
		}
	})
}
