package vector

import (
	"bytes"
	"cmp"
	"math/bits"
	"unsafe"

	"github.com/querndb/quern/internal/memory"
)

// InlineSize is the longest string that a view holds in itself.
const InlineSize = 12

// A String is a 16-byte view: a length, then either the bytes, padded with
// zeros, or their first four and their address.
//
// The address is hidden from the collector, so vectors of views cost it nothing
// and copy like numbers. In return a view keeps nothing alive: whoever made it
// holds the bytes, unchanged, for as long as the vector is lent.
type String struct {
	head uint64 // length, then the first four bytes
	tail uint64 // the next eight bytes, or the address
}

// escape is never set; it only makes the compiler keep viewed bytes off the stack.
var escape struct {
	on bool
	to *byte
}

// View returns a view of b. A long b is not copied, so the caller must keep it
// reachable; Arena.Add is the safe way for bytes that nothing else holds.
func View(b []byte) String {
	if len(b) <= InlineSize {
		return inline(b)
	}
	return LongView(b)
}

// LongView is View for more than InlineSize bytes. Unlike View, it is inlined.
func LongView(b []byte) String {
	p := unsafe.SliceData(b)
	if escape.on {
		escape.to = p
	}
	return String{
		head: uint64(len(b)) | uint64(*(*uint32)(unsafe.Pointer(p)))<<32,
		tail: uint64(uintptr(unsafe.Pointer(p))),
	}
}

// inline packs up to InlineSize bytes with overlapping loads rather than a copy.
func inline(b []byte) String {
	n := uint64(len(b))
	p := unsafe.Pointer(unsafe.SliceData(b))
	switch {
	case n >= 8:
		return String{n | uint64(*(*uint32)(p))<<32, *(*uint64)(unsafe.Add(p, n-8)) >> (8 * (12 - n) & 63)}
	case n >= 4:
		return String{n | uint64(*(*uint32)(p))<<32, uint64(*(*uint32)(unsafe.Add(p, n-4))) >> (8 * (8 - n) & 63)}
	case n > 0:
		return String{head: n | uint64(b[0])<<32 | uint64(b[n/2])<<(32+8*(n/2)) | uint64(b[n-1])<<(24+8*n)}
	}
	return String{}
}

// Len returns the number of bytes.
func (s String) Len() int { return int(uint32(s.head)) }

// Words returns the two halves of the view. Strings with different heads differ,
// and inline strings are equal exactly when both words are.
func (s String) Words() (head, tail uint64) { return s.head, s.tail }

// Bytes returns the string without copying. A short one lies inside *s, so call
// it on the slice element rather than on a copy.
func (s *String) Bytes() []byte {
	p := unsafe.Add(unsafe.Pointer(s), 4)
	if uint32(s.head) > InlineSize {
		p = *(*unsafe.Pointer)(unsafe.Pointer(&s.tail))
	}
	return unsafe.Slice((*byte)(p), uint32(s.head))
}

// CopyShort copies a string of 13 to 16 bytes to dst with no call, and reports whether s is one.
func (s *String) CopyShort(dst []byte) bool {
	n := uintptr(uint32(s.head))
	if n-(InlineSize+1) > 3 {
		return false
	}
	p := *(*unsafe.Pointer)(unsafe.Pointer(&s.tail))
	*(*[8]byte)(dst), *(*[8]byte)(dst[n-8:]) = *(*[8]byte)(p), *(*[8]byte)(unsafe.Add(p, n-8))
	return true
}

// Str is Bytes as a string, valid only for as long as they are.
func (s *String) Str() string { return memory.AsString(s.Bytes()) }

// Equal reports whether s and t hold the same bytes.
func (s *String) Equal(t *String) bool {
	return s.head == t.head && (s.tail == t.tail || s.equalBodies(t))
}

func (s *String) equalBodies(t *String) bool {
	return s.Len() > InlineSize && bytes.Equal(s.Bytes(), t.Bytes())
}

// Compare orders s and t by their bytes.
func (s *String) Compare(t *String) int {
	if a, b := uint32(s.head>>32), uint32(t.head>>32); a != b {
		return cmp.Compare(bits.ReverseBytes32(a), bits.ReverseBytes32(b))
	}
	return bytes.Compare(s.Bytes(), t.Bytes())
}

const (
	firstChunk   = 1 << 10
	largestChunk = 256 << 10
)

// An Arena owns the bytes behind views, in chunks that never move. The zero
// value is ready to use.
type Arena struct {
	chunks [][]byte
	free   []byte // the unused end of the last chunk
	size   int64
}

// Add returns a view of a copy of b.
func (a *Arena) Add(b []byte) String {
	if len(b) <= InlineSize {
		return inline(b)
	}
	held := a.Alloc(len(b))
	copy(held, b)
	return View(held)
}

// AddString returns a view of a copy of s.
func (a *Arena) AddString(s string) String { return a.Add(memory.AsBytes(s)) }

// Alloc returns n arbitrary bytes that live until Reset. Fill them, then View them.
func (a *Arena) Alloc(n int) []byte {
	if n > len(a.free) {
		chunk := memory.Alloc[byte](max(n, min(max(int(a.size), firstChunk), largestChunk)))
		a.free = chunk[:cap(chunk)]
		a.chunks = append(a.chunks, a.free)
		a.size += int64(cap(chunk))
	}
	b := a.free[:n:n]
	a.free = a.free[n:]
	return b
}

// Own makes the long strings among views refer to copies held by a.
func (a *Arena) Own(views []String) {
	for i := range views {
		if views[i].Len() > InlineSize {
			views[i] = a.Add(views[i].Bytes())
		}
	}
}

// Size returns the bytes held.
func (a *Arena) Size() int64 { return a.size }

// Reset invalidates every view, and keeps the last chunk for reuse.
func (a *Arena) Reset() {
	if len(a.chunks) == 0 {
		return
	}
	last := a.chunks[len(a.chunks)-1]
	for _, chunk := range a.chunks[:len(a.chunks)-1] {
		memory.Free(chunk)
	}
	clear(a.chunks)
	a.chunks, a.free, a.size = append(a.chunks[:0], last), last, int64(len(last))
}

// Release invalidates every view and recycles all chunks.
func (a *Arena) Release() {
	for _, chunk := range a.chunks {
		memory.Free(chunk)
	}
	*a = Arena{}
}
