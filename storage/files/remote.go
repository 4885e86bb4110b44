package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"
)

// ReadWithin gives ReadAt's contract to a file of known size. fill is called with the
// part of p that lies within the file, unless that is empty, and must fill it or fail.
func ReadWithin(file Info, p []byte, offset int64, fill func(p []byte) error) (int, error) {
	if offset < 0 {
		return 0, Failure("read", file.Path, fs.ErrInvalid)
	}
	n := int(min(int64(len(p)), max(file.Size-offset, 0)))
	if n > 0 {
		if err := fill(p[:n]); errors.Is(err, io.EOF) {
			return 0, Failure("read", file.Path, err) // the file has those bytes
		} else if err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// ByRanges returns a File that holds nothing open. Each read calls fill, as ReadWithin does.
func ByRanges(info Info, fill func(p []byte, offset int64) error) File { return &ranged{info, fill} }

type ranged struct {
	info Info
	fill func(p []byte, offset int64) error
}

func (r *ranged) Size() int64     { return r.info.Size }
func (r *ranged) Version() string { return r.info.Version }
func (r *ranged) Close() error    { return nil }

func (r *ranged) ReadAt(p []byte, offset int64) (int, error) {
	return ReadWithin(r.info, p, offset, func(p []byte) error { return r.fill(p, offset) })
}

// StatAndReopen is Open for a system that learns a file's version by asking for it.
func StatAndReopen(ctx context.Context, system System, path string) (File, error) {
	info, err := system.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	if info.IsFolder {
		return nil, Failure("open", path, syscall.EISDIR)
	}
	return system.Reopen(ctx, info)
}

// CleanupContext returns a context for removing what a call left, which outlives ctx
// for a short time.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	const timeout = 10 * time.Second
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}
