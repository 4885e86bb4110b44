package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
)

const heartbeatInterval = 500 * time.Millisecond

func (m *membership) watch(w *member) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-w.alive.Done():
			return
		case <-ticker.C:
			m.check(w.alive, w)
			m.cancelOrphans(w)
		}
	}
}

// cancelOnReturn has query cancelled if the worker proves to have been only frozen
// or cut off.
func (m *membership) cancelOnReturn(w *member, query cluster.QueryID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.orphans = append(m.orphans[max(0, len(m.orphans)+1-maxOrphans):], orphan{w.registration.Incarnation, query})
}

func (m *membership) cancelOrphans(w *member) {
	var queries []cluster.QueryID
	m.mu.Lock()
	m.orphans = slices.DeleteFunc(m.orphans, func(o orphan) bool {
		if o.host == w.registration.Incarnation {
			queries = append(queries, o.query)
		}
		return o.host == w.registration.Incarnation
	})
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(w.alive, m.config.WorkerTimeout/2)
	defer cancel()
	for _, query := range queries {
		if w.Cancel(ctx, query, true) != nil {
			m.cancelOnReturn(w, query)
		}
	}
}

// check drops w unless it answers one of two heartbeats. The second spares a
// worker when it was this process that stood still.
func (m *membership) check(ctx context.Context, w *member) {
	health, err := m.heartbeat(ctx, w)
	if err != nil {
		health, err = m.heartbeat(ctx, w)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		m.drop(w, err)
	case w.registration.DataNode != "" && health.Incarnation != w.registration.Incarnation:
		m.drop(w, errRestarted)
	default:
		w.levels, w.load, w.quotaUse = health.Levels, health.Load, health.QuotaUse
		m.setMode(w, health.Mode)
	}
}

func (m *membership) heartbeat(ctx context.Context, w *member) (cluster.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, m.config.WorkerTimeout/2)
	defer cancel()
	health, err := w.Heartbeat(ctx)
	if err != nil && ctx.Err() != nil {
		err = errors.New("it answered no heartbeat within --worker-timeout")
	}
	return health, err
}

// verify checks workers now, and reports whether all are as they were.
func (m *membership) verify(ctx context.Context, workers []*member) (unchanged bool) {
	inParallel(workers, func(_ int, w *member) {
		if w.alive.Err() == nil {
			m.check(ctx, w)
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(workers, func(w *member) bool {
		return w.alive.Err() != nil || w.mode == cluster.ModeRemoving
	})
}
