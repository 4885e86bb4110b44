// Package ozone serves a node's containers by the protocol of Apache Ozone's datanode, and
// copies tables' containers between nodes by the same calls. It is not a supported API.
package ozone

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/storage/container"
)

const (
	// maxMessageBytes leaves room for the largest chunk and its checksums.
	maxMessageBytes = container.MaxChunkBytes + 1<<20
	maxStreams      = 256
	windowBytes     = 4 << 20
	bufferBytes     = 256 << 10
	// proofKey is the metadata by which a node shows that it is of the cluster.
	proofKey = "quern-cluster"
)

// Config sets up both ends of the protocol.
type Config struct {
	// Store returns the node's containers. It is called for each request, so that they
	// need not be opened before.
	Store func() (*container.Store, error)
	// Secret returns what the nodes of the cluster know and clients do not, or "" while
	// the node has joined none. Only with it can a table's container be uploaded.
	Secret func() string
	// TLS is the nodes' mutual TLS, or nil for none.
	TLS *tls.Config
}

func (c *Config) transport() credentials.TransportCredentials {
	if c.TLS == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(c.TLS)
}

// proof is derived from the secret, which may have other uses. It is "" if there is none.
func (c *Config) proof() string {
	if c.Secret == nil || c.Secret() == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(c.Secret()))
	mac.Write([]byte(proofKey))
	return hex.EncodeToString(mac.Sum(nil))
}

func (c *Config) isFromNode(ctx context.Context) bool {
	want, got := c.proof(), metadata.ValueFromIncomingContext(ctx, proofKey)
	return want != "" && len(got) == 1 && hmac.Equal([]byte(got[0]), []byte(want))
}

// A Server answers both of the protocol's services on one listener.
type Server struct {
	server *grpc.Server
	done   chan struct{}
}

// Serve starts a server, which takes over the listener.
func Serve(listener net.Listener, config Config) *Server {
	s := &Server{done: make(chan struct{}), server: grpc.NewServer(
		grpc.Creds(config.transport()), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 15 * time.Minute, Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.StreamInterceptor(surviving),
	)}
	pb.RegisterXceiverClientProtocolServiceServer(s.server, &commands{config: config})
	pb.RegisterIntraDatanodeProtocolServiceServer(s.server, &copies{config: config})
	go func() {
		defer close(s.done)
		_ = s.server.Serve(listener) // it ends with the listener
	}()
	return s
}

// Close closes the listener and every connection, and waits for running handlers.
func (s *Server) Close() {
	s.server.Stop()
	<-s.done
}

// surviving makes a panic fail its call only.
func surviving(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = status.Errorf(codes.Internal, "panic: %v", cause)
		}
	}()
	return handler(service, stream)
}

type commands struct {
	pb.UnimplementedXceiverClientProtocolServiceServer
	config Config
}

func (c *commands) Send(stream pb.XceiverClientProtocolService_SendServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		call := &call{stream: stream, request: request, id: request.GetContainerID()}
		var reply *response
		if call.store, err = c.config.Store(); err == nil {
			reply, err = call.run()
		}
		if err != nil {
			reply = &response{Result: resultOf(err).Enum(), Message: new(err.Error())}
		}
		if err := call.send(reply); err != nil {
			return err
		}
	}
}
