package ozone

import (
	"cmp"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
)

type copies struct {
	pb.UnimplementedIntraDatanodeProtocolServiceServer
	config Config
}

func (c *copies) Download(request *pb.CopyContainerRequestProto, stream pb.IntraDatanodeProtocolService_DownloadServer) error {
	if request.GetReadOffset() != 0 {
		return status.Error(codes.InvalidArgument, "a download cannot be resumed: readOffset must be 0")
	}
	store, err := c.config.Store()
	if err != nil {
		return toStatus(err)
	}
	out := &splitter{send: func(offset uint64, data []byte, isLast bool) error {
		return stream.Send(&pb.CopyContainerResponseProto{
			ContainerID: request.ContainerID, ReadOffset: &offset, Len: new(uint64(len(data))), Eof: &isLast, Data: data,
		})
	}}
	packer, err := compress(request.GetCompression(), out)
	if err == nil {
		err = cmp.Or(store.Export(request.GetContainerID(), packer), packer.Close())
	}
	if err == nil {
		err = out.finish()
	}
	return toStatus(err)
}

func (c *copies) Upload(stream pb.IntraDatanodeProtocolService_UploadServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "an upload has no message")
	} else if err != nil {
		return err
	}
	id, compression := first.GetContainerID(), first.GetCompression()
	if container.IsTable(id) && !c.config.isFromNode(stream.Context()) {
		return status.Errorf(codes.PermissionDenied, "container %d: %v, and only a node of the cluster may upload it", id, container.ErrReserved)
	}
	store, err := c.config.Store()
	if err != nil {
		return toStatus(err)
	}
	in := &joiner{id: id, receive: func() (piece, error) {
		message := first
		if first = nil; message == nil {
			var err error
			if message, err = stream.Recv(); err != nil {
				return piece{}, err
			}
		}
		return piece{message.GetContainerID(), message.GetOffset(), message.Data}, nil
	}}
	unpacker, err := decompress(compression, in)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "container %d: the archive cannot be read: %v", id, err)
	}
	defer unpacker.Close() //nolint:errcheck // Import has met any error
	if err := store.Import(id, unpacker); err != nil {
		return toStatus(err)
	}
	return stream.SendAndClose(&pb.SendContainerResponse{})
}

// statuses are the gRPC codes of the failures that have a Result.
var statuses = map[pb.Result]codes.Code{
	pb.Result_CONTAINER_NOT_FOUND:      codes.NotFound,
	pb.Result_CONTAINER_ALREADY_EXISTS: codes.AlreadyExists,
	pb.Result_CONTAINER_MISSING:        codes.DataLoss,
	pb.Result_CONTAINER_CHECKSUM_ERROR: codes.DataLoss,
	pb.Result_UNCLOSED_CONTAINER_IO:    codes.FailedPrecondition,
	pb.Result_DISK_OUT_OF_SPACE:        codes.ResourceExhausted,
	pb.Result_UNSUPPORTED_REQUEST:      codes.Unimplemented,
	pb.Result_CHECKSUM_MISMATCH:        codes.InvalidArgument,
	pb.Result_MALFORMED_REQUEST:        codes.InvalidArgument,
	pb.Result_INVALID_ARGUMENT:         codes.InvalidArgument,
}

func statusOf(result pb.Result, message string) error {
	return status.Error(cmp.Or(statuses[result], codes.Internal), message)
}

// toStatus passes nil through.
func toStatus(err error) error {
	if err == nil {
		return nil
	}
	return statusOf(resultOf(err), err.Error())
}

// fromStatus gives the failure of a call to a node its SQLSTATE.
func fromStatus(address string, err error) error {
	code := sqlerr.IOError
	switch status.Code(err) {
	case codes.Unavailable, codes.Canceled, codes.DeadlineExceeded:
		code = sqlerr.ConnectionFailure
	case codes.NotFound:
		code = sqlerr.UndefinedFile
	case codes.DataLoss:
		code = sqlerr.DataCorrupted
	case codes.ResourceExhausted:
		code = sqlerr.DiskFull
	case codes.PermissionDenied:
		code = sqlerr.InsufficientPrivilege
	}
	return sqlerr.New(code, "the node at %s: %s", address, status.Convert(err).Message())
}
