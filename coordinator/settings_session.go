package coordinator

import (
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// Setting returns what SHOW would, or "" if there is no such setting.
func (s *Session) Setting(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, _ := s.settings.show(name)
	return value
}

// Configure sets a setting, and makes that the value to which RESET returns.
func (s *Session) Configure(name, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.assign(planner.Set{Name: strings.ToLower(name), Value: value})
	s.initial = s.settings
	return err
}

// IdleLimit returns how long the client has asked to be kept while idle, or 0.
func (s *Session) IdleLimit() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transaction != nil {
		return s.settings.client.idleTransaction
	}
	return s.settings.client.idleSession
}

// Reset rolls back the session's transaction, and resets all its settings.
func (s *Session) Reset() {
	s.rollback()
	_ = s.set(planner.Set{Reset: true}) // it cannot fail
}

func (s *Session) set(commands ...planner.Set) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assign(commands...)
}

// assign is set with s.mu held. A local change outside a transaction is only checked.
func (s *Session) assign(commands ...planner.Set) (err error) {
	for _, command := range commands {
		local, t := command.Local || command.Name == readOnlySetting, s.transaction
		switch {
		case t == nil && local:
			err = new(s.settings).apply(command, &s.initial)
		case t == nil || local:
			err = s.settings.apply(command, &s.initial)
		default:
			if err = s.settings.apply(command, &s.initial); err == nil {
				err = t.after.apply(command, &s.initial)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *settings) apply(command planner.Set, initial *settings) (err error) {
	switch {
	case command.Name == "":
		readOnly := s.client.readOnly
		*s = *initial
		s.client.readOnly = readOnly
		return nil
	case command.Name == "session_authorization":
		if command.Reset { // to what it always is
			return nil
		}
		return sqlerr.Unsupported("SET SESSION AUTHORIZATION")
	case command.Reset:
		if command.Value, err = initial.show(command.Name); err != nil {
			return err
		}
	}
	return s.set(command.Name, command.Value)
}

// checkWritable refuses a write in a read-only transaction.
func (s *Session) checkWritable() error {
	if s.Setting(readOnlySetting) == "on" {
		return sqlerr.New(sqlerr.ReadOnlyTransaction, "cannot write in a read-only transaction")
	}
	return nil
}

// deferSet checks a call of set_config, and keeps it for when the statement has run.
// It returns the value as SHOW would.
func (s *Statement) deferSet(name, value string, local bool) (string, error) {
	trial := s.query.settings
	if err := trial.set(name, value); err != nil {
		return "", err
	}
	s.assignments = append(s.assignments, planner.Set{Name: strings.ToLower(name), Value: value, Local: local})
	return trial.show(name)
}

// Zone returns the session's time zone.
func (s *Session) Zone() *time.Location {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings.zone
}
