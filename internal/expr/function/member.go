package function

import (
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	shortList     = 8       // up to this many values are compared with in turn
	maxBitmapSpan = 1 << 20 // the widest range of integers that gets a bitmap
)

// Member returns the test of x IN (values), none of which is NULL.
func Member(t types.Type, values []types.Value) Test {
	order := func(a, b types.Value) int { return types.Compare(t, a, b) }
	values = slices.SortedFunc(slices.Values(values), order)
	layout := t.Layout()
	if len(values) > 0 && (layout == types.LayoutInt32 || layout == types.LayoutInt64) {
		if least := values[0].Int(); uint64(values[len(values)-1].Int()-least) < maxBitmapSpan {
			return bitmapMember(values, least)
		}
	}
	switch {
	case len(values) <= shortList:
		return listMember(t, values)
	case layout == types.LayoutString:
		return stringMember(values)
	case layout == types.LayoutInt32, layout == types.LayoutInt64:
		return hashMember(values)
	}
	return func(mask []uint64, in *Input) error {
		clear(mask)
		for i := range in.Rows {
			_, found := slices.BinarySearchFunc(values, in.Args[0].Peek(i), order)
			mask[i>>6] |= simd.Bit(found) << (i & 63)
		}
		return nil
	}
}

func bitmapMember(sorted []types.Value, least int64) Test {
	beyond := uint64(sorted[len(sorted)-1].Int()-least) + 1 // a bit that stays clear
	table := make([]uint64, beyond/64+1)
	for _, v := range sorted {
		vector.Validity(table).Set(int(v.Int() - least))
	}
	var codes []uint32
	return func(mask []uint64, in *Input) error {
		if in.Args[0].Layout() == types.LayoutInt32 {
			simd.Lookup(mask, memory.Cast[uint32](flat[int32](in, 0)), uint32(least), table)
			return nil
		}
		codes = resize(codes, in.Rows)
		for i, x := range flat[int64](in, 0)[:len(codes)] {
			codes[i] = uint32(min(uint64(x-least), beyond))
		}
		simd.Lookup(mask, codes, 0, table)
		return nil
	}
}

func listMember(t types.Type, values []types.Value) Test {
	constants := make([]*vector.Vector, len(values))
	for i, v := range values {
		constants[i] = vector.New(t)
		constants[i].SetConstant(v, 1)
	}
	equal, pair := newComparer("="), Input{Args: make([]*vector.Vector, 2)}
	var matches []uint64
	return func(mask []uint64, in *Input) error {
		clear(mask)
		matches = resize(matches, len(mask))
		for _, constant := range constants {
			constant.MakeConstant(in.Rows)
			pair.Args[0], pair.Args[1], pair.Rows = in.Args[0], constant, in.Rows
			if err := equal.test(matches, &pair); err != nil {
				return err
			}
			for w, word := range matches {
				mask[w] |= word
			}
		}
		return nil
	}
}

// A sieve rules out most keys that are not in a set, before a map is asked.
type sieve struct {
	bits  vector.Validity
	shift int
}

func newSieve(keys int) sieve {
	s := sieve{shift: 64 - 10}
	for 1<<(64-s.shift) < 32*keys {
		s.shift--
	}
	s.bits = make(vector.Validity, 1<<(64-s.shift-6))
	return s
}

func (s sieve) slot(key uint64) int { return int(key * 0x9e3779b97f4a7c15 >> (s.shift & 63)) }

func hashMember(values []types.Value) Test {
	set, sieve := make(map[int64]bool, len(values)), newSieve(len(values))
	for _, v := range values {
		set[v.Int()] = true
		sieve.bits.Set(sieve.slot(uint64(v.Int())))
	}
	var buf integers
	return func(mask []uint64, in *Input) error {
		clear(mask)
		keys, _ := buf.int64s(in.Args[0])
		for i, key := range keys {
			mask[i>>6] |= sieve.bits.Bit(sieve.slot(uint64(key))) << (i & 63)
		}
		confirm(mask, func(i int) bool { return set[keys[i]] })
		return nil
	}
}

func stringMember(values []types.Value) Test {
	set, sieve := make(map[string]bool, len(values)), newSieve(len(values))
	for _, v := range values {
		set[v.Str()] = true
		head, _ := vector.View(memory.AsBytes(v.Str())).Words()
		sieve.bits.Set(sieve.slot(head))
	}
	return func(mask []uint64, in *Input) error {
		clear(mask)
		strs := flat[vector.String](in, 0)
		for i, s := range strs {
			head, _ := s.Words()
			mask[i>>6] |= sieve.bits.Bit(sieve.slot(head)) << (i & 63)
		}
		confirm(mask, func(i int) bool { return set[strs[i].Str()] })
		return nil
	}
}
