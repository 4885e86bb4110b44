package coordinator

import (
	"context"
	"math"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/spill"
)

const (
	// holdInMemory is how much of a held result stays in memory, and the default of result_hold.
	holdInMemory = 16 << 20
	holdAll      = math.MaxInt64
	// resultMemory bounds what all queries together hold of their results in memory, the
	// blocks on their way included. Each may have leastHeld, or one block, beyond it.
	resultMemory = 128 << 20
	leastHeld    = 256 << 10
)

// heldRows keeps the start of a result from its reader, so that it can be thrown
// away if the attempt fails. Past its limit it releases those rows, and passes the
// rest straight on.
type heldRows struct {
	limit  int64
	space  *spill.Space
	memory memory.Reservation
	// emit is nil if the rows are not wanted.
	emit Emit

	// released says that a row has left, and refused that emit has failed.
	released, refused bool

	file *spill.File
	rows *spill.Buffer // nil while none is held
}

func (h *heldRows) add(ctx context.Context, b *vector.Batch) error {
	switch {
	case h.emit == nil:
		return nil
	case h.released:
		return h.send(ctx, b)
	case h.rows == nil:
		h.file = h.space.NewFile()
		h.rows = spill.NewBuffer(h.file, b.Types())
	}
	h.rows.Append(b)
	const pageOverhead = 256 // makes rows of no columns count too
	if h.rows.Size()+h.file.Written()+pageOverhead*int64(h.rows.Pages()) > h.limit {
		return h.release(ctx)
	}
	if size := h.rows.Size(); h.memory.TryResize(size) && size <= holdInMemory || size <= leastHeld {
		return nil
	}
	if err := h.rows.Spill(); err != nil {
		if h.limit > holdInMemory {
			return err
		}
		return h.release(ctx) // another query's rows must not fail this one
	}
	h.memory.Release()
	return nil
}

// release sends all that is held.
func (h *heldRows) release(ctx context.Context) error {
	h.released = true
	defer h.discard()
	return h.replay(ctx, h.send)
}

// replay lends emit all that is held, and keeps it.
func (h *heldRows) replay(ctx context.Context, emit Emit) error {
	if h.rows == nil {
		return nil
	}
	var reader spill.Reader
	defer reader.Close()
	for i := range h.rows.Pages() {
		page, err := reader.Page(h.rows, i)
		if err != nil {
			return err
		}
		if err := emit(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldRows) send(ctx context.Context, b *vector.Batch) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := h.emit(ctx, b)
	h.refused = err != nil
	return err
}

func (h *heldRows) discard() {
	if h.rows != nil {
		h.rows.Release()
		h.file.Close()
		h.memory.Release()
		h.rows, h.file = nil, nil
	}
}
