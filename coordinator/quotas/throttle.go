// Package quotas throttles users' statements, and has the procedures and the system table of
// all quotas. The catalog enforces those of schemas, and the workers those on memory and threads.
// It is not a supported API.
package quotas

import (
	"context"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/quota"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// A Manager has what each user has used of their rates. It is safe for concurrent use.
type Manager struct {
	catalog *catalog.Catalog
	now     func() time.Time

	mu      sync.Mutex
	buckets map[bucketKey]*bucket
}

type bucketKey struct {
	user string
	kind quota.Kind
}

// New returns a Manager under which nothing has been used.
func New(c *catalog.Catalog, now func() time.Time) *Manager {
	return &Manager{catalog: c, now: now, buckets: map[bucketKey]*bucket{}}
}

// bucket returns one that is up to date, or nil if the user has no such rate. m.mu is held.
func (m *Manager) bucket(user string, limits catalog.Quotas, kind quota.Kind) *bucket {
	limit, key, now := limits[kind], bucketKey{user, kind}, m.now()
	if limit.Period == 0 {
		return nil
	}
	b := m.buckets[key]
	if b == nil || b.limit != limit {
		b = &bucket{limit: limit, at: now}
		m.buckets[key] = b
	}
	b.leak(now)
	return b
}

// The rates that a statement comes under.
var (
	ofReads  = []quota.Kind{quota.Requests, quota.RequestBytes, quota.Reads, quota.ReadBytes}
	ofWrites = []quota.Kind{quota.Requests, quota.RequestBytes, quota.Writes, quota.WriteBytes}
)

// ratesOf returns none for a statement that concerns only its session, or that sets a
// quota, so that nobody is locked out.
func ratesOf(s planner.Statement) []quota.Kind {
	tree := s.Tree
	if explain := tree.GetExplainStmt(); explain != nil {
		tree = explain.Query
	}
	switch name := tree.GetCallStmt().GetFunccall().GetFuncname(); {
	case tree == nil, tree.GetVariableSetStmt() != nil, tree.GetVariableShowStmt() != nil, tree.GetTransactionStmt() != nil:
		return nil
	case len(name) > 0 && name[len(name)-1].GetString_().GetSval() == setThrottleQuota:
		return nil
	case tree.GetSelectStmt() != nil && !selectsInto(s), tree.GetCopyStmt() != nil && !tree.GetCopyStmt().IsFrom:
		return ofReads
	}
	return ofWrites
}

// selectsInto looks where the grammar puts INTO: in the first of any queries under a UNION.
func selectsInto(s planner.Statement) bool {
	query := s.Tree.GetSelectStmt()
	if explain := s.Tree.GetExplainStmt(); explain != nil {
		query = explain.Query.GetSelectStmt()
	}
	for query.GetLarg() != nil {
		query = query.Larg
	}
	return query.GetIntoClause() != nil
}

// Check refuses a statement that Admit would, and counts nothing but the refusal.
func (m *Manager) Check(user string, s planner.Statement) error {
	_, err := m.admit(user, s, 0)
	return err
}

// Admit counts a statement that is about to run, unless it refuses it. The Meter is nil if the
// user has no quota.
func (m *Manager) Admit(user string, s planner.Statement) (*Meter, error) { return m.admit(user, s, 1) }

func (m *Manager) admit(user string, s planner.Statement, count int64) (*Meter, error) {
	limits := m.catalog.State().ThrottleQuotas(user)
	if limits == nil {
		return nil, nil
	}
	rates := ratesOf(s)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, kind := range rates {
		if b := m.bucket(user, limits, kind); b != nil && b.full() {
			b.refused++
			return nil, kind.Exceeded("user %q may have %s", user, b.limit.Format(kind)).WithHint("Try again in %s.", b.wait())
		}
	}
	for _, kind := range rates {
		if b := m.bucket(user, limits, kind); b != nil && !kind.CountsBytes() {
			b.used += count
		}
	}
	if rates == nil {
		return nil, nil
	}
	return &Meter{m, user, limits}, nil
}

// A Meter counts the bytes of one statement. A nil one counts nothing.
type Meter struct {
	m      *Manager
	user   string
	limits catalog.Quotas
}

type meterKey struct{}

// Context returns ctx with the meter, which then covers all that runs under it.
func (t *Meter) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, meterKey{}, t)
}

// MeterOf returns that of a context, or nil.
func MeterOf(ctx context.Context) *Meter {
	t, _ := ctx.Value(meterKey{}).(*Meter)
	return t
}

// OnWorkers returns the quotas that the workers enforce.
func (t *Meter) OnWorkers() plan.Quota {
	if t == nil || t.limits[quota.Memory].Amount == 0 && t.limits[quota.Threads].Amount == 0 {
		return plan.Quota{}
	}
	return plan.Quota{User: t.user, Memory: t.limits[quota.Memory].Amount, Threads: int(t.limits[quota.Threads].Amount)}
}

// Wrote counts bytes that were staged in tables.
func (t *Meter) Wrote(bytes int64) {
	if t != nil {
		t.add(quota.WriteBytes, bytes)
	}
}

// Read counts rows of a result: the length of each string, and the width of any other value.
func (t *Meter) Read(b *vector.Batch) {
	if t == nil || t.limits[quota.ReadBytes].Amount == 0 && t.limits[quota.RequestBytes].Amount == 0 {
		return
	}
	bytes := 0
	for _, column := range b.Columns {
		if layout := column.Type().Layout(); layout != types.LayoutString {
			bytes += b.Rows * layout.Width()
			continue
		}
		for row := range b.Rows {
			bytes += len(column.Peek(row).Str())
		}
	}
	t.add(quota.ReadBytes, int64(bytes))
}

// add goes by the rates as they are now, which may have changed since the statement began.
func (t *Meter) add(kind quota.Kind, bytes int64) {
	limits := t.m.catalog.State().ThrottleQuotas(t.user)
	t.m.mu.Lock()
	defer t.m.mu.Unlock()
	for _, kind := range []quota.Kind{kind, quota.RequestBytes} {
		if b := t.m.bucket(t.user, limits, kind); b != nil {
			b.used += bytes
		}
	}
}
