package encoding

import (
	"encoding/binary"
	"math"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
)

// maxDeltaBlock bounds the integers in a block. Writers use 128 to 2,048.
const maxDeltaBlock = 1 << 24

// deltas is a DELTA_BINARY_PACKED stream whose header has been read.
type deltas struct {
	src                   []byte
	miniblocks, miniblock int // how many make a block, and the integers in each
	count                 int
	first                 int64
}

func openDeltas(src []byte, most int) (deltas, error) {
	var header [4]uint64
	for i := range header {
		var size int
		if header[i], size = binary.Uvarint(src); size <= 0 {
			return deltas{}, ErrShort
		}
		src = src[size:]
	}
	block, miniblocks, count, first := header[0], header[1], header[2], header[3]
	if block == 0 || block > maxDeltaBlock || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 || count > uint64(most) {
		return deltas{}, ErrMalformed
	}
	return deltas{src, int(miniblocks), int(block / miniblocks), int(count), int64(first>>1) ^ -int64(first&1)}, nil
}

// decodeDeltas fills dst, which has d.count places, and returns the bytes after the stream.
func decodeDeltas[T int32 | int64](dst []T, d deltas) (rest []byte, err error) {
	src := d.src
	if len(dst) == 0 {
		return src, nil
	}
	last := T(d.first)
	dst[0], dst = last, dst[1:]
	for len(dst) > 0 {
		least, size := binary.Varint(src)
		if size <= 0 || len(src)-size < d.miniblocks {
			return nil, ErrShort
		}
		widths := src[size : size+d.miniblocks]
		src = src[size+d.miniblocks:]
		for ; len(widths) > 0 && len(dst) > 0; widths = widths[1:] {
			width, n := int(widths[0]), min(d.miniblock, len(dst))
			if width > 64 {
				return nil, ErrMalformed
			}
			if n*width > 8*len(src) {
				return nil, ErrShort
			}
			last = addDeltas(dst[:n], src, width, last, T(least))
			dst, src = dst[n:], src[min(d.miniblock*width/8, len(src)):]
		}
	}
	return src, nil
}

// addDeltas decodes one miniblock, and returns its last value. Sums wrap.
func addDeltas[T int32 | int64](dst []T, src []byte, width int, last, least T) T {
	if width > 32 {
		for i := range dst {
			low, high := simd.UnpackOne(src, i*width, 32), simd.UnpackOne(src, i*width+32, width-32)
			last += least + T(uint64(high)<<32|uint64(low))
			dst[i] = last
		}
		return last
	}
	// The deltas are unpacked into the end of dst, which the sums reach last.
	unpacked := memory.Cast[uint32](dst)
	unpacked = unpacked[len(unpacked)-len(dst):]
	simd.Unpack(unpacked, src, 0, width, math.MaxUint32)
	for i, delta := range unpacked {
		last += least + T(delta)
		dst[i] = last
	}
	return last
}

// DeltaBinaryPacked rewrites up to most integers, of 4 or 8 bytes, as PLAIN.
func DeltaBinaryPacked(src []byte, width, most int, alloc Allocator) ([]byte, error) {
	d, err := openDeltas(src, most)
	if err != nil {
		return nil, err
	}
	dst, err := alloc(d.count * width)
	switch {
	case err != nil:
	case width == 4:
		_, err = decodeDeltas(memory.Cast[int32](dst), d)
	default:
		_, err = decodeDeltas(memory.Cast[int64](dst), d)
	}
	return dst, err
}

// readLengths decodes a stream of lengths into scratch, and sums them.
func readLengths(src []byte, most int, scratch Allocator) (lengths []int32, total int, rest []byte, err error) {
	d, err := openDeltas(src, most)
	if err != nil {
		return nil, 0, nil, err
	}
	raw, err := scratch(4 * d.count)
	if err != nil {
		return nil, 0, nil, err
	}
	lengths = memory.Cast[int32](raw)
	if rest, err = decodeDeltas(lengths, d); err != nil {
		return nil, 0, nil, err
	}
	for _, length := range lengths {
		if length < 0 {
			return nil, 0, nil, ErrMalformed
		}
		total += int(length)
	}
	return lengths, total, rest, nil
}

// DeltaLengthByteArray rewrites up to most strings as PLAIN.
func DeltaLengthByteArray(src []byte, most int, alloc, scratch Allocator) ([]byte, error) {
	lengths, total, src, err := readLengths(src, most, scratch)
	if err != nil {
		return nil, err
	}
	if total > len(src) {
		return nil, ErrShort
	}
	dst, err := alloc(total + 4*len(lengths))
	if err != nil {
		return nil, err
	}
	free := dst
	for _, length := range lengths {
		binary.LittleEndian.PutUint32(free, uint32(length))
		n := copy(free[4:], src[:length])
		free, src = free[4+n:], src[n:]
	}
	return dst, nil
}

// DeltaByteArray rewrites up to most strings as PLAIN. width is 0 unless it is fixed.
func DeltaByteArray(src []byte, width, most int, alloc Allocator, scratch [2]Allocator) ([]byte, error) {
	prefixes, shared, src, err := readLengths(src, most, scratch[0])
	if err != nil {
		return nil, err
	}
	suffixes, own, src, err := readLengths(src, most, scratch[1])
	if err != nil {
		return nil, err
	}
	if own > len(src) || len(suffixes) != len(prefixes) {
		return nil, ErrShort
	}
	header := 0
	if width == 0 {
		header = 4
	}
	dst, err := alloc(shared + own + header*len(prefixes))
	if err != nil {
		return nil, err
	}
	var previous []byte
	free := dst
	for i, prefix := range prefixes {
		length := int(prefix) + int(suffixes[i])
		if int(prefix) > len(previous) || width != 0 && length != width {
			return nil, ErrMalformed
		}
		if width == 0 {
			binary.LittleEndian.PutUint32(free, uint32(length))
		}
		value := free[header : header+length]
		copy(value, previous[:prefix])
		src = src[copy(value[prefix:], src):]
		previous, free = value, free[header+length:]
	}
	return dst, nil
}
