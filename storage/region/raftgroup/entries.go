package raftgroup

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// entryOverhead is about what an entry takes besides its data.
const entryOverhead = 32

// contents are what the frames of a log file add up to.
type contents struct {
	identity Identity
	vote     *pb.LogFrame_Vote
	// entries are consecutive.
	entries []entry
}

type entry struct {
	*pb.LogFrame_Entry
	// start and end are running totals of bytes, before and after it.
	start, end int64
}

func (e entry) log() raft.Log {
	return raft.Log{Index: e.Index, Term: e.Term, Type: raft.LogType(e.Type), Data: e.Data}
}

// position returns how many entries have an index below one.
func (c *contents) position(index uint64) int {
	if len(c.entries) == 0 || index <= c.entries[0].Index {
		return 0
	}
	return int(min(index-c.entries[0].Index, uint64(len(c.entries))))
}

// find returns the entry with an index, or nil.
func (c *contents) find(index uint64) *entry {
	if i := c.position(index); i < len(c.entries) && c.entries[i].Index == index {
		return &c.entries[i]
	}
	return nil
}

func (c *contents) apply(frame *pb.LogFrame) {
	if id := frame.Identity; id != nil {
		c.identity = Identity{plan.RegionID(id.Region), cluster.RegionKind(id.Kind), id.Schema}
	}
	if frame.Vote != nil {
		c.vote = frame.Vote
	}
	for _, e := range frame.Entries {
		c.entries = c.entries[:c.position(e.Index)]
		var start int64
		if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 == e.Index {
			start = c.entries[n-1].end
		} else {
			c.entries = nil // a snapshot from the leader has taken their place
		}
		c.entries = append(c.entries, entry{e, start, start + int64(len(e.Data)) + entryOverhead})
	}
}

// encode returns a file that holds the contents. Its last frame is empty, so that damage
// to the rest is never taken for a torn write.
func (c *contents) encode() ([]byte, error) {
	frame := &pb.LogFrame{
		Identity: &pb.LogFrame_Identity{Region: int32(c.identity.Region), Kind: uint32(c.identity.Kind), Schema: c.identity.Schema},
		Vote:     c.vote,
	}
	for _, e := range c.entries {
		frame.Entries = append(frame.Entries, e.LogFrame_Entry)
	}
	file, err := appendMessage(preamble(logMagic, formatVersion), 0, frame)
	if err != nil {
		return nil, err
	}
	return appendFrame(file, 0, nil)
}

// decodeLog returns what a file holds, and how much of it is sound. The rest is a torn write.
func decodeLog(file []byte) (c contents, sound int, err error) {
	if err := checkPreamble(file, logMagic); err != nil {
		return c, 0, err
	}
	for sound = preambleBytes; sound < len(file); {
		payload, end, ok := frameAt(file, sound)
		if !ok && !framesAfter(file, sound) {
			break
		}
		var frame pb.LogFrame
		if !ok || proto.Unmarshal(payload, &frame) != nil || slices.ContainsFunc(frame.Entries, strange) {
			return c, 0, fmt.Errorf("it is damaged at byte %d", sound)
		}
		c.apply(&frame)
		sound = end
	}
	if c.identity.Kind != cluster.DataRegion && c.identity.Kind != cluster.SchemaRegion {
		return c, 0, errors.New("it does not say what region it belongs to")
	}
	return c, sound, nil
}

// strange reports whether an entry is of a type that we never write, at which Raft would panic.
func strange(e *pb.LogFrame_Entry) bool {
	known := []uint32{uint32(raft.LogCommand), uint32(raft.LogNoop), uint32(raft.LogBarrier), uint32(raft.LogConfiguration)}
	return e.Index == 0 || !slices.Contains(known, e.Type)
}

// between returns the count and the bytes of the entries after one index and up to
// another, and the bytes of those before them.
func (c *contents) between(after, through uint64) (count, bytes, before int64) {
	begin, end := c.position(after+1), c.position(through+1)
	if begin >= end {
		return 0, 0, 0
	}
	start := c.entries[begin].start
	return int64(end - begin), c.entries[end-1].end - start, start - c.entries[0].start
}

// lastWithin returns how many entries at the end fit in so many bytes, up to a limit.
func (c *contents) lastWithin(bytes, limit int64) uint64 {
	n := len(c.entries)
	first := sort.Search(n, func(i int) bool { return c.entries[n-1].end-c.entries[i].start <= bytes })
	return uint64(min(int64(n-first), limit))
}
