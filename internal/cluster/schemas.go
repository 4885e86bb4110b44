package cluster

import (
	"context"

	"github.com/querndb/quern/internal/plan"
)

// Schemas is a worker as the holder of schema regions: copies of the catalog's tables,
// views and types. Every call is safe to repeat.
type Schemas interface {
	// EditSchema has the leader log and apply an edit.
	EditSchema(ctx context.Context, region plan.RegionID, step SchemaStep, edit SchemaEdit) error
	// ReadSchema returns, as the edit that would put them in order, the keys with a prefix in this
	// node's replica. It waits a little for that to reach a revision, and else fails with 08006.
	ReadSchema(ctx context.Context, region plan.RegionID, prefix string, revision int64) (SchemaEdit, error)
	// ForgetSeries drops what the node has cached of the series that match any of some patterns.
	ForgetSeries(ctx context.Context, patterns []string) error
}

// A SchemaEdit changes the keys of a schema region, all at once.
type SchemaEdit struct {
	// Revision orders edits: one is skipped unless it is above the region's.
	Revision int64
	// Replace drops every key first. Deletes come next, and then Puts.
	Replace bool
	Deletes []string
	Puts    []SchemaEntry
}

// A SchemaEntry is a key of a schema region, and its value, which nobody may change.
type SchemaEntry struct {
	Key   string
	Value []byte
}

// The keys of a schema region start with one of these, and go on with a name.
const (
	// DeviceKey has a quern.v1.Device: a table or a view.
	DeviceKey = "d"
	// DroppedKey has a Device of the series that were dropped, until their values are
	// deleted. A zero byte and something unique follow the name.
	DroppedKey = "x"
	// TemplateKey has a quern.v1.Template.
	TemplateKey = "t"
)

// PartialRevision is set in the revisions at which a region holds only a part of its schema.
const PartialRevision = 1

// A SchemaStep says what an edit is for, which decides the call that carries it.
type SchemaStep uint8

// The steps, in the order in which they are taken.
const (
	DefineDevices SchemaStep = iota
	UpdateTemplates
	AlterViews
	BarSeries
	BarTemplates
	BarViews
	UnbarSeries
	UnbarTemplates
	UnbarViews
	DeleteSeries
	DeleteTemplates
	DeleteViews
)
