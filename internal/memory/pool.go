package memory

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Fresh memory is zeroed by Go and faulted in by the kernel, which together cost
// more than most operators spend on it. So large buffers are recycled, across
// queries too. They stay on Go's heap: forgetting Free only loses the reuse.
const (
	minPooled        = 4 << 10
	classesPerDouble = 4
	alwaysKept       = 48 << 20
	defaultPoolLimit = 256 << 20
)

var pool = struct {
	sync.Mutex
	free        [64 * classesPerDouble][]unsafe.Pointer
	idle, limit int
	// lastWanted has, for each class, the count of requests when it was last asked for.
	lastWanted [64 * classesPerDouble]uint64
	requests   uint64
	// surplus is how much more has been dropped than the heap has grown by.
	surplus int
}{limit: defaultPoolLimit}

// sizeClass returns the smallest class that holds size bytes, and its size.
func sizeClass(size int) (class, rounded int) {
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1
	return shift*classesPerDouble + steps - 5, steps << shift
}

// Alloc returns n values with arbitrary contents. T must hold no pointers.
func Alloc[T any](n int) []T {
	width := int(unsafe.Sizeof(*new(T)))
	if n*width < minPooled {
		return make([]T, n)
	}
	class, size := sizeClass(n * width)
	p := takeIdle(class, size)
	if p == nil {
		fresh := make([]byte, size)
		adviseHuge(fresh)
		p = unsafe.Pointer(unsafe.SliceData(fresh))
	}
	return unsafe.Slice((*T)(p), size/width)[:n]
}

// Zeroed is Alloc with every value zero.
func Zeroed[T any](n int) []T {
	s := Alloc[T](n)
	clear(s)
	return s
}

// Grow returns s at length n, moving it to a larger buffer, and freeing the old
// one, if it must. The added values are arbitrary. s is nil or came from Alloc.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	grown := Alloc[T](max(n, 2*cap(s)))[:n]
	copy(grown, s)
	Free(s)
	return grown
}

// Free recycles a slice from Alloc. Nothing may refer to its memory afterwards.
func Free[T any](s []T) {
	width := int(unsafe.Sizeof(*new(T)))
	bytes := cap(s) * width
	if bytes < minPooled {
		return
	}
	class, size := sizeClass(bytes)
	if size != bytes {
		return // T does not divide the class, so the true size is unknown
	}
	p := unsafe.Pointer(unsafe.SliceData(s))
	if scrambleFreed {
		scramble(unsafe.Slice((*byte)(p), size))
	}
	pool.Lock()
	defer pool.Unlock()
	if pool.idle+size <= pool.limit {
		pool.free[class] = append(pool.free[class], p)
		pool.idle += size
	}
}

func takeIdle(class, size int) unsafe.Pointer {
	pool.Lock()
	defer pool.Unlock()
	pool.requests++
	pool.lastWanted[class] = pool.requests
	if len(pool.free[class]) > 0 {
		return pop(class)
	}
	// The heap is about to grow, so let the collector have as much of what lies unused.
	// One large buffer pays for many small ones.
	for pool.surplus < size && pool.idle > alwaysKept {
		before := pool.idle
		pop(stalestClass())
		pool.surplus += before - pool.idle
	}
	pool.surplus = max(pool.surplus-size, 0)
	return nil
}

// stalestClass returns the class, of those with an idle buffer, that was wanted longest ago.
func stalestClass() int {
	stalest := -1
	for class := range pool.free {
		if len(pool.free[class]) > 0 && (stalest < 0 || pool.lastWanted[class] < pool.lastWanted[stalest]) {
			stalest = class
		}
	}
	return stalest
}

func pop(class int) unsafe.Pointer {
	free := pool.free[class]
	p := free[len(free)-1]
	free[len(free)-1] = nil
	pool.free[class] = free[:len(free)-1]
	pool.idle -= (class%classesPerDouble + 5) << (class / classesPerDouble)
	return p
}

// SetPoolLimit bounds the bytes kept for reuse, and drops those kept now.
func SetPoolLimit(limit int64) {
	pool.Lock()
	defer pool.Unlock()
	clear(pool.free[:])
	pool.idle, pool.surplus, pool.limit = 0, 0, int(limit)
}

func scramble(b []byte) {
	b[0] = 0xdb
	for filled := 1; filled < len(b); filled *= 2 {
		copy(b[filled:], b[:filled])
	}
}

// Cast reinterprets the memory of s. Neither type may hold pointers.
func Cast[To, From any](s []From) []To {
	size := len(s) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	if size == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size)
}

// AsString returns b as a string without copying. b must not change while the
// string is in use.
func AsString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// AsBytes returns the bytes of s without copying. They must not be changed.
func AsBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
