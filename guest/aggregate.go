//go:build wasip1

package guest

import (
	"reflect"
	"unsafe"
)

// An Aggregator computes an aggregate whose state for one group is an S, which starts as
// zero. Quern keeps the states, and may compute a group in parts, on any worker.
type Aggregator[S any, R Value] struct {
	Params []Type
	// Add is given a batch of rows with no NULL in them, and the state of each one's group.
	Add func(states []*S, args Args)
	// Merge adds to state all that other has seen.
	Merge  func(state *S, other S)
	Finish func(state S) R
}

// The steps of an aggregate.
const (
	stepAdd = iota + 1
	stepMerge
	stepFinish
)

// Aggregate registers an aggregate, which is NULL over no rows. S is either []byte, or a
// type of fixed size with no pointer in it; otherwise Aggregate panics.
func Aggregate[S any, R Value](name string, a Aggregator[S, R]) {
	if t := reflect.TypeFor[S](); t != reflect.TypeFor[[]byte]() && !isPlain(t) {
		panic("guest: the state of " + name + " holds a pointer, a slice, a string or a map")
	}
	register("aggregate", name, append([]Type{TypeOf[R]()}, a.Params...), func(step uint32, in []header) ([]header, error) {
		states := decodeStates[S](in[0])
		if step == stepFinish {
			results := Column[R]{Values: make([]R, len(states)), Nulls: nullsOf(in[0])}
			for i, state := range states {
				if !results.IsNull(i) {
					results.Values[i] = a.Finish(state)
				}
			}
			return []header{encode(results)}, nil
		}
		groups := make([]*S, in[1].rows)
		for row, index := range decode[int32](in[1]).Values {
			groups[row] = &states[index]
		}
		if step == stepMerge {
			for row, other := range decodeStates[S](in[2]) {
				a.Merge(groups[row], other)
			}
		} else {
			a.Add(groups, Args{in[2:], a.Params})
		}
		return []header{encodeStates(states)}, nil
	})
}

func isPlain(t reflect.Type) bool {
	switch kind := t.Kind(); kind {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !isPlain(t.Field(i).Type) {
				return false
			}
		}
		return true
	default:
		return kind <= reflect.Complex128
	}
}

func bytesOf[S any](state *S) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(state)), unsafe.Sizeof(*state))
}

func decodeStates[S any](h header) []S {
	encoded := decode[[]byte](h).Values
	if states, ok := any(encoded).([]S); ok {
		return states
	}
	states := make([]S, len(encoded))
	for i := range states {
		copy(bytesOf(&states[i]), encoded[i])
	}
	return states
}

func encodeStates[S any](states []S) header {
	encoded, ok := any(states).([][]byte)
	if !ok {
		encoded = make([][]byte, len(states))
		for i := range states {
			encoded[i] = bytesOf(&states[i])
		}
	}
	return encode(Column[[]byte]{Values: encoded})
}
