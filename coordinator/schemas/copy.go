package schemas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/coordinator/catalog"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/planner"
)

// editBytes is the size at which an edit takes no more keys.
const editBytes = 1 << 20

// A schemaCopy is what is known of one schema region.
type schemaCopy struct {
	// dirty are the names that have changed since state. Manager.mu guards it.
	dirty map[string]bool

	// turn is a lock on the rest. state is what region holds at revision, or nil if that is not known.
	turn     chan struct{}
	region   plan.RegionID
	state    *catalog.State
	revision int64
}

// lock returns a schema's copy, whose turn the caller then has.
func (m *Manager) lock(ctx context.Context, schema string) (*schemaCopy, error) {
	current := func() *schemaCopy {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.copies[schema] == nil {
			m.copies[schema] = &schemaCopy{dirty: map[string]bool{}, turn: make(chan struct{}, 1)}
		}
		return m.copies[schema]
	}
	for {
		c := current()
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if c == current() {
			return c, nil
		}
		<-c.turn
	}
}

// A publication is a state that a region has at a revision. The region is 0 if there is none.
type publication struct {
	region   plan.RegionID
	revision int64
	state    *catalog.State
}

// publish gives a schema's region every change whose commit has returned. anew writes it whole.
func (m *Manager) publish(ctx context.Context, schema string, anew bool) (publication, error) {
	c, err := m.lock(ctx, schema)
	if err != nil {
		return publication{}, err
	}
	defer func() { <-c.turn }()
	region := m.host.SchemaRegion(schema)
	m.mu.Lock()
	before, state, dirty := c.state, m.latest, c.dirty
	c.state, c.dirty = nil, map[string]bool{}
	if !state.HasSchema(schema) || region == 0 {
		region = 0
		delete(m.copies, schema)
	}
	m.mu.Unlock()
	if region == 0 {
		return publication{state: state}, nil
	}

	var changes changeList
	if before == nil || anew || region != c.region {
		changes = wholeCopy(state, schema)
	} else {
		for _, name := range slices.Sorted(maps.Keys(dirty)) {
			changes.compare(before, state, planner.Name{Schema: schema, Name: name})
		}
	}
	if changes.err != nil {
		return publication{}, changes.err
	}
	edits := slices.Concat(changes.bySteps[:]...)
	for i, e := range edits {
		if e.Revision, err = m.nextRevision(ctx); i < len(edits)-1 {
			e.Revision |= cluster.PartialRevision
		}
		if err == nil {
			err = m.host.EditSchema(ctx, region, e.step, e.SchemaEdit)
		}
		if err != nil {
			return publication{}, err
		}
		c.revision = e.Revision
	}
	c.region, c.state = region, state
	return publication{region, c.revision, state}, nil
}

// nextRevision is above all that this run and earlier ones have sent.
func (m *Manager) nextRevision(ctx context.Context) (int64, error) {
	identity, err := m.host.Catalog().Start(ctx)
	const editBits = 36
	return int64(identity.Start)<<editBits | m.edits.Add(1)<<1, err
}

type edit struct {
	cluster.SchemaEdit
	step  cluster.SchemaStep
	bytes int
}

// A changeList is edits to a region, in the order of their steps.
type changeList struct {
	bySteps [cluster.DeleteViews + 1][]*edit
	err     error
}

func wholeCopy(state *catalog.State, schema string) (all changeList) {
	const step = cluster.DefineDevices
	all.open(step).Replace = true
	for _, defined := range state.Defined(schema) {
		name := planner.Name{Schema: schema, Name: defined}
		if device := state.Device(name); device != nil {
			all.put(step, cluster.DeviceKey+defined, deviceMessage(device, false))
		} else if template := state.Template(name); template != nil {
			all.put(step, cluster.TemplateKey+defined, templateMessage(name, template))
		}
	}
	for key, removal := range state.Removals(schema) {
		all.put(step, cluster.DroppedKey+key, deviceMessage(&removal.Device, true))
	}
	return all
}

// The steps that bar, unbar and delete each kind of device.
var dropSteps = map[catalog.DropKind]struct{ bar, unbar, delete cluster.SchemaStep }{
	catalog.SeriesDrop:   {cluster.BarSeries, cluster.UnbarSeries, cluster.DeleteSeries},
	catalog.TemplateDrop: {cluster.BarTemplates, cluster.UnbarTemplates, cluster.DeleteTemplates},
	catalog.ViewDrop:     {cluster.BarViews, cluster.UnbarViews, cluster.DeleteViews},
}

// compare adds what became of one name between two states.
func (l *changeList) compare(before, after *catalog.State, name planner.Name) {
	old, device := before.Device(name), after.Device(name)
	step := stepBetween(old, device)
	listed := maps.Collect(before.Removals(name.Schema, name.Name))
	for key, removal := range after.Removals(name.Schema, name.Name) {
		if _, known := listed[key]; !known {
			step = dropSteps[removal.DropKind()].bar
			l.put(step, cluster.DroppedKey+key, deviceMessage(&removal.Device, true))
		}
		delete(listed, key)
	}
	for key, removal := range listed {
		l.delete(dropSteps[removal.DropKind()].delete, cluster.DroppedKey+key)
	}
	if device != nil {
		l.put(step, cluster.DeviceKey+name.Name, deviceMessage(device, false))
	} else if old != nil {
		l.delete(step, cluster.DeviceKey+name.Name)
	}
	if template := after.Template(name); template != nil {
		l.put(cluster.UpdateTemplates, cluster.TemplateKey+name.Name, templateMessage(name, template))
	} else if before.Template(name) != nil {
		l.delete(cluster.UpdateTemplates, cluster.TemplateKey+name.Name)
	}
}

// stepBetween returns the step that a change to a device is, unless that is a drop. Either may be nil.
func stepBetween(old, device *catalog.Device) cluster.SchemaStep {
	switch {
	case device == nil:
	case barredSeries(device) > barredSeries(old):
		return dropSteps[device.DropKind()].bar
	case barredSeries(device) < barredSeries(old):
		return dropSteps[device.DropKind()].unbar
	case device.TemplateID != 0 || old != nil && old.TemplateID != 0:
		return cluster.UpdateTemplates
	case old != nil && device.DropKind() == catalog.ViewDrop:
		return cluster.AlterViews
	}
	return cluster.DefineDevices
}

func barredSeries(d *catalog.Device) (count int) {
	for i := 0; d != nil && i < len(d.Series); i++ {
		if d.Series[i].Barred {
			count++
		}
	}
	return count
}

// open returns an edit of a step that has room.
func (l *changeList) open(step cluster.SchemaStep) *edit {
	if edits := l.bySteps[step]; len(edits) > 0 && edits[len(edits)-1].bytes < editBytes {
		return edits[len(edits)-1]
	}
	e := &edit{step: step}
	l.bySteps[step] = append(l.bySteps[step], e)
	return e
}

func (l *changeList) put(step cluster.SchemaStep, key string, message proto.Message) {
	value, err := proto.Marshal(message)
	if err != nil {
		l.err = err
	}
	e := l.open(step)
	e.Puts, e.bytes = append(e.Puts, cluster.SchemaEntry{Key: key, Value: value}), e.bytes+len(key)+len(value)
}

func (l *changeList) delete(step cluster.SchemaStep, key string) {
	e := l.open(step)
	e.Deletes, e.bytes = append(e.Deletes, key), e.bytes+len(key)
}

// text suits protobuf, though a column that came from a file may be named with any bytes.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func measurements(series []catalog.Series, dropped bool) []*pb.Measurement {
	list := make([]*pb.Measurement, len(series))
	for i, s := range series {
		list[i] = &pb.Measurement{Name: text(s.Name), Type: text(s.Type), Barred: s.Barred || dropped}
	}
	return list
}

func deviceMessage(d *catalog.Device, dropped bool) *pb.Device {
	message := &pb.Device{
		Version: codec.SchemaVersion, Schema: d.Schema, Name: d.Name, Kind: string(d.Kind),
		Series: measurements(d.Series, dropped), TimeColumn: text(d.TimeColumn), TemplateId: d.TemplateID,
	}
	if len(d.SQL) <= editBytes {
		message.Sql = text(d.SQL)
	}
	if d.Template.Name != "" {
		message.TemplatePath = seriespath.Format(d.Template.Schema, d.Template.Name)
	}
	return message
}

func templateMessage(name planner.Name, t *catalog.Template) *pb.Template {
	return &pb.Template{Version: codec.SchemaVersion, Id: t.ID, Path: seriespath.Format(name.Schema, name.Name), Columns: measurements(t.Columns, false)}
}
