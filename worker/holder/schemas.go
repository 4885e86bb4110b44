package holder

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// revisionPatience is how long a read waits for a replica that is behind.
	revisionPatience = 3 * time.Second
	// The cache is emptied when it would pass either of these.
	maxCachedParts, maxCachedBytes = 4096, 16 << 20
)

// EditSchema implements cluster.Schemas.
func (h *Holder) EditSchema(ctx context.Context, region plan.RegionID, _ cluster.SchemaStep, edit cluster.SchemaEdit) error {
	return h.with(func(n *Node) error { return n.EditSchema(ctx, region, edit) })
}

// ReadSchema implements cluster.Schemas. It never returns a cluster.PartialRevision.
func (h *Holder) ReadSchema(ctx context.Context, region plan.RegionID, prefix string, revision int64) (read cluster.SchemaEdit, err error) {
	node, err := h.node()
	if err != nil {
		return read, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, revisionPatience, sqlerr.New(sqlerr.ConnectionFailure, "a replica of schema region %d is behind", region))
	defer cancel()
	for ; ; revision = read.Revision + 1 {
		if err := node.AwaitSchema(ctx, region, revision); err != nil {
			return read, err
		}
		if read.Puts, read.Revision, err = node.ReadSchema(region, prefix); err != nil || read.Revision&cluster.PartialRevision == 0 {
			return read, err
		}
	}
}

// ForgetSeries implements cluster.Schemas.
func (h *Holder) ForgetSeries(_ context.Context, patterns []string) error {
	paths, err := seriespath.ParseSet(strings.Join(patterns, ","))
	if err != nil {
		return err
	}
	h.schemas.mu.Lock()
	defer h.schemas.mu.Unlock()
	for key, part := range h.schemas.parts {
		if slices.ContainsFunc(part.Devices, func(d *pb.Device) bool { return paths.On(d.Schema, d.Name).Possible() }) {
			h.schemas.bytes -= part.bytes
			delete(h.schemas.parts, key)
		}
	}
	return nil
}

// SchemaRegions returns those of which the node knows, in order of their schemas.
func (h *Holder) SchemaRegions() []cluster.Route {
	h.routes.mu.Lock()
	defer h.routes.mu.Unlock()
	routes := slices.DeleteFunc(h.routes.all(), func(r cluster.Route) bool { return r.Kind != cluster.SchemaRegion })
	slices.SortStableFunc(routes, func(a, b cluster.Route) int { return strings.Compare(a.Schema, b.Schema) })
	return routes
}

// A SchemaPart is the keys of a schema region that have some prefix, decoded. It is immutable.
type SchemaPart struct {
	Devices   []*pb.Device
	Templates []*pb.Template

	revision int64
	bytes    int
}

type schemaCache struct {
	mu    sync.Mutex
	parts map[partKey]*SchemaPart
	bytes int
}

type partKey struct {
	region plan.RegionID
	prefix string
}

// SchemaPart returns a part as of a revision or later, from the cache or else from the first
// of some replicas that has it. With the revision 0, it takes whatever that replica has.
func (h *Holder) SchemaPart(ctx context.Context, region plan.RegionID, prefix string, revision int64, replicas ...cluster.Schemas) (*SchemaPart, error) {
	cache, key := &h.schemas, partKey{region, prefix}
	cache.mu.Lock()
	part := cache.parts[key]
	cache.mu.Unlock()
	if part != nil && revision != 0 && part.revision >= revision {
		return part, nil
	}
	var err error
	for _, replica := range replicas {
		var read cluster.SchemaEdit
		if read, err = replica.ReadSchema(ctx, region, prefix, revision); err == nil {
			if part, err = decodePart(read); err == nil {
				cache.put(key, part)
			}
			return part, err
		}
	}
	return nil, err
}

func decodePart(read cluster.SchemaEdit) (*SchemaPart, error) {
	part := &SchemaPart{revision: read.Revision}
	for _, entry := range read.Puts {
		var into codec.SchemaMessage
		if strings.HasPrefix(entry.Key, cluster.TemplateKey) {
			template := new(pb.Template)
			into, part.Templates = template, append(part.Templates, template)
		} else {
			device := new(pb.Device)
			into, part.Devices = device, append(part.Devices, device)
		}
		if err := codec.UnmarshalSchema(entry.Value, into); err != nil {
			return nil, err
		}
		const overhead = 5 // of a decoded message over its encoding
		part.bytes += overhead * len(entry.Value)
	}
	return part, nil
}

func (c *schemaCache) put(key partKey, part *SchemaPart) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.parts, func(other partKey, old *SchemaPart) bool {
		stale := other == key || other.region == key.region && old.revision < part.revision
		if stale {
			c.bytes -= old.bytes
		}
		return stale
	})
	if c.parts == nil || len(c.parts) == maxCachedParts || c.bytes+part.bytes > maxCachedBytes {
		c.parts, c.bytes = map[partKey]*SchemaPart{}, 0
	}
	if part.bytes <= maxCachedBytes {
		c.parts[key], c.bytes = part, c.bytes+part.bytes
	}
}
