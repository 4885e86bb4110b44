package coordinator

import (
	"cmp"
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// clientSettings are those that PostgreSQL's drivers expect to find.
type clientSettings struct {
	floatDigits, messageLevel string
	readOnlyByDefault         bool
	// readOnly is "on" or "off" in a transaction that has chosen, and otherwise "".
	readOnly                     string
	lockTimeout                  time.Duration
	idleSession, idleTransaction time.Duration
}

func (s *clientSettings) showReadOnly() string {
	return cmp.Or(s.readOnly, formatBool(s.readOnlyByDefault))
}

const readOnlySetting = "transaction_read_only"

var settingsForClients = []setting{
	fixed("bytea_output", "How bytea is printed.", "hex"),
	field("client_min_messages", "The least level of notice that the client wants.",
		func(s *settings) *string { return &s.client.messageLevel },
		oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error"),
		func(level string) string { return cmp.Or(level, "notice") }),
	fixed("default_table_access_method", "As in PostgreSQL, for drivers that ask.", "heap"),
	fixed("default_tablespace", "As in PostgreSQL, for drivers that ask. There are no tablespaces.", ""),
	fixed("default_transaction_isolation", "Each statement sees what was committed before it.", "read committed", "read uncommitted"),
	field("default_transaction_read_only", "Refuses writes, unless a transaction asks for READ WRITE.",
		func(s *settings) *bool { return &s.client.readOnlyByDefault }, parseBool, formatBool),
	field("extra_float_digits", "Any of 1, 2 and 3 prints the shortest digits that read back exactly.",
		func(s *settings) *string { return &s.client.floatDigits }, oneOf("1", "2", "3"),
		func(digits string) string { return cmp.Or(digits, "1") }),
	field("idle_in_transaction_session_timeout", "Ends a PostgreSQL connection that is idle this long in a transaction, and bounds how long any transaction may keep others from a table; 0 leaves the server's limits.",
		func(s *settings) *time.Duration { return &s.client.idleTransaction }, parseDuration, formatDuration),
	field("idle_session_timeout", "Ends a PostgreSQL connection that is idle this long outside a transaction; 0 leaves the server's limit.",
		func(s *settings) *time.Duration { return &s.client.idleSession }, parseDuration, formatDuration),
	fixed("in_hot_standby", "The server is not a replica.", "off"),
	fixed("integer_datetimes", "Binary times are integers.", "on"),
	fixed("lc_collate", "Text sorts by its bytes.", "C"),
	field("lock_timeout", "Cancels a statement that waits longer for a table's lock; 0 never does.",
		func(s *settings) *time.Duration { return &s.client.lockTimeout }, parseDuration, formatDuration),
	fixed("max_identifier_length", "The bytes of a name that the parser keeps.", "63"),
	fixed("max_index_keys", "As in PostgreSQL, for drivers that ask. There are no indexes.", "32"),
	fixed("password_encryption", "How passwords are kept, for clients that make the verifier themselves.", "scram-sha-256"),
	fixed("role", "A session keeps the role that logged in.", "none"),
	fixed("server_version_num", "server_version as a number.", "180000"),
	fixed("transaction_isolation", "Each statement sees what was committed before it.", "read committed", "read uncommitted"),
	{
		name: readOnlySetting, description: "Refuses writes in this transaction.",
		show: func(s *settings) string { return s.client.showReadOnly() },
		set: func(s *settings, text string) error {
			on, err := parseBool(text)
			if err == nil {
				s.client.readOnly = formatBool(on)
			}
			return err
		},
	},
}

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
	s.assignments = append(s.assignments, planner.Set{Name: name, Value: value, Local: local})
	return trial.show(name)
}

// Zone returns the session's time zone.
func (s *Session) Zone() *time.Location {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings.zone
}
