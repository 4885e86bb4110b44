package memory

import (
	"testing"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestAccountsAddUpAndCloseToZero(t *testing.T) {
	root := NewRoot(1000)
	query := root.Child("query")
	join, sort := query.Child("join"), query.Child("sort")
	if !join.TryReserve(600) || sort.TryReserve(600) || !sort.TryReserve(400) {
		t.Fatal("the limit is not shared")
	}
	if err := sort.Reserve(200); err != nil {
		t.Fatalf("a small overdraft: %v", err)
	}
	if err := sort.Reserve(200); sqlerr.CodeOf(err) != sqlerr.OutOfMemory {
		t.Fatalf("a large overdraft gave %v", err)
	}
	join.Release(600)
	if query.Used() != 600 || query.Peak() != 1200 {
		t.Fatalf("used %d, peak %d", query.Used(), query.Peak())
	}
	query.Close()
	sort.Close()
	if root.Used() != 0 || root.Children() != 0 {
		t.Fatalf("%d bytes and %d accounts remain", root.Used(), root.Children())
	}
}

func TestReservationRecordsWhatDoesNotFit(t *testing.T) {
	root := NewRoot(1 << 20)
	r := Reservation{Account: root}
	if !r.TryResize(1<<20) || r.TryResize(2<<20) || root.Used() != 2<<20 {
		t.Fatalf("used %d", root.Used())
	}
	if r.Release(); root.Used() != 0 {
		t.Fatalf("used %d", root.Used())
	}
}

func TestSizeClassesWasteAtMostAQuarter(t *testing.T) {
	sizes := make(map[int]int)
	for size := minPooled; size < 1<<22; size += 37 {
		class, rounded := sizeClass(size)
		if earlier, ok := sizes[class]; rounded < size || rounded > size+size/4 || ok && earlier != rounded {
			t.Fatalf("%d bytes get class %d of %d", size, class, rounded)
		}
		sizes[class] = rounded
	}
}

func TestFreedBuffersAreReused(t *testing.T) {
	first := Alloc[int64](5000)
	Free(first)
	if second := Zeroed[int64](4999); &second[0] != &first[0] || second[0] != 0 {
		t.Fatal("got another buffer, or a dirty one")
	}
}

func TestSmallMissesDropOneLargeBufferAndTheStale(t *testing.T) {
	defer SetPoolLimit(defaultPoolLimit)
	const large = alwaysKept / 2
	class, _ := sizeClass(large)
	for age, want := range map[time.Duration]int{-time.Hour: 3 * large, staleAfter: alwaysKept} {
		SetPoolLimit(defaultPoolLimit)
		for _, b := range [][]byte{Alloc[byte](large), Alloc[byte](large), Alloc[byte](large), Alloc[byte](large)} {
			Free(b)
		}
		for i := range pool.free[class] {
			pool.free[class][i].since -= age
		}
		for range 10 {
			Alloc[byte](minPooled)
		}
		if pool.idle != want {
			t.Errorf("at an age of %s, %d bytes are left, want %d", age, pool.idle, want)
		}
	}
}
