package memory

import (
	"math/bits"
	"sync"
	"time"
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
	// staleAfter is how long a buffer may lie idle and still be kept while the heap grows.
	staleAfter = time.Second
)

var started = time.Now()

type idleBuffer struct {
	p     unsafe.Pointer
	since time.Duration // from started
}

var pool = struct {
	sync.Mutex
	free        [64 * classesPerDouble][]idleBuffer // the oldest first
	idle, limit int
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
		pool.free[class] = append(pool.free[class], idleBuffer{p, time.Since(started)})
		pool.idle += size
	}
}

func takeIdle(class, size int) unsafe.Pointer {
	pool.Lock()
	defer pool.Unlock()
	if free := pool.free[class]; len(free) > 0 {
		last := len(free) - 1
		p := free[last].p
		free[last].p, pool.free[class] = nil, free[:last]
		pool.idle -= size
		return p
	}
	makeRoom(size)
	return nil
}

// makeRoom lets the collector have as much as the heap is about to grow by, and whatever
// is stale. One large buffer pays for many small ones.
func makeRoom(size int) {
	for pool.idle > alwaysKept {
		class := oldestClass()
		free := pool.free[class]
		owed := pool.surplus < size
		if !owed && time.Since(started)-free[0].since < staleAfter {
			break
		}
		dropped := (class%classesPerDouble + 5) << (class / classesPerDouble)
		free[0].p, pool.free[class] = nil, free[1:]
		if pool.idle -= dropped; owed {
			pool.surplus += dropped
		}
	}
	pool.surplus = max(pool.surplus-size, 0)
}

// oldestClass returns the class of the buffer that has lain idle longest.
func oldestClass() int {
	oldest := -1
	for class := range pool.free {
		if free := pool.free[class]; len(free) > 0 && (oldest < 0 || free[0].since < pool.free[oldest][0].since) {
			oldest = class
		}
	}
	return oldest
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
