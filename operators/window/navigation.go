package window

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// A fetcher is the common part of the functions that return their first argument as it
// is in some other row.
type fetcher struct {
	args      arguments
	positions []int
	missing   []int // the rows of the batch that have no such other row
	out       *vector.Vector
}

// fetch sets out to the values at positions, with NULL for the missing rows.
func (f *fetcher) fetch() error {
	values, err := f.args[0].At(f.positions)
	if err != nil {
		return err
	}
	f.out.Reset(0)
	f.out.AppendViews(values.Flat())
	for _, row := range f.missing {
		f.out.SetNull(row)
	}
	return nil
}

func (f *fetcher) close() {
	f.args.close()
	f.out.Release()
}

// A shift is lag or lead.
type shift struct {
	fetcher
	direction int
}

func (w *window) prepareShift(call *plan.WindowCall) func() (function, error) {
	args, direction := w.prepareArguments(call.Args...), 1
	if call.Name == "lag" {
		direction = -1
	}
	return func() (function, error) {
		return &shift{fetcher{args: args(), out: vector.New(call.Out.Type)}, direction}, nil
	}
}

func (s *shift) evaluate(b *batch) (*vector.Vector, error) {
	offsets, err := s.args[1].Range(b.from, b.rows)
	if err != nil {
		return nil, err
	}
	offsets = offsets.Flat()
	positions, missing, misses := resized(s.positions, b.rows), resized(s.missing, b.rows), 0
	for i, offset := range vector.Values[int64](offsets) {
		// A sum that wraps around is far outside any partition.
		start, position := b.partition.starts[i], b.from+i+s.direction*int(offset)
		outside := simd.Bit(uint(position-start) >= uint(b.partition.ends[i]-start))
		if outside != 0 {
			position = b.from + i
		}
		positions[i], missing[misses] = position, i
		misses += int(outside)
	}
	s.positions, s.missing = positions, missing[:misses]
	if err := s.fetch(); err != nil {
		return nil, err
	}
	defaults, err := s.args[2].Range(b.from, b.rows)
	if err != nil {
		return nil, err
	}
	if defaults.Encoding() != vector.Constant || !defaults.IsNull(0) {
		for _, row := range s.missing {
			s.out.SetValue(row, defaults.Peek(row))
		}
	}
	for row := 0; offsets.MayHaveNulls() && row < b.rows; row++ {
		if offsets.IsNull(row) {
			s.out.SetNull(row)
		}
	}
	return s.out, nil
}

// A pick is first_value, last_value or nth_value.
type pick struct {
	fetcher
	framer *framer
	last   bool
}

func (w *window) preparePick(call *plan.WindowCall, frame func() *framer) func() (function, error) {
	args := w.prepareArguments(call.Args...)
	return func() (function, error) {
		return &pick{fetcher{args: args(), out: vector.New(call.Out.Type)}, frame(), call.Name == "last_value"}, nil
	}
}

func (p *pick) evaluate(b *batch) (*vector.Vector, error) {
	frames, err := p.framer.frames(b)
	if err != nil {
		return nil, err
	}
	var places *vector.Vector
	if len(p.args) > 1 {
		if places, err = p.args[1].Range(b.from, b.rows); err != nil {
			return nil, err
		}
	}
	p.positions, p.missing = resized(p.positions, b.rows), p.missing[:0]
	for i := range p.positions {
		place := 1
		switch {
		case p.last:
			place = frames.size(i)
		case places == nil:
		case places.IsNull(i):
			place = 0
		default:
			if place = int(places.Peek(i).Int()); place <= 0 {
				return nil, sqlerr.New(sqlerr.InvalidNthValueArgument, "argument of nth_value must be greater than zero")
			}
		}
		var found bool
		if p.positions[i], found = frames.nth(i, place); !found {
			p.positions[i], p.missing = b.from+i, append(p.missing, i)
		}
	}
	return p.out, p.fetch()
}

func (p *pick) close() {
	p.fetcher.close()
	p.framer.close()
}
