package textfile

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/querndb/quern/storage/format"
)

const (
	flushBytes = 256 << 10
	// compressorBytes is about what a compressor holds, with zstdWindow.
	compressorBytes = 4 << 20
	zstdWindow      = 1 << 20
)

// An Output buffers and compresses the text of one file.
type Output struct {
	// Text is what has yet to be written. Append rows to it.
	Text []byte

	w          io.Writer
	compressor io.Closer // nil if there is none
}

// NewOutput returns an Output to w. It takes the option compression, and comes after
// a format has taken its own, as it refuses any that are left.
func NewOutput(w io.Writer, options *format.Options) (*Output, error) {
	compression := takeCompression(options)
	if err := options.Err(); err != nil {
		return nil, err
	}
	switch compression {
	case Gzip:
		compressor := gzip.NewWriter(w)
		return &Output{w: compressor, compressor: compressor}, nil
	case Zstd:
		compressor, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithZeroFrames(true))
		return &Output{w: compressor, compressor: compressor}, err
	}
	return &Output{w: w}, nil
}

// EndRow ends a line, and writes the text if there is enough of it.
func (o *Output) EndRow() error {
	if o.Text = append(o.Text, '\n'); len(o.Text) < flushBytes {
		return nil
	}
	return o.flush()
}

func (o *Output) flush() error {
	_, err := o.w.Write(o.Text)
	o.Text = o.Text[:0]
	return err
}

// Buffered returns the bytes held in memory.
func (o *Output) Buffered() int64 {
	if o.compressor != nil {
		return int64(cap(o.Text)) + compressorBytes
	}
	return int64(cap(o.Text))
}

// Close writes what remains. It does not close the underlying file.
func (o *Output) Close() error {
	if err := o.flush(); err != nil || o.compressor == nil {
		return err
	}
	return o.compressor.Close()
}
