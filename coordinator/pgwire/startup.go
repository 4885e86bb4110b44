package pgwire

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
)

// errGone ends a connection to which nothing more is to be said.
var errGone = sqlerr.New(sqlerr.ConnectionFailure, "the client has gone")

// byteReader keeps a pgproto3.Backend from reading past the message that it returns.
type byteReader struct{ *bufio.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

// logIn takes a connection from its first byte to its first ReadyForQuery.
func (c *connection) logIn() error {
	startup, backend, err := c.negotiate()
	if err != nil {
		return err
	}
	parameters := startup.Parameters
	user, err := c.authenticate(backend, parameters["user"])
	if err != nil {
		return err
	}
	c.session = c.server.coordinator.NewSessionAs(user)
	c.send(&pgproto3.AuthenticationOk{})
	if database := cmp.Or(parameters["database"], bind.DatabaseName); database != bind.DatabaseName {
		return sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", database).WithHint("The database is %s.", bind.DatabaseName)
	}
	if err := configure(c.session, parameters); err != nil {
		return err
	}
	if err := c.server.register(c); err != nil {
		return err
	}
	c.send(&pgproto3.ParameterStatus{Name: "session_authorization", Value: user.Name})
	c.send(&pgproto3.ParameterStatus{Name: "is_superuser", Value: map[bool]string{false: "off", true: "on"}[c.session.IsSuperuser()]})
	c.send(&c.key)
	return nil
}

// negotiate answers what may come before the startup message.
func (c *connection) negotiate() (*pgproto3.StartupMessage, *pgproto3.Backend, error) {
	wantTLS := c.server.config.TLS != nil // and it has not begun
	for range 3 {                         // GSSAPI and TLS may each be asked for once
		opening, asked := c.readOpening()
		backend := pgproto3.NewBackend(io.MultiReader(bytes.NewReader(opening), byteReader{c.in}), c.socket)
		backend.SetMaxBodyLen(maxLoginMessageBytes)
		message, err := backend.ReceiveStartupMessage()
		if errors.Is(err, io.EOF) {
			return nil, nil, errGone // a probe of the port
		} else if err != nil {
			return nil, nil, sqlerr.New(sqlerr.ProtocolViolation, "could not read the startup message: %w", err)
		}
		switch message := message.(type) {
		case *pgproto3.CancelRequest:
			c.server.cancel(message)
			return nil, nil, errGone
		case *pgproto3.StartupMessage:
			if wantTLS {
				return nil, nil, sqlerr.New(sqlerr.InvalidAuthorization, "this server requires TLS").WithHint("Connect with sslmode=verify-full.")
			}
			c.agreeOnVersion(message, asked)
			return message, backend, nil
		}
		if _, offered := message.(*pgproto3.SSLRequest); offered && wantTLS {
			wantTLS, err = false, c.startTLS()
		} else {
			_, err = c.socket.Write([]byte{'N'})
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, sqlerr.New(sqlerr.ProtocolViolation, "too many requests before the startup message")
}

// readOpening reads the length and the code that open a message before the login. If the code
// asked for is a version 3 of the protocol, opening has the nearest that we speak instead.
func (c *connection) readOpening() (opening []byte, asked uint32) {
	peeked, err := c.in.Peek(8)
	if err != nil {
		return nil, 0 // the next read fails too
	}
	opening, asked = slices.Clone(peeked), network.Uint32(peeked[4:])
	_, _ = c.in.Discard(len(opening)) // they were peeked
	switch {
	case asked>>16 != pgproto3.ProtocolVersion30>>16:
	case asked < pgproto3.ProtocolVersion32:
		network.PutUint32(opening[4:], pgproto3.ProtocolVersion30)
	default:
		network.PutUint32(opening[4:], pgproto3.ProtocolVersion32)
	}
	return opening, asked
}

func (c *connection) startTLS() error {
	if c.in.Buffered() > 0 {
		return sqlerr.New(sqlerr.ProtocolViolation, "received unencrypted data after the request for TLS")
	}
	if _, err := c.socket.Write([]byte{'S'}); err != nil {
		return err
	}
	secure := tls.Server(c.socket, c.server.config.TLS)
	c.socket = secure
	c.in.Reset(secure)
	if err := secure.HandshakeContext(c.alive); err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "the TLS handshake failed: %w", err)
	}
	return nil
}

// agreeOnVersion makes the cancel key, which is all that differs between 3.0 and 3.2,
// and declines any other version that was asked for, and every extension of the protocol.
func (c *connection) agreeOnVersion(startup *pgproto3.StartupMessage, asked uint32) {
	if c.key.SecretKey = make([]byte, 32); startup.ProtocolVersion == pgproto3.ProtocolVersion30 {
		c.key.SecretKey = c.key.SecretKey[:4]
	}
	_, _ = rand.Read(c.key.SecretKey) // it never fails
	var unknown []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(startup.Parameters, name)
		}
	}
	if unknown != nil || asked != startup.ProtocolVersion {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: startup.ProtocolVersion, UnrecognizedOptions: unknown})
	}
}

// configure applies the settings of a startup message.
func configure(session *coordinator.Session, parameters map[string]string) error {
	for words := splitOptions(parameters["options"]); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			word, words = word+words[1], words[1:]
		}
		name, value, ok := strings.Cut(word[min(2, len(word)):], "=")
		if !ok || word[:2] != "-c" && word[:2] != "--" {
			return sqlerr.Unsupported("the startup option %q", word).WithHint("Options have the form -c name=value.")
		}
		if err := session.Configure(strings.ReplaceAll(name, "-", "_"), value); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch name {
		case "user", "database", "options":
		case "replication":
			return sqlerr.Unsupported("replication")
		default:
			if err := session.Configure(name, parameters[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitOptions splits at the spaces that no backslash escapes.
func splitOptions(text string) []string {
	const space = "\x00" // which a startup message cannot hold
	words := strings.Fields(strings.NewReplacer(`\\`, `\`, `\ `, space).Replace(text))
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, space, " ")
	}
	return words
}

// reportedSettings are those of which a client is told every change.
var reportedSettings = []string{
	"application_name", "client_encoding", "DateStyle", "default_transaction_read_only", "in_hot_standby", "integer_datetimes",
	"IntervalStyle", "search_path", "server_encoding", "server_version", "standard_conforming_strings", "TimeZone",
}

func (c *connection) reportSettings() {
	for _, name := range reportedSettings {
		value := c.session.Setting(name)
		if last, told := c.reported[name]; !told || last != value {
			c.reported[name] = value
			c.send(&pgproto3.ParameterStatus{Name: name, Value: value})
		}
	}
}

// idleLimit returns how long to wait for the next message, and the error after that.
func (c *connection) idleLimit() (time.Duration, sqlerr.Code) {
	limit := c.server.config.IdleTimeout
	limit = min(limit, cmp.Or(c.session.IdleLimit(), limit))
	if c.session.InTransaction() {
		return limit, sqlerr.IdleInTransactionTimeout
	}
	return limit, sqlerr.IdleSessionTimeout
}
