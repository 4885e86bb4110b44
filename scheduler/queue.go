package scheduler

import "time"

const numLevels = 5

// levelStarts is the CPU time that a group must have used to sink to each level.
var levelStarts = [numLevels]time.Duration{0, 50 * time.Millisecond, time.Second, 10 * time.Second, time.Minute}

func levelOf(used time.Duration) int {
	level := 0
	for level+1 < numLevels && used >= levelStarts[level+1] {
		level++
	}
	return level
}

// A levelQueue holds runnable tasks. Each level is entitled to twice the time of
// the next, so that new work goes first and old work never starves.
type levelQueue struct {
	levels [numLevels]struct {
		head, tail *task
		// spent is the level's time, weighted by its share. The least goes next.
		spent time.Duration
	}
	// now is the spent of the level last served. An idle level cannot save up past it.
	now time.Duration
}

func (q *levelQueue) push(t *task, level int) {
	l := &q.levels[level]
	t.level, t.next = level, nil
	if l.head == nil {
		l.head, l.spent = t, max(l.spent, q.now)
	} else {
		l.tail.next = t
	}
	l.tail = t
}

func (q *levelQueue) pop() *task {
	best := -1
	for i := range q.levels {
		if q.levels[i].head != nil && (best < 0 || q.levels[i].spent < q.levels[best].spent) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	l := &q.levels[best]
	t := l.head
	if l.head = t.next; l.head == nil {
		l.tail = nil
	}
	q.now = l.spent
	return t
}

func (q *levelQueue) charge(level int, ran time.Duration) { q.levels[level].spent += ran << level }

// lowest returns the first level that holds a task, or numLevels.
func (q *levelQueue) lowest() int32 {
	for i := range q.levels {
		if q.levels[i].head != nil {
			return int32(i)
		}
	}
	return numLevels
}
