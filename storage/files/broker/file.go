package broker

import (
	"context"
	"io/fs"
	"strings"
	"time"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const (
	// callBytes is the most that one call reads or writes.
	callBytes = 4 << 20
	// pingInterval keeps the descriptor of a slow writer from expiring.
	pingInterval = 30 * time.Second
)

// Open implements files.System.
func (s *System) Open(ctx context.Context, path string) (files.File, error) {
	return files.StatAndReopen(ctx, s, path)
}

// Reopen implements files.System.
func (s *System) Reopen(ctx context.Context, info files.Info) (files.File, error) {
	var opened idl.TBrokerOpenReaderResponse
	err := s.call(ctx, "open", info.Path, "openReader",
		&idl.TBrokerOpenReaderRequest{Version: protocolVersion, Path: inner(info.Path), ClientId: s.id, Properties: s.properties}, &opened)
	if err != nil {
		return nil, err
	}
	if opened.Fd == nil {
		return nil, violation(info.Path, "no descriptor")
	}
	f := &file{system: s, ctx: ctx, info: info, fd: opened.Fd}
	now := files.Info{Size: opened.GetSize(), Version: opened.GetFileVersion()}
	if !opened.IsSetFileVersion() {
		now, err = s.Stat(ctx, info.Path)
	}
	if err == nil && (now.Size != info.Size || now.Version != info.Version && !strings.HasPrefix(now.Version, unversioned)) {
		err = files.Changed(info.Path)
	}
	if err != nil {
		_ = f.Close() // the first error is the one to report
		return nil, err
	}
	return f, nil
}

func violation(path, what string) error {
	return sqlerr.New(sqlerr.IOError, "could not use %q: the broker answered with %s", path, what)
}

type file struct {
	system *System
	ctx    context.Context // of Open
	info   files.Info
	fd     *idl.TBrokerFD
}

func (f *file) Size() int64     { return f.info.Size }
func (f *file) Version() string { return f.info.Version }

func (f *file) Close() error {
	ctx, cancel := files.CleanupContext(f.ctx)
	defer cancel()
	return f.system.call(ctx, "close", f.info.Path, "closeReader", &idl.TBrokerCloseReaderRequest{Version: protocolVersion, Fd: f.fd}, new(bareStatus))
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	return files.ReadWithin(f.info, p, offset, func(p []byte) error {
		for filled := 0; filled < len(p); { // older brokers return less than they are asked for
			n, err := f.pread(p[filled:min(len(p), filled+callBytes)], offset+int64(filled))
			if err != nil {
				return err
			}
			filled += n
		}
		return nil
	})
}

// pread fills some of p.
func (f *file) pread(p []byte, offset int64) (int, error) {
	s, meter := f.system, files.MeterOf(f.ctx)
	meter.Requests.Add(1)
	var read idl.TBrokerReadResponse
	request := &idl.TBrokerPReadRequest{Version: protocolVersion, Fd: f.fd, Offset: offset, Length: int64(len(p))}
	frame, err := s.client.CallPooled(f.ctx, s.address, "pread", request, &read)
	defer memory.Free(frame)
	if err == nil && read.OpStatus.StatusCode == idl.TBrokerOperationStatusCode_END_OF_FILE {
		return 0, files.Changed(f.info.Path)
	}
	if err := s.explain(f.ctx, "read", f.info.Path, read.OpStatus, err); err != nil {
		return 0, err
	}
	if len(read.Data) == 0 || len(read.Data) > len(p) {
		return 0, violation(f.info.Path, "no bytes, or too many")
	}
	meter.Bytes.Add(int64(len(read.Data)))
	return copy(p, read.Data), nil
}

// Create implements files.System, by writing under a hidden name and renaming: the
// protocol has no way to abandon a file, and Doris's broker keeps a partial one.
func (s *System) Create(ctx context.Context, path string) (files.Writer, error) {
	w := &writer{system: s, ctx: ctx, path: path, hidden: files.Temporary(files.Parent(path))}
	var opened idl.TBrokerOpenWriterResponse
	err := s.call(ctx, "create", path, "openWriter", &idl.TBrokerOpenWriterRequest{
		Version: protocolVersion, Path: inner(w.hidden), OpenMode: idl.TBrokerOpenMode_APPEND, ClientId: s.id, Properties: s.properties,
	}, &opened)
	if err != nil {
		return nil, err
	}
	if w.fd = opened.Fd; w.fd == nil {
		return nil, violation(path, "no descriptor")
	}
	var open context.Context
	open, w.stopPinging = context.WithCancel(ctx)
	go s.ping(open)
	return w, nil
}

func (s *System) ping(ctx context.Context) {
	for sleep.For(ctx, pingInterval) {
		// A broker that is gone shows in the next write.
		_ = s.client.Call(ctx, s.address, "ping", &idl.TBrokerPingBrokerRequest{Version: protocolVersion, ClientId: s.id}, new(bareStatus))
	}
}

type writer struct {
	system       *System
	ctx          context.Context
	path, hidden string
	fd           *idl.TBrokerFD // nil once closed or aborted
	stopPinging  context.CancelFunc

	pending []byte
	sent    int64
	err     error // the first failure
}

func (w *writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.err == nil; {
		n := min(len(rest), callBytes-len(w.pending))
		if w.pending, rest = append(w.pending, rest[:n]...), rest[n:]; len(w.pending) == callBytes {
			w.flush()
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *writer) flush() {
	if w.err == nil && len(w.pending) > 0 {
		request := &idl.TBrokerPWriteRequest{Version: protocolVersion, Fd: w.fd, Offset: w.sent, Data: w.pending}
		w.err = w.system.call(w.ctx, "write", w.path, "pwrite", request, new(bareStatus))
		w.sent, w.pending = w.sent+int64(len(w.pending)), w.pending[:0]
	}
}

func (w *writer) closeHidden(ctx context.Context) error {
	return w.system.call(ctx, "write", w.path, "closeWriter", &idl.TBrokerCloseWriterRequest{Version: protocolVersion, Fd: w.fd}, new(bareStatus))
}

func (w *writer) Close() error {
	defer w.Abort()
	if w.flush(); w.err != nil {
		return w.err
	}
	err := w.closeHidden(w.ctx)
	if err == nil {
		err = w.system.Rename(w.ctx, w.hidden, w.path)
	}
	if err == nil {
		w.fd = nil
	}
	return err
}

func (w *writer) Abort() {
	w.stopPinging()
	if w.fd != nil {
		ctx, cancel := files.CleanupContext(w.ctx)
		defer cancel()
		// The contents are unwanted, and a leftover has a name that no table reads.
		_ = w.closeHidden(ctx)
		_ = w.system.Remove(ctx, w.hidden)
	}
	w.fd, w.pending, w.err = nil, nil, files.Failure("write", w.path, fs.ErrClosed)
}
