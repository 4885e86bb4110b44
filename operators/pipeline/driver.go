package pipeline

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/scheduler"
)

// A driver moves batches along its own copy of one pipeline. Stages are numbered
// from 0, the source, to the sink.
type driver struct {
	graph *Graph
	step  *Step

	source    Source
	operators []Operator
	sink      Sink
	throttle  Throttle
	spiller   Spiller
	spillable atomic.Int64

	// at is the stage to call next. Every stage before it may have more to emit.
	at       int
	batch    *vector.Batch // what the stage before at emitted, not yet handed on
	finished bool          // the input has ended, or no more is wanted

	place    place // among the graph's Turns
	stats    []plan.OperatorProfile
	parkedAt time.Time
	parkedOn *time.Duration // where the wait is to be recorded; nil if not parked
}

func newDriver(g *Graph, step *Step) *driver {
	return &driver{graph: g, step: step, stats: make([]plan.OperatorProfile, len(step.parts()))}
}

func (d *driver) open() error {
	source, err := d.step.source.open()
	if err != nil {
		return err
	}
	d.source = source
	for _, stage := range d.step.operators {
		op, err := stage.open()
		if err != nil {
			return err
		}
		d.operators = append(d.operators, op)
	}
	if d.step.sink.open == nil {
		return nil
	}
	sink, err := d.step.sink.open()
	if err != nil {
		return err
	}
	d.sink = sink
	d.throttle, _ = sink.(Throttle)
	d.spiller, _ = sink.(Spiller)
	return nil
}

// Run implements scheduler.Driver.
func (d *driver) Run(slice scheduler.Slice) error {
	d.stats[0].Waits[wait.Thread] += slice.Queued
	if d.parkedOn != nil {
		*d.parkedOn += slice.Start.Sub(d.parkedAt) - slice.Queued
		d.parkedOn = nil
	}
	if turns := d.graph.Turns; turns != nil {
		if blocked := turns.take(&d.place); blocked != nil {
			d.parkedAt, d.parkedOn = time.Now(), &d.stats[0].Waits[blocked.Reason]
			return blocked
		}
		defer turns.leave(&d.place)
	}
	if d.source == nil {
		if err := d.open(); err != nil {
			return err
		}
	}
	for ran := time.Duration(0); !slice.Over(ran); {
		stats := &d.stats[d.at]
		done, err := d.advance()
		now := time.Since(slice.Start)
		stats.CPU += now - ran
		ran = now
		switch {
		case done:
			return nil
		case err == nil || errors.Is(err, wait.ErrYield):
		case errors.Is(err, ErrEnough):
			d.endInput()
		default:
			return d.park(err, stats)
		}
	}
	return wait.ErrYield
}

// advance makes one call on the current stage, and moves to the stage that is due next.
func (d *driver) advance() (done bool, err error) {
	switch {
	case d.finished:
		if d.sink != nil {
			err = d.sink.Finish()
		}
		return err == nil, err
	case d.at > len(d.operators):
		return false, d.consume()
	case d.at == 0:
		d.batch, err = d.source.Next()
	default:
		op := d.operators[d.at-1]
		if input := d.batch; input != nil {
			d.batch = nil
			if err := op.Push(input); err != nil {
				return false, err
			}
		}
		d.batch, err = op.Next()
	}
	switch {
	case err != nil:
		d.batch = nil
	case d.batch != nil:
		d.stats[d.at].Rows += int64(d.batch.Rows)
		d.at++
	case d.at == 0:
		d.endInput()
	default:
		d.at--
	}
	return false, err
}

func (d *driver) consume() error {
	if d.throttle != nil {
		if err := d.throttle.Ready(); err != nil {
			return err
		}
	}
	batch := d.batch
	d.batch = nil
	d.at--
	err := d.sink.Consume(batch)
	if d.spiller != nil {
		d.spillable.Store(d.spiller.Spillable())
	}
	return err
}

func (d *driver) endInput() {
	d.finished, d.at = true, len(d.stats)-1
	d.spillable.Store(0)
}

// park prepares for the wait that err asks for, if it is not a failure.
func (d *driver) park(err error, stats *plan.OperatorProfile) error {
	blocked, ok := errors.AsType[*wait.Blocked](err)
	if !ok {
		return err
	}
	if d.throttle != nil && d.at == 0 {
		if err := d.throttle.Stalled(); err != nil {
			return err
		}
	}
	d.parkedAt, d.parkedOn = time.Now(), &stats.Waits[blocked.Reason]
	return blocked
}

// Spillable implements scheduler.Driver.
func (d *driver) Spillable() int64 { return d.spillable.Load() }

// Spill implements scheduler.Driver.
func (d *driver) Spill() error {
	if d.spillable.Swap(0) == 0 {
		return nil
	}
	return d.spiller.Spill()
}

// End implements scheduler.Driver.
func (d *driver) End(err error) {
	if turns := d.graph.Turns; turns != nil {
		turns.leave(&d.place)
	}
	d.spillable.Store(0)
	if closeErr := guarded(d.close); err == nil {
		err = closeErr
	}
	d.graph.driverEnded(d, err)
}

func (d *driver) close() error {
	if d.sink != nil {
		d.sink.Close()
	}
	for _, op := range d.operators {
		op.Close()
	}
	if d.source != nil {
		d.source.Close()
	}
	return nil
}
