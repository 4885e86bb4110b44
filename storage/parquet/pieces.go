package parquet

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// rebase returns rows counted from origin: rows itself, or a copy in *store.
func rebase(store *[]uint32, rows []uint32, origin uint32) []uint32 {
	if origin == 0 {
		return rows
	}
	rebased := scratch(store, len(rows))
	for i, row := range rows {
		rebased[i] = row - origin
	}
	return rebased
}

// A picker is Vector.Select for ascending rows, which is faster on codes.
type picker struct {
	out   *vector.Vector
	codes []uint32
}

func newPicker(t types.Type) picker { return picker{out: vector.New(t)} }

// pick lends the given rows of src. The result borrows both.
func (p *picker) pick(src *vector.Vector, rows []uint32) *vector.Vector {
	switch entries, codes := src.Dictionary(); {
	case len(rows) == src.Len():
		return src
	case int(rows[len(rows)-1]-rows[0]) == len(rows)-1:
		p.out.Slice(src, int(rows[0]), len(rows))
	case entries != nil:
		simd.Pick(scratch(&p.codes, len(rows)), codes, rows)
		p.out.SetDictionary(entries, p.codes)
	default:
		p.out.Select(src, rows)
	}
	return p.out
}

func (p *picker) release() {
	p.out.Release()
	memory.Free(p.codes)
}

// A joiner copies together the rows of a read that crosses pages. They stay
// encoded for as long as every piece is.
type joiner struct {
	session     *session
	codes       []uint32
	coded, flat *vector.Vector // one is empty
	charged     int64
}

func newJoiner(s *session, t types.Type) joiner {
	return joiner{session: s, coded: vector.New(t), flat: vector.New(t)}
}

func (j *joiner) reset() {
	if j.len() > 0 {
		j.codes = j.codes[:0]
		j.flat.Reset(0)
	}
}

func (j *joiner) len() int { return len(j.codes) + j.flat.Len() }

func (j *joiner) add(piece *vector.Vector, d *dictionary) error {
	if codes := d.codesOf(piece); codes != nil && j.flat.Len() == 0 {
		j.codes = memory.Grow(j.codes, len(j.codes)+len(codes))
		copy(j.codes[len(j.codes)-len(codes):], codes)
		entries, _ := piece.Dictionary() // a later piece has a NULL entry if an earlier one did
		j.coded.SetDictionary(entries, j.codes)
		return nil
	}
	if len(j.codes) > 0 {
		j.flat.Append(j.coded)
		j.codes = j.codes[:0]
	}
	j.flat.Append(piece)
	return j.session.track(&j.charged, j.flat.Size())
}

func (j *joiner) result() *vector.Vector {
	if len(j.codes) > 0 {
		return j.coded
	}
	return j.flat
}

func (j *joiner) release() {
	j.session.untrack(&j.charged)
	memory.Free(j.codes)
	j.coded.Release()
	j.flat.Release()
}
