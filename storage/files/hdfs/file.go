package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"time"

	client "github.com/colinmarc/hdfs/v2"

	"github.com/querndb/quern/storage/files"
)

// A file opens a reader for each read, as the library's are for one goroutine.
type file struct {
	system *System
	ctx    context.Context // of Open
	info   files.Info
}

func (f *file) fill(p []byte, offset int64) error {
	if err := context.Cause(f.ctx); err != nil {
		return err
	}
	meter := files.MeterOf(f.ctx)
	meter.Requests.Add(1)
	return f.system.do("read", f.info.Path, func(c *client.Client, name string) error {
		reader, err := c.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = reader.Close() }() // it was only read
		_ = reader.SetDeadline(time.Now().Add(4 * timeout))
		n, err := reader.ReadAt(p, offset)
		meter.Bytes.Add(int64(n))
		// The blocks are looked up by name during the read, so the check comes after it.
		if stat, statErr := c.Stat(name); statErr != nil {
			return statErr
		} else if describe(f.info.Path, stat).Version != f.info.Version {
			return files.Changed(f.info.Path)
		}
		if n == len(p) {
			return nil
		}
		return err
	})
}

// Create implements files.System, by writing under a hidden name and renaming.
func (s *System) Create(ctx context.Context, path string) (files.Writer, error) {
	if err := s.MakeFolder(ctx, files.Parent(path)); err != nil {
		return nil, err
	}
	w := &writer{system: s, ctx: ctx, path: path, hidden: files.Temporary(files.Parent(path))}
	err := s.do("create", path, func(c *client.Client, _ string) (err error) {
		w.file, err = c.Create(nameOf(w.hidden))
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

type writer struct {
	system       *System
	ctx          context.Context
	path, hidden string
	file         *client.FileWriter // nil once closed or aborted
}

func (w *writer) Write(p []byte) (int, error) {
	if w.file == nil {
		return 0, failure("write", w.path, fs.ErrClosed)
	}
	_ = w.file.SetDeadline(time.Now().Add(4 * timeout))
	n, err := w.file.Write(p)
	return n, failure("write", w.path, err)
}

func (w *writer) Close() error {
	if w.file == nil {
		return failure("write", w.path, fs.ErrClosed)
	}
	deadline := time.Now().Add(4 * timeout)
	_ = w.file.SetDeadline(deadline)
	err := w.file.Close()
	for errors.Is(err, client.ErrReplicating) && time.Now().Before(deadline) && w.ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond) // the NameNode has yet to hear of the last block
		err = w.file.Close()
	}
	if err == nil {
		err = w.system.Rename(w.ctx, w.hidden, w.path)
	}
	if err != nil {
		w.Abort()
	}
	w.file = nil
	return failure("write", w.path, err)
}

func (w *writer) Abort() {
	if w.file != nil {
		// The contents are unwanted, and a leftover has a name that no table reads.
		_ = w.file.Close()
		_ = w.system.Remove(w.ctx, w.hidden)
		w.file = nil
	}
}
