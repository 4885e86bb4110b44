// Package httpd is the HTTP port of a coordinator or a worker: health, metrics and
// pprof, with room for a site, behind one set of guards and limits.
package httpd

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// The limits on a client.
const (
	MaxConnections = 512
	MaxHeaderBytes = 32 << 10
	MaxBodyBytes   = 1 << 20
	// HeaderTimeout bounds the TLS handshake and the headers, and ReadTimeout the whole request.
	HeaderTimeout = 10 * time.Second
	ReadTimeout   = 30 * time.Second
	// WriteTimeout bounds a response, unless its handler extends the deadline.
	WriteTimeout = 30 * time.Second
	IdleTimeout  = time.Minute

	closeGrace = 200 * time.Millisecond
)

// Config says what a port serves, and to whom. Its zero value is valid.
type Config struct {
	// TLS, if set, secures the port.
	TLS *tls.Config
	// Login wraps every route but the two probes. It refuses a request, or passes it on
	// with a context from WithUser. If it is nil, everyone is DefaultUser.
	Login func(next http.Handler) http.Handler
	// Hosts are the names by which clients may call the server, besides localhost and
	// any IP address.
	Hosts []string

	// Ready returns why the process should be sent no work, or nil.
	Ready func() error
	// Metrics are served at /metrics.
	Metrics *Metrics
	// Site serves every other path.
	Site http.Handler

	Log *slog.Logger
}

// A Server is a port that is being served.
type Server struct {
	server *http.Server
	done   chan struct{}
}

// Serve takes over listener, and returns at once. The server must be closed.
func Serve(listener net.Listener, config Config) *Server {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	listener = netutil.LimitListener(listener, MaxConnections)
	if config.TLS != nil {
		secure := config.TLS.Clone()
		secure.NextProtos = []string{"http/1.1"}
		listener = tls.NewListener(listener, secure)
	}
	s := &Server{done: make(chan struct{}), server: &http.Server{
		Handler:           handler(config),
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: HeaderTimeout, ReadTimeout: ReadTimeout, WriteTimeout: WriteTimeout, IdleTimeout: IdleTimeout,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.done)
		if err := s.server.Serve(listener); err != http.ErrServerClosed {
			config.Log.Error("the HTTP port stopped serving", "cause", err)
		}
	}()
	return s
}

// Close gives the requests in progress a moment, and then drops them.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // it reports only on the listener, which is closed already
	}
	<-s.done
}

func handler(config Config) http.Handler {
	private := http.NewServeMux()
	private.Handle("/debug/pprof/", adminsOnly(profiles()))
	if config.Metrics != nil {
		private.Handle("GET /metrics", config.Metrics.handler)
	}
	if config.Site != nil {
		private.Handle("/", config.Site)
	}
	if config.Login == nil {
		config.Login = asDefaultUser
	}

	// A probe comes with no password, by whatever name its orchestrator uses.
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", probe(nil))
	routes.Handle("GET /readyz", probe(config.Ready))
	routes.Handle("/", guard(config.Hosts, config.Log, config.Login(private)))
	return withSafeHeaders(http.MaxBytesHandler(routes, MaxBodyBytes))
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check != nil {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	}
}
