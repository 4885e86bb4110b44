// Package pgwire serves a coordinator over PostgreSQL's frontend/backend protocol,
// version 3. It is not a supported API; the protocol is.
//
// A connection has two goroutines. One reads messages ahead, so that a client that
// vanishes is noticed while its query runs; the other handles them in order. Every
// way of running a statement (a simple query, an extended one, a cursor) makes a
// portal, and fetches from it.
package pgwire

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
)

// The limits on one connection.
const (
	// MaxMessageBytes bounds a message, and also all those that are read ahead.
	MaxMessageBytes = 32 << 20
	// MaxStatements and MaxStatementBytes bound the prepared statements and their texts.
	MaxStatements     = 8192
	MaxStatementBytes = 64 << 20
	// MaxPortals bounds the open portals and cursors.
	MaxPortals = 256

	maxLoginMessageBytes = 16 << 10
)

// The defaults of Config.
const (
	DefaultMaxConnections = 1024
	DefaultLoginTimeout   = 30 * time.Second
	DefaultStallTimeout   = 5 * time.Minute
	DefaultIdleTimeout    = 8 * time.Hour
)

// farewell is how long a client may take to accept the error that ends its connection.
const farewell = time.Second

// Config sets up a Server. The zero value is usable.
type Config struct {
	// TLS, if set, is required of every session.
	TLS *tls.Config

	// MaxConnections bounds the sessions. As many again may be logging in or cancelling.
	MaxConnections int
	// LoginTimeout bounds the time from connecting to being logged in.
	LoginTimeout time.Duration
	// StallTimeout bounds the time to send one message, or to accept one write.
	StallTimeout time.Duration
	// IdleTimeout bounds the time between messages.
	IdleTimeout time.Duration

	// Log may be nil.
	Log *slog.Logger
}

// A Server is safe for concurrent use.
type Server struct {
	coordinator *coordinator.Coordinator
	config      Config
	alive       context.Context
	shutDown    context.CancelCauseFunc
	serving     sync.WaitGroup

	mu       sync.Mutex
	sockets  int
	sessions map[uint32]*connection // by the process id that the client was told
}

// New returns a server, which must be closed.
func New(c *coordinator.Coordinator, config Config) *Server {
	config.MaxConnections = cmp.Or(config.MaxConnections, DefaultMaxConnections)
	config.LoginTimeout = cmp.Or(config.LoginTimeout, DefaultLoginTimeout)
	config.StallTimeout = cmp.Or(config.StallTimeout, DefaultStallTimeout)
	config.IdleTimeout = cmp.Or(config.IdleTimeout, DefaultIdleTimeout)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{coordinator: c, config: config, sessions: make(map[uint32]*connection)}
	s.alive, s.shutDown = context.WithCancelCause(context.Background())
	return s
}

// Serve takes over listener, and accepts clients until Close.
func (s *Server) Serve(listener net.Listener) error {
	defer context.AfterFunc(s.alive, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.alive.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a lack of descriptors, which passes
			s.config.Log.Warn("could not accept a PostgreSQL client", "cause", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// Close tells every client that the server is stopping, and waits for their queries to end.
func (s *Server) Close() {
	s.mu.Lock()
	s.shutDown(sqlerr.New(sqlerr.AdminShutdown, "terminating connection because the coordinator is shutting down"))
	s.mu.Unlock()
	s.serving.Wait()
}

func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil || s.sockets >= 2*s.config.MaxConnections {
		_ = socket.Close()
		return
	}
	s.sockets++
	s.serving.Go(func() {
		s.serve(socket)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sockets--
	})
}

func (s *Server) register(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) >= s.config.MaxConnections {
		return sqlerr.New(sqlerr.TooManyConnections, "too many clients: the limit is %d", s.config.MaxConnections)
	}
	c.key.ProcessID = uint32(c.session.ID())
	s.sessions[c.key.ProcessID] = c
	return nil
}

func (s *Server) unregister(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, c.key.ProcessID)
}

// cancel stops what a session is doing now, if the request has its secret.
func (s *Server) cancel(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	c := s.sessions[request.ProcessID]
	s.mu.Unlock()
	if c == nil || subtle.ConstantTimeCompare(c.key.SecretKey, request.SecretKey) != 1 {
		s.config.Log.Warn("refused a cancel request with a wrong key", "session", request.ProcessID)
	} else if interrupt := c.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}
