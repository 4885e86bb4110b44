package pipeline

import (
	"slices"
	"sync"

	"github.com/querndb/quern/internal/wait"
)

// Turns let only so many drivers, of any graphs, be on a thread at once. The others wait in
// order. They are safe for concurrent use.
type Turns struct {
	limit int

	mu sync.Mutex
	// line has first the drivers whose turn it is, and then those that wait.
	line []*place
}

// A place is one driver's.
type place struct{ reached wait.Signal }

// NewTurns returns turns for limit drivers at a time.
func NewTurns(limit int) *Turns { return &Turns{limit: limit} }

// Taken returns how many drivers have a turn.
func (t *Turns) Taken() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return min(len(t.line), t.limit)
}

// take joins the line, unless p is in it, and returns nil once it is p's turn.
func (t *Turns) take(p *place) *wait.Blocked {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := slices.Index(t.line, p)
	if at < 0 {
		at, t.line = len(t.line), append(t.line, p)
	}
	if at < t.limit {
		return nil
	}
	return p.reached.Wait(wait.Thread)
}

// leave takes p out of the line, if it is in it.
func (t *Turns) leave(p *place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.line, p); at >= 0 {
		if t.line = slices.Delete(t.line, at, at+1); at < t.limit && len(t.line) >= t.limit {
			t.line[t.limit-1].reached.Notify()
		}
	}
}
