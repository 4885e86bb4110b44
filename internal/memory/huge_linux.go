package memory

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// heapChunk is the unit in which Go maps its heap.
const heapChunk = 4 << 20

var advised sync.Map // the address of each chunk that has been advised

// adviseHuge asks for huge pages under the part of the heap that holds b: they fault
// in at a quarter of the cost, and spare a hash table most of its TLB misses.
func adviseHuge(b []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	for chunk := start &^ (heapChunk - 1); chunk < start+uintptr(len(b)); chunk += heapChunk {
		if _, done := advised.LoadOrStore(chunk, true); !done {
			_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, chunk, heapChunk, unix.MADV_HUGEPAGE) // only a hint
		}
	}
}
