package flightsql

import (
	"context"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v15/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
)

const authorizationHeader = "authorization"

// A connection has a session for each user who calls on it. Every call shows its own
// credentials, since a proxy may carry the calls of many users on one connection.
type connection struct {
	coordinator *coordinator.Coordinator
	peer        string

	mu       sync.Mutex
	sessions map[access.User]*session // nil once closed
}

type connectionKey struct{}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

// admit returns the context of a call with its user's session in it.
func admit(ctx context.Context) (context.Context, error) {
	c := connectionOf(ctx)
	credentials := strings.Join(metadata.ValueFromIncomingContext(ctx, authorizationHeader), ",")
	user, err := c.coordinator.Gate().Header(access.Login{Door: "flight", Peer: c.peer}, credentials)
	if err != nil {
		return nil, encodeError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions == nil {
		return nil, encodeError(sqlerr.New(sqlerr.ConnectionDoesNotExist, "the connection has ended"))
	}
	if c.sessions[user] == nil {
		c.sessions[user] = newSession(c.coordinator.NewSessionAs(user))
	}
	return context.WithValue(ctx, sessionKey{}, c.sessions[user]), nil
}

func (c *connection) close() {
	c.mu.Lock()
	sessions := c.sessions
	c.sessions = nil
	c.mu.Unlock()
	for _, s := range sessions {
		s.close()
	}
}

func admitUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, err := admit(ctx)
	if err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func admitStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx, err := admit(stream.Context())
	if err != nil {
		return err
	}
	return handle(server, admittedStream{stream, ctx})
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }

// Handshake trades the call's credentials for a bearer token.
func (service) Handshake(stream flight.FlightService_HandshakeServer) error {
	ctx := stream.Context()
	token := connectionOf(ctx).coordinator.Gate().Token(sessionOf(ctx).User())
	return stream.SendHeader(metadata.Pairs(authorizationHeader, "Bearer "+token))
}
