package codec

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/parquet/meta"
)

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithZeroFrames(true))
})

// A streamWriter is a compressor that can be used again.
type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

var (
	gzipWriters   = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	brotliWriters = sync.Pool{New: func() any { return brotli.NewWriter(nil) }}
)

// Compress returns src compressed, in the storage of dst if that is large enough.
func Compress(codec meta.Codec, dst, src []byte) ([]byte, error) {
	switch codec {
	case meta.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
	case meta.Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(src, dst[:0]), nil
	case meta.Gzip:
		return stream(&gzipWriters, dst, src)
	case meta.Brotli:
		return stream(&brotliWriters, dst, src)
	default:
		return nil, sqlerr.Unsupported("compression with %s", codec)
	}
}

func stream(writers *sync.Pool, dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst[:0])
	w, _ := writers.Get().(streamWriter)
	defer writers.Put(w)
	w.Reset(out)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
