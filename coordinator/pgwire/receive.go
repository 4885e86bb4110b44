package pgwire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/querndb/quern/internal/sqlerr"
)

// readAhead is how many messages may wait their turn. Past that, a client's leaving
// is noticed only when its query next has something to send.
const readAhead = 1024

// An inbox holds the messages that have been read, and not yet handled.
type inbox struct {
	frames chan frame
	room   *semaphore.Weighted // bytes
}

// A frame is a message that is not yet decoded.
type frame struct {
	kind byte
	body []byte
}

// receive fills the inbox, and ends the connection if it cannot.
func (c *connection) receive() {
	for {
		f, err := c.readFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = sqlerr.New(sqlerr.ProtocolViolation, "a message was not complete after %v", c.server.config.StallTimeout)
		} else if _, ours := errors.AsType[*sqlerr.Error](err); err != nil && !ours {
			err = errGone
		}
		if err != nil {
			c.end(err)
			return
		}
		select {
		case c.inbox.frames <- f:
		case <-c.alive.Done():
			return
		}
	}
}

func (c *connection) readFrame() (f frame, err error) {
	if f.kind, err = c.in.ReadByte(); err != nil {
		return f, err
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(c.server.config.StallTimeout))
	header, err := c.in.Peek(4)
	if err != nil {
		return f, err
	}
	size := int64(binary.BigEndian.Uint32(header)) - 4
	if size < 0 {
		return f, sqlerr.New(sqlerr.ProtocolViolation, "invalid message length %d", size+4)
	} else if size > MaxMessageBytes {
		return f, sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is over the limit of %d", size, MaxMessageBytes)
	}
	_, _ = c.in.Discard(4) // they were peeked
	if err := c.inbox.room.Acquire(c.alive, size); err != nil {
		return f, err
	}
	// The wait for room was not the client's doing. The buffer grows only as bytes arrive.
	_ = c.socket.SetReadDeadline(time.Now().Add(c.server.config.StallTimeout))
	body := bytes.NewBuffer(make([]byte, 0, min(size, flushBytes)+bytes.MinRead))
	if _, err := io.CopyN(body, c.in, size); err != nil {
		return f, err
	}
	f.body = body.Bytes()
	return f, c.socket.SetReadDeadline(time.Time{})
}

// decode returns a message that refers to f's body.
func (f frame) decode() (message pgproto3.FrontendMessage, err error) {
	switch f.kind {
	case 'Q':
		message = new(pgproto3.Query)
	case 'P':
		message = new(pgproto3.Parse)
	case 'B':
		message = new(pgproto3.Bind)
	case 'D':
		message = new(pgproto3.Describe)
	case 'E':
		message = new(pgproto3.Execute)
	case 'C':
		message = new(pgproto3.Close)
	case 'H':
		message = new(pgproto3.Flush)
	case 'S':
		message = new(pgproto3.Sync)
	case 'X':
		message = new(pgproto3.Terminate)
	case 'F':
		return new(pgproto3.FunctionCall), nil
	case 'd', 'c', 'f': // outside a COPY, all are dropped alike
		return new(pgproto3.CopyData), nil
	default:
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid message type %q", f.kind)
	}
	defer func() {
		if recover() != nil || err != nil { // the decoders trust some lengths
			message, err = nil, sqlerr.New(sqlerr.ProtocolViolation, "malformed message of type %q", f.kind)
		}
	}()
	return message, message.Decode(f.body)
}
