package pgwire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
)

// flushBytes is how much output is gathered before it is sent unasked.
const flushBytes = 128 << 10

// A connection is one client. Only key, interrupt, inbox and end are for other goroutines.
type connection struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader
	out    []byte
	inbox  inbox
	idle   *time.Timer

	alive context.Context
	end   context.CancelCauseFunc
	key   pgproto3.BackendKeyData
	// interrupt cancels the handling of the latest message.
	interrupt atomic.Pointer[context.CancelFunc]

	session  *coordinator.Session
	reported map[string]string
	// failed is set from an error in a transaction until its end.
	failed bool
	// skipping is set from an error in an extended query until the next Sync.
	skipping bool
	// source is the text into which the position of an error points.
	source string

	statements     map[string]*prepared
	statementBytes int
	portals        map[string]*portal
}

func (s *Server) serve(socket net.Conn) {
	c := &connection{
		server: s, socket: socket, in: bufio.NewReader(socket), idle: time.NewTimer(0),
		inbox:    inbox{make(chan frame, readAhead), semaphore.NewWeighted(MaxMessageBytes)},
		reported: map[string]string{}, statements: map[string]*prepared{}, portals: map[string]*portal{},
	}
	c.alive, c.end = context.WithCancelCause(s.alive)
	closed := make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(func() { // frees a read or a write that is stuck when the connection ends
		<-c.alive.Done()
		select {
		case <-closed:
		case <-time.After(farewell):
			_ = socket.Close()
		}
	})
	defer helpers.Wait()
	defer close(closed)
	defer c.close()

	loginLimit := time.AfterFunc(s.config.LoginTimeout, func() {
		c.end(sqlerr.New(sqlerr.ProtocolViolation, "the login was not complete after %v", s.config.LoginTimeout))
	})
	err := c.survive(c.logIn)
	if loginLimit.Stop(); err == nil {
		helpers.Go(c.receive)
		err = c.survive(c.converse)
	}
	c.end(err)
}

func (c *connection) survive(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Log.Error("a PostgreSQL connection panicked", "cause", cause, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause)
		}
	}()
	return step()
}

// close frees all that the connection holds, and tells the client why it has ended.
func (c *connection) close() {
	c.closePortals(func(*portal) bool { return true })
	if c.session != nil {
		c.session.Close()
	}
	c.server.unregister(c)
	if cause := context.Cause(c.alive); !errors.Is(cause, errGone) {
		if c.server.alive.Err() == nil {
			c.server.config.Log.Warn("ended a PostgreSQL connection", "client", c.socket.RemoteAddr(), "code", sqlerr.CodeOf(cause), "cause", cause)
		}
		c.sendError("FATAL", cause)
		_ = c.flush()
	}
	_ = c.socket.Close()
}

// converse handles messages until the connection is to end, and returns why.
func (c *connection) converse() error {
	for c.ready(); c.alive.Err() == nil; {
		limit, code := c.idleLimit()
		f, err := c.nextFrame(c.alive, limit, code)
		if err != nil {
			return err
		}
		message, err := f.decode()
		if err != nil {
			return err
		}
		c.handle(message)
	}
	return context.Cause(c.alive)
}

// nextFrame waits for a message. After limit, it ends the connection with code.
func (c *connection) nextFrame(ctx context.Context, limit time.Duration, code sqlerr.Code) (frame, error) {
	c.idle.Reset(limit)
	defer c.idle.Stop()
	select {
	case f := <-c.inbox.frames:
		c.inbox.room.Release(int64(len(f.body)))
		return f, nil
	case <-c.idle.C:
		c.end(sqlerr.New(code, "terminating connection because it was idle for %v", limit))
		return frame{}, context.Cause(c.alive)
	case <-ctx.Done():
		return frame{}, context.Cause(ctx)
	}
}

func (c *connection) handle(message pgproto3.FrontendMessage) {
	switch message.(type) {
	case *pgproto3.Terminate:
		c.end(errGone)
		return
	case *pgproto3.Sync:
		c.skipping = false
		c.ready()
		return
	}
	if c.skipping {
		return
	}
	ctx, cancel := context.WithCancel(c.alive)
	defer cancel()
	c.interrupt.Store(&cancel)

	switch message := message.(type) {
	case *pgproto3.Query:
		c.report(c.query(ctx, message.String))
		c.ready()
	case *pgproto3.FunctionCall:
		c.report(sqlerr.Unsupported("the function call message"))
		c.ready()
	default:
		if err := c.extended(ctx, message); err != nil {
			c.report(err)
			c.skipping = true
			_ = c.flush() // a Flush that follows is skipped too
		}
	}
	if len(c.out) >= flushBytes {
		_ = c.flush()
	}
}

// report sends err, if there is one, and fails the transaction.
func (c *connection) report(err error) {
	if err != nil && c.alive.Err() == nil {
		c.failed = c.session.InTransaction()
		c.sendError("ERROR", err)
	}
}

// ready ends a simple query or a series of extended ones.
func (c *connection) ready() {
	if c.alive.Err() != nil {
		return
	}
	status := byte('T')
	if c.failed {
		status = 'E'
	} else if !c.session.InTransaction() {
		status = 'I'
		c.closePortals(func(p *portal) bool { return !p.held })
	}
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	_ = c.flush()
}

func (c *connection) send(message pgproto3.BackendMessage) {
	if out, err := message.Encode(c.out); err != nil {
		c.end(sqlerr.New(sqlerr.ProgramLimitExceeded, "could not encode a message: %w", err))
	} else {
		c.out = out
	}
}

// flush ends the connection if it fails, so its caller need only stop.
func (c *connection) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.server.config.StallTimeout))
	_, err := c.socket.Write(c.out)
	if c.out = c.out[:0]; cap(c.out) > 4*flushBytes {
		c.out = nil
	}
	if err == nil {
		return nil
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		c.server.config.Log.Warn("dropped a PostgreSQL client that stopped reading", "client", c.socket.RemoteAddr())
	}
	c.end(errGone)
	_ = c.socket.Close() // part of a message may have left
	return errGone
}

func (c *connection) sendError(severity string, err error) {
	e := sqlerr.From(err)
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Message: printable(e.Message), Hint: printable(e.Hint),
	}
	if errors.Is(err, errStalePlan) {
		response.Routine = staleRoutine
	}
	if e.Position > 0 && e.Position <= len(c.source)+1 {
		response.Position = int32(utf8.RuneCountInString(c.source[:e.Position-1]) + 1)
	}
	c.send(response)
}

// printable makes text fit for a field that a zero byte ends.
func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}
