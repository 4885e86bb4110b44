package ozone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
)

const (
	maxEchoSleep = 30 * time.Second
	// maxListed bounds the entries of one reply.
	maxListed = 10_000
)

type (
	request  = pb.ContainerCommandRequestProto
	response = pb.ContainerCommandResponseProto
)

// A call is one command.
type call struct {
	stream  pb.XceiverClientProtocolService_SendServer
	store   *container.Store
	request *request
	// id is the command's container.
	id int64
}

func (c *call) send(reply *response) error {
	reply.CmdType, reply.TraceID = c.request.CmdType, c.request.TraceID
	if reply.Result == nil {
		reply.Result = pb.Result_SUCCESS.Enum()
	}
	return c.stream.Send(reply)
}

// run returns the command's last reply.
func (c *call) run() (*response, error) {
	switch r := c.request; r.GetCmdType() {
	case pb.Type_CreateContainer:
		return withBody(c, r.CreateContainer, c.createContainer)
	case pb.Type_ReadContainer:
		return withBody(c, r.ReadContainer, c.readContainer)
	case pb.Type_UpdateContainer:
		return withBody(c, r.UpdateContainer, c.updateContainer)
	case pb.Type_DeleteContainer:
		return withBody(c, r.DeleteContainer, c.deleteContainer)
	case pb.Type_ListContainer:
		return withBody(c, r.ListContainer, c.listContainer)
	case pb.Type_CloseContainer:
		return withBody(c, r.CloseContainer, c.closeContainer)
	case pb.Type_GetContainerChecksumInfo:
		return withBody(c, r.GetContainerChecksumInfo, c.checksumInfo)
	case pb.Type_PutBlock:
		return withBody(c, r.PutBlock, c.putBlock)
	case pb.Type_GetBlock:
		return withBody(c, r.GetBlock, c.getBlock)
	case pb.Type_DeleteBlock:
		return withBody(c, r.DeleteBlock, c.deleteBlock)
	case pb.Type_ListBlock:
		return withBody(c, r.ListBlock, c.listBlock)
	case pb.Type_FinalizeBlock:
		return withBody(c, r.FinalizeBlock, c.finalizeBlock)
	case pb.Type_GetCommittedBlockLength:
		return withBody(c, r.GetCommittedBlockLength, c.committedLength)
	case pb.Type_ReadBlock:
		return withBody(c, r.ReadBlock, c.readBlock)
	case pb.Type_WriteChunk:
		return withBody(c, r.WriteChunk, c.writeChunk)
	case pb.Type_StreamInit:
		return withBody(c, r.WriteChunk, c.streamInit)
	case pb.Type_ReadChunk:
		return withBody(c, r.ReadChunk, c.readChunk)
	case pb.Type_DeleteChunk:
		return withBody(c, r.DeleteChunk, c.deleteChunk)
	case pb.Type_ListChunk:
		return withBody(c, r.ListChunk, c.listChunk)
	case pb.Type_PutSmallFile:
		return withBody(c, r.PutSmallFile, c.putSmallFile)
	case pb.Type_GetSmallFile:
		return withBody(c, r.GetSmallFile, c.getSmallFile)
	case pb.Type_Echo:
		return c.echo(r.Echo)
	}
	return nil, sqlerr.Unsupported("the command %v", c.request.GetCmdType())
}

func withBody[T any](c *call, body *T, handler func(*T) (*response, error)) (*response, error) {
	if body == nil {
		return nil, fmt.Errorf("%w: the command %v lacks its body", container.ErrMalformed, c.request.GetCmdType())
	}
	return handler(body)
}

func (c *call) echo(body *pb.EchoRequestProto) (*response, error) {
	size, pause := body.GetPayloadSizeResp(), time.Duration(body.GetSleepTimeMs())*time.Millisecond
	if size < 0 || size > container.MaxChunkBytes || pause > maxEchoSleep {
		return nil, invalid("an echo may have from 0 to %d bytes, and wait up to %v", container.MaxChunkBytes, maxEchoSleep)
	}
	if !c.store.Has(c.id) {
		return nil, fmt.Errorf("container %d: %w", c.id, container.ErrNotFound)
	}
	if !sleep.For(c.stream.Context(), pause) {
		return nil, context.Cause(c.stream.Context())
	}
	payload := make([]byte, size)
	_, err := rand.Read(payload)
	return &response{Echo: &pb.EchoResponseProto{Payload: payload}}, err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", container.ErrBadArgument, fmt.Sprintf(format, args...))
}

var errOtherContainer = errors.New("the block is not in the command's container")

var results = []struct {
	reason error
	result pb.Result
}{
	{errOtherContainer, pb.Result_CONTAINER_ID_MISMATCH},
	{container.ErrNotFound, pb.Result_CONTAINER_NOT_FOUND},
	{container.ErrExists, pb.Result_CONTAINER_ALREADY_EXISTS},
	{container.ErrLost, pb.Result_CONTAINER_MISSING},
	{container.ErrDamaged, pb.Result_CONTAINER_CHECKSUM_ERROR},
	{container.ErrUnhealthy, pb.Result_CONTAINER_UNHEALTHY},
	{container.ErrState, pb.Result_INVALID_CONTAINER_STATE},
	{container.ErrClosed, pb.Result_CLOSED_CONTAINER_IO},
	{container.ErrReserved, pb.Result_CLOSED_CONTAINER_IO},
	{container.ErrNotOpen, pb.Result_UNSUPPORTED_REQUEST},
	{container.ErrNotClosed, pb.Result_UNCLOSED_CONTAINER_IO},
	{container.ErrStillOpen, pb.Result_DELETE_ON_OPEN_CONTAINER},
	{container.ErrNotEmpty, pb.Result_DELETE_ON_NON_EMPTY_CONTAINER},
	{container.ErrNoBlock, pb.Result_NO_SUCH_BLOCK},
	{container.ErrFinalized, pb.Result_BLOCK_ALREADY_FINALIZED},
	{container.ErrNoChunk, pb.Result_UNABLE_TO_FIND_CHUNK},
	{container.ErrGap, pb.Result_CHUNK_FILE_INCONSISTENCY},
	{container.ErrWriteSize, pb.Result_INVALID_WRITE_SIZE},
	{container.ErrChecksum, pb.Result_CHECKSUM_MISMATCH},
	{container.ErrSequence, pb.Result_UNKNOWN_BCSID},
	{container.ErrStaleBlock, pb.Result_BCSID_MISMATCH},
	{container.ErrMalformed, pb.Result_MALFORMED_REQUEST},
	{container.ErrBadArgument, pb.Result_INVALID_ARGUMENT},
}

func resultOf(err error) pb.Result {
	for _, r := range results {
		if errors.Is(err, r.reason) {
			return r.result
		}
	}
	switch sqlerr.CodeOf(err) {
	case sqlerr.DiskFull:
		return pb.Result_DISK_OUT_OF_SPACE
	case sqlerr.FeatureNotSupported:
		return pb.Result_UNSUPPORTED_REQUEST
	}
	return pb.Result_IO_EXCEPTION
}
