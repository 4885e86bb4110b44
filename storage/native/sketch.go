package native

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	sketchBits = 9
	// sketchError is three times the standard error of a sketch's count.
	sketchError = 0.14
)

// A sketch is a HyperLogLog of a field's values. Its hash is part of the stored format. It must
// be given every value, since scans skip segments by it.
type sketch [1 << sketchBits]uint8

// add takes in a flat vector with no NULL.
func (s *sketch) add(v *vector.Vector) {
	switch v.Layout() {
	case types.LayoutBool:
		addWords(s, vector.Values[uint8](v))
	case types.LayoutInt32:
		addWords(s, vector.Values[int32](v))
	case types.LayoutInt64, types.LayoutFloat64:
		addWords(s, memory.Cast[int64](v.Raw()))
	case types.LayoutInt128, types.LayoutInterval:
		for _, x := range memory.Cast[types.Int128](v.Raw()) {
			s.addHash(mix(x.Lo ^ mix(uint64(x.Hi^int64(x.Lo)>>63))))
		}
	case types.LayoutString:
		views := vector.Values[vector.String](v)
		for i := range views {
			s.addHash(xxh3.Hash(views[i].Bytes()))
		}
	}
}

func addWords[T uint8 | int32 | int64](s *sketch, values []T) {
	for _, x := range values {
		s.addHash(mix(uint64(x)))
	}
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (s *sketch) addHash(hash uint64) {
	if rank, at := uint8(bits.LeadingZeros64(hash|1))+1, &s[hash%uint64(len(s))]; rank > *at {
		*at = rank
	}
}

// count estimates the distinct values.
func (s *sketch) count() float64 {
	const m = float64(len(s))
	var sum, empty float64
	for _, rank := range s {
		if sum += 1 / float64(uint64(1)<<(rank&63)); rank == 0 {
			empty++
		}
	}
	if estimate := 0.7213 / (1 + 1.079/m) * m * m / sum; estimate > 2.5*m || empty == 0 {
		return estimate
	}
	return m * math.Log(m/empty)
}

// appendTo appends the registers or, if that is shorter, the number and rank of each that is not 0.
func (s *sketch) appendTo(dst []byte) []byte {
	var sparse []byte
	for i, rank := range s {
		if rank != 0 {
			sparse = append(sparse, byte(i), byte(i>>8)<<7|rank)
		}
	}
	if len(sparse) < len(s) {
		return appendSized(dst, sparse)
	}
	return appendSized(dst, s[:])
}

// merge takes in what appendTo wrote, after its length.
func (s *sketch) merge(stored []byte) {
	if len(stored) == len(s) {
		for i, rank := range stored {
			s[i] = max(s[i], rank)
		}
		return
	}
	for ; len(stored) >= 2; stored = stored[2:] {
		i := int(stored[0]) | int(stored[1]>>7)<<8
		s[i] = max(s[i], stored[1]&0x7f)
	}
}

// mayHave reports false only if a stored sketch was given no value that is equal to one.
func mayHave(stored []byte, t types.Type, value types.Value) bool {
	var all, one sketch
	v := vector.New(t)
	defer v.Release()
	v.AppendValue(value)
	one.add(v)
	all.merge(stored)
	for i, rank := range one {
		if rank > all[i] {
			return false
		}
	}
	return true
}
