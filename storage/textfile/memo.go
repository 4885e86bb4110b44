package textfile

import (
	"sync"

	"github.com/querndb/quern/internal/plan"
)

// memoCapacity bounds the weight of a memo, in columns or their like.
const memoCapacity = 1 << 18

// What is weighed can be kept in a memo.
type weighed interface {
	// Weight is about its size, in the units of memoCapacity.
	Weight() int
}

// A memo remembers what was worked out about versions of files. Past its capacity it
// forgets some at random. It is safe for concurrent use, and the zero value is empty.
type memo[V weighed] struct {
	mu      sync.Mutex
	entries map[memoKey]V
	weight  int
}

type memoKey struct {
	path, version, question string
}

// get returns the answer to a question about file, computing it if need be. Answers
// are shared, so they must not be changed. None is kept of a file that has no version,
// since nothing would show that it has changed.
func (m *memo[V]) get(file *plan.File, question string, compute func() (V, error)) (V, error) {
	key := memoKey{file.Path, file.Version, question}
	m.mu.Lock()
	value, found := m.entries[key]
	m.mu.Unlock()
	if found {
		return value, nil
	}
	value, err := compute()
	if err == nil && file.Version != "" {
		m.put(key, value)
	}
	return value, err
}

func (m *memo[V]) clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries, m.weight = nil, 0
}

func (m *memo[V]) put(key memoKey, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.entries[key]; found {
		return
	}
	if m.entries == nil {
		m.entries = make(map[memoKey]V)
	}
	m.weight += 1 + value.Weight()
	for other, old := range m.entries {
		if m.weight <= memoCapacity {
			break
		}
		m.weight -= 1 + old.Weight()
		delete(m.entries, other)
	}
	m.entries[key] = value
}
