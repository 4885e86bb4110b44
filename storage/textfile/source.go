// Package textfile is what the text formats share: compression, character encodings,
// buffering, sampling, and errors that name a line. It is not a supported API.
package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// The compressions, and the encodings that have code of their own.
const (
	None = "none"
	Gzip = "gzip"
	Zstd = "zstd"

	UTF8        = "utf-8"
	Windows1252 = "windows-1252"
)

const (
	// maxZstdWindow bounds the memory that a zstd frame can demand.
	maxZstdWindow  = 128 << 20
	compressedRead = 128 << 10
	// recountRead is large because each read of a remote file is a request.
	recountRead = 4 << 20
)

// A Coding says how a file's bytes become UTF-8 text. A field of "" is yet to be found.
type Coding struct {
	Compression string `json:"compression"`
	Encoding    string `json:"encoding"`
}

// Seekable reports whether the text can be read from any line's first byte.
func (c Coding) Seekable() bool {
	return c.Compression == None && (c.Encoding == UTF8 || c.Encoding == Windows1252)
}

// A Source is one version of a text file.
type Source struct {
	Files files.System
	File  *plan.File
	Coding
}

// A Stream is the text of part of a Source. A byte order mark is part of it.
type Stream struct {
	source Source
	begin  int64
	file   files.File
	zstd   *zstd.Decoder
	text   io.Reader
	raw    *io.SectionReader
}

// Open returns the text of the bytes from begin to end, which are the whole file
// unless it is Seekable.
func (s Source) Open(ctx context.Context, begin, end int64) (*Stream, error) {
	file, err := files.OpenVersion(ctx, s.Files, s.File.Path, s.File.Version, s.File.Size)
	if err != nil {
		return nil, err
	}
	stream := &Stream{source: s, begin: begin, file: file, raw: io.NewSectionReader(file, begin, end-begin)}
	if err := stream.decode(stream.raw); err != nil {
		stream.Close()
		return nil, stream.explain(err)
	}
	return stream, nil
}

func (s *Stream) decode(raw io.Reader) (err error) {
	switch s.text = raw; s.source.Compression {
	case Gzip:
		s.text, err = gzip.NewReader(bufio.NewReaderSize(raw, compressedRead))
	case Zstd:
		s.zstd, err = zstd.NewReader(bufio.NewReaderSize(raw, compressedRead), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		s.text = s.zstd
	}
	if err != nil || s.source.Encoding == UTF8 {
		return err
	}
	encoding, err := htmlindex.Get(s.source.Encoding)
	if err == nil {
		s.text = encoding.NewDecoder().Reader(s.text)
	}
	return err
}

// fill reads until p is full or the text ends.
func (s *Stream) fill(p []byte) (n int, ended bool, err error) {
	for n < len(p) && err == nil {
		var read int
		read, err = s.text.Read(p[n:])
		n += read
	}
	if err == io.EOF { // one that is wrapped is a failure
		return n, true, nil
	}
	return n, false, s.explain(err)
}

// explain names the file in an error of a decoder.
func (s *Stream) explain(err error) error {
	if _, named := errors.AsType[*sqlerr.Error](err); named || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return sqlerr.New(sqlerr.DataCorrupted, "file %q is cut short or is not valid %s: %w", s.source.File.Path, s.source.Compression, err)
}

// BytesRead returns how many of the file's own bytes have been read.
func (s *Stream) BytesRead() int64 {
	if s.raw == nil {
		return 0
	}
	read, _ := s.raw.Seek(0, io.SeekCurrent) // cannot fail
	return read
}

// Close frees the stream.
func (s *Stream) Close() {
	if s.zstd != nil {
		s.zstd.Close()
	}
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
}

// errorAt places cause at an offset in the stream, and in what column says of it.
// Lines are counted only now, by reading the file again: a split does not know its first.
func (s *Stream) errorAt(ctx context.Context, offset int64, column string, cause error) error {
	var lines lineCounter
	buffer := make([]byte, recountRead)
	_, err := io.CopyBuffer(&lines, contextReader{ctx, io.NewSectionReader(s.file, 0, s.begin)}, buffer)
	if err != nil {
		return err
	}
	again, err := s.source.Open(ctx, s.begin, s.source.File.Size)
	if err != nil {
		return err
	}
	defer again.Close()
	if _, err := io.CopyBuffer(&lines, contextReader{ctx, io.LimitReader(again.text, offset)}, buffer); err != nil {
		return again.explain(err)
	}
	return fmt.Errorf("file %q, line %d%s: %w", s.source.File.Path, lines.line(), column, cause)
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// A lineCounter counts the line ends written to it: line feeds or, in text that has
// none, carriage returns.
type lineCounter struct {
	feeds, returns int
}

func (c *lineCounter) Write(p []byte) (int, error) {
	if c.feeds += bytes.Count(p, []byte{'\n'}); c.feeds == 0 {
		c.returns += bytes.Count(p, []byte{'\r'})
	}
	return len(p), nil
}

func (c *lineCounter) line() int {
	if c.feeds == 0 {
		return c.returns + 1
	}
	return c.feeds + 1
}
