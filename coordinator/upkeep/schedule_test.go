package upkeep

import (
	"log/slog"
	"testing"
	"time"

	"github.com/querndb/quern/internal/plan"
)

func TestTheLargestOfManySharesAreFlushedFirst(t *testing.T) {
	const small, large, larger = 100, 50_000, 200_000
	k := New(nil, Limits{Budget: 10_000*small + 1}, slog.New(slog.DiscardHandler))
	for table := range plan.TableID(10_000) {
		k.add(place{table, 1}, share{memory: small, pieces: 1})
	}
	k.add(place{1, 2}, share{memory: large, pieces: 1})
	k.add(place{2, 2}, share{memory: larger, pieces: 1})
	k.add(place{3, 2}, share{memory: 1, pieces: k.limits.FlushPieces})
	for _, want := range []place{{3, 2}, {2, 2}, {1, 2}} {
		if job, _ := k.nextFlush(time.Now()); job == nil || !k.shares[want].flush.busy {
			t.Fatalf("%v was not flushed next", want)
		}
	}
	if job, _ := k.nextFlush(time.Now()); job != nil {
		t.Fatal("a share was flushed within the budget")
	}
}
