package flightsql

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
)

const (
	// sessionCookie is Flight SQL's name for it.
	sessionCookie = "arrow_flight_session_id"

	// MaxCursors bounds the statements of one session that are prepared and not yet read to their end.
	MaxCursors = 256
	// TicketLife is how long a result may wait for its reading to begin.
	TicketLife = 5 * time.Minute
)

// A session lasts as long as its connection, so that SET sticks for every client,
// and nothing outlives a client that disappears. A client that returns our cookie is
// told when it has reconnected, rather than silently losing its settings.
type session struct {
	*coordinator.Session
	id string

	prepared preparedSet

	mu      sync.Mutex
	cursors map[string]*cursor // by handle
}

// A cursor is a statement between its GetFlightInfo and the end of its DoGet.
type cursor struct {
	statement *coordinator.Statement
	expiry    *time.Timer
	// wanted ends when the client cancels.
	wanted context.Context
	cancel context.CancelFunc
}

func newSession(s *coordinator.Session) *session {
	return &session{Session: s, id: rand.Text(), cursors: make(map[string]*cursor)}
}

type sessionKey struct{}

// connections is the gRPC stats.Handler that tells where each connection begins and ends.
type connections struct{ coordinator *coordinator.Coordinator }

func (c connections) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	opened := &connection{coordinator: c.coordinator, peer: info.RemoteAddr.String(), sessions: make(map[access.User]*session)}
	return context.WithValue(ctx, connectionKey{}, opened)
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		connectionOf(ctx).close()
	}
}

// TagRPC puts each call in its caller's trace.
func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	if parents := metadata.ValueFromIncomingContext(ctx, telemetry.ParentHeader); len(parents) == 1 {
		return telemetry.Join(ctx, parents[0])
	}
	return ctx
}

func (connections) HandleRPC(context.Context, stats.RPCStats) {}

func sessionOf(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

// checkCookie hands out the session's cookie, and refuses a call that has another.
func (s *session) checkCookie(ctx context.Context) error {
	request := http.Request{Header: http.Header{"Cookie": metadata.ValueFromIncomingContext(ctx, "cookie")}}
	cookie, err := request.Cookie(sessionCookie)
	if err == nil && cookie.Value == s.id {
		return nil
	}
	if err := grpc.SetHeader(ctx, metadata.Pairs("set-cookie", sessionCookie+"="+s.id)); err != nil {
		return err
	}
	if cookie == nil {
		return nil
	}
	return sqlerr.New(sqlerr.ConnectionDoesNotExist, "the session ended with its connection, and its settings are lost").
		WithHint("A new session has begun. Repeat any SET, then the statement.")
}

func (s *session) openCursor(statement *coordinator.Statement) (handle string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cursors) >= MaxCursors {
		return "", sqlerr.New(sqlerr.ConfigurationLimit, "the session has %d results that were not read", MaxCursors).WithHint("Read or cancel some.")
	}
	handle = rand.Text()
	c := &cursor{statement: statement, expiry: time.AfterFunc(TicketLife, func() { s.closeCursor(handle) })}
	c.wanted, c.cancel = context.WithCancel(context.Background())
	s.cursors[handle] = c
	return handle, nil
}

// claimCursor hands a cursor to its one reader, who closes it.
func (s *session) claimCursor(handle string) (*cursor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.cursors[handle]; c != nil && c.expiry.Stop() {
		return c, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "the ticket was used or cancelled, is older than %v, or is another connection's", TicketLife)
}

// closeCursor cancels a statement, and reports whether it was still open.
func (s *session) closeCursor(handle string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cursors[handle]
	if c != nil {
		c.expiry.Stop()
		c.cancel()
		delete(s.cursors, handle)
	}
	return c != nil
}

func (s *session) close() {
	s.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.cursors {
		c.expiry.Stop()
	}
	clear(s.cursors)
}
