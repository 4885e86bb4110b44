package encoding

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// minRun is the fewest equal values that are written as a run. Shorter ones would
	// cost a reader more than they save.
	minRun = 32

	miniblockDeltas = 256
	blockMiniblocks = 4
)

// AppendRun appends count times one value, as a run of the hybrid encoding.
func AppendRun(dst []byte, value uint32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

// AppendHybrid appends values of width bits in the RLE and bit-packed hybrid encoding.
func AppendHybrid(dst []byte, values []uint32, width int) []byte {
	packed := 0 // values before the next run
	for packed+minRun <= len(values) {
		rest, run := values[packed:], 1
		for run < len(rest) && rest[run] == rest[0] {
			run++
		}
		if run < minRun {
			packed += minRun
			continue
		}
		dst = AppendRun(appendPackedRun(dst, values[:packed], width), rest[0], run, width)
		values, packed = rest[run:], 0
	}
	return appendPackedRun(dst, values, width)
}

func appendPackedRun(dst []byte, values []uint32, width int) []byte {
	if len(values) == 0 {
		return dst
	}
	groups := (len(values) + 7) / 8
	return appendPacked(binary.AppendUvarint(dst, uint64(groups)<<1|1), values, width, groups*width)
}

// appendPacked appends size bytes: the values, of width bits each, and then zeros.
func appendPacked[T uint8 | uint32 | uint64](dst []byte, values []T, width, size int) []byte {
	dst = slices.Grow(dst, size+8)
	out := dst[len(dst) : len(dst)+size+8]
	var word uint64
	at, used := 0, 0
	for _, value := range values {
		word |= uint64(value) << (used & 63)
		if used += width; used >= 64 {
			binary.LittleEndian.PutUint64(out[at:], word)
			at, used = at+8, used-64
			word = uint64(value) >> (width - used)
		}
	}
	clear(out[at:])
	binary.LittleEndian.PutUint64(out[at:], word)
	return dst[:len(dst)+size]
}

// AppendBooleans appends bytes of 0 or 1 in the PLAIN encoding.
func AppendBooleans(dst []byte, values []uint8) []byte {
	return appendPacked(dst, values, 1, (len(values)+7)/8)
}

// AppendDeltas appends integers in the DELTA_BINARY_PACKED encoding. Differences wrap.
func AppendDeltas[T int32 | int64](dst []byte, values []T) []byte {
	const blockDeltas = blockMiniblocks * miniblockDeltas
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, blockDeltas), blockMiniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	if len(values) == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(values[0]))
	var store [blockDeltas]uint64
	for len(values) > 1 {
		deltas, least := store[:min(len(values)-1, blockDeltas)], values[1]-values[0]
		for i, next := range values[1:][:len(deltas)] {
			delta := next - values[i]
			deltas[i], least = uint64(delta), min(least, delta)
		}
		values = values[len(deltas):]
		dst = append(binary.AppendVarint(dst, int64(least)), make([]byte, blockMiniblocks)...)
		for widthAt := len(dst) - blockMiniblocks; len(deltas) > 0; widthAt++ {
			miniblock := deltas[:min(len(deltas), miniblockDeltas)]
			var all uint64
			for i := range miniblock {
				miniblock[i] -= uint64(least)
				all |= miniblock[i]
			}
			width := bits.Len64(all)
			dst[widthAt] = byte(width)
			dst, deltas = appendPacked(dst, miniblock, width, miniblockDeltas*width/8), deltas[len(miniblock):]
		}
	}
	return dst
}
