// Package retain remembers things for a fixed time.
package retain

import "time"

// A Map forgets each entry a fixed time after it was put. It reads no clock and
// starts no timer: its owner says what time it is, and guards it with a lock.
type Map[K comparable, V any] struct {
	period  time.Duration
	entries map[K]V
	order   []stamp[K] // oldest first
}

type stamp[K any] struct {
	key K
	put time.Time
}

// New returns a map that keeps entries for period.
func New[K comparable, V any](period time.Duration) *Map[K, V] {
	return &Map[K, V]{period: period, entries: map[K]V{}}
}

// Put sets the value of key. Its time runs from when it was first put.
func (m *Map[K, V]) Put(key K, value V, now time.Time) {
	if _, known := m.entries[key]; !known {
		m.order = append(m.order, stamp[K]{key, now})
	}
	m.entries[key] = value
}

// Get returns the value of key, if it is remembered.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	value, ok = m.entries[key]
	return value, ok
}

// Delete forgets a key that will not be put again.
func (m *Map[K, V]) Delete(key K) { delete(m.entries, key) }

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Expire forgets the entries whose time is up, passing each to forgotten unless
// that is nil.
func (m *Map[K, V]) Expire(now time.Time, forgotten func(K, V)) {
	for len(m.order) > 0 && now.Sub(m.order[0].put) >= m.period {
		key := m.order[0].key
		m.order[0], m.order = stamp[K]{}, m.order[1:]
		if value, ok := m.entries[key]; ok {
			delete(m.entries, key)
			if forgotten != nil {
				forgotten(key, value)
			}
		}
	}
}
