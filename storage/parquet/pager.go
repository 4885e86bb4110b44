package parquet

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/parquet/codec"
	"github.com/querndb/quern/storage/parquet/meta"
)

const (
	// readAhead is the least that one read takes of a chunk, unless the chunk ends first.
	readAhead = 1 << 20
	// A page header is tried at the first size. Long statistics can make it larger.
	usualHeaderBytes = 256
	maxHeaderBytes   = 16 << 20
)

// A lazyFile is opened by the first read, which a scan of cached chunks never makes.
type lazyFile struct {
	system files.System
	footer *footer
	ctx    context.Context // of the split
	handle files.File
}

func (f *lazyFile) close() {
	if f.handle != nil {
		_ = f.handle.Close()
		f.handle = nil
	}
}

// read fills dst from the session's file.
func (s *session) read(dst []byte, offset int64) (err error) {
	f := &s.file
	if offset < 0 || offset > f.footer.size-int64(len(dst)) {
		return fmt.Errorf("%d bytes at offset %d lie outside the file", len(dst), offset)
	}
	if f.handle == nil {
		if f.handle, err = files.OpenVersion(f.ctx, f.system, f.footer.path, f.footer.version, f.footer.size); err != nil {
			return err
		}
	}
	s.bytesRead += int64(len(dst))
	return readAt(f.handle, dst, offset)
}

// A pager walks over the pages of a chunk. Moving on invalidates the bytes of the
// page before.
type pager struct {
	session *session
	codec   meta.Codec
	// end only guides reading ahead: some writers have understated a chunk's size.
	next, end int64
	// wantedEnd is as far as it is worth reading ahead.
	wantedEnd int64

	page meta.Page
	body int64 // where the page's stored bytes start

	window   []byte // the file from windowAt on
	windowAt int64
	input    buffer
}

func (p *pager) open(chunk *meta.Chunk) {
	p.codec, p.window = chunk.Codec, nil
	p.next, p.end = p.session.file.footer.bounds(chunk)
	p.wantedEnd = p.end
}

// bounds returns where a chunk says that its pages start and end.
func (f *footer) bounds(chunk *meta.Chunk) (begin, end int64) {
	begin = chunk.DataOffset
	if chunk.DictionaryOffset > 0 && chunk.DictionaryOffset < chunk.DataOffset {
		begin = chunk.DictionaryOffset
	}
	return begin, begin + min(max(chunk.Compressed, 0), f.size)
}

// fetch returns the file from offset on: at least n bytes, and as many more as are at hand.
func (p *pager) fetch(offset int64, n int) ([]byte, error) {
	if at := offset - p.windowAt; at >= 0 && at+int64(n) <= int64(len(p.window)) {
		return p.window[at:], nil
	}
	available := p.session.file.footer.size - offset
	if offset < 0 || int64(n) > available {
		return nil, fmt.Errorf("a page at offset %d lies outside the file", offset)
	}
	size := p.wantedEnd - offset
	if size > 2*readAhead {
		size = readAhead
	}
	p.window = nil
	window, err := p.input.resize(int(min(max(size, int64(n))+usualHeaderBytes, available, max(maxPageBytes, int64(n)))))
	if err == nil {
		err = p.session.read(window, offset)
	}
	if err != nil {
		return nil, err
	}
	p.window, p.windowAt = window, offset
	return window, nil
}

// advance reads the next page's header.
func (p *pager) advance() error {
	if p.next >= p.end {
		return errors.New("the pages end before the rows do")
	}
	for want := 1; ; {
		src, err := p.fetch(p.next, want)
		if err != nil {
			return err
		}
		var size int
		p.page, size, err = meta.DecodePage(src)
		switch left := p.session.file.footer.size - p.next; {
		case errors.Is(err, meta.ErrShort) && int64(len(src)) < min(left, maxHeaderBytes):
			want = int(min(int64(2*len(src)+usualHeaderBytes), left))
			continue
		case err != nil:
			return fmt.Errorf("the page header at offset %d: %w", p.next, err)
		case p.page.Compressed < 0 || p.page.Uncompressed < 0:
			return fmt.Errorf("the page at offset %d has a negative size", p.next)
		}
		p.body = p.next + int64(size)
		p.next = p.body + int64(p.page.Compressed)
		return nil
	}
}

// stored returns the page as the file has it.
func (p *pager) stored() ([]byte, error) {
	src, err := p.fetch(p.body, int(p.page.Compressed))
	if err != nil {
		return nil, err
	}
	src = src[:p.page.Compressed]
	if p.page.HasCRC && crc32.ChecksumIEEE(src) != p.page.CRC {
		return nil, fmt.Errorf("the page at offset %d fails its checksum", p.body)
	}
	p.session.pages++
	return src, nil
}

// decompress returns the size bytes that src holds: src itself, or a copy in to.
func (p *pager) decompress(src []byte, size int, to *buffer) ([]byte, error) {
	if p.codec == meta.Uncompressed || len(src) == 0 {
		return src, nil
	}
	dst, err := to.resize(size)
	if err != nil {
		return nil, err
	}
	return dst, codec.Decompress(p.codec, dst, src)
}
