package scql

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/worker/scql/link"
)

const (
	// MaxRequestBytes bounds a request.
	MaxRequestBytes = 32 << 20
	// MaxResponseBytes is the longest reply that a client should accept.
	MaxResponseBytes = 1 << 30
	// greetingTimeout bounds the wait for a handshake, and for the headers of a request.
	greetingTimeout = 30 * time.Second
	idleTimeout     = 5 * time.Minute
	// closeGrace is how long the last replies and reports get.
	closeGrace = time.Second
	// tlsHandshake is the first byte that a TLS client sends.
	tlsHandshake = 0x16
)

func afterGrace(giveUp func()) (stop func() bool) { return time.AfterFunc(closeGrace, giveUp).Stop }

// Serve takes gRPC, HTTP and the links of other parties on one listener. The function that it
// returns closes the engine and the listener, and waits for them.
func (e *Engine) Serve(listener net.Listener) (stop func()) {
	calls, links := newDoor(listener), newDoor(listener)
	server := &http.Server{
		Handler: e.handler(), ReadHeaderTimeout: greetingTimeout, IdleTimeout: idleTimeout, Protocols: new(http.Protocols),
		ErrorLog: slog.NewLogLogger(e.config.Log.Handler(), slog.LevelDebug),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)

	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(calls) }) // a door fails only by closing
	if e.hub != nil {
		serving.Go(func() { _ = e.hub.Serve(links) })
	}
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
				continue
			}
			serving.Go(func() { e.route(conn, calls, links) })
		}
	})
	return func() {
		_ = listener.Close()
		e.Close()
		ctx, cancel := context.WithCancel(context.Background())
		defer afterGrace(cancel)()
		_, _, _, _ = server.Shutdown(ctx), server.Close(), calls.Close(), links.Close()
		cancel()
		serving.Wait()
	}
}

// route passes a connection to the server for its kind. Nothing that arrives with a party's
// key can reach the engine's own calls.
func (e *Engine) route(raw net.Conn, calls, links *door) {
	ctx, cancel := context.WithTimeout(e.alive, greetingTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	peeked := &peekedConn{Conn: raw, reader: bufio.NewReaderSize(raw, 1)}
	first, err := peeked.reader.Peek(1)
	if err != nil {
		return
	}
	conn, to := net.Conn(peeked), calls
	if first[0] == tlsHandshake {
		secured := tls.Server(peeked, &tls.Config{GetConfigForClient: e.chooseTLS})
		if err := secured.HandshakeContext(ctx); err != nil {
			e.config.Log.Debug("refused a connection to the engine", "from", raw.RemoteAddr(), "error", err)
			return
		}
		if conn = secured; secured.ConnectionState().ServerName == link.ServerName {
			to = links
		}
	} else if e.config.TLS != nil {
		return
	}
	if keep() {
		to.admit(conn)
	}
}

func (e *Engine) chooseTLS(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	switch isLink := hello.ServerName == link.ServerName; {
	case isLink && e.hub != nil:
		return e.hub.TLS(), nil
	case isLink || e.config.TLS == nil:
		return nil, errors.New("this worker has no key for that kind of connection")
	}
	config := e.config.TLS
	if config.GetConfigForClient != nil {
		if chosen, err := config.GetConfigForClient(hello); err != nil {
			return nil, err
		} else if chosen != nil {
			config = chosen
		}
	}
	config = config.Clone()
	config.NextProtos = []string{"h2", "http/1.1"}
	return config, nil
}

func (e *Engine) handler() http.Handler {
	calls := grpc.NewServer(grpc.MaxRecvMsgSize(MaxRequestBytes))
	pb.RegisterSCQLEngineServiceServer(calls, e)
	mux := http.NewServeMux()
	mux.Handle("POST /SCQLEngineService/RunExecutionPlan", overJSON(e.RunExecutionPlan))
	mux.Handle("POST /SCQLEngineService/QueryJobStatus", overJSON(e.QueryJobStatus))
	mux.Handle("POST /SCQLEngineService/StopJob", overJSON(e.StopJob))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Origin") != "":
			http.Error(w, "a web page may not call the engine", http.StatusForbidden)
		case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			calls.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// UnmarshalJSON reads a message as protobuf JSON, skipping the fields that it does not know.
func UnmarshalJSON(text []byte, message proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, message)
}

// overJSON serves one call with its request and reply as protobuf JSON.
func overJSON[Request, Reply proto.Message](call func(context.Context, Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		request = request.ProtoReflect().Type().New().Interface().(Request)
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
		if err == nil {
			err = UnmarshalJSON(body, request)
		}
		if err != nil {
			http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := call(metadata.NewIncomingContext(r.Context(), metadata.MD{CredentialHeader: r.Header.Values(CredentialHeader)}), request)
		if err == nil {
			body, err = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(reply)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // a caller that has gone needs no answer
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// A door is a listener whose connections another has accepted.
type door struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newDoor(listener net.Listener) *door {
	return &door{address: listener.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (d *door) admit(conn net.Conn) {
	select {
	case d.conns <- conn:
	case <-d.closed:
		_ = conn.Close()
	}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.conns:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Addr() net.Addr { return d.address }

func (d *door) Close() error {
	d.once.Do(func() { close(d.closed) })
	return nil
}
