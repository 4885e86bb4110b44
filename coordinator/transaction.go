package coordinator

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// MaxSavepoints bounds the savepoints of one transaction.
const MaxSavepoints = 1024

// A transaction holds back at most one write. It gives reads no snapshot.
type transaction struct {
	// before are the settings to return to on ROLLBACK, and after on COMMIT, which
	// undoes SET LOCAL.
	before, after settings
	claimed       bool // a write has begun
	write         *write
	savepoints    []savepoint
}

type savepoint struct {
	name           string
	current, after settings
	written        bool
}

// InTransaction reports whether the session is between BEGIN and its end.
func (s *Session) InTransaction() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.transaction != nil
}

func (s *Session) transact(ctx context.Context, command *planner.Transaction) (err error) {
	var publish, discard *write
	s.mu.Lock()
	switch t := s.transaction; {
	case command.Action == planner.Begin:
		if t == nil {
			s.transaction = &transaction{before: s.settings, after: s.settings}
		}
		if err = s.assign(command.Modes...); err != nil && t == nil {
			s.settings, s.transaction = s.transaction.before, nil
		}
	case command.Savepoint != "":
		discard, err = s.useSavepoint(command)
	case t == nil:
	case command.Action == planner.Commit:
		publish, s.settings, s.transaction = t.write, t.after, nil
	default:
		discard, s.settings, s.transaction = t.write, t.before, nil
	}
	s.mu.Unlock()
	if discard != nil {
		discard.discard()
	}
	if publish != nil {
		return publish.publish(ctx)
	}
	return err
}

func (s *Session) rollback() {
	_ = s.transact(context.Background(), &planner.Transaction{Action: planner.Rollback}) // it cannot fail
}

// useSavepoint returns the write that a rollback has undone, if any. s.mu is held.
func (s *Session) useSavepoint(command *planner.Transaction) (undone *write, err error) {
	t := s.transaction
	switch {
	case t == nil:
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "savepoints can only be used in transaction blocks")
	case command.Action != planner.Savepoint:
	case len(t.savepoints) == MaxSavepoints:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction can have at most %d savepoints", MaxSavepoints)
	default:
		t.savepoints = append(t.savepoints, savepoint{command.Savepoint, s.settings, t.after, t.claimed})
		return nil, nil
	}
	for i, point := range slices.Backward(t.savepoints) {
		if point.name != command.Savepoint {
			continue
		}
		if command.Action == planner.Release {
			t.savepoints = t.savepoints[:i]
			return nil, nil
		}
		s.settings, t.after, t.savepoints = point.current, point.after, t.savepoints[:i+1]
		if !point.written && t.write != nil {
			undone, t.write, t.claimed = t.write, nil, false
		}
		return undone, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidSavepoint, "savepoint %q does not exist", command.Savepoint)
}

// A write is a change that is ready, and not yet visible. Exactly one of its
// functions is called.
type write struct {
	tag     string
	publish func(context.Context) error
	discard func()
	// lock is nil unless it holds tables until then.
	lock *ledger.Lock
}

// write makes a change visible: at once, or at the end of the transaction.
func (s *Session) write(ctx context.Context, stage func() (write, error)) (tag string, err error) {
	if err := s.checkWritable(); err != nil {
		return "", err
	}
	s.mu.Lock()
	t := s.transaction
	second := t != nil && t.claimed
	if t != nil {
		t.claimed = true
	}
	s.mu.Unlock()
	if second {
		return "", sqlerr.Unsupported("a second write in one transaction").WithHint("COMMIT or ROLLBACK first.")
	}

	w, err := stage()
	if t == nil {
		if err != nil {
			return "", err
		}
		return w.tag, w.publish(ctx)
	}
	s.mu.Lock()
	open := s.transaction == t
	if w.lock != nil {
		w = s.leased(w, s.settings.client.idleTransaction)
	}
	if t.claimed = err == nil; t.claimed {
		t.write = &w
	}
	s.mu.Unlock()
	if err == nil && !open {
		w.discard()
		err = sqlerr.New(sqlerr.QueryCanceled, "the transaction ended before its write did")
	}
	return w.tag, err
}

// holdsWrite reports whether the transaction has begun its one write.
func (s *Session) holdsWrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.transaction != nil && s.transaction.claimed
}

// leased returns w, which waits in a transaction, as a write that is discarded if it keeps
// others from its tables for too long. Its COMMIT then fails.
func (s *Session) leased(w write, limit time.Duration) write {
	limit = cmp.Or(limit, s.c.config.LockLease)
	waiting, stop := context.WithCancel(s.alive)
	var ended atomic.Bool
	go func() {
		if sleep.For(waiting, limit) && w.lock.AwaitRival(waiting) && !ended.Swap(true) {
			s.c.config.Log.Warn("rolled back a transaction that kept others waiting for a lock", "user", s.user.Name, "limit", limit)
			w.discard()
		}
	}()
	return write{
		tag: w.tag,
		publish: func(ctx context.Context) error {
			if stop(); ended.Swap(true) {
				return sqlerr.New(sqlerr.IdleInTransactionTimeout, "the transaction was rolled back: it held a table's lock for over %s, and another statement needed it", formatDuration(limit)).
					WithHint("COMMIT sooner, or raise idle_in_transaction_session_timeout.")
			}
			return w.publish(ctx)
		},
		discard: func() {
			if stop(); !ended.Swap(true) {
				w.discard()
			}
		},
	}
}
