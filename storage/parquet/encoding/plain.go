package encoding

import (
	"encoding/binary"
	"errors"

	"github.com/querndb/quern/internal/simd"
)

// An Allocator returns n arbitrary bytes for a rewritten page, or refuses.
type Allocator func(n int) ([]byte, error)

// CutPrefixed splits off the bytes that src starts with, after their four-byte length.
func CutPrefixed(src []byte) (body, rest []byte, err error) {
	if len(src) < 4 || int(binary.LittleEndian.Uint32(src)) > len(src)-4 {
		return nil, nil, ErrShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], nil
}

// PlainBooleans returns up to most booleans, a byte each.
func PlainBooleans(src []byte, most int, alloc Allocator) ([]byte, error) {
	n := min(most, 8*len(src))
	dst, err := alloc((n + 7) &^ 7)
	if err != nil {
		return nil, err
	}
	for i, b := range src[:len(dst)/8] {
		// Give each byte its own bit of b, then carry any such bit to the top.
		spread := uint64(b) * 0x0101010101010101 & 0x8040201008040201
		binary.LittleEndian.PutUint64(dst[8*i:], (spread+0x7f7f7f7f7f7f7f7f)>>7&0x0101010101010101)
	}
	return dst[:n], nil
}

// RLEBooleans returns up to most booleans, a byte each.
func RLEBooleans(src []byte, most int, alloc Allocator) ([]byte, error) {
	runs, _, err := CutPrefixed(src)
	if err != nil {
		return nil, err
	}
	dst, err := alloc(most)
	if err != nil {
		return nil, err
	}
	h := NewHybrid(runs, 1, 2)
	for i := range dst {
		if h.left == 0 {
			if err := h.nextRun(); errors.Is(err, ErrShort) {
				return dst[:i], nil // the other rows are NULL
			} else if err != nil {
				return nil, err
			}
		}
		if dst[i] = byte(h.value); h.packed != nil {
			dst[i] = byte(simd.UnpackOne(h.packed, h.bit, 1))
		}
		h.advance(1)
	}
	return dst, nil
}

// ByteStreamSplit rewrites values of the given width as PLAIN.
func ByteStreamSplit(src []byte, width int, alloc Allocator) ([]byte, error) {
	if len(src)%width != 0 {
		return nil, ErrMalformed
	}
	dst, err := alloc(len(src))
	if err != nil || len(src) == 0 {
		return dst, err
	}
	n, k := len(src)/width, 0
	stream := func(k int) []byte { return src[k*n:][:n] }
	for ; k+4 <= width; k += 4 {
		a, b, c, d := stream(k), stream(k+1), stream(k+2), stream(k+3)
		for i := range a {
			binary.LittleEndian.PutUint32(dst[i*width+k:], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
		}
	}
	for ; k < width; k++ {
		for i, b := range stream(k) {
			dst[i*width+k] = b
		}
	}
	return dst, nil
}
