package textfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// MaxRowBytes is the longest row, or JSON record.
	MaxRowBytes = 32 << 20
	// Padding is how many line feeds follow a Buffer's text, within its capacity. They
	// stop a scanner that reads a word at a time, without a test of its position.
	Padding = 16

	bufferBytes = 512<<10 - Padding
)

// A Buffer slides over a Stream. The zero value is closed.
type Buffer struct {
	// Text is the part in memory, and At the first byte of it not yet consumed.
	// Consumed text may be changed in place.
	Text []byte
	At   int
	// Final says that the stream has no more.
	Final bool
	// Memory is charged for the buffer.
	Memory memory.Reservation

	ctx    context.Context // of the last Open
	stream *Stream
	offset int64 // of Text in the stream
	room   []byte
	read   int64
	place  func(at int) string // nil for a file
}

// Open starts on the bytes of source from begin to end, with the first of them in Text.
func (b *Buffer) Open(ctx context.Context, source Source, begin, end int64) (err error) {
	b.closeStream()
	b.ctx, b.Text, b.At, b.Final, b.offset = ctx, nil, 0, false, 0
	if b.stream, err = source.Open(ctx, begin, end); err != nil {
		return err
	}
	size := bufferBytes
	if source.Compression == None {
		size = int(min(end-begin+1, bufferBytes))
	}
	if err := b.grow(size); err != nil {
		return err
	}
	return b.Fill()
}

// OpenReader is Open for text that is no file, and so cannot be read again. place names
// where a byte of Text is, for errors.
func (b *Buffer) OpenReader(ctx context.Context, text io.Reader, coding Coding, place func(at int) string) error {
	b.closeStream()
	b.ctx, b.Text, b.At, b.Final, b.offset, b.place = ctx, nil, 0, false, 0, place
	b.stream = &Stream{source: Source{File: &plan.File{Path: "STDIN"}, Coding: coding}}
	if err := b.stream.decode(text); err != nil {
		return b.stream.explain(err)
	}
	if err := b.grow(bufferBytes); err != nil {
		return err
	}
	return b.Fill()
}

func (b *Buffer) grow(size int) error {
	if size+Padding <= len(b.room) {
		return nil
	}
	if err := b.Memory.Resize(int64(size)); err != nil {
		return err
	}
	b.room = memory.Grow(b.room, size+Padding)
	return nil
}

// Fill drops the consumed text and reads more, growing the buffer if nothing was
// consumed. It must not be called once Final is set.
func (b *Buffer) Fill() error {
	if err := b.ctx.Err(); err != nil {
		return err
	}
	kept := copy(b.room, b.Text[b.At:])
	b.offset, b.At = b.offset+int64(b.At), 0
	if kept > MaxRowBytes {
		return b.ErrorAt(0, "", sqlerr.New(sqlerr.ProgramLimitExceeded, "the row is longer than the limit of %d MiB", MaxRowBytes>>20).
			WithHint("Look for a quote that is never closed."))
	}
	if kept == len(b.room)-Padding {
		if err := b.grow(min(2*kept, MaxRowBytes+1)); err != nil {
			return err
		}
	}
	n, ended, err := b.stream.fill(b.room[kept : len(b.room)-Padding])
	b.Text, b.Final = b.room[:kept+n], ended
	copy(b.room[kept+n:], padding)
	return err
}

var padding = bytes.Repeat([]byte{'\n'}, Padding)

// Pad returns text followed by Padding, as a Buffer's is. It uses text's spare capacity.
func Pad(text []byte) []byte { return append(text, padding...)[:len(text)] }

// Offset returns the place of At in the stream.
func (b *Buffer) Offset() int64 { return b.offset + int64(b.At) }

// SkipTo consumes the stream up to offset.
func (b *Buffer) SkipTo(offset int64) error {
	for b.offset+int64(len(b.Text)) < offset && !b.Final {
		b.At = len(b.Text)
		if err := b.Fill(); err != nil {
			return err
		}
	}
	b.At = int(min(max(offset-b.offset, 0), int64(len(b.Text))))
	return nil
}

// SkipMark consumes a byte order mark.
func (b *Buffer) SkipMark() {
	if bytes.HasPrefix(b.Text[b.At:], []byte(byteOrderMark)) {
		b.At += len(byteOrderMark)
	}
}

// Check refuses Text[from:to] unless it is valid UTF-8 without zero bytes.
func (b *Buffer) Check(from, to int) error {
	text := b.Text[from:to]
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return b.ErrorAt(from+at, "", sqlerr.New(sqlerr.CharacterNotInRepertoire, "a zero byte, which text cannot hold").
			WithHint("If the file is UTF-16, say so with encoding => 'utf-16le'."))
	}
	if utf8.Valid(text) {
		return nil
	}
	for {
		r, size := utf8.DecodeRune(b.Text[from:to])
		if r == utf8.RuneError && size == 1 {
			return b.ErrorAt(from, "", sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, b.Text[from]).
				WithHint("Name the file's encoding, as in encoding => 'windows-1252'."))
		}
		from += size
	}
}

// ErrorAt places cause at Text[at], and in a column unless that is "".
func (b *Buffer) ErrorAt(at int, column string, cause error) error {
	if column != "" {
		column = fmt.Sprintf(", column %q", column)
	}
	if b.place != nil {
		return fmt.Errorf("%s%s: %w", b.place(at), column, cause)
	}
	return b.stream.errorAt(b.ctx, b.offset+int64(at), column, cause)
}

// BytesRead returns how many bytes of files the buffer has ever read.
func (b *Buffer) BytesRead() int64 {
	if b.stream == nil {
		return b.read
	}
	return b.read + b.stream.BytesRead()
}

func (b *Buffer) closeStream() {
	if b.stream != nil {
		b.read = b.BytesRead()
		b.stream.Close()
		b.stream = nil
	}
}

// Close frees everything.
func (b *Buffer) Close() {
	b.closeStream()
	memory.Free(b.room)
	b.room, b.Text, b.At = nil, nil, 0
	b.Memory.Release()
}
