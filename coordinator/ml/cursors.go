package ml

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

// maxLost is how many of the cursors that ended early are remembered.
const maxLost = 4096

// cursors are those that are open. A call has a cursor to itself from add or take to the
// end of use.
type cursors struct {
	idle time.Duration
	// alive counts the cursors that have yet to be closed.
	alive sync.WaitGroup

	mu   sync.Mutex
	byID map[int64]*cursor
	// lost are the latest that failed or expired. A reader must not take one for complete.
	lost []loss
}

type loss struct {
	id  int64
	why error
}

func newCursors(idle time.Duration) *cursors {
	return &cursors{idle: cmp.Or(idle, DefaultIdle), byID: map[int64]*cursor{}}
}

// add gives c its id. Even if it fails, c must be ended.
func (s *cursors) add(c *cursor) error {
	s.alive.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byID) >= MaxCursors {
		return sqlerr.New(sqlerr.InsufficientResources, "%d results are open, and no more can be", MaxCursors).
			WithHint("Read one to its end, or wait %s for an abandoned one to expire.", s.idle)
	}
	for c.id == 0 || s.byID[c.id] != nil {
		c.id = rand.Int64()
	}
	s.byID[c.id] = c
	return nil
}

// take returns nil and no error for a cursor that was read to its end, or never was.
func (s *cursors) take(id int64) (*cursor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.byID[id]
	switch i := slices.IndexFunc(s.lost, func(l loss) bool { return l.id == id }); {
	case i >= 0:
		return nil, s.lost[i].why
	case c == nil:
		return nil, nil
	case c.idle == nil:
		return nil, sqlerr.New(sqlerr.ObjectInUse, "another call is reading query %d", id)
	}
	c.idle.Stop()
	c.idle = nil
	return c, nil
}

// use reads from c within a timeout in milliseconds, if that is above 0. It then leaves c
// for the next call if there is more, and otherwise ends it.
func (s *cursors) use(c *cursor, timeout int64, read func() error) (more bool, err error) {
	err = sqlerr.New(sqlerr.Internal, "a read of query %d did not return", c.id)
	defer func() {
		if err != nil || !more {
			s.end(c, err)
		} else {
			s.leave(c)
		}
	}()
	if timeout > 0 {
		defer time.AfterFunc(time.Duration(min(timeout, 1<<40))*time.Millisecond, func() {
			c.rows.Cancel(sqlerr.New(sqlerr.QueryCanceled, "the call took more than its timeout of %d ms", timeout))
		}).Stop()
	}
	if err = read(); err != nil {
		return false, err
	}
	return c.hasMore()
}

func (s *cursors) leave(c *cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(s.idle, func() {
		s.mu.Lock()
		abandoned := c.idle == timer
		if abandoned {
			s.forget(c, sqlerr.New(sqlerr.InvalidCursorName, "query %d went unread for %s, and has expired", c.id, s.idle))
		}
		if s.mu.Unlock(); abandoned {
			s.end(c, nil)
		}
	})
	c.idle = timer
}

// forget puts c out of the reach of take. why is nil if no row was lost. s.mu is held.
func (s *cursors) forget(c *cursor, why error) {
	delete(s.byID, c.id)
	if c.idle = nil; why != nil {
		s.lost = append(s.lost[max(0, len(s.lost)+1-maxLost):], loss{c.id, why})
	}
}

func (s *cursors) end(c *cursor, why error) {
	defer s.alive.Done()
	s.mu.Lock()
	s.forget(c, why)
	s.mu.Unlock()
	c.close()
}

// close ends every cursor. No call is running.
func (s *cursors) close() {
	s.mu.Lock()
	for _, c := range s.byID {
		c.idle.Reset(0)
	}
	s.mu.Unlock()
	s.alive.Wait()
}
