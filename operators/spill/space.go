// Package spill keeps rows that may not fit in memory. It is not a supported API.
package spill

import (
	"errors"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

// A Space is the disk that a process may spill to. Its files are unlinked as soon
// as they are made, so a crash leaves nothing behind and no format is stored.
type Space struct {
	dir                string
	limit, used, files atomic.Int64
}

// NewSpace returns a space of at most limit bytes in dir. An empty dir means the
// system's temporary folder, and a limit of 0 means none.
func NewSpace(dir string, limit int64) *Space {
	s := &Space{dir: dir}
	s.SetLimit(limit)
	return s
}

// SetLimit changes the limit for the blocks written from now on.
func (s *Space) SetLimit(limit int64) { s.limit.Store(limit) }

// Used returns the bytes in open spill files.
func (s *Space) Used() int64 { return s.used.Load() }

// Files returns the number of open spill files.
func (s *Space) Files() int64 { return s.files.Load() }

// A File holds the blocks of one operator. It is safe for concurrent use, and
// touches the disk only once it is written to.
type File struct {
	space *Space

	mu      sync.Mutex
	file    *os.File
	size    int64
	written int64
}

// NewFile returns an empty file. It must be closed.
func (s *Space) NewFile() *File { return &File{space: s} }

// A Block locates one batch in a File.
type Block struct {
	Rows int

	offset   int64
	size     int
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Write appends a batch of any length.
func (f *File) Write(b *vector.Batch) (Block, error) {
	data := encode(b)
	defer memory.Free(data)
	block := Block{Rows: b.Rows, size: len(data), checksum: crc32.Checksum(data, castagnoli)}
	file, err := f.claim(&block)
	if err != nil {
		return Block{}, err
	}
	if _, err := file.WriteAt(data, block.offset); err != nil {
		return Block{}, diskError(err)
	}
	return block, nil
}

func (f *File) claim(block *Block) (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		file, err := os.CreateTemp(f.space.dir, "quern-spill-")
		if err != nil {
			return nil, diskError(err)
		}
		if err := os.Remove(file.Name()); err != nil {
			return nil, diskError(errors.Join(err, file.Close()))
		}
		f.file = file
		f.space.files.Add(1)
	}
	size := int64(block.size)
	if used, limit := f.space.used.Add(size), f.space.limit.Load(); limit > 0 && used > limit {
		f.space.used.Add(-size)
		return nil, sqlerr.New(sqlerr.ConfigurationLimit, "spill files would pass their limit of %d MiB", limit>>20).
			WithHint("Raise --spill-limit or --memory.")
	}
	block.offset = f.size
	f.size += size
	f.written += size
	return f.file, nil
}

func diskError(err error) error {
	code := sqlerr.IOError
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		code = sqlerr.DiskFull
	}
	return sqlerr.New(code, "cannot spill to disk: %w", err).WithHint("Free space in --spill-dir, or raise --memory.")
}

// Written returns the bytes written, even after Close.
func (f *File) Written() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.written
}

// Close frees the file's space. Closing twice is harmless.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // its contents are no longer wanted
		f.space.files.Add(-1)
		f.space.used.Add(-f.size)
		f.file, f.size = nil, 0
	}
}

// A Loader reads blocks back, for one driver. The zero value is ready to use.
type Loader struct {
	data []byte
}

// Load makes into, which has the block's column types, borrow its rows until the
// next Load or Close.
func (l *Loader) Load(f *File, block Block, into *vector.Batch) error {
	l.data = memory.Grow(l.data[:0], block.size)
	if _, err := f.file.ReadAt(l.data, block.offset); err != nil {
		return sqlerr.New(sqlerr.IOError, "cannot read spilled rows back: %w", err)
	}
	if crc32.Checksum(l.data, castagnoli) != block.checksum {
		return sqlerr.New(sqlerr.DataCorrupted, "a spill file is damaged: its checksum does not match")
	}
	decode(l.data, block.Rows, into)
	return nil
}

// Close recycles the loader's buffer.
func (l *Loader) Close() {
	memory.Free(l.data)
	l.data = nil
}
