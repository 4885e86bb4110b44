package rpc

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/internal/memory"
)

// A dialect is how a service's messages travel. The zero value is framed.
type dialect struct {
	// unframed messages have no length before them, and their argument is field 1.
	unframed bool
}

func (d dialect) argumentField() int16 {
	if d.unframed {
		return 1
	}
	return argumentField
}

// ServeUnframed is Serve for a service whose messages have no frames, and whose
// methods take their argument as field 1.
func ServeUnframed(listener net.Listener, service Service, config *tls.Config) *Server {
	return serve(listener, service, config, dialect{unframed: true})
}

// NewUnframedClient is NewClient for the services of ServeUnframed.
func NewUnframedClient(config *tls.Config) *Client {
	c := NewClient(config)
	c.dialect = dialect{unframed: true}
	return c
}

const (
	// MaxUnframed is the size of the largest message without a frame.
	MaxUnframed = 256 << 20
	// maxElements bounds the entries of all its lists and maps, each of which takes far
	// more memory when decoded than on the wire.
	maxElements = 1 << 20
	maxNesting  = 32
	maxName     = 256
)

// errShape is the class of the errors after which the next message cannot be found.
var errShape = errors.New("not a message in the unframed binary protocol")

var fixedWidths = map[thrift.TType]int{
	thrift.BOOL: 1, thrift.BYTE: 1, thrift.I16: 2, thrift.I32: 4, thrift.I64: 8, thrift.DOUBLE: 8, thrift.UUID: 16,
}

// A gatherer finds the end of a message by walking over it, and keeps its bytes. So
// the decoder sees only lengths that the bytes are there for, as within a frame.
type gatherer struct {
	from     io.Reader
	message  []byte
	elements int
	err      error
}

// gather reads one message into a buffer from memory.Alloc.
func gather(from io.Reader) ([]byte, error) {
	g := gatherer{from: from}
	const strictVersion = -0x7fff // the upper half of the first word
	if first := g.int32(); first>>16 == strictVersion {
		g.name(g.int32())
	} else { // the old header: a name, and then the kind of message
		g.name(first)
		g.byte()
	}
	g.int32() // the sequence number
	if g.value(thrift.STRUCT, 0); g.err != nil {
		memory.Free(g.message)
		return nil, g.err
	}
	return g.message, nil
}

func (g *gatherer) refuse(format string, args ...any) {
	if g.err == nil {
		g.err = fmt.Errorf("%w: %s", errShape, fmt.Sprintf(format, args...))
	}
}

// take reads n more bytes. The buffer grows only as they arrive.
func (g *gatherer) take(n int) bool {
	if n < 0 || n > MaxUnframed-len(g.message) {
		g.refuse("a length of %d, where a message has at most %d bytes", n, MaxUnframed)
	}
	for end := len(g.message) + n; g.err == nil && len(g.message) < end; {
		have := len(g.message)
		g.message = memory.Grow(g.message, min(end, max(2*have, trustedLength)))
		_, g.err = io.ReadFull(g.from, g.message[have:])
	}
	return g.err == nil
}

func (g *gatherer) byte() thrift.TType {
	if !g.take(1) {
		return thrift.STOP
	}
	return thrift.TType(g.message[len(g.message)-1])
}

func (g *gatherer) int32() int {
	if !g.take(4) {
		return 0
	}
	return int(int32(binary.BigEndian.Uint32(g.message[len(g.message)-4:])))
}

func (g *gatherer) name(length int) {
	if length > maxName {
		g.refuse("a method's name of %d bytes", length)
	}
	g.take(length)
}

func (g *gatherer) value(kind thrift.TType, depth int) {
	switch {
	case depth > maxNesting:
		g.refuse("more than %d levels of nesting", maxNesting)
	case fixedWidths[kind] > 0:
		g.take(fixedWidths[kind])
	case kind == thrift.STRING:
		g.take(g.int32())
	case kind == thrift.STRUCT:
		for field := g.byte(); field != thrift.STOP; field = g.byte() {
			g.take(2)
			g.value(field, depth+1)
		}
	case kind == thrift.MAP:
		g.collection(depth, g.byte(), g.byte())
	case kind == thrift.LIST || kind == thrift.SET:
		g.collection(depth, g.byte())
	default:
		g.refuse("a value of type %d", kind)
	}
}

func (g *gatherer) collection(depth int, kinds ...thrift.TType) {
	count := g.int32()
	if g.elements += count; count < 0 || g.elements > maxElements {
		g.refuse("a collection of %d, where a message has at most %d entries", count, maxElements)
	}
	for ; count > 0 && g.err == nil; count-- {
		for _, kind := range kinds {
			g.value(kind, depth+1)
		}
	}
}
