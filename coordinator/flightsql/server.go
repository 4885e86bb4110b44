// Package flightsql serves a coordinator over Arrow Flight SQL, and has the client
// that the command line uses. It is not a supported API; the protocol is.
package flightsql

import (
	"bytes"
	"context"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

const (
	// MaxRequestBytes bounds one message from a client.
	MaxRequestBytes = 32 << 20

	// A client that answers no ping is dropped, with its session and its queries.
	pingInterval, pingTimeout = 30 * time.Second, 90 * time.Second

	// progressAction answers with how far the session's latest query has come, as a
	// decimal number from 0 to 1.
	progressAction = "quern.progress"
	// directTicket starts a ticket whose rest is a statement, which saves a round trip.
	directTicket = "quern.statement:"

	// windowBytes is what either side may have in flight. A fixed window needs no pings to measure it.
	windowBytes = 4 << 20
	// writeBytes gathers the 16 KiB frames of a record into few system calls.
	writeBytes = 256 << 10
)

// NewServer returns a gRPC server that speaks Flight SQL.
func NewServer(c *coordinator.Coordinator, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.StatsHandler(connections{c}),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.WriteBufferSize(writeBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		grpc.NumStreamWorkers(uint32(2 * runtime.GOMAXPROCS(0))), // they keep their grown stacks
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
			defer survive(&err)
			return handle(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer survive(&err)
			return handle(server, stream)
		}),
		grpc.ChainUnaryInterceptor(admitUnary),
		grpc.ChainStreamInterceptor(admitStream),
	}, options...)...)
	flight.RegisterFlightServiceServer(server, service{arrowsql.NewFlightServer(newCommands())})
	return server
}

// survive fails one call on a panic. Arrow's server trusts a request to have all its parts.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = encodeError(sqlerr.New(sqlerr.ProtocolViolation, "could not handle the request: %v", cause))
	}
}

// commands are the calls that Arrow's Flight SQL server decodes for us.
type commands struct{ arrowsql.BaseServer }

// GetFlightInfoStatement prepares a query, which runs when its ticket is presented.
// Any other statement runs at once, and has no endpoint.
func (*commands) GetFlightInfoStatement(ctx context.Context, command arrowsql.StatementQuery, descriptor *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	statement, err := prepare(ctx, command.GetQuery())
	if err != nil {
		return nil, encodeError(err)
	}
	info, err := sessionOf(ctx).offer(ctx, descriptor, statement)
	return info, encodeError(err)
}

// offer makes an endpoint of each statement that has a result, and runs the others.
func (s *session) offer(ctx context.Context, descriptor *flight.FlightDescriptor, statements ...*coordinator.Statement) (*flight.FlightInfo, error) {
	info := &flight.FlightInfo{FlightDescriptor: descriptor, TotalRecords: -1, TotalBytes: -1, Ordered: true}
	schema := schemaOf(statements[0])
	for _, statement := range statements[1:] {
		if !schema.Equal(schemaOf(statement)) {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "the rows of parameters give results of different types").WithHint("Cast the parameters.")
		}
	}
	for _, statement := range statements {
		if !statement.ReturnsRows {
			tag, err := statement.Run(ctx, nil)
			if err != nil {
				return nil, err
			}
			schema = tagSchema(tag)
			continue
		}
		handle, err := s.openCursor(statement)
		if err != nil {
			return nil, err
		}
		ticket, _ := arrowsql.CreateStatementQueryTicket([]byte(handle)) // it takes any bytes
		info.Endpoint = append(info.Endpoint, &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: ticket}})
	}
	info.Schema = flight.SerializeSchema(schema, memory.DefaultAllocator)
	return info, nil
}

// tagSchema stands for the result of a statement that has none.
func tagSchema(tag string) *arrow.Schema {
	return arrow.NewSchema(nil, new(arrow.NewMetadata([]string{tagKey}, []string{tag})))
}

// GetSchemaStatement describes a statement's result without running it.
func (*commands) GetSchemaStatement(ctx context.Context, command arrowsql.StatementQuery, _ *flight.FlightDescriptor) (*flight.SchemaResult, error) {
	statement, err := prepare(ctx, command.GetQuery())
	if err != nil {
		return nil, encodeError(err)
	}
	return &flight.SchemaResult{Schema: flight.SerializeSchema(schemaOf(statement), memory.DefaultAllocator)}, nil
}

// DoPutCommandStatementUpdate runs a statement, and returns the count in its tag or -1.
func (*commands) DoPutCommandStatementUpdate(ctx context.Context, command arrowsql.StatementUpdate) (int64, error) {
	statement, err := prepare(ctx, command.GetQuery())
	if err != nil {
		return 0, encodeError(err)
	}
	rows, err := update(ctx, statement)
	return rows, encodeError(err)
}

func update(ctx context.Context, statement *coordinator.Statement) (int64, error) {
	tag, err := statement.Run(ctx, func(context.Context, *vector.Batch) error { return nil })
	if err != nil {
		return 0, err
	}
	if rows, err := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64); err == nil {
		return rows, nil
	}
	return -1, nil
}

// CancelFlightInfo ends a query, whether or not its reading has begun.
func (*commands) CancelFlightInfo(ctx context.Context, request *flight.CancelFlightInfoRequest) (flight.CancelFlightInfoResult, error) {
	outcome := flight.CancelStatusNotCancellable
	for _, endpoint := range request.GetInfo().GetEndpoint() {
		if handle, ok := statementHandle(endpoint.GetTicket()); ok && sessionOf(ctx).closeCursor(handle) {
			outcome = flight.CancelStatusCancelled
		}
	}
	return flight.CancelFlightInfoResult{Status: outcome}, nil
}

func prepare(ctx context.Context, sql string) (*coordinator.Statement, error) {
	s := sessionOf(ctx)
	if err := s.checkCookie(ctx); err != nil {
		return nil, err
	}
	return s.Prepare(ctx, sql)
}

func schemaOf(statement *coordinator.Statement) *arrow.Schema {
	return encodeSchema(statement.Columns, statement.Zone().String())
}

func statementHandle(ticket *flight.Ticket) (handle string, ok bool) {
	if ticket == nil {
		return "", false
	}
	decoded, err := arrowsql.GetStatementQueryTicket(ticket)
	if err != nil {
		return "", false
	}
	return string(decoded.GetStatementHandle()), true
}

// service takes over the calls for which Arrow's server gives too little control.
type service struct{ flight.FlightServer }

// DoAction adds progressAction to Flight SQL's actions.
func (s service) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	if action.GetType() != progressAction {
		return s.FlightServer.DoAction(action, stream)
	}
	progress := sessionOf(stream.Context()).Progress(stream.Context())
	return stream.Send(&flight.Result{Body: strconv.AppendFloat(nil, progress, 'f', 4, 64)})
}

// DoGet runs a prepared query no faster than the client reads it.
func (s service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	if sql, direct := bytes.CutPrefix(ticket.GetTicket(), []byte(directTicket)); direct {
		statement, err := prepare(stream.Context(), string(sql))
		if err == nil {
			err = streamResult(stream.Context(), statement, stream)
		}
		return encodeError(err)
	}
	handle, ok := statementHandle(ticket)
	if !ok {
		return s.FlightServer.DoGet(ticket, stream)
	}
	session := sessionOf(stream.Context())
	cursor, err := session.claimCursor(handle)
	if err != nil {
		return encodeError(err)
	}
	defer session.closeCursor(handle)
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(cursor.wanted, cancel)()
	return encodeError(streamResult(ctx, cursor.statement, stream))
}
