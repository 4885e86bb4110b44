package remote

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/sqlerr"
)

// maxPageBytes admits a page that holds the largest value.
const maxPageBytes = 1<<31 - 1

// Execute implements cluster.Executor. It fails at once if the coordinator is down.
func (c *Coordinator) Execute(ctx context.Context, statement cluster.Statement, receive func(cluster.Page) error) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request := &pb.ExecuteRequest{Sql: []byte(statement.SQL), User: []byte(statement.User), Settings: statement.Settings}
	for _, parameter := range statement.Parameters {
		request.Parameters = append(request.Parameters, []byte(parameter))
	}
	stream, err := c.client.Execute(ctx, request, grpc.WaitForReady(false), grpc.MaxCallRecvMsgSize(maxPageBytes))
	for err == nil {
		var reply *pb.ExecuteResponse
		switch reply, err = stream.Recv(); {
		case err != nil:
		case reply.Failure != nil:
			return "", codec.DecodeFailure(reply.Failure)
		case reply.Page == nil:
			return reply.Tag, nil
		case receive != nil:
			page, err := codec.DecodePage(reply.Page)
			if err != nil {
				return "", sqlerr.New(sqlerr.ProtocolViolation, "a bad page from the coordinator: %w", err)
			}
			if err := receive(page); err != nil {
				return "", err
			}
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if status.Code(err) == codes.ResourceExhausted {
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement is too large for the coordinator: %s", status.Convert(err).Message())
	}
	return "", sqlerr.New(sqlerr.ConnectionFailure, "lost the coordinator during a statement: %s", status.Convert(err).Message())
}

func (s coordinatorService) Execute(m *pb.ExecuteRequest, stream grpc.ServerStreamingServer[pb.ExecuteResponse]) error {
	executor, ok := s.coordinator.(cluster.Executor)
	if !ok {
		return status.Error(codes.Unimplemented, "this coordinator runs no SQL for its workers")
	}
	statement := cluster.Statement{SQL: string(m.Sql), User: string(m.User), Settings: m.Settings}
	for _, parameter := range m.Parameters {
		statement.Parameters = append(statement.Parameters, string(parameter))
	}
	tag, err := executor.Execute(stream.Context(), statement, func(page cluster.Page) error {
		return stream.Send(&pb.ExecuteResponse{Page: codec.EncodePage(page)})
	})
	if err != nil {
		return stream.Send(&pb.ExecuteResponse{Failure: codec.EncodeFailure(sqlerr.From(err))})
	}
	return stream.Send(&pb.ExecuteResponse{Tag: tag})
}
