package container

import (
	"context"
	"io/fs"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// Version is that of every file of Files, since a table's container never changes.
const Version = "1"

const pathPrefix = "/containers/"

// Path names a block in Files.
func Path(container, block int64) string {
	return pathPrefix + strconv.FormatInt(container, 10) + "/" + strconv.FormatInt(block, 10)
}

// Files returns the blocks of tables' containers, to be read by their Path. A container
// that is not here gives SQLSTATE 58P01. Damage gives XX001, and wakes the scrubber. An
// open file holds one descriptor.
func (s *Store) Files() files.System { return blockFiles{s} }

type blockFiles struct{ store *Store }

func (f blockFiles) find(path string, use func(*container, *Block) error) error {
	first, second, _ := strings.Cut(strings.TrimPrefix(path, pathPrefix), "/")
	id, _ := strconv.ParseInt(first, 10, 64) // the path is compared below
	block, _ := strconv.ParseInt(second, 10, 64)
	if path != Path(id, block) || !IsTable(id) || !f.store.Has(id) {
		return files.Failure("open", path, fs.ErrNotExist)
	}
	return f.store.view(id, func(c *container) error {
		if b := c.committed(block); b != nil {
			return use(c, b)
		}
		return files.Failure("open", path, fs.ErrNotExist)
	})
}

func (f blockFiles) Open(_ context.Context, path string) (file files.File, err error) {
	err = f.find(path, func(c *container, b *Block) error {
		reader, err := c.openBlock(b)
		if err == nil {
			file = blockFile{reader, files.Info{Path: path, Size: b.End()}}
		}
		return err
	})
	return file, err
}

func (f blockFiles) Reopen(ctx context.Context, file files.Info) (files.File, error) {
	return f.Open(ctx, file.Path)
}

func (f blockFiles) Stat(_ context.Context, path string) (info files.Info, err error) {
	err = f.find(path, func(c *container, b *Block) error {
		info = files.Info{Path: path, Size: b.End(), Version: Version, Modified: c.desc.Created}
		return nil
	})
	return info, err
}

func (blockFiles) List(context.Context, string) ([]files.Info, error)   { return nil, onlyRead() }
func (blockFiles) Create(context.Context, string) (files.Writer, error) { return nil, onlyRead() }
func (blockFiles) MakeFolder(context.Context, string) error             { return onlyRead() }
func (blockFiles) Rename(context.Context, string, string) error         { return onlyRead() }
func (blockFiles) Remove(context.Context, string) error                 { return onlyRead() }

func onlyRead() error { return sqlerr.Unsupported("listing or changing containers as files") }

type blockFile struct {
	*blockReader
	info files.Info
}

func (f blockFile) Size() int64     { return f.info.Size }
func (f blockFile) Version() string { return Version }

func (f blockFile) ReadAt(p []byte, offset int64) (int, error) {
	return files.ReadWithin(f.info, p, offset, func(p []byte) error { return f.read(p, offset) })
}
