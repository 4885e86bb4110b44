package aggregate

import (
	"math"
	"unsafe"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A fold keeps one value for each group, of the argument's own type, and combines
// rows and states alike: min, max and the bitwise aggregates.
type fold[T vector.Element] struct {
	identity T
	combine  func(kept []T, groups []uint32, values []T)
	kept     []T
}

func (f *fold[T]) grow(groups int) { f.kept = extend(f.kept, groups, f.identity) }

func (f *fold[T]) update(groups []uint32, args []*vector.Vector) error {
	f.combine(f.kept, groups, vector.Values[T](args[0].Flat()))
	return nil
}

func (f *fold[T]) forget(groups []uint32) {
	for _, group := range groups {
		f.kept[group] = f.identity
	}
}

func (f *fold[T]) merge(groups []uint32, states []*vector.Vector) error {
	return f.update(groups, states)
}

func (f *fold[T]) state(from, n int, out []*vector.Vector) error { return f.result(from, n, out[0]) }

func (f *fold[T]) result(from, n int, out *vector.Vector) error {
	vector.Borrow(out, f.kept[from:from+n], nil)
	return nil
}

func (f *fold[T]) size() int64 { return int64(cap(f.kept)) * int64(unsafe.Sizeof(f.identity)) }

func (f *fold[T]) release() { free(&f.kept) }

func newExtreme(t types.Type, greatest bool) extreme {
	switch t.Layout() {
	case types.LayoutBool:
		return integerExtreme[uint8](0, 1, greatest)
	case types.LayoutInt32:
		return integerExtreme[int32](math.MinInt32, math.MaxInt32, greatest)
	case types.LayoutInt64:
		return integerExtreme[int64](math.MinInt64, math.MaxInt64, greatest)
	case types.LayoutFloat64:
		return floatExtreme(greatest)
	case types.LayoutInt128:
		return wideExtreme(greatest)
	case types.LayoutInterval:
		return intervalExtreme(greatest)
	default:
		return &stringExtreme{greatest: greatest}
	}
}

func integerExtreme[T uint8 | int32 | int64](lowest, highest T, greatest bool) extreme {
	if greatest {
		return &fold[T]{identity: lowest, combine: keepGreatest[T]}
	}
	return &fold[T]{identity: highest, combine: keepLeast[T]}
}

func keepLeast[T uint8 | int32 | int64](kept []T, groups []uint32, values []T) {
	if len(kept) == 1 {
		least := kept[0]
		for _, x := range values {
			least = min(least, x)
		}
		kept[0] = least
		return
	}
	for i, group := range groups[:len(values)] {
		kept[group] = min(kept[group], values[i])
	}
}

func keepGreatest[T uint8 | int32 | int64](kept []T, groups []uint32, values []T) {
	if len(kept) == 1 {
		greatest := kept[0]
		for _, x := range values {
			greatest = max(greatest, x)
		}
		kept[0] = greatest
		return
	}
	for i, group := range groups[:len(values)] {
		kept[group] = max(kept[group], values[i])
	}
}

// floatExtreme treats NaN as the greatest value.
func floatExtreme(greatest bool) extreme {
	if greatest {
		return &fold[float64]{identity: math.Inf(-1), combine: func(kept []float64, groups []uint32, values []float64) {
			for i, x := range values {
				if x > kept[groups[i]] || math.IsNaN(x) {
					kept[groups[i]] = x
				}
			}
		}}
	}
	return &fold[float64]{identity: math.NaN(), combine: func(kept []float64, groups []uint32, values []float64) {
		for i, x := range values {
			if least := kept[groups[i]]; x < least || math.IsNaN(least) {
				kept[groups[i]] = x
			}
		}
	}}
}

func wideExtreme(greatest bool) extreme {
	identity := types.Int128{Hi: math.MaxInt64}
	if greatest {
		identity = identity.Neg()
	}
	return &fold[types.Int128]{identity: identity, combine: func(kept []types.Int128, groups []uint32, values []types.Int128) {
		for i, x := range values {
			if x.Less(kept[groups[i]]) != greatest {
				kept[groups[i]] = x
			}
		}
	}}
}

func intervalExtreme(greatest bool) extreme {
	identity := types.Duration{Months: math.MaxInt32, Days: math.MaxInt32, Micros: math.MaxInt64}
	if greatest {
		identity = types.Duration{Months: math.MinInt32, Days: math.MinInt32, Micros: math.MinInt64}
	}
	return &fold[types.Duration]{identity: identity, combine: func(kept []types.Duration, groups []uint32, values []types.Duration) {
		for i, x := range values {
			if x.Span().Less(kept[groups[i]].Span()) != greatest {
				kept[groups[i]] = x
			}
		}
	}}
}

func newBitwise(name string, t types.Type) function {
	if t.Layout() == types.LayoutInt32 {
		return bitwise[int32](name)
	}
	return bitwise[int64](name)
}

func bitwise[T int32 | int64](name string) function {
	// Each operation is a choice of two terms: a|b is a^b ^ a&b.
	var identity, withXor, withAnd T
	switch name {
	case "bit_and":
		identity, withAnd = -1, -1
	case "bit_or":
		withXor, withAnd = -1, -1
	default:
		withXor = -1
	}
	return &fold[T]{identity: identity, combine: func(kept []T, groups []uint32, values []T) {
		for i, x := range values {
			k := kept[groups[i]]
			kept[groups[i]] = (k^x)&withXor ^ k&x&withAnd
		}
	}}
}

// A stringExtreme keeps the least or greatest string of each group.
type stringExtreme struct {
	greatest bool
	kept     []vector.String
	// room is 1 more than the bytes that a group's string may grow to where it lies,
	// and 0 before its first.
	room  []uint32
	arena vector.Arena
}

func (e *stringExtreme) grow(groups int) {
	e.kept, e.room = extend(e.kept, groups, vector.String{}), extend(e.room, groups, 0)
}

func (e *stringExtreme) update(groups []uint32, args []*vector.Vector) error {
	views := vector.Values[vector.String](args[0].Flat())
	for i, group := range groups {
		x, kept := &views[i], &e.kept[group]
		if e.room[group]&forgotten != 0 {
			e.room[group] &^= forgotten
		} else if e.room[group] != 0 {
			if order := x.Compare(kept); order == 0 || order > 0 != e.greatest {
				continue
			}
		}
		n, room := x.Len(), int(e.room[group])
		if n <= vector.InlineSize {
			*kept, e.room[group] = *x, 1
			continue
		}
		var place []byte
		if n < room {
			place = unsafe.Slice(unsafe.SliceData(kept.Bytes()), n)
		} else {
			place = e.arena.Alloc(max(n, 2*room))
			e.room[group] = uint32(len(place) + 1)
		}
		*kept = vector.View(place[:copy(place, x.Bytes())])
	}
	return nil
}

// forgotten is set in the room of a group whose string is to be replaced by any other.
const forgotten = 1 << 31

func (e *stringExtreme) forget(groups []uint32) {
	for _, group := range groups {
		e.room[group] |= forgotten
	}
}

func (e *stringExtreme) merge(groups []uint32, states []*vector.Vector) error {
	return e.update(groups, states)
}

func (e *stringExtreme) state(from, n int, out []*vector.Vector) error {
	return e.result(from, n, out[0])
}

func (e *stringExtreme) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	copy(vector.Values[vector.String](out), e.kept[from:])
	return nil
}

func (e *stringExtreme) size() int64 { return int64(16*cap(e.kept)+4*cap(e.room)) + e.arena.Size() }

func (e *stringExtreme) release() {
	free(&e.kept)
	free(&e.room)
	e.arena.Release()
}
