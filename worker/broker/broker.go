// Package broker serves the file layer as Doris's TPaloBrokerService. It is not a
// supported API; docs/protocols.md describes the calls.
package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/sync/semaphore"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// DefaultExpiry is how long a client may be idle before its descriptors are dropped.
const DefaultExpiry = 5 * time.Minute

// Config sets up a Server.
type Config struct {
	// Files returns what a caller who sent these properties may reach.
	Files func(properties map[string]string) files.System
	// TLS may be nil.
	TLS *tls.Config
	// Expiry is 0 for DefaultExpiry.
	Expiry time.Duration
	// Now is nil for time.Now.
	Now func() time.Time
}

// A Server answers the calls on one listener.
type Server struct {
	files func(map[string]string) files.System
	rpc   *rpc.Server
	open  *descriptors
	// replies bounds the bytes that are read and not yet sent.
	replies *semaphore.Weighted
	moves   moves

	stop     context.CancelFunc
	sweeping sync.WaitGroup
}

// Serve starts a server, which takes over the listener and must be closed.
func Serve(listener net.Listener, config Config) *Server {
	expiry := cmp.Or(config.Expiry, DefaultExpiry)
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Server{
		files: config.Files, open: newDescriptors(expiry, config.Now), moves: newMoves(config.Now),
		replies: semaphore.NewWeighted(MaxRead),
	}
	s.rpc = rpc.ServeUnframed(listener, rpc.Service{
		"listPath":       answer(s.listPath, func(r *idl.TBrokerListResponse) **status { return &r.OpStatus }),
		"checkPathExist": answer(s.checkPathExist, func(r *idl.TBrokerCheckPathExistResponse) **status { return &r.OpStatus }),
		"fileSize":       answer(s.fileSize, func(r *idl.TBrokerFileSizeResponse) **status { return &r.OpStatus }),
		"openReader":     answer(s.openReader, func(r *idl.TBrokerOpenReaderResponse) **status { return &r.OpStatus }),
		"pread":          answer(s.pread, func(r *readReply) **status { return &r.OpStatus }),
		"openWriter":     answer(s.openWriter, func(r *idl.TBrokerOpenWriterResponse) **status { return &r.OpStatus }),
		"deletePath":     acknowledge(s.deletePath),
		"renamePath":     acknowledge(s.renamePath),
		"seek":           acknowledge(s.seek),
		"closeReader":    acknowledge(s.closeReader),
		"pwrite":         acknowledge(s.pwrite),
		"closeWriter":    acknowledge(s.closeWriter),
		"ping":           acknowledge(s.ping),
	}, config.TLS)

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.sweeping.Go(func() {
		const sweepsPerExpiry = 5
		for sleep.For(ctx, expiry/sweepsPerExpiry) {
			s.Sweep()
		}
	})
	return s
}

// Sweep drops the descriptors that have expired. The server calls it regularly.
func (s *Server) Sweep() { s.open.expire(false) }

// Close ends every call, and discards the files that are being written.
func (s *Server) Close() {
	s.stop()
	s.sweeping.Wait()
	s.rpc.Close()
	s.open.expire(true)
}

func (s *Server) ping(_ context.Context, request *idl.TBrokerPingBrokerRequest) error {
	s.open.refresh(request.ClientId)
	return nil
}

type status = idl.TBrokerOperationStatus

// A message is a pointer to a struct of the protocol.
type message[T any] interface {
	*T
	thrift.TStruct
}

// answer makes a method of a function that fills in a reply, but for its status.
func answer[Q, R any, PQ message[Q], PR message[R]](handler func(context.Context, PQ, PR) error, statusIn func(PR) **status) rpc.Method {
	return rpc.Handle(func(ctx context.Context, request PQ) (rpc.Message, error) {
		reply := PR(new(R))
		*statusIn(reply) = statusOf(handler(ctx, request, reply))
		return reply, nil
	})
}

// acknowledge makes a method whose reply is only a status.
func acknowledge[Q any, PQ message[Q]](handler func(context.Context, PQ) error) rpc.Method {
	return rpc.Handle(func(ctx context.Context, request PQ) (rpc.Message, error) {
		return statusOf(handler(ctx, request)), nil
	})
}

// A refusal is an error that has a status code of its own.
type refusal struct {
	code idl.TBrokerOperationStatusCode
	error
}

func (r refusal) Unwrap() error { return r.error }

func refuse(code idl.TBrokerOperationStatusCode, format string, args ...any) error {
	return refusal{code, sqlerr.New(sqlerr.InvalidParameterValue, format, args...)}
}

const (
	endOfFile   = idl.TBrokerOperationStatusCode_END_OF_FILE
	badOffset   = idl.TBrokerOperationStatusCode_INVALID_INPUT_OFFSET
	badPath     = idl.TBrokerOperationStatusCode_INVALID_INPUT_FILE_PATH
	badArgument = idl.TBrokerOperationStatusCode_INVALID_ARGUMENT
	// failed is also the code for a missing file, as it is in Doris.
	failed = idl.TBrokerOperationStatusCode_TARGET_STORAGE_SERVICE_ERROR
)

var codes = map[sqlerr.Code]idl.TBrokerOperationStatusCode{
	sqlerr.InsufficientPrivilege: idl.TBrokerOperationStatusCode_NOT_AUTHORIZED,
	sqlerr.InvalidParameterValue: badArgument,
	sqlerr.FeatureNotSupported:   idl.TBrokerOperationStatusCode_OPERATION_NOT_SUPPORTED,
}

func statusOf(err error) *status {
	if err == nil {
		return &status{StatusCode: idl.TBrokerOperationStatusCode_OK}
	}
	cause := sqlerr.From(err)
	code := cmp.Or(codes[cause.Code], failed)
	if r, ok := errors.AsType[refusal](err); ok {
		code = r.code
	}
	return &status{StatusCode: code, Message: &cause.Message, SqlState: new(string(cause.Code))}
}
