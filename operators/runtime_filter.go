package operators

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/dynamic"
	"github.com/querndb/quern/storage/format"
)

// filterPatience is how long a scan waits for a filter from another fragment before it
// starts without. The threads that it leaves free meanwhile are building that filter.
const filterPatience = time.Second

// publishFilter gives a join's filter to the scans of this instance and of other fragments.
func (c *compiler) publishFilter(source plan.FilterSource, set *dynamic.KeySet) error {
	c.filters.Publish(source.ID, set)
	if len(source.Exchanges) == 0 {
		return nil
	}
	data := set.Encode()
	for _, id := range source.Exchanges {
		if err := sendOnly(c.instance.Exchange.Outlet(id), data); err != nil {
			return err
		}
	}
	return nil
}

// sendOnly sends data as the only row of an edge of one bytea column, and ends the edge.
func sendOnly(outlet cluster.Outlet, data []byte) error {
	row := &vector.Batch{Rows: 1, Columns: []*vector.Vector{vector.Of(types.Bytes, types.StringValue(string(data)))}}
	defer row.Release()
	writer := outlet.NewWriter()
	if err := errors.Join(writer.Write(row, nil), writer.Flush()); err != nil {
		return err
	}
	outlet.Finish()
	return nil
}

// A filterArrival collects a filter's parts from the exchange. Scans poll it between splits.
type filterArrival struct {
	inlet  cluster.Inlet
	filter atomic.Pointer[dynamic.KeySet]
	scans  atomic.Int32 // that may still want it
	signal wait.Signal

	mu      sync.Mutex
	reader  cluster.BlockReader
	parts   []*dynamic.KeySet
	timer   *time.Timer // started by the first wait
	expired atomic.Bool
}

func (c *compiler) awaitFilter(id plan.ExchangeID) *filterArrival {
	a := c.arrivals[id]
	if a == nil {
		inlet := c.instance.Exchange.Inlet(id)
		a = &filterArrival{inlet: inlet, reader: inlet.NewReader(cluster.AnySender)}
		c.arrivals[id] = a
		c.g.Defer(func() {
			if a.timer != nil {
				a.timer.Stop()
			}
		})
	}
	a.scans.Add(1)
	return a
}

func (a *filterArrival) current() format.KeyFilter {
	if set := a.filter.Load(); set != nil {
		return set
	}
	return nil
}

// poll takes the parts that have come. It blocks while some are missing and patience lasts.
func (a *filterArrival) poll() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.filter.Load() == nil {
		b, err := a.reader.Next()
		if blocked, ok := errors.AsType[*wait.Blocked](err); ok {
			return a.await(blocked)
		}
		if b == nil || err != nil {
			return err // without a part, if its sender needed no more rows
		}
		for row := range b.Rows {
			part, err := dynamic.Decode([]byte(b.Columns[0].Peek(row).Str()))
			if err != nil {
				return err
			}
			a.parts = append(a.parts, part)
		}
		if len(a.parts) == a.inlet.Senders() {
			a.filter.Store(dynamic.Unite(a.parts))
			a.parts = nil
			a.signal.Notify()
		}
	}
	return nil
}

func (a *filterArrival) await(input *wait.Blocked) error {
	blocked := a.signal.Wait(wait.Filter)
	if a.expired.Load() {
		return nil
	}
	if a.timer == nil {
		a.timer = time.AfterFunc(filterPatience, func() {
			a.expired.Store(true)
			a.signal.Notify()
		})
	}
	input.OnReady(a.signal.Notify)
	return blocked
}

// leave says that a scan has ended.
func (a *filterArrival) leave() {
	if a.scans.Add(-1) == 0 {
		a.inlet.Close()
	}
}
