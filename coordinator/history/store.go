package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

// The defaults of Retention.
const (
	DefaultQueries = 1000
	DefaultBytes   = 64 << 20
	// DefaultBytesInMemory replaces DefaultBytes where there is no folder.
	DefaultBytesInMemory = 4 << 20
	DefaultAge           = 30 * 24 * time.Hour
)

// segmentsPerLimit sizes the files, so that they pass Retention.Bytes by one part in this many.
const segmentsPerLimit = 8

const segmentName = "%012d.history"

// Retention bounds a Store, which drops its oldest queries to meet all three limits.
// A limit of 0 is the default.
type Retention struct {
	Queries int
	Bytes   int64
	Age     time.Duration
}

// A Store holds summaries in memory, and profiles in its folder if it has one. Nothing
// is synced: a process that dies loses nothing, and a machine that does loses the newest
// queries. It is safe for concurrent use, and holds no file open between calls.
type Store struct {
	dir string
	log *slog.Logger

	mu        sync.Mutex
	retention Retention
	loaded    bool
	entries   []*entry // oldest first
	bytes     int64
	current   *segment
	number    int // of the newest segment
	failing   bool
}

type entry struct {
	Query
	size int64
	// The profile is in a frame of a segment, or else here.
	segment *segment
	offset  int64
	profile []byte
}

// NewStore returns the store in dir, or for "" an empty one in memory. It reads nothing
// until it is first used. Only one process at a time may use dir.
func NewStore(dir string, retention Retention, log *slog.Logger) *Store {
	s := &Store{dir: dir, log: log}
	s.Retain(retention)
	return s
}

// Retain changes the limits.
func (s *Store) Retain(r Retention) {
	bytes := int64(DefaultBytes)
	if s.dir == "" {
		bytes = DefaultBytesInMemory
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retention = Retention{cmp.Or(r.Queries, DefaultQueries), cmp.Or(r.Bytes, bytes), cmp.Or(r.Age, DefaultAge)}
}

// Add keeps a query that has ended. A profile too large for one segment is left out,
// lest it push out all the others. If the disk fails, the query is kept in memory.
func (s *Store) Add(q Query, profile *Profile) error {
	summary, err := json.Marshal(q)
	if err != nil {
		return err
	}
	detail, err := json.Marshal(profile)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	if int64(len(summary)+len(detail)) > s.segmentBytes() {
		detail = []byte("{}")
	}
	e := &entry{Query: q, size: int64(frameHeader + len(summary) + len(detail)), profile: detail}
	if s.dir != "" {
		err := s.write(e, encodeFrame(summary, detail))
		if err != nil && !s.failing {
			s.log.Warn("the history cannot be written, and is kept in memory", "cause", err)
		}
		s.failing = err != nil
	}
	s.keep(e)
	s.refresh()
	return nil
}

func (s *Store) segmentBytes() int64 { return s.retention.Bytes / segmentsPerLimit }

func (s *Store) write(e *entry, frame []byte) (err error) {
	if s.current == nil || s.current.size+e.size > s.segmentBytes() {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		full := s.current
		s.number++
		s.current = &segment{path: filepath.Join(s.dir, fmt.Sprintf(segmentName, s.number))}
		s.removeIfUnwanted(full)
	}
	if e.offset, err = s.current.append(frame); err == nil {
		e.segment, e.profile = s.current, nil
	}
	return err
}

func (s *Store) keep(e *entry) {
	s.entries = append(s.entries, e)
	s.bytes += e.size
	if e.segment != nil {
		e.segment.entries++
	}
}

// refresh reads the folder the first time, and applies the limits every time.
func (s *Store) refresh() {
	if !s.loaded && s.dir != "" {
		s.load()
	}
	s.loaded = true
	for len(s.entries) > 0 {
		e, limit := s.entries[0], s.retention
		if len(s.entries) <= limit.Queries && s.bytes <= limit.Bytes && time.Since(e.Start.Add(e.Elapsed)) <= limit.Age {
			return
		}
		s.entries[0], s.entries = nil, s.entries[1:]
		s.bytes -= e.size
		if e.segment != nil {
			e.segment.entries--
			s.removeIfUnwanted(e.segment)
		}
	}
}

func (s *Store) removeIfUnwanted(old *segment) {
	if old == nil || old.entries > 0 {
		return
	}
	if old == s.current {
		s.current = nil
	}
	if err := os.Remove(old.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("an old history file was not removed", "cause", err)
	}
}

// load skips what it cannot read, since no query should fail for the sake of its history.
func (s *Store) load() {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("the history cannot be read", "cause", err)
	}
	for _, file := range files {
		var number int
		if _, err := fmt.Sscanf(file.Name(), segmentName, &number); err != nil {
			continue
		}
		s.number, s.current = max(s.number, number), nil
		path := filepath.Join(s.dir, file.Name())
		found, whole, err := readSegment(path, func(in *segment, summary []byte, size int64) {
			if e := (&entry{size: size, segment: in, offset: in.size}); json.Unmarshal(summary, &e.Query) == nil {
				s.keep(e)
			}
		})
		switch {
		case err != nil:
			s.log.Warn("a history file is left alone", "file", path, "cause", err)
		case whole:
			s.current = found
		default:
			s.log.Warn("the end of a history file is damaged", "file", path, "byte", found.size)
		}
		s.removeIfUnwanted(found)
	}
}

// Queries returns all that are kept, in the order in which they were added.
func (s *Store) Queries() []Query {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	queries := make([]Query, len(s.entries))
	for i, e := range s.entries {
		queries[i] = e.Query
	}
	return queries
}

// Find returns a query and its profile, which is nil if the query is not kept.
func (s *Store) Find(id string) (Query, *Profile, error) {
	q, detail, err := s.read(id)
	if detail == nil && err == nil {
		return Query{}, nil, nil
	}
	profile := new(Profile)
	if err == nil {
		err = json.Unmarshal(detail, profile)
	}
	if err != nil {
		return q, nil, sqlerr.New(sqlerr.DataCorrupted, "the profile of query %s cannot be read: %w", id, err)
	}
	return q, profile, nil
}

func (s *Store) read(id string) (Query, []byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	for _, e := range slices.Backward(s.entries) {
		switch {
		case e.ID != id:
		case e.segment == nil:
			return e.Query, e.profile, nil
		default:
			detail, err := e.segment.readProfile(e.offset, e.size)
			return e.Query, detail, err
		}
	}
	return Query{}, nil, nil
}
