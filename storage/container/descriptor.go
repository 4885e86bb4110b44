package container

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A descriptor is stored as a magic word, a version, and records: a head, the blocks that
// it counts, and then any later commits of blocks. docs/containers.md has the layout.
const (
	descriptorMagic    = "QCON"
	descriptorVersion  = 1
	recordHeaderBytes  = 12
	maxRecordBytes     = 16 << 20
	maxDescriptorBytes = 256 << 20
)

// A State is a stage of a container's life. The numbers are stored, and are Ozone's.
type State int32

// The states.
const (
	StateOpen        State = 1
	StateClosing     State = 2
	StateQuasiClosed State = 3
	StateClosed      State = 4
	StateUnhealthy   State = 5
	StateInvalid     State = 6
	StateRecovering  State = 8
)

var stateNames = map[State]string{
	StateOpen: "open", StateClosing: "closing", StateQuasiClosed: "quasi_closed", StateClosed: "closed",
	StateUnhealthy: "unhealthy", StateInvalid: "invalid", StateRecovering: "recovering",
}

func (s State) String() string { return stateNames[s] }

func (s State) isWritable() bool { return s == StateOpen || s == StateClosing || s == StateRecovering }

// A head is what is known of a container besides its blocks.
type head struct {
	ID           int64         `json:"id"`
	Owner        plan.RegionID `json:"owner,omitempty"`
	State        State         `json:"state"`
	ReplicaIndex int32         `json:"replicaIndex,omitempty"`
	Metadata     []Pair        `json:"metadata,omitempty"`
	// Damaged makes the container unhealthy, until a scan finds it whole.
	Damaged  bool      `json:"damaged,omitempty"`
	Created  time.Time `json:"created"`
	Scrubbed time.Time `json:"scrubbed,omitzero"`
	// Blocks counts the records that were written with this one, and so cannot be torn.
	Blocks int `json:"blocks"`
}

func (h *head) validate() error {
	switch {
	case h.State.String() == "":
		return fmt.Errorf("a container cannot have state %d", h.State)
	case h.ID < 0 || h.ReplicaIndex < 0 || h.Blocks < 0:
		return errors.New("an id or a count is negative")
	case IsTable(h.ID) && h.State != StateClosed, !IsTable(h.ID) && h.Owner != 0:
		return errors.New("only a table's container has a region, and it is closed")
	}
	return validatePairs(h.Metadata)
}

// A descriptor is all of a container but the bytes of its blocks.
type descriptor struct {
	head
	blocks map[int64]*Block
	// sequence is that of the last commit.
	sequence uint64
}

func newDescriptor(h head) *descriptor { return &descriptor{head: h, blocks: map[int64]*Block{}} }

func (d *descriptor) put(b *Block) {
	d.blocks[b.ID], d.sequence = b, max(d.sequence, b.Sequence)
}

// sorted returns the blocks by id, the deleted ones too.
func (d *descriptor) sorted() []*Block {
	blocks := make([]*Block, 0, len(d.blocks))
	for _, id := range slices.Sorted(maps.Keys(d.blocks)) {
		blocks = append(blocks, d.blocks[id])
	}
	return blocks
}

func (d *descriptor) encode() ([]byte, error) {
	h := d.head
	h.Blocks = len(d.blocks)
	data, err := appendRecord(appendVersion(nil, descriptorMagic, descriptorVersion), h)
	for _, b := range d.sorted() {
		if err == nil {
			data, err = appendRecord(data, b)
		}
	}
	if err == nil && len(data) > maxDescriptorBytes {
		err = fmt.Errorf("a container's metadata may take at most %d bytes", maxDescriptorBytes)
	}
	if err != nil {
		return nil, refuse(d.ID, ErrBadArgument, "%v", err)
	}
	return data, nil
}

// readDescriptor reads what encode wrote, and no further.
func readDescriptor(r io.Reader) (*descriptor, error) {
	r = io.LimitReader(r, maxDescriptorBytes)
	if err := readVersion(r, descriptorMagic, descriptorVersion); err != nil {
		return nil, err
	}
	d := newDescriptor(head{})
	if err := readRecord(r, &d.head); err != nil {
		return nil, err
	}
	for range d.Blocks {
		b := new(Block)
		if err := readRecord(r, b); err != nil {
			return nil, err
		}
		d.put(b)
	}
	return d, nil
}

// decodeDescriptor reads a descriptor and the commits that were appended to it. The last
// may be torn, since it was never acknowledged.
func decodeDescriptor(data []byte) (*descriptor, error) {
	r := bytes.NewReader(data)
	d, err := readDescriptor(r)
	if err != nil {
		return nil, err
	}
	for r.Len() > 0 {
		rest, b := data[len(data)-r.Len():], new(Block)
		if err := readRecord(r, b); err != nil {
			for i := 1; i+recordHeaderBytes <= len(rest); i++ {
				if isRecordHeader(rest[i:]) {
					return nil, err
				}
			}
			break
		}
		d.put(b)
	}
	return d, nil
}

// appendVersion starts a format. The version is written twice, the second time inverted,
// so that damage to it is not taken for a later release's work.
func appendVersion(dst []byte, magic string, version uint16) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, magic...), version)
	return binary.BigEndian.AppendUint16(dst, ^version)
}

func readVersion(r io.Reader, magic string, known uint16) error {
	var start [8]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return err
	}
	version := binary.BigEndian.Uint16(start[4:])
	if !bytes.Equal(start[:], appendVersion(nil, magic, version)) {
		return fmt.Errorf("it does not start with %q and a version", magic)
	}
	if version != known {
		return sqlerr.Unsupported("container format version %d", version).WithHint("This release reads version %d.", known)
	}
	return nil
}

func appendRecord(dst []byte, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(body) > maxRecordBytes {
		return nil, fmt.Errorf("a block's or a container's own metadata may take at most %d bytes", maxRecordBytes)
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	dst = binary.BigEndian.AppendUint32(dst, crc32c(0, body))
	dst = binary.BigEndian.AppendUint32(dst, crc32c(0, dst[len(dst)-8:]))
	return append(dst, body...), nil
}

func isRecordHeader(header []byte) bool {
	return binary.BigEndian.Uint32(header) <= maxRecordBytes && crc32c(0, header[:8]) == binary.BigEndian.Uint32(header[8:])
}

func readRecord(r io.Reader, value interface{ validate() error }) error {
	var header [recordHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	if !isRecordHeader(header[:]) {
		return errors.New("a record's header fails its checksum")
	}
	body := make([]byte, binary.BigEndian.Uint32(header[:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if crc32c(0, body) != binary.BigEndian.Uint32(header[4:]) {
		return errors.New("a record fails its checksum")
	}
	if err := json.Unmarshal(body, value); err != nil {
		return err
	}
	return value.validate()
}
