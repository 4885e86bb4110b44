package aggregate

import (
	scalar "github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// An extern is a user's aggregate. The states stay here, as bytes that only the module
// reads, so they spill and travel like any other; a batch takes its groups' states along.
type extern struct {
	blobs
	f       *scalar.Extern
	sandbox scalar.Sandbox

	// touched are the groups of a batch, and places has 1 more than each one's index there.
	touched, places       []uint32
	before, after, lookup *vector.Vector
}

func newExtern(f *scalar.Extern, sandbox scalar.Sandbox) *extern {
	return &extern{f: f, sandbox: sandbox, before: vector.New(types.Bytes), after: vector.New(types.Bytes), lookup: vector.New(types.Int32)}
}

func (e *extern) update(groups []uint32, args []*vector.Vector) error {
	return e.advance(scalar.Add, groups, args)
}

func (e *extern) merge(groups []uint32, states []*vector.Vector) error {
	return e.advance(scalar.Merge, groups, states)
}

func (e *extern) advance(step scalar.Step, groups []uint32, inputs []*vector.Vector) error {
	e.touched, e.places = e.touched[:0], extend(e.places, len(e.groups), 0)
	e.lookup.Reset(len(groups))
	indexes := vector.Values[int32](e.lookup)
	for row, group := range groups {
		if e.places[group] == 0 {
			e.touched = append(e.touched, group)
			e.places[group] = uint32(len(e.touched))
		}
		indexes[row] = int32(e.places[group] - 1)
	}
	e.before.Reset(len(e.touched))
	for i, group := range e.touched {
		vector.Values[vector.String](e.before)[i], e.places[group] = vector.View(e.groups[group]), 0
	}
	if err := e.sandbox.Call(e.f, step, append([]*vector.Vector{e.before, e.lookup}, inputs...), e.after, len(e.touched)); err != nil {
		return err
	}
	for i, group := range e.touched {
		state := e.groups[group]
		if state == nil {
			state = []byte{} // nil is for a group with no rows
		}
		e.set(group, append(state[:0], e.after.Peek(i).Str()...))
	}
	return nil
}

func (e *extern) result(from, n int, out *vector.Vector) error {
	states := vector.New(types.Bytes)
	defer states.Release()
	states.Reset(n)
	for i, state := range e.groups[from : from+n] {
		if vector.Values[vector.String](states)[i] = vector.View(state); state == nil {
			states.SetNull(i)
		}
	}
	return e.sandbox.Call(e.f, scalar.Finish, []*vector.Vector{states}, out, n)
}

func (e *extern) size() int64 { return e.blobs.size() + 4*int64(cap(e.places)) }

func (e *extern) release() {
	e.blobs.release()
	memory.Free(e.places)
	e.places = nil
	e.before.Release()
	e.after.Release()
	e.lookup.Release()
}
