package exchange

import (
	"slices"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	// maxBlockRows bounds a block whose rows take little or no room.
	maxBlockRows = 1 << 17
	// A block that stays in the process costs no call, so it is kept small enough to
	// be read while still in the processor's cache.
	maxLocalBlockBytes = 256 << 10
	// chargeStep is the unit in which partly built blocks are charged.
	chargeStep = 64 << 10
	// sampledRows is how many rows of a batch are measured to guess at its size.
	sampledRows = 8
)

// A writer routes one driver's rows into lanes.
type writer struct {
	outlet  *outlet
	lanes   []*lane
	current int // the lane that round robin is filling
	charged int64

	hasher        Hasher
	selections    [][]uint32 // the rows of a shuffled batch, for each lane
	picked, piece *vector.Batch
}

// A lane builds the blocks for one channel, or for those that get the same rows in the
// same form.
type lane struct {
	channels []*channel
	builder  builder
	limit    int64
	size     int64 // of the block being built
}

func newWriter(o *outlet) *writer {
	w := &writer{outlet: o, picked: vector.NewBatch(o.columns), piece: vector.NewBatch(o.columns)}
	for _, c := range o.channels {
		shared := -1
		if o.routing == plan.Broadcast {
			shared = slices.IndexFunc(w.lanes, func(l *lane) bool { return l.channels[0].isLocal() == c.isLocal() })
		}
		if shared >= 0 {
			w.lanes[shared].channels = append(w.lanes[shared].channels, c)
		} else {
			w.lanes = append(w.lanes, &lane{channels: []*channel{c}})
		}
	}
	if o.routing == plan.RoundRobin {
		w.current = o.leastBusy(int(o.endpoint.id.Index))
	}
	return w
}

func (w *writer) Ready() error { return w.outlet.ready() }

func (w *writer) Write(b *vector.Batch, keys []*vector.Vector) error {
	defer w.charge()
	rowBytes := guessRowBytes(b)
	switch {
	case w.outlet.routing == plan.Shuffle && len(w.lanes) > 1:
		return w.shuffle(b, keys, rowBytes)
	case w.outlet.routing == plan.RoundRobin:
		l := w.lanes[w.current]
		err := w.add(l, b, rowBytes)
		if l.size == 0 {
			w.current = w.outlet.leastBusy(w.current)
		}
		return err
	}
	for _, l := range w.lanes {
		if err := w.add(l, b, rowBytes); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) shuffle(b *vector.Batch, keys []*vector.Vector, rowBytes int64) error {
	if w.selections == nil {
		w.selections = make([][]uint32, len(w.lanes))
	}
	selections := w.selections
	for row, hash := range w.hasher.Hash(keys, b.Rows) {
		i := Partition(hash, len(selections))
		selections[i] = append(selections[i], uint32(row))
	}
	for i, rows := range selections {
		selections[i] = rows[:0]
		if len(rows) == 0 {
			continue
		}
		w.picked.Select(b, rows)
		if err := w.add(w.lanes[i], w.picked, rowBytes); err != nil {
			return err
		}
	}
	return nil
}

// add appends b to a lane: in pieces, if it is larger than a block.
func (w *writer) add(l *lane, b *vector.Batch, rowBytes int64) error {
	if !slices.ContainsFunc(l.channels, func(c *channel) bool { return !c.closed.Load() }) {
		return nil
	}
	if l.builder == nil {
		w.equip(l)
	}
	step := int(max(l.limit/rowBytes, 1))
	for from := 0; from < b.Rows; from += step {
		piece := b
		if step < b.Rows {
			piece = w.piece
			piece.Slice(b, from, min(step, b.Rows-from))
		}
		l.builder.Append(piece)
		// Sealing before the next piece would overflow keeps buffers in their size class.
		l.size = l.builder.Size()
		if rows := int64(l.builder.Rows()); l.size+l.size*int64(piece.Rows)/rows > l.limit || rows >= maxBlockRows {
			if err := w.seal(l); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) equip(l *lane) {
	if o := w.outlet; l.channels[0].isLocal() {
		l.builder, l.limit = &batchBuilder{columns: o.columns}, min(o.blockBytes, maxLocalBlockBytes)
	} else {
		l.builder, l.limit = encodingBuilder{tsblock.NewBuilder(o.columns)}, o.blockBytes
	}
}

func (w *writer) seal(l *lane) error {
	l.size = 0
	return w.outlet.send(l.builder.seal(), l.channels)
}

func (w *writer) Flush() error {
	defer w.charge()
	for _, l := range w.lanes {
		if l.size > 0 {
			if err := w.seal(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// charge brings the account up to date with the blocks being built.
func (w *writer) charge() {
	var size int64
	for _, l := range w.lanes {
		size += l.size
	}
	if size -= size % chargeStep; size != w.charged {
		w.outlet.charge(size - w.charged)
		w.charged = size
	}
}

// guessRowBytes returns about the mean size of a row of b; at least 1.
func guessRowBytes(b *vector.Batch) int64 {
	total := 0
	for _, v := range b.Columns {
		total += sampledRows * v.Layout().Width()
		if v.Layout() == types.LayoutString && b.Rows > 0 {
			for i := range sampledRows {
				total += len(v.Peek(i * b.Rows / sampledRows).Str())
			}
		}
	}
	return int64(max(total/sampledRows, 1))
}

// A builder gathers rows into one block after another.
type builder interface {
	Append(*vector.Batch)
	Rows() int
	// Size is at least 1 if there are rows.
	Size() int64
	seal() *block
}

// An encodingBuilder builds blocks for another process.
type encodingBuilder struct{ *tsblock.Builder }

func (b encodingBuilder) seal() *block {
	encoded := b.Finish()
	return (&block{encoded: encoded, size: encoded.Size + blockOverhead, free: encoded.Free}).held()
}

// A batchBuilder builds blocks for this process.
type batchBuilder struct {
	columns  []types.Type
	batch    *vector.Batch
	lastRows int // of the previous block, and so probably of this
}

func (b *batchBuilder) Append(rows *vector.Batch) {
	if b.batch != nil {
		b.batch.Append(rows)
		return
	}
	b.batch = vector.NewBatch(b.columns)
	for _, v := range b.batch.Columns {
		v.Reserve(b.lastRows)
	}
	b.batch.Append(rows)
}

func (b *batchBuilder) Rows() int { return b.batch.Rows }

func (b *batchBuilder) Size() int64 {
	size := int64(1)
	for _, v := range b.batch.Columns {
		size += int64(len(v.Raw())) + v.Arena().Size()
	}
	return size
}

func (b *batchBuilder) seal() *block {
	batch := b.batch
	b.batch, b.lastRows = nil, batch.Rows
	return (&block{batch: batch, size: batch.Size() + blockOverhead, free: batch.Release}).held()
}
