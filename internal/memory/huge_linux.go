package memory

import "golang.org/x/sys/unix"

const hugePage = 2 << 20

// adviseHuge asks for huge pages under a large buffer: they fault 512 times less
// often, and spare a hash table most of its TLB misses.
func adviseHuge(b []byte) {
	if len(b) >= 2*hugePage {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only a hint
	}
}
