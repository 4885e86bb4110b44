// Package link carries the messages between the parties of a job: one gRPC stream for
// each pair, over TLS in which both ends prove their Ed25519 keys. It is not a
// supported API.
package link

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	jobHeader = "job-bin"
	// windowBytes is how much may be on its way over one link.
	windowBytes = 8 << 20
	bufferBytes = 256 << 10
	// maxEarlyStreams bounds the streams of one connection. A party opens one.
	maxEarlyStreams = 4
)

// A Hub is one party's end of all its links. It is safe for concurrent use.
type Hub struct {
	pb.UnimplementedPartyLinkServer
	certificate tls.Certificate
	trusted     []ed25519.PublicKey
	server      *grpc.Server

	mu       sync.Mutex
	meetings map[meetingID]*meeting
}

// A meeting joins a stream to the job that expects it, whichever comes first.
type meeting struct {
	streams chan *stream
	waiting int
}

type meetingID struct{ job, key string }

// A stream is either end of a call of Connect.
type stream struct {
	frames interface {
		Send(*pb.Frame) error
		Recv() (*pb.Frame, error)
	}
	// hangUp ends the call, and so any Send or Recv.
	hangUp func()
}

// NewHub returns a hub that lets in the holders of the trusted keys. It must be closed.
func NewHub(key ed25519.PrivateKey, trusted []ed25519.PublicKey) (*Hub, error) {
	certificate, err := certify(key)
	if err != nil {
		return nil, err
	}
	h := &Hub{certificate: certificate, trusted: trusted, meetings: map[meetingID]*meeting{}}
	h.server = grpc.NewServer(grpc.Creds(handshaken{credentials.NewTLS(nil)}), grpc.MaxConcurrentStreams(maxEarlyStreams),
		grpc.InitialWindowSize(windowBytes), grpc.InitialConnWindowSize(windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes))
	pb.RegisterPartyLinkServer(h.server, h)
	return h, nil
}

// TLS returns the configuration for a connection that asks for ServerName.
func (h *Hub) TLS() *tls.Config {
	return pinned(h.certificate, func(key ed25519.PublicKey) error {
		if !slices.ContainsFunc(h.trusted, func(k ed25519.PublicKey) bool { return k.Equal(key) }) {
			return errors.New("the key is not that of a trusted party")
		}
		return nil
	})
}

// Serve takes connections that have shaken hands under TLS, until Close.
func (h *Hub) Serve(listener net.Listener) error { return h.server.Serve(listener) }

// Close breaks the links that others opened.
func (h *Hub) Close() { h.server.Stop() }

// handshaken is the security of a connection whose handshake is already over.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, ok := conn.(*tls.Conn)
	if !ok {
		return nil, nil, errors.New("a link needs TLS")
	}
	return conn, credentials.TLSInfo{State: secured.ConnectionState()}, nil
}

// Connect hands the stream to the job that expects its caller's key.
func (h *Hub) Connect(call pb.PartyLink_ConnectServer) error {
	ctx, hangUp := context.WithCancel(call.Context())
	defer hangUp()
	caller, _ := peer.FromContext(ctx)
	job := metadata.ValueFromIncomingContext(ctx, jobHeader)
	if len(job) != 1 {
		return status.Error(codes.InvalidArgument, "a link names one job")
	}
	streams, leave := h.meet(job[0], provenKey(caller.AuthInfo.(credentials.TLSInfo).State))
	defer leave()
	select {
	case streams <- &stream{frames: call, hangUp: hangUp}:
		<-ctx.Done()
	case <-ctx.Done():
	}
	return nil
}

func (h *Hub) meet(job string, key ed25519.PublicKey) (streams chan *stream, leave func()) {
	id := meetingID{job, string(key)}
	h.mu.Lock()
	defer h.mu.Unlock()
	m := h.meetings[id]
	if m == nil {
		m = &meeting{streams: make(chan *stream)}
		h.meetings[id] = m
	}
	m.waiting++
	return m.streams, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if m.waiting--; m.waiting == 0 {
			delete(h.meetings, id)
		}
	}
}

// accept waits for a party to call.
func (h *Hub) accept(ctx context.Context, job string, from Party) (*stream, error) {
	streams, leave := h.meet(job, from.Key)
	defer leave()
	select {
	case s := <-streams:
		return s, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// dial calls a party, again and again until ctx ends. The stream outlives ctx.
func (h *Hub) dial(ctx context.Context, job string, to Party) (*stream, error) {
	life, end := context.WithCancelCause(context.Background())
	secure := pinned(h.certificate, func(key ed25519.PublicKey) error {
		if to.Key.Equal(key) {
			return nil
		}
		end(sqlerr.New(sqlerr.InsufficientPrivilege, "the engine at %s does not hold the key of party %q", to.Host, to.Code))
		return context.Cause(life)
	})
	conn, err := grpc.NewClient("passthrough:///"+to.Host, grpc.WithAuthority(ServerName), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(secure)),
		grpc.WithInitialWindowSize(windowBytes), grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second},
			MinConnectTimeout: time.Minute,
		}))
	if err != nil {
		end(nil)
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "cannot call party %q: %w", to.Code, err)
	}
	hangUp := func() {
		end(nil)
		_ = conn.Close() // it fails only if it is closed already
	}
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	call, err := pb.NewPartyLinkClient(conn).Connect(metadata.AppendToOutgoingContext(life, jobHeader, job), grpc.WaitForReady(true))
	if err != nil {
		defer hangUp()
		if life.Err() != nil && ctx.Err() == nil {
			return nil, context.Cause(life)
		}
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "cannot reach party %q at %s: %s", to.Code, to.Host, status.Convert(err).Message())
	}
	return &stream{frames: call, hangUp: hangUp}, nil
}
