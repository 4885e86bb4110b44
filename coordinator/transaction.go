package coordinator

import (
	"context"
	"slices"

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
