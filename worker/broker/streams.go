package broker

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"syscall"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/storage/files"
)

// MaxRead is the most that one pread may ask for.
const MaxRead = 128 << 20

// A call's context is the server's, so a file opened under it outlives its connection.

func (s *Server) openReader(ctx context.Context, request *idl.TBrokerOpenReaderRequest, reply *idl.TBrokerOpenReaderResponse) (err error) {
	system, path, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &descriptor{path: path, cancel: cancel}
	if d.reader, err = system.Open(ctx, path); err != nil {
		cancel()
		return err
	}
	if err := d.checkOffset(request.StartOffset); err != nil {
		_ = d.end(false) // nothing was read
		return err
	}
	if reply.Fd, err = s.open.add(request.ClientId, d); err == nil {
		reply.Size, reply.FileVersion = new(d.reader.Size()), new(d.reader.Version())
	}
	return err
}

// checkOffset lets one past the end by on S3 alone, as Doris's broker does.
func (d *descriptor) checkOffset(offset int64) error {
	if size := d.reader.Size(); offset < 0 || offset > size && files.Scheme(d.path) != "s3" {
		return refuse(badOffset, "the offset %d is outside %q, which has %d bytes", offset, d.path, size)
	}
	return nil
}

// A readReply holds its bytes, and its share of Server.replies, until it has been sent.
type readReply struct {
	idl.TBrokerReadResponse
	release func()
}

// Return implements rpc.Lent.
func (r *readReply) Return() {
	if r.release != nil {
		r.release()
	}
}

func (s *Server) pread(ctx context.Context, request *idl.TBrokerPReadRequest, reply *readReply) error {
	if request.Length < 0 || request.Length > MaxRead {
		return refuse(badArgument, "a length must be from 0 to %d, not %d", MaxRead, request.Length)
	}
	d, err := s.open.use(request.Fd, false)
	if err == nil {
		err = d.checkOffset(request.Offset)
	}
	if err != nil {
		return err
	}
	length := min(request.Length, max(d.reader.Size()-request.Offset, 0))
	if length == 0 && request.Length > 0 {
		return refuse(endOfFile, "the end of %q", d.path)
	}
	if err := s.replies.Acquire(ctx, length); err != nil {
		return err
	}
	data := memory.Alloc[byte](int(length))
	reply.release = func() {
		memory.Free(data)
		s.replies.Release(length)
	}
	if err := d.read(data, request.Offset); err != nil {
		return err
	}
	reply.Data = data
	return nil
}

func (d *descriptor) read(p []byte, offset int64) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.ended {
		return errUnknown
	}
	_, err := io.ReadFull(io.NewSectionReader(d.reader, offset, int64(len(p))), p)
	return err
}

// seek only checks its offset: every pread carries its own.
func (s *Server) seek(_ context.Context, request *idl.TBrokerSeekRequest) error {
	d, err := s.open.use(request.Fd, false)
	if err != nil {
		return err
	}
	return d.checkOffset(request.Offset)
}

func (s *Server) closeReader(_ context.Context, request *idl.TBrokerCloseReaderRequest) error {
	return s.open.close(request.Fd, false)
}

func (s *Server) openWriter(ctx context.Context, request *idl.TBrokerOpenWriterRequest, reply *idl.TBrokerOpenWriterResponse) (err error) {
	system, path, err := s.locate(request.Path, request.Properties)
	if err != nil {
		return err
	}
	// This also finds a missing bucket or a wrong key before any byte is sent.
	if info, err := system.Stat(ctx, path); err == nil && info.IsFolder {
		return files.Failure("create", path, syscall.EISDIR)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &descriptor{path: path, cancel: cancel}
	if d.writer, err = system.Create(ctx, path); err != nil {
		cancel()
		return err
	}
	reply.Fd, err = s.open.add(request.ClientId, d)
	return err
}

// A writeMark is enough of a pwrite to know it again.
type writeMark struct {
	offset   int64
	length   int
	checksum uint32
}

func (s *Server) pwrite(_ context.Context, request *idl.TBrokerPWriteRequest) error {
	d, err := s.open.use(request.Fd, true)
	if err != nil {
		return err
	}
	mark := writeMark{request.Offset, len(request.Data), crc32.ChecksumIEEE(request.Data)}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.ended:
		return errUnknown
	case d.err != nil || mark == d.last:
		return d.err
	case request.Offset != d.written:
		return refuse(badOffset, "%q has %d bytes so far, and a write at %d neither follows them nor repeats the last", d.path, d.written, request.Offset)
	case len(request.Data) > 0:
		_, d.err = d.writer.Write(request.Data)
		d.written, d.last = d.written+int64(len(request.Data)), mark
	}
	return d.err
}

func (s *Server) closeWriter(_ context.Context, request *idl.TBrokerCloseWriterRequest) error {
	return s.open.close(request.Fd, true)
}
