package flightsql

import (
	"context"
	"math"
	"net"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	arrowmemory "github.com/apache/arrow/go/v15/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Client is a session on a coordinator in another process.
type Client struct {
	address string
	conn    *grpc.ClientConn
	sql     *arrowsql.Client
	login   Login
	token   bearer
}

// Dial returns a client of the coordinator at a HOST:PORT. It connects at first use.
func Dial(address string) (*Client, error) { return Login{}.Dial(address) }

// Dial is the function Dial, with TLS and credentials.
func (l Login) Dial(address string) (*Client, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a HOST:PORT", address)
	}
	// The connection is ours, because Arrow's client may not be closed during a call.
	cookies := flight.NewClientCookieMiddleware()
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithChainUnaryInterceptor(cookies.Unary),
		grpc.WithChainStreamInterceptor(cookies.Stream),
		grpc.WithTransportCredentials(l.transport()),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithIdleTimeout(0), // the session would end with the connection
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 30 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "could not connect to %s: %w", address, err)
	}
	client := &arrowsql.Client{Client: flight.NewClientFromConn(conn, nil), Alloc: arrowmemory.DefaultAllocator}
	return &Client{address: address, conn: conn, sql: client, login: l}, nil
}

// Close ends the session, and fails a statement in progress.
func (c *Client) Close() error { return c.conn.Close() }

// Execute does what coordinator.Session.Execute does, except that a statement with a
// result has no tag.
func (c *Client) Execute(ctx context.Context, sql string, to coordinator.Receiver) (tag string, err error) {
	if !utf8.ValidString(sql) {
		return "", sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	if parent := telemetry.Parent(ctx); parent != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, telemetry.ParentHeader, parent)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = c.loggedIn(ctx, func(ctx context.Context) (err error) {
		tag, err = c.execute(ctx, sql, to)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return "", sqlerr.From(context.Cause(ctx))
	}
	return tag, decodeError(err, c.address)
}

func (c *Client) execute(ctx context.Context, sql string, to coordinator.Receiver) (tag string, err error) {
	reader, err := c.sql.DoGet(ctx, &flight.Ticket{Ticket: []byte(directTicket + sql)})
	if err != nil {
		return "", err
	}
	defer reader.Release()
	if tag, noResult := reader.Schema().Metadata().GetValue(tagKey); noResult {
		reader.Next() // reaches the call's end
		return tag, reader.Err()
	}
	columns, zone, err := decodeSchema(reader.Schema())
	if err != nil {
		return "", err
	}
	if err := to.Begin(columns, zone); err != nil {
		return "", err
	}
	return "", receiveRows(reader, columns, to)
}

func receiveRows(reader *flight.Reader, columns []types.Field, to coordinator.Receiver) error {
	batch := &vector.Batch{}
	for _, column := range columns {
		batch.Columns = append(batch.Columns, vector.New(column.Type))
	}
	defer batch.Release()
	for reader.Next() {
		decodeRecord(batch, reader.Record())
		if err := to.Write(batch); err != nil {
			return err
		}
	}
	return reader.Err()
}

// Progress returns how far the session's latest query has come, or 0 if that is unknown.
func (c *Client) Progress(ctx context.Context) float64 {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.sql.Client.DoAction(c.token.attach(ctx), &flight.Action{Type: progressAction})
	if err != nil {
		return 0
	}
	result, _ := stream.Recv()
	progress, _ := strconv.ParseFloat(string(result.GetBody()), 64)
	return progress
}
