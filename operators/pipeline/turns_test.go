package pipeline

import "testing"

func TestTurnsGoInOrder(t *testing.T) {
	turns, places, woken := NewTurns(2), make([]place, 5), map[int]bool{}
	for i := range places {
		if blocked := turns.take(&places[i]); (blocked == nil) != (i < 2) {
			t.Fatalf("driver %d: %v", i, blocked)
		} else if blocked != nil {
			blocked.OnReady(func() { woken[i] = true })
		}
	}
	turns.leave(&places[2]) // cancelled while it waited
	turns.leave(&places[0])
	if len(woken) != 1 || !woken[3] || turns.take(&places[0]) == nil || turns.take(&places[4]) == nil || turns.take(&places[3]) != nil || turns.Taken() != 2 {
		t.Errorf("woke %v, and %d have a turn", woken, turns.Taken())
	}
}
