package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

// acceptPause is the wait after a failed accept, as when descriptors run out.
const acceptPause = 50 * time.Millisecond

// A Service is a set of methods, by name.
type Service map[string]Method

// A Method answers one kind of call. Make it with Handle or HandleOptional.
type Method func(ctx context.Context, in *decoder) (Message, error)

// An argument is a pointer to something that can be read from the wire.
type argument[T any] interface {
	*T
	thrift.TStruct
}

// Handle makes a method of a function, which may keep its argument. It returns a nil
// Message for a void method. An error reaches the caller as an application exception.
func Handle[T any, P argument[T]](handler func(context.Context, P) (Message, error)) Method {
	return HandleOptional(func(ctx context.Context, arg P) (Message, error) {
		if arg == nil {
			return nil, malformed(errors.New("the argument is missing"))
		}
		return handler(ctx, arg)
	})
}

// HandleOptional is Handle for a method whose argument is nil when absent.
func HandleOptional[T any, P argument[T]](handler func(context.Context, P) (Message, error)) Method {
	return func(ctx context.Context, in *decoder) (Message, error) {
		arg := P(new(T))
		found, err := in.readField(ctx, in.argumentField(), typeOf(arg), func() error { return arg.Read(ctx, in) })
		if err != nil {
			return nil, malformed(err)
		}
		if !found {
			arg = nil
		}
		return handler(ctx, arg)
	}
}

// HandleBare is Handle for a method that has no argument, or ignores it.
func HandleBare(handler func(context.Context) (Message, error)) Method {
	return HandleOptional(func(ctx context.Context, _ *String) (Message, error) { return handler(ctx) })
}

func malformed(err error) thrift.TApplicationException {
	return thrift.NewTApplicationException(thrift.PROTOCOL_ERROR, "malformed call: "+err.Error())
}

// A Lent result is told when its bytes are no longer needed.
type Lent interface {
	Message
	Return()
}

// A Server answers calls on one listener, in order on each connection.
type Server struct {
	service  Service
	dialect  dialect
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

// Serve starts a server, which takes over the listener. config may be nil.
func Serve(listener net.Listener, service Service, config *tls.Config) *Server {
	return serve(listener, service, config, dialect{})
}

func serve(listener net.Listener, service Service, config *tls.Config, d dialect) *Server {
	s := &Server{service: service, dialect: d, listener: listener, conns: map[net.Conn]struct{}{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.accept(config) })
	return s
}

// Connections returns the number of open connections.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// Close closes the listener and every connection, and waits for running handlers.
func (s *Server) Close() {
	s.stop()
	_ = s.listener.Close() // closing twice is the only failure
	s.mu.Lock()
	for socket := range s.conns {
		_ = socket.Close()
	}
	s.mu.Unlock()
	s.running.Wait()
}

func (s *Server) accept(config *tls.Config) {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		s.mu.Lock()
		s.conns[socket] = struct{}{}
		s.mu.Unlock()
		s.running.Go(func() {
			if config == nil {
				s.serve(newConn(socket, s.dialect))
			} else {
				s.serve(newConn(tls.Server(socket, config), s.dialect))
			}
			_ = socket.Close()
			s.mu.Lock()
			delete(s.conns, socket)
			s.mu.Unlock()
		})
	}
}

// serve answers calls until the connection fails or loses its framing.
func (s *Server) serve(c *conn) {
	for s.ctx.Err() == nil {
		if _, err := c.reader.Peek(1); err != nil || c.SetDeadline(time.Now().Add(Timeout)) != nil {
			return
		}
		_, err := c.receive()
		if errors.Is(err, errFrameSize) || errors.Is(err, errShape) {
			_ = s.reply(c, "", 0, nil, malformed(err)) // the connection ends either way
		}
		if err != nil || s.answer(c) != nil || c.SetDeadline(time.Time{}) != nil {
			return
		}
	}
}

func (s *Server) answer(c *conn) error {
	name, kind, sequence, err := c.in.ReadMessageBegin(s.ctx)
	var result Message
	switch method := s.service[name]; {
	case err != nil:
		err = malformed(err)
	case kind != thrift.CALL:
		err = thrift.NewTApplicationException(thrift.INVALID_MESSAGE_TYPE_EXCEPTION, "the message is not a call")
	case method == nil:
		err = thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, fmt.Sprintf("unknown method %.100q", name))
	default:
		result, err = s.invoke(name, method, &c.in)
	}
	c.in.load(nil)
	if lent, ok := result.(Lent); ok {
		defer lent.Return()
	}
	return s.reply(c, name, sequence, result, err)
}

func (s *Server) invoke(name string, method Method, in *decoder) (result Message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a call panicked", "method", name, "panic", cause, "stack", string(debug.Stack()))
			result, err = nil, fmt.Errorf("internal error in %s: %v", name, cause)
		}
	}()
	return method(s.ctx, in)
}

func (s *Server) reply(c *conn, name string, sequence int32, result Message, failure error) (err error) {
	var frame net.Buffers
	if failure == nil {
		frame, failure = c.out.encode(s.ctx, name, thrift.REPLY, sequence, resultField, result)
	}
	if failure != nil {
		exception, ok := errors.AsType[thrift.TApplicationException](failure)
		if !ok {
			exception = thrift.NewTApplicationException(thrift.INTERNAL_ERROR, failure.Error())
		}
		if frame, err = c.out.encode(s.ctx, name, thrift.EXCEPTION, sequence, 0, exception); err != nil {
			return err
		}
	}
	// The handler may have used up the time that the call began with.
	return errors.Join(c.SetWriteDeadline(time.Now().Add(Timeout)), c.send(frame))
}
