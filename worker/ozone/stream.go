package ozone

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	pieceBytes    = 1 << 20
	maxZstdWindow = 128 << 20
)

// A splitter cuts a stream into messages. It holds one back, so as to mark the last.
type splitter struct {
	// send must have done with data when it returns.
	send    func(offset uint64, data []byte, isLast bool) error
	offset  uint64
	pending []byte
}

func (s *splitter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(s.pending) == pieceBytes {
			if err := s.send(s.offset, s.pending, false); err != nil {
				return 0, err
			}
			s.offset, s.pending = s.offset+pieceBytes, s.pending[:0]
		}
		n := min(len(rest), pieceBytes-len(s.pending))
		s.pending, rest = append(s.pending, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (s *splitter) finish() error { return s.send(s.offset, s.pending, true) }

// A piece is one message of a copy.
type piece struct {
	id     int64
	offset uint64
	data   []byte
}

// A joiner undoes a splitter.
type joiner struct {
	id      int64
	receive func() (piece, error)
	offset  uint64
	pending []byte
	err     error
}

func (j *joiner) Read(p []byte) (int, error) {
	for len(j.pending) == 0 {
		if j.err != nil {
			return 0, j.err
		}
		var next piece
		if next, j.err = j.receive(); j.err == nil && (next.id != j.id || next.offset != j.offset) {
			j.err = invalid("offset %d of container %d came in place of offset %d of container %d", next.offset, next.id, j.offset, j.id)
		} else {
			j.pending, j.offset = next.data, j.offset+uint64(len(next.data))
		}
	}
	n := copy(p, j.pending)
	j.pending = j.pending[n:]
	return n, nil
}

type uncompressed struct{ io.Writer }

func (uncompressed) Close() error { return nil }

func compress(how pb.CopyContainerCompressProto, w io.Writer) (io.WriteCloser, error) {
	switch how {
	case pb.CopyContainerCompressProto_NO_COMPRESSION:
		return uncompressed{w}, nil
	case pb.CopyContainerCompressProto_GZIP:
		return gzip.NewWriter(w), nil
	case pb.CopyContainerCompressProto_LZ4:
		return lz4.NewWriter(w), nil
	case pb.CopyContainerCompressProto_SNAPPY:
		return snappy.NewBufferedWriter(w), nil
	case pb.CopyContainerCompressProto_ZSTD:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	}
	return nil, sqlerr.Unsupported("compression %v", how)
}

func decompress(how pb.CopyContainerCompressProto, r io.Reader) (io.ReadCloser, error) {
	switch how {
	case pb.CopyContainerCompressProto_NO_COMPRESSION:
		return io.NopCloser(r), nil
	case pb.CopyContainerCompressProto_GZIP:
		return gzip.NewReader(r)
	case pb.CopyContainerCompressProto_LZ4:
		return io.NopCloser(lz4.NewReader(r)), nil
	case pb.CopyContainerCompressProto_SNAPPY:
		return io.NopCloser(snappy.NewReader(r)), nil
	case pb.CopyContainerCompressProto_ZSTD:
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, sqlerr.Unsupported("compression %v", how)
}
