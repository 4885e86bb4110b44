// Package rpc carries Thrift calls between processes, framed and in the binary
// protocol.
//
// It stands in for Thrift's own server, which recovers from no panic and waits for
// idle connections when stopped, and for its client, which ignores a context. It
// copies no large binary field in either direction. Every method has at most one
// argument, which travels as field -1. ServeUnframed is for services that differ.
package rpc

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/internal/memory"
)

const (
	// MaxFrame is the size of the largest message.
	MaxFrame = 512 << 20
	// Timeout bounds a dial, one attempt at a call, and the passage of one frame.
	Timeout = 20 * time.Second

	argumentField = -1
	resultField   = 0

	frameHeader = 4
	// A frame's buffer starts no larger than this, and grows as its bytes arrive, so
	// that a length alone costs little memory.
	trustedLength = 8 << 20
	// A binary field of at least this size is written from where it lies.
	spliceBytes = 4 << 10
)

var (
	errFrameSize = fmt.Errorf("a frame's length must be from 0 to %d bytes", MaxFrame)
	errTruncated = errors.New("a binary field runs past the end of its frame")

	protocolConfig = &thrift.TConfiguration{MaxMessageSize: MaxFrame}
)

// A conn reads and writes the messages of one connection.
type conn struct {
	net.Conn
	reader *bufio.Reader
	in     decoder
	out    Encoder
}

func newConn(socket net.Conn, d dialect) *conn {
	c := &conn{Conn: socket, reader: bufio.NewReaderSize(socket, 16<<10)}
	c.in.dialect = d
	c.in.buffer, c.out.buffer = thrift.NewTMemoryBuffer(), thrift.NewTMemoryBuffer()
	c.in.TBinaryProtocol = thrift.NewTBinaryProtocolConf(c.in.buffer, protocolConfig)
	c.out.TBinaryProtocol = thrift.NewTBinaryProtocolConf(c.out.buffer, protocolConfig)
	return c
}

// receive reads the next message into a buffer from memory.Alloc, and points c.in at it.
func (c *conn) receive() ([]byte, error) {
	if c.in.unframed {
		message, err := gather(c.reader)
		c.in.load(message)
		return message, err
	}
	length, err := c.readLength()
	if err != nil {
		return nil, err
	}
	return c.readFrame(length)
}

// send writes a message that c.out has encoded.
func (c *conn) send(frame net.Buffers) error {
	if c.in.unframed {
		frame[0] = frame[0][frameHeader:]
	}
	_, err := frame.WriteTo(c.Conn)
	return err
}

func (c *conn) readLength() (int, error) {
	header, err := c.reader.Peek(frameHeader)
	if err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(header)
	if length > MaxFrame {
		return 0, errFrameSize
	}
	_, err = c.reader.Discard(frameHeader)
	return int(length), err
}

// readFrame reads a frame into a buffer from memory.Alloc, and points c.in at it.
func (c *conn) readFrame(length int) ([]byte, error) {
	var frame []byte
	for have := 0; have < length; have = len(frame) {
		frame = memory.Grow(frame, min(length, max(2*have, trustedLength)))
		if _, err := io.ReadFull(c.reader, frame[have:]); err != nil {
			memory.Free(frame)
			return nil, err
		}
	}
	c.in.load(frame)
	return frame, nil
}

// A decoder is the binary protocol over one frame, of which binary fields are parts.
type decoder struct {
	*thrift.TBinaryProtocol
	dialect
	buffer *thrift.TMemoryBuffer
}

func (d *decoder) load(frame []byte) { *d.buffer.Buffer = *bytes.NewBuffer(frame) }

func (d *decoder) ReadBinary(ctx context.Context) ([]byte, error) {
	length, err := d.ReadI32(ctx)
	if err != nil {
		return nil, err
	}
	if length < 0 || int(length) > d.buffer.Len() {
		return nil, errTruncated
	}
	return d.buffer.Next(int(length))[:length:length], nil
}

// readField reads a struct of arguments or results, passing the field with the given
// id and type to read, and reports whether it was there.
func (d *decoder) readField(ctx context.Context, id int16, kind thrift.TType, read func() error) (found bool, err error) {
	for {
		_, fieldKind, fieldID, err := d.ReadFieldBegin(ctx)
		switch {
		case err != nil || fieldKind == thrift.STOP:
			return found, err
		case fieldID == id && fieldKind == kind:
			found, err = true, read()
		default:
			err = d.Skip(ctx, fieldKind)
		}
		if err != nil {
			return false, err
		}
	}
}

// An Encoder is the binary protocol that every Message is written to.
type Encoder struct {
	*thrift.TBinaryProtocol
	buffer  *thrift.TMemoryBuffer
	splices []splice
}

// A splice is bytes that belong in the frame at an offset of the Encoder's buffer.
type splice struct {
	at    int
	bytes []byte
}

// WriteBinary writes a binary field, which must not change until it is sent.
func (e *Encoder) WriteBinary(ctx context.Context, b []byte) error { return e.WriteParts(ctx, b) }

// WriteParts writes one binary field that lies in several parts.
func (e *Encoder) WriteParts(ctx context.Context, parts ...[]byte) error {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	if length > MaxFrame {
		return errFrameSize
	}
	err := e.WriteI32(ctx, int32(length))
	for _, part := range parts {
		if len(part) < spliceBytes {
			e.buffer.Write(part)
		} else {
			e.splices = append(e.splices, splice{e.buffer.Len(), part})
		}
	}
	return err
}

// encode returns a frame whose message is body: as the given field of a struct,
// unless it is an exception. The frame is valid until the next call.
func (e *Encoder) encode(ctx context.Context, method string, kind thrift.TMessageType, sequence int32, field int16, body Message) (net.Buffers, error) {
	if e.buffer.Cap() > trustedLength {
		*e.buffer.Buffer = bytes.Buffer{}
	}
	e.buffer.Reset()
	defer func() { e.splices = nil }()
	err := errors.Join(e.WriteI32(ctx, 0), e.WriteMessageBegin(ctx, method, kind, sequence))
	switch {
	case kind == thrift.EXCEPTION:
		err = errors.Join(err, body.Write(ctx, e))
	case body == nil:
		err = errors.Join(err, e.WriteFieldStop(ctx))
	default:
		err = errors.Join(err, e.WriteFieldBegin(ctx, "", typeOf(body), field), body.Write(ctx, e), e.WriteFieldStop(ctx))
	}
	if err != nil {
		return nil, err
	}
	return e.frame()
}

func (e *Encoder) frame() (net.Buffers, error) {
	own := e.buffer.Bytes()
	frame, from, length := make(net.Buffers, 0, 2*len(e.splices)+1), 0, len(own)-frameHeader
	for _, s := range e.splices {
		if s.at > from {
			frame = append(frame, own[from:s.at])
		}
		frame, from, length = append(frame, s.bytes), s.at, length+len(s.bytes)
	}
	if length > MaxFrame {
		return nil, errFrameSize
	}
	binary.BigEndian.PutUint32(own, uint32(length))
	return append(frame, own[from:]), nil
}

// A Message is an argument or a result: a generated struct, a String, or anything
// else that writes itself as a struct.
type Message interface {
	Write(ctx context.Context, out thrift.TProtocol) error
}

// A String is an argument of type string.
type String string

// Write writes s.
func (s *String) Write(ctx context.Context, out thrift.TProtocol) error {
	return out.WriteString(ctx, string(*s))
}

// Read reads s.
func (s *String) Read(ctx context.Context, in thrift.TProtocol) error {
	text, err := in.ReadString(ctx)
	*s = String(text)
	return err
}

func typeOf(m Message) thrift.TType {
	if _, ok := m.(*String); ok {
		return thrift.STRING
	}
	return thrift.STRUCT
}
