package coordinator

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Session is one client's settings and transaction. It is safe for concurrent use.
type Session struct {
	c     *Coordinator
	user  access.User
	id    int32
	alive context.Context
	end   context.CancelCauseFunc
	// unthrottled marks the session of a task, which is the server's own work.
	unthrottled bool

	mu       sync.Mutex
	closed   bool
	settings settings
	// initial are the settings to which RESET returns.
	initial settings
	// transaction is nil outside BEGIN and COMMIT.
	transaction *transaction
	// running is the query that started last, while it runs.
	running *query
}

// NewSession returns a session of access.Admin, with the default settings. It must be closed.
func (c *Coordinator) NewSession() *Session {
	s := &Session{c: c, user: access.AdminUser(), settings: c.defaultSettings()}
	s.initial = s.settings
	s.alive, s.end = context.WithCancelCause(c.alive)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions++
	c.lastSession = c.lastSession%math.MaxInt32 + 1
	s.id = c.lastSession
	return s
}

// ID is a positive number that tells the session from others.
func (s *Session) ID() int32 { return s.id }

// Close cancels the session's statements and rolls back its transaction.
func (s *Session) Close() {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return
	}
	s.end(sqlerr.New(sqlerr.ConnectionDoesNotExist, "the session has ended"))
	s.rollback()
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.c.sessions--
}

// A Receiver takes the result of a statement that has one.
type Receiver interface {
	// Begin is called once: before the first row or, if there is none, on success.
	// Times with a zone are to be shown in zone.
	Begin(columns []types.Field, zone *time.Location) error
	// Write is lent each batch in turn.
	Write(*vector.Batch) error
}

// Execute prepares and runs one statement, and returns its command tag.
func (s *Session) Execute(ctx context.Context, sql string, to Receiver) (tag string, err error) {
	statement, err := s.Prepare(ctx, sql)
	if err != nil {
		return "", err
	}
	begin := sync.OnceValue(func() error { return to.Begin(statement.Columns, statement.Zone()) })
	tag, err = statement.Run(ctx, func(_ context.Context, b *vector.Batch) error {
		if err := begin(); err != nil {
			return err
		}
		return to.Write(b)
	})
	if err == nil && statement.ReturnsRows {
		err = begin()
	}
	return tag, err
}

// Progress returns how far the session's latest query has come, from 0 to 1. It is
// 0 for one that waits its turn, or when none runs.
func (s *Session) Progress(ctx context.Context) float64 {
	s.mu.Lock()
	q := s.running
	s.mu.Unlock()
	if q == nil || q.latest.Load() == nil {
		return 0
	}
	return q.latest.Load().poll(ctx)
}

func (s *Session) track(q *query) (untrack func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = q
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running == q {
			s.running = nil
		}
	}
}
