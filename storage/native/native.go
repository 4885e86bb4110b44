// Package native gets rows into and out of native tables: it encodes the rows that a
// region keeps in memory, writes and describes segments, and scans both. It is not a
// supported API, but its formats are; docs/storage.md describes them.
package native

import (
	"context"
	"encoding/binary"
	"strconv"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/parquet"
	"github.com/querndb/quern/storage/region"
)

// A Node is what a worker keeps native tables in.
type Node struct {
	Regions    Regions
	Containers *container.Store
}

// Regions is the part of a region.Host that queries use.
type Regions interface {
	Read(native *plan.Native, split plan.Split) (*region.View, error)
	Submit(ctx context.Context, piece *cluster.Piece) error
	Inspect(ctx context.Context) ([]cluster.ReplicaState, error)
}

// Forget drops from a cache what scans have kept of the segment in a container.
func Forget(cache *parquet.Format, id int64) {
	cache.Forget(container.Path(id, container.TableBlock), container.Version)
}

// columnName is what a segment calls a field.
func columnName(id plan.FieldID) string { return strconv.Itoa(int(id)) }

// A cursor reads stored bytes. After its first failure every read gives nothing.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte {
	if b := c.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (c *cursor) uvarint() uint64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

// sized reads a length, and that many bytes.
func (c *cursor) sized() []byte { return c.take(c.uvarint()) }

func (c *cursor) fieldID() plan.FieldID {
	id := c.uvarint()
	if id == 0 || id >= 1<<31 {
		c.fail()
	}
	return plan.FieldID(id)
}

func appendSized(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}
