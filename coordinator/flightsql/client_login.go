package flightsql

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Login is how a Client reaches a coordinator. The zero value has no TLS and no password.
type Login struct {
	TLS *tls.Config
	// User is "" for access.Admin.
	User, Password string
}

func (l Login) transport() credentials.TransportCredentials {
	if l.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(l.TLS)
}

// A bearer holds a client's token, or nil until it has logged in.
type bearer struct{ atomic.Pointer[string] }

// attach returns the context of a call that shows the token.
func (b *bearer) attach(ctx context.Context) context.Context {
	if token := b.Load(); token != nil {
		return metadata.AppendToOutgoingContext(ctx, authorizationHeader, *token)
	}
	return ctx
}

// LogIn shows the client's credentials, if it has any, now rather than at first use.
func (c *Client) LogIn(ctx context.Context) error {
	err := c.loggedIn(ctx, func(context.Context) error { return nil })
	if err != nil && ctx.Err() != nil {
		return sqlerr.From(context.Cause(ctx))
	}
	return decodeError(err, c.address)
}

// loggedIn makes a call, after logging in if there is no token or the coordinator has
// forgotten it. A call that was refused for that reason has done nothing.
func (c *Client) loggedIn(ctx context.Context, call func(context.Context) error) error {
	if c.login.User == "" && c.login.Password == "" {
		return call(ctx)
	}
	if strings.Contains(c.login.User, ":") {
		return sqlerr.Unsupported("a colon in a user's name over Flight SQL")
	}
	if c.token.Load() != nil {
		if err := call(c.token.attach(ctx)); status.Code(err) != codes.Unauthenticated {
			return err
		}
	}
	admitted, err := c.sql.Client.AuthenticateBasicToken(ctx, cmp.Or(c.login.User, access.Admin), c.login.Password)
	if err != nil {
		return err
	}
	sent, _ := metadata.FromOutgoingContext(admitted)
	tokens := sent.Get(authorizationHeader)
	if len(tokens) == 0 {
		return errors.New("the coordinator gave no token")
	}
	c.token.Store(&tokens[0])
	return call(admitted)
}
