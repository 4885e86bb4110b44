package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/querndb/quern/storage/durable"
)

// Create makes a client's container. One that was deleted while it recovered can be made
// again only as StateRecovering.
func (s *Store) Create(id int64, state State, replicaIndex int32, metadata []Pair) error {
	if IsTable(id) {
		return refuse(id, ErrReserved, "")
	}
	h := head{ID: id, State: state, ReplicaIndex: replicaIndex, Metadata: metadata, Created: time.Now().UTC()}
	if err := h.validate(); err != nil {
		return refuse(id, ErrMalformed, "%v", err)
	}
	s.mu.RLock()
	exists, isLost := s.containers[id] != nil, s.lost[id]
	s.mu.RUnlock()
	switch {
	case exists:
		return refuse(id, ErrExists, "")
	case isLost && state != StateRecovering:
		return refuse(id, ErrLost, "it was deleted while it recovered")
	}
	draft, err := s.newDraft()
	if err != nil {
		return err
	}
	return s.publish(draft, newDescriptor(h), false)
}

// change is the way in for every call by which a client alters a container.
func (s *Store) change(id int64, f func(*container) error) error {
	if IsTable(id) {
		return refuse(id, ErrReserved, "")
	}
	c, err := s.find(id)
	if err != nil {
		return err
	}
	return c.edit(f)
}

// write is change for a container that takes writes, which is made if it is unknown and
// mayCreate.
func (s *Store) write(id BlockID, mayCreate bool, f func(*container) error) error {
	if mayCreate && !s.Has(id.Container) {
		if err := s.Create(id.Container, StateOpen, id.ReplicaIndex, nil); err != nil && !errors.Is(err, ErrExists) {
			return err
		}
	}
	return s.change(id.Container, func(c *container) error {
		if err := c.checkSound(); err != nil {
			return err
		}
		if !c.state().isWritable() {
			return refuse(c.ID, ErrClosed, "")
		}
		if b := c.committed(id.Block); b != nil && b.Finalized {
			return refuse(c.ID, ErrFinalized, "%d", id.Block)
		}
		return f(c)
	})
}

func (c *container) checkSound() error {
	switch c.state() {
	case StateUnhealthy:
		return refuse(c.ID, ErrUnhealthy, "")
	case StateInvalid:
		return refuse(c.ID, ErrState, "")
	}
	return nil
}

// Update merges metadata into that of a client's container, which must be open unless force.
func (s *Store) Update(id int64, metadata []Pair, force bool) error {
	return s.change(id, func(c *container) error {
		switch state := c.state(); {
		case len(metadata) == 0:
			return nil
		case state == StateInvalid:
			return refuse(id, ErrState, "")
		case state != StateOpen && !force:
			return refuse(id, ErrNotOpen, "an update must be forced")
		}
		if err := validatePairs(metadata); err != nil {
			return refuse(id, ErrMalformed, "%v", err)
		}
		updated := make(map[string]bool, len(metadata))
		for _, pair := range metadata {
			updated[pair.Key] = true
		}
		h := c.desc.head
		h.Metadata = slices.DeleteFunc(slices.Clone(h.Metadata), func(p Pair) bool { return updated[p.Key] })
		h.Metadata = append(h.Metadata, metadata...)
		return c.save(h)
	})
}

// Seal closes a client's container, if it is not closed, and returns the root of its tree.
func (s *Store) Seal(id int64) (root uint32, err error) {
	err = s.change(id, func(c *container) error {
		root = c.desc.tree().Checksum
		if err := c.checkSound(); err != nil || c.desc.State == StateClosed {
			return err
		}
		h := c.desc.head
		h.State = StateClosed
		return c.save(h)
	})
	return root, err
}

// Drop deletes a client's container, which must be empty and not open unless force.
func (s *Store) Drop(id int64, force bool) error {
	if IsTable(id) {
		return refuse(id, ErrReserved, "")
	}
	s.naming.Lock()
	defer s.naming.Unlock()
	c, err := s.find(id)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.load()
	switch {
	case err != nil && (!force || !errors.Is(err, ErrLost)):
		return err
	case force:
	case c.state() == StateOpen:
		return refuse(id, ErrStillOpen, "deleting it must be forced")
	case slices.ContainsFunc(c.desc.sorted(), func(b *Block) bool { return b.Deleted == nil }):
		return refuse(id, ErrNotEmpty, "deleting it must be forced")
	}
	// Without a trace, the next write of the recovery would start an open container
	// that lacks what came before.
	if c.desc != nil && c.desc.State == StateRecovering {
		if err := s.markLost(id); err != nil {
			return err
		}
	}
	draft := s.draftName()
	if err := s.unlink(c, draft); err != nil {
		return err
	}
	return s.discard(draft)
}

func (s *Store) markLost(id int64) error {
	file, err := s.disk.Open(filepath.Join(s.dir, lostName(id)), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.lost[id] = true
	s.mu.Unlock()
	return durable.Finish(file, nil)
}
