package broker

import (
	"container/list"
	"context"
	"crypto/rand"
	"encoding/binary"
	"sync"
	"time"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/retain"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// Limits on what callers may hold open.
const (
	// MaxReaders is kept by dropping the longest idle reader of the client that has most.
	MaxReaders = 4096
	// MaxWriters is kept by refusing more, as dropping one would lose its bytes.
	MaxWriters = 128

	maxClientID = 1 << 10
	// A live client's writer that is never used lasts this many times as long as a reader.
	writerPatience = 12
	// repeatPeriod is how long after a close or a rename its repetition is recognised.
	repeatPeriod = 3 * time.Minute
)

// A descriptor is an open reader or writer.
type descriptor struct {
	path string
	// cancel ends the context that the file was opened under.
	cancel context.CancelFunc

	// mu is shared by reads, and held alone by writes and by the end.
	mu      sync.RWMutex
	reader  files.File
	writer  files.Writer
	written int64
	last    writeMark
	err     error // of a write, or of the close
	ended   bool

	// The table's lock guards these.
	fd    idl.TBrokerFD
	owner *client
	used  time.Time
	place *list.Element
}

// end closes the descriptor, once, and returns how that went. A writer's file appears
// only if publish is set.
func (d *descriptor) end(publish bool) error {
	if !publish {
		d.cancel()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.ended:
	case d.reader != nil:
		d.err = d.reader.Close()
	case publish && d.err == nil:
		d.err = d.writer.Close()
	default:
		d.writer.Abort()
		if d.err == nil {
			d.err = errUnknown
		}
	}
	d.ended = true
	d.cancel()
	return d.err
}

var errUnknown = sqlerr.New(sqlerr.UndefinedObject, "the descriptor is unknown, closed or expired")

// A client is the descriptors of one clientId, each kind from the longest idle on.
type client struct {
	id               string
	seen             time.Time
	readers, writers list.List
}

func (c *client) listOf(d *descriptor) *list.List {
	if d.reader != nil {
		return &c.readers
	}
	return &c.writers
}

// descriptors is the table of all that are open. A client is in it only while it has some.
type descriptors struct {
	expiry time.Duration
	now    func() time.Time

	mu      sync.Mutex
	open    map[idl.TBrokerFD]*descriptor
	clients map[string]*client
	writers int
	// closed holds how a close went, for a caller that did not get the reply.
	closed *retain.Map[idl.TBrokerFD, error]
}

func newDescriptors(expiry time.Duration, now func() time.Time) *descriptors {
	return &descriptors{
		expiry: expiry, now: now, open: make(map[idl.TBrokerFD]*descriptor), clients: make(map[string]*client),
		closed: retain.New[idl.TBrokerFD, error](repeatPeriod),
	}
}

// add names d, or else ends it.
func (t *descriptors) add(clientID string, d *descriptor) (*idl.TBrokerFD, error) {
	var random [16]byte
	rand.Read(random[:])
	d.fd = idl.TBrokerFD{High: int64(binary.BigEndian.Uint64(random[:])), Low: int64(binary.BigEndian.Uint64(random[8:]))}
	dropped, err := t.insert(clientID, d)
	if dropped != nil {
		_ = dropped.end(false) // nobody waits for it
	}
	if err != nil {
		return nil, err
	}
	return &d.fd, nil
}

func (t *descriptors) insert(clientID string, d *descriptor) (dropped *descriptor, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(clientID) > maxClientID:
		return d, refuse(badArgument, "a clientId has at most %d bytes", maxClientID)
	case d.writer != nil && t.writers == MaxWriters:
		return d, sqlerr.New(sqlerr.InsufficientResources, "could not create %q: %d writers are open already", d.path, MaxWriters)
	case d.writer != nil:
		t.writers++
	case len(t.open)-t.writers == MaxReaders:
		dropped = t.spareReader()
		t.remove(dropped)
	}
	if t.clients[clientID] == nil {
		t.clients[clientID] = &client{id: clientID}
	}
	d.owner, t.open[d.fd] = t.clients[clientID], d
	d.place = d.owner.listOf(d).PushBack(d)
	t.touch(d)
	return dropped, nil
}

func (t *descriptors) spareReader() (spare *descriptor) {
	most := 0
	for _, c := range t.clients {
		if n := c.readers.Len(); n > 0 && n >= most {
			if oldest := c.readers.Front().Value.(*descriptor); n > most || oldest.used.Before(spare.used) {
				spare, most = oldest, n
			}
		}
	}
	return spare
}

func (t *descriptors) touch(d *descriptor) {
	d.used = t.now()
	d.owner.seen = d.used
	d.owner.listOf(d).MoveToBack(d.place)
}

func (t *descriptors) remove(d *descriptor) {
	if t.open[d.fd] == nil {
		return
	}
	delete(t.open, d.fd)
	if d.owner.listOf(d).Remove(d.place); d.writer != nil {
		t.writers--
	}
	if d.owner.readers.Len()+d.owner.writers.Len() == 0 {
		delete(t.clients, d.owner.id)
	}
}

// use returns an open reader, or writer, and refreshes it and its client.
func (t *descriptors) use(fd *idl.TBrokerFD, writer bool) (*descriptor, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.open[*fd]
	switch {
	case d == nil:
		return nil, errUnknown
	case writer != (d.writer != nil):
		return nil, refuse(badArgument, "the descriptor of %q is a reader's where a writer's is needed, or the reverse", d.path)
	}
	t.touch(d)
	return d, nil
}

// close ends a descriptor. A repetition, even while the first runs, gets the same outcome.
func (t *descriptors) close(fd *idl.TBrokerFD, writer bool) error {
	d, err := t.use(fd, writer)
	if err == nil {
		err = d.end(true)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if outcome, repeated := t.closed.Get(*fd); repeated {
		return outcome
	}
	if d != nil {
		t.remove(d)
		t.closed.Put(*fd, err, t.now())
	}
	return err
}

func (t *descriptors) refresh(clientID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.clients[clientID]; c != nil {
		c.seen = t.now()
	}
}

// expire drops the descriptors of idle clients and those that live ones have forgotten,
// or all.
func (t *descriptors) expire(all bool) {
	var expired []*descriptor
	t.mu.Lock()
	now := t.now()
	for _, d := range t.open {
		patience := t.expiry
		if d.writer != nil {
			patience *= writerPatience
		}
		if all || now.Sub(d.owner.seen) > t.expiry || now.Sub(d.used) > patience {
			t.remove(d)
			expired = append(expired, d)
		}
	}
	t.closed.Expire(now, nil)
	t.mu.Unlock()
	for _, d := range expired {
		_ = d.end(false) // nobody waits for it
	}
}
