package access

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A host may fail so many logins at once, and then one in each interval: as one user,
// and as all users together. Past that, even the right password is refused.
const (
	UserFailures        = 10
	UserFailureInterval = 5 * time.Second
	HostFailures        = 100
	HostFailureInterval = time.Second

	// maxDebts bounds the memory that failures take.
	maxDebts = 1 << 16
)

// A throttle is a leaky bucket for each source of failures. The zero value is empty.
type throttle struct {
	mu sync.Mutex
	// paid is when each source's failures will all have been forgotten.
	paid map[source]time.Time
}

// A source is a host with the name that it tries or, for "", with any.
type source struct {
	host netip.Prefix
	user string
}

func sourcesOf(login Login) [2]source {
	peer, _ := netip.ParseAddrPort(login.Peer) // the peers that have no address count as one
	address := peer.Addr().Unmap()
	host, _ := address.Prefix(min(address.BitLen(), 64)) // an IPv6 host has a whole /64
	return [2]source{{host, login.name()}, {host, ""}}
}

func (s source) allowance() (failures, interval time.Duration) {
	if s.user == "" {
		return HostFailures, HostFailureInterval
	}
	return UserFailures, UserFailureInterval
}

// exhausted reports whether the login would be refused whatever its password.
func (t *throttle) exhausted(login Login, now time.Time) bool { return !t.record(login, now, false) }

// record counts a login, unless its source is exhausted. Checking and counting are one
// step, so that guesses made in parallel gain nothing.
func (t *throttle) record(login Login, now time.Time, failed bool) (allowed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sources := sourcesOf(login)
	for _, s := range sources {
		if failures, interval := s.allowance(); t.paid[s].Sub(now) > (failures-1)*interval {
			return false
		}
	}
	if failed {
		t.makeRoom(now)
		for _, s := range sources {
			_, interval := s.allowance()
			t.paid[s] = now.Add(max(t.paid[s].Sub(now), 0) + interval)
		}
	}
	return true
}

func (t *throttle) makeRoom(now time.Time) {
	if t.paid == nil {
		t.paid = make(map[source]time.Time)
	}
	if len(t.paid) < maxDebts {
		return
	}
	// The smallest debts go first.
	for within := time.Duration(0); len(t.paid) > maxDebts/2; within += UserFailureInterval {
		maps.DeleteFunc(t.paid, func(_ source, paid time.Time) bool { return paid.Sub(now) <= within })
	}
}
