package coordinator

import (
	"cmp"
	"time"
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
