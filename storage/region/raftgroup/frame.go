package raftgroup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"google.golang.org/protobuf/proto"
)

// A log or a snapshot starts with a preamble: eight bytes that say which it is, the
// format's version, and a checksum of both. Frames follow. Each has its payload's length,
// the payload's checksum, a checksum of those two and of the frame's offset in the file,
// and the payload. Numbers take 32 bits, little-endian, and checksums are CRC-32C.
const (
	logMagic      = "QUERNLOG"
	snapshotMagic = "QUERNSNP"
	formatVersion = 1

	preambleBytes    = 16
	frameHeaderBytes = 12
)

// errNewer is wrapped by the error for a file that a later release wrote.
var errNewer = errors.New("it was written by a newer release")

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func preamble(magic string, version uint32) []byte {
	b := le.AppendUint32([]byte(magic), version)
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func checkPreamble(file []byte, magic string) error {
	if len(file) < preambleBytes {
		return errors.New("it is cut short")
	}
	version := le.Uint32(file[len(magic):])
	if string(file[:preambleBytes]) != string(preamble(magic, version)) || version == 0 {
		return errors.New("its first bytes are damaged")
	}
	if version > formatVersion {
		return fmt.Errorf("%w: its format is version %d, and this release reads version %d", errNewer, version, formatVersion)
	}
	return nil
}

// appendFrame appends a frame to b, which will be written at an offset in its file.
func appendFrame(b []byte, offset int64, payload []byte) ([]byte, error) {
	if uint64(len(payload)) > math.MaxUint32 {
		return nil, fmt.Errorf("%d bytes do not fit in a frame", len(payload))
	}
	start := len(b)
	b = le.AppendUint32(b, uint32(len(payload)))
	b = le.AppendUint32(b, crc32.Checksum(payload, castagnoli))
	b = le.AppendUint32(b, headerChecksum(b[start:], offset+int64(start)))
	return append(b, payload...), nil
}

func appendMessage(b []byte, offset int64, message proto.Message) ([]byte, error) {
	payload, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	return appendFrame(b, offset, payload)
}

// The offset is in the checksum so that a row which holds a copy of a frame is not one.
func headerChecksum(header []byte, offset int64) uint32 {
	return crc32.Update(^uint32(offset), castagnoli, header[:8])
}

// frameAt returns the payload of the frame at an offset, and where the frame ends.
func frameAt(file []byte, offset int) (payload []byte, end int, ok bool) {
	rest := file[offset:]
	if len(rest) < frameHeaderBytes || uint64(le.Uint32(rest)) > uint64(len(rest)-frameHeaderBytes) || le.Uint32(rest[8:]) != headerChecksum(rest, int64(offset)) {
		return nil, 0, false
	}
	payload = rest[frameHeaderBytes:][:le.Uint32(rest)]
	return payload, offset + frameHeaderBytes + len(payload), crc32.Checksum(payload, castagnoli) == le.Uint32(rest[4:])
}

// framesAfter reports whether any sound frame starts after an offset. A frame is written
// only once those before it are synced, so that tells damage from a torn write.
func framesAfter(file []byte, offset int) bool {
	for at := offset + 1; at+frameHeaderBytes <= len(file); at++ {
		if _, _, ok := frameAt(file, at); ok {
			return true
		}
	}
	return false
}
