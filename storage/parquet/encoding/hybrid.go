// Package encoding decodes the values and levels inside Parquet pages. It is not a
// supported API.
//
// Dictionary codes and levels are streamed by Hybrid. Every other encoding is
// rewritten a page at a time as PLAIN, so that readers have one form to be fast on.
package encoding

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/querndb/quern/internal/simd"
)

// The ways in which a page can be damaged.
var (
	ErrShort     = errors.New("the page has fewer values than it should")
	ErrMalformed = errors.New("the page's encoding is malformed")
	ErrRange     = errors.New("a dictionary code or level is out of range")
)

// Hybrid reads integers that come in runs, each repeated or bit-packed.
type Hybrid struct {
	src   []byte // what follows the current run
	width int
	count uint32 // every integer must be below it

	left   int    // integers in the current run
	value  uint32 // of a repeated run
	packed []byte // nil in a repeated run; it goes on to the end of the page
	bit    int
}

// NewHybrid reads integers below count, of up to 32 bits.
func NewHybrid(src []byte, width int, count uint32) Hybrid {
	return Hybrid{src: src, width: width, count: count}
}

// nextRun starts a run that is not empty.
func (h *Hybrid) nextRun() error {
	for h.left == 0 {
		header, size := binary.Uvarint(h.src)
		switch {
		case size == 0:
			return ErrShort
		case size < 0 || header>>33 != 0:
			return ErrMalformed
		case h.count == 0:
			return ErrRange
		}
		src, n := h.src[size:], int(header>>1)
		if header&1 != 0 {
			h.packed, h.bit, h.left = src, 0, 8*n
			if size = n * h.width; size > len(src) { // writers may leave out the last run's padding
				size, h.left = len(src), 8*len(src)/h.width
			}
		} else {
			if size = (h.width + 7) >> 3; size > len(src) {
				return ErrShort
			}
			h.packed, h.value, h.left = nil, simd.UnpackOne(src, 0, 8*size), n
			if h.value >= h.count {
				return ErrRange
			}
		}
		h.src = src[size:]
	}
	return nil
}

func (h *Hybrid) advance(n int) {
	h.left -= n
	h.bit += n * h.width
}

// Read fills dst with the next integers.
func (h *Hybrid) Read(dst []uint32) error {
	for len(dst) > 0 {
		if err := h.nextRun(); err != nil {
			return err
		}
		n := min(h.left, len(dst))
		if h.packed == nil {
			fill(dst[:n], h.value)
		} else if !simd.Unpack(dst[:n], h.packed, h.bit, h.width, h.count-1) {
			return ErrRange
		}
		h.advance(n)
		dst = dst[n:]
	}
	return nil
}

func fill(dst []uint32, value uint32) {
	block := [16]uint32{value, value, value, value, value, value, value, value, value, value, value, value, value, value, value, value}
	for ; len(dst) >= len(block); dst = dst[len(block):] {
		*(*[16]uint32)(dst) = block
	}
	copy(dst, block[:])
}

// Skip passes over n integers.
func (h *Hybrid) Skip(n int) error {
	for n > 0 {
		if err := h.nextRun(); err != nil {
			return err
		}
		step := min(h.left, n)
		h.advance(step)
		n -= step
	}
	return nil
}

// Pick passes over n integers, and decodes into dst only those at the given
// ascending places among them. It suits sparse rows.
func (h *Hybrid) Pick(dst, rows []uint32, n int) error {
	dst = dst[:len(rows)]
	var largest uint32
	for start, i := 0, 0; start < n; {
		if err := h.nextRun(); err != nil {
			return err
		}
		end := min(start+h.left, n)
		packed, width, origin := h.packed, h.width, h.bit-start*h.width
		for ; i < len(rows) && int(rows[i]) < end; i++ {
			value := h.value
			if packed != nil {
				value = simd.UnpackOne(packed, origin+int(rows[i])*width, width)
			}
			dst[i], largest = value, max(largest, value)
		}
		h.advance(end - start)
		start = end
	}
	if n > 0 && largest >= h.count {
		return ErrRange
	}
	return nil
}

// SkipOnes passes over n integers and reports true, if they are a repeated run of ones.
func (h *Hybrid) SkipOnes(n int) bool {
	probe := *h
	if probe.nextRun() != nil || probe.packed != nil || probe.value != 1 || probe.left < n {
		return false
	}
	probe.left -= n
	*h = probe
	return true
}

// ReadBits makes dst a bitmap of the next n integers, which are one bit wide, and
// counts the ones. dst must have a word to spare.
func (h *Hybrid) ReadBits(dst []uint64, n int) (ones int, err error) {
	clear(dst[:n>>6+1])
	for at := 0; at < n; {
		if err := h.nextRun(); err != nil {
			return 0, err
		}
		for end := min(at+h.left, n); at < end; {
			step := min(end-at, 32)
			word := uint64(h.value) * (1<<step - 1)
			if h.packed != nil {
				word = uint64(simd.UnpackOne(h.packed, h.bit, step))
			}
			dst[at>>6] |= word << (at & 63)
			dst[at>>6+1] |= word >> 1 >> (63 - at&63)
			ones += bits.OnesCount64(word)
			h.advance(step)
			at += step
		}
	}
	return ones, nil
}

// FromBitPacked rewrites n levels in the deprecated BIT_PACKED encoding, which
// puts the most significant bit first, for Hybrid. It also returns what follows them.
func FromBitPacked(src []byte, n, width int) (hybrid, rest []byte, err error) {
	size := (n*width + 7) >> 3
	if size > len(src) {
		return nil, nil, ErrShort
	}
	hybrid = binary.AppendUvarint(nil, uint64((n+7)>>3)<<1|1)
	start := len(hybrid)
	hybrid = append(hybrid, make([]byte, size)...)
	for from := range n * width {
		to := from - from%width + width - 1 - from%width
		hybrid[start+to>>3] |= src[from>>3] >> (7 - from&7) & 1 << (to & 7)
	}
	return hybrid, src[size:], nil
}
