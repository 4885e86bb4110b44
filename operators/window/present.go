package window

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
)

// A presence marks the positions at which a column is not NULL.
type presence struct {
	column int
	marks  marks
	// first says whether the first position, which is marked in any case, has a value.
	first bool
}

// presenceOf returns the presence that the marking pass will fill in for a column.
func (w *window) presenceOf(column int) *presence {
	for _, p := range w.presences {
		if p.column == column {
			return p
		}
	}
	w.presences = append(w.presences, &presence{column: column})
	return w.presences[len(w.presences)-1]
}

func (w *window) markPresence(p *presence, r order.Range) error {
	reader := w.rows.NewReader(p.column)
	defer reader.Close()
	for from := r.From; from < r.To; from += vector.MaxRows {
		rows := min(r.To-from, vector.MaxRows)
		v, err := reader.Range(from, rows)
		if err != nil {
			return err
		}
		valid := v.Flat().Validity()
		if from == 0 {
			p.first = !valid.IsNull(0)
		}
		for i := range vector.ValidityWords(rows) {
			word := ^uint64(0) >> max(64*(i+1)-rows, 0)
			if valid != nil {
				word &= valid[i]
			}
			p.marks[from/64+i] |= word
		}
	}
	return nil
}

// A seek returns its first argument at the nearest row where its second is not NULL.
type seek struct {
	fetcher
	name     string
	presence *presence
	// around has, for each row, the last such position up to it and the first after it.
	around extents
}

func (w *window) prepareSeek(call *plan.WindowCall) func() (function, error) {
	args, presence := w.prepareArguments(call.Args[0]), w.presenceOf(w.schema.Add(call.Args[1]))
	return func() (function, error) {
		return &seek{fetcher: fetcher{args: args(), out: vector.New(call.Out.Type)}, name: call.Name, presence: presence}, nil
	}
}

func (s *seek) evaluate(b *batch) (*vector.Vector, error) {
	m := s.presence.marks
	s.around.find(m, b.from, b.rows)
	s.positions, s.missing = resized(s.positions, b.rows), s.missing[:0]
	found := s.around.starts
	switch s.name {
	case plan.PresentAfter:
		found = s.around.ends
	case plan.PresentBefore:
		found = s.positions
		if copy(found[1:], s.around.starts); s.around.starts[0] < b.from {
			found[0] = s.around.starts[0]
		} else if found[0] = -1; b.from > 0 {
			found[0] = m.previous(b.from - 1)
		}
	}
	for i, position := range found {
		if position < b.partition.starts[i] || position >= b.partition.ends[i] || position == 0 && !s.presence.first {
			position, s.missing = b.from+i, append(s.missing, i)
		}
		s.positions[i] = position
	}
	return s.out, s.fetch()
}
