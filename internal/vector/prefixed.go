package vector

import (
	"encoding/binary"
	"unsafe"
)

// inlineMasks[n] keeps the length and n bytes of a view. The last entry serves
// every long string.
var inlineMasks = func() (masks [InlineSize + 2]String) {
	for n := range InlineSize + 1 {
		masks[n] = String{head: 1<<(32+8*n) - 1, tail: 1<<(8*max(n-4, 0)) - 1}
	}
	masks[InlineSize+1].head = ^uint64(0)
	return masks
}()

// ViewPrefixed is View, without branches, for a string on the heap that follows its
// length as four little-endian bytes. at points to the length, and may reach past
// a short string.
func ViewPrefixed(at *[16]byte) String {
	head := binary.LittleEndian.Uint64(at[:])
	mask := &inlineMasks[min(uint32(head), InlineSize+1)]
	long := uint64((InlineSize - int64(uint32(head))) >> 63)
	return String{head & mask.head, binary.LittleEndian.Uint64(at[8:])&mask.tail | uint64(uintptr(unsafe.Pointer(&at[4])))&long}
}
