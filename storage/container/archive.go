package container

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

// An archive is a magic word, a version, a descriptor, the bytes of its chunks in order,
// and the CRC32C of all that.
const (
	archiveMagic   = "QARC"
	archiveVersion = 1
)

// Export writes the archive of a container that is closed or unhealthy. It fails on
// reaching damage, and so never copies any.
func (s *Store) Export(id int64, to io.Writer) error {
	var c *container
	var blocks []*Block
	var start []byte
	err := s.view(id, func(found *container) (err error) {
		c, blocks = found, found.desc.sorted()
		if err = c.checkClosed(); err == nil {
			start, err = c.desc.encode()
		}
		return err
	})
	if err != nil {
		return err
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	w := io.MultiWriter(to, sum)
	if _, err := w.Write(append(appendVersion(nil, archiveMagic, archiveVersion), start...)); err != nil {
		return err
	}
	var data []byte
	for _, b := range blocks {
		for _, chunk := range b.Chunks {
			data = resize(data, chunk.Len)
			if err := c.exportChunk(b, data, chunk.Offset); err != nil {
				return err
			}
			if _, err := w.Write(data); err != nil {
				return err
			}
		}
	}
	_, err = to.Write(sum.Sum(nil))
	return err
}

// exportChunk holds the container for one chunk only, since the archive's reader may stall.
func (c *container) exportChunk(b *Block, data []byte, offset int64) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.isGone || c.desc.blocks[b.ID] != b {
		return refuse(c.ID, ErrNotFound, "block %d changed or was deleted during the copy", b.ID)
	}
	if len(data) == 0 {
		return nil
	}
	reader, err := c.openBlock(b)
	if err != nil {
		return err
	}
	defer reader.Close() //nolint:errcheck // it is only read
	return reader.read(data, offset)
}

// Import verifies an archive, makes the container id of it, and waits for the disk. If it
// fails, nothing is left. A client's container must not exist. A table's may: it is kept
// if it is healthy and the same, and replaced if it is damaged.
func (s *Store) Import(id int64, from io.Reader) error {
	if !IsTable(id) && s.Has(id) {
		return refuse(id, ErrExists, "")
	}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	r := io.TeeReader(from, sum)
	if err := readVersion(r, archiveMagic, archiveVersion); err != nil {
		return badArchive(id, err)
	}
	d, err := readDescriptor(r)
	if err != nil {
		return badArchive(id, err)
	}
	if d.ID != id {
		return refuse(id, ErrMalformed, "the archive is of container %d", d.ID)
	}
	d.Damaged, d.Scrubbed = false, time.Time{}
	draft, err := s.newDraft()
	if err != nil {
		return err
	}
	var buffer []byte
	for _, b := range d.sorted() {
		if err == nil && b.Size() > 0 {
			buffer, err = s.importBlock(id, blockPath(draft, b.ID), b, r, buffer)
		}
	}
	if err == nil {
		err = badArchive(id, readTrailer(from, sum.Sum(nil)))
	}
	if err != nil {
		_ = s.disk.Remove(draft) // failing that, the next Open does
		return err
	}
	root := d.tree().Checksum
	_, _ = s.Describe(id) // so that a copy whose descriptor is lost is known to be damaged
	err = s.publish(draft, d, IsTable(id))
	if IsTable(id) && errors.Is(err, ErrExists) {
		if have, unread := s.Describe(id); unread == nil && have.Checksum == root && have.Owner == d.Owner {
			return nil
		}
	}
	return err
}

func (s *Store) importBlock(id int64, path string, b *Block, r io.Reader, data []byte) ([]byte, error) {
	file, err := s.disk.Open(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return data, err
	}
	for _, chunk := range b.Chunks {
		data = resize(data, chunk.Len)
		if _, err = io.ReadFull(r, data); err != nil {
			err = badArchive(id, err)
		} else if !chunk.holds(data) {
			err = refuse(id, ErrChecksum, "in the archive's chunk at offset %d of block %d", chunk.Offset, b.ID)
		} else {
			_, err = file.WriteAt(data, chunk.Offset)
		}
		if err != nil {
			break
		}
	}
	return data, durable.Finish(file, err)
}

func readTrailer(r io.Reader, want []byte) error {
	got, err := io.ReadAll(io.LimitReader(r, int64(len(want))+1))
	if err == nil && !bytes.Equal(got, want) {
		err = errors.New("it does not end with its checksum")
	}
	return err
}

// badArchive blames the archive for an error, unless that has a SQLSTATE of its own, as
// one from its source may. It passes nil through.
func badArchive(id int64, err error) error {
	if _, hasCode := errors.AsType[*sqlerr.Error](err); hasCode || err == nil {
		return err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return refuse(id, ErrMalformed, "the archive cannot be read: %v", err)
}
