package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
)

// A segment is this header and then frames. A frame is three little-endian 32-bit
// numbers (the CRC-32C of all that follows it, and two lengths), then the JSON of a
// Query and of its Profile.
const (
	magic       = "quern history "
	header      = magic + "1\n"
	frameHeader = 12
)

var errVersion = errors.New("it is not a history file of version 1")

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func encodeFrame(query, profile []byte) []byte {
	frame := make([]byte, frameHeader, frameHeader+len(query)+len(profile))
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(query)))
	binary.LittleEndian.PutUint32(frame[8:], uint32(len(profile)))
	frame = append(append(frame, query...), profile...)
	binary.LittleEndian.PutUint32(frame, checksum(frame[4:]))
	return frame
}

// decodeFrame splits the frame that data starts with. size is 0 if it is torn or damaged.
func decodeFrame(data []byte) (query, profile []byte, size int64) {
	if len(data) < frameHeader {
		return nil, nil, 0
	}
	middle := frameHeader + int64(binary.LittleEndian.Uint32(data[4:]))
	size = middle + int64(binary.LittleEndian.Uint32(data[8:]))
	if size > int64(len(data)) || checksum(data[4:size]) != binary.LittleEndian.Uint32(data) {
		return nil, nil, 0
	}
	return data[frameHeader:middle], data[middle:size], size
}

// A segment is a file that is only appended to, never synced, and removed whole.
type segment struct {
	path string
	size int64
	// entries counts the frames that are still wanted.
	entries int
}

// readSegment calls visit on each frame up to the first that is damaged, where the
// next will be written.
func readSegment(path string, visit func(s *segment, query []byte, size int64)) (s *segment, whole bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, false, err
	}
	s = &segment{path: path}
	if !bytes.HasPrefix(data, []byte(header)) {
		if len(data) >= len(header) && bytes.HasPrefix(data, []byte(magic)) {
			return nil, false, errVersion
		}
		return s, len(data) == 0, nil
	}
	for s.size = int64(len(header)); ; {
		query, _, size := decodeFrame(data[s.size:])
		if size == 0 {
			return s, s.size == int64(len(data)), nil
		}
		visit(s, query, size)
		s.size += size
	}
}

// append returns where it put the frame. After a failure the next goes to the same place.
func (s *segment) append(frame []byte) (offset int64, err error) {
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	data := frame
	if s.size == 0 {
		data = append([]byte(header), frame...)
	}
	_, err = file.WriteAt(data, s.size)
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	s.size += int64(len(data))
	return s.size - int64(len(frame)), nil
}

func (s *segment) readProfile(offset, size int64) ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	frame := make([]byte, size)
	if _, err := file.ReadAt(frame, offset); err != nil {
		return nil, err
	}
	_, profile, found := decodeFrame(frame)
	if found != size {
		return nil, fmt.Errorf("%s is damaged at byte %d", s.path, offset)
	}
	return profile, nil
}
