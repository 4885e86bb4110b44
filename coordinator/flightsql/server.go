// Package flightsql serves a coordinator over Arrow Flight SQL, and has the client
// that the command line uses. It is not a supported API; the protocol is.
package flightsql

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"google.golang.org/grpc"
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
)

// NewServer returns a gRPC server that speaks Flight SQL.
func NewServer(c *coordinator.Coordinator, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.StatsHandler(connections{c}),
		grpc.MaxRecvMsgSize(MaxRequestBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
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
	statements := &commands{}
	statements.Alloc = memory.DefaultAllocator
	_ = statements.RegisterSqlInfo(arrowsql.SqlInfoFlightSqlServerName, "Quern") // a string is always accepted
	flight.RegisterFlightServiceServer(server, service{arrowsql.NewFlightServer(statements)})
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
	info := &flight.FlightInfo{FlightDescriptor: descriptor, TotalRecords: -1, TotalBytes: -1, Ordered: true}
	if !statement.ReturnsRows {
		tag, err := statement.Run(ctx, nil)
		if err != nil {
			return nil, encodeError(err)
		}
		metadata := arrow.NewMetadata([]string{tagKey}, []string{tag})
		info.Schema = flight.SerializeSchema(arrow.NewSchema(nil, &metadata), memory.DefaultAllocator)
		return info, nil
	}
	handle, err := sessionOf(ctx).openCursor(statement)
	if err != nil {
		return nil, encodeError(err)
	}
	ticket, err := arrowsql.CreateStatementQueryTicket([]byte(handle))
	info.Schema = flight.SerializeSchema(schemaOf(statement), memory.DefaultAllocator)
	info.Endpoint = []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: ticket}}}
	return info, encodeError(err)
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
	tag, err := statement.Run(ctx, func(context.Context, *vector.Batch) error { return nil })
	if err != nil {
		return 0, encodeError(err)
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

// streamResult sends from a goroutine of its own: nothing but the handler's return
// interrupts a send to a client that has stopped reading.
func streamResult(ctx context.Context, statement *coordinator.Statement, stream flight.DataStreamWriter) error {
	schema := schemaOf(statement)
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(schema))
	records, sent := make(chan arrow.Record), make(chan error, 1)
	defer close(records)
	go func() {
		for record := range records {
			sent <- writer.Write(record)
		}
	}()
	_, err := statement.Run(ctx, func(ctx context.Context, b *vector.Batch) error {
		return encodeBatch(schema, b, func(record arrow.Record) error {
			records <- record
			select {
			case err := <-sent:
				if err != nil {
					return sqlerr.New(sqlerr.ConnectionFailure, "could not send the result: %w", err)
				}
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	if err != nil {
		return err
	}
	return writer.Close() // sends the schema, if no record has
}
