// Package codec compresses and decompresses Parquet pages. It is not a supported API.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/parquet/meta"
)

// minFastSnappy is the smallest page for our own decoder, which is slow on a page's last KiB.
const minFastSnappy = 8 << 10

var errSize = errors.New("the size differs from the page header's")

// Decompress fills dst, which is exactly as long as src's contents should be. It
// may overwrite dst's spare capacity.
func Decompress(codec meta.Codec, dst, src []byte) error {
	var err error
	switch codec {
	case meta.Snappy:
		err = unsnappy(dst, src)
	case meta.Zstd:
		err = unzstd(dst, src)
	case meta.Gzip:
		err = gunzip(dst, src)
	case meta.Brotli:
		err = drain(dst, brotli.NewReader(bytes.NewReader(src)))
	case meta.LZ4Raw:
		err = unlz4(dst, src)
	case meta.LZ4:
		err = unlz4Legacy(dst, src)
	default:
		return sqlerr.Unsupported("compression with %s", codec)
	}
	if err != nil {
		return fmt.Errorf("a page does not decompress as %s: %w", codec, err)
	}
	return nil
}

func unsnappy(dst, src []byte) error {
	size, header := binary.Uvarint(src)
	switch {
	case header <= 0 || size != uint64(len(dst)):
		return errSize
	case !simd.FastSnappy() || len(dst) < minFastSnappy:
		_, err := s2.Decode(dst, src)
		return err
	case !simd.Unsnappy(dst, src[header:]):
		return s2.ErrCorrupt
	}
	return nil
}

// zstdDecoder never writes past the capacity that it is given.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func unzstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	switch {
	case err != nil:
		return err
	case len(out) != len(dst):
		return errSize
	case len(out) > 0 && &out[0] != &dst[0]:
		copy(dst, out)
	}
	return nil
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(dst, src []byte) error {
	reader, _ := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return err
	}
	return drain(dst, reader)
}

// drain fills dst and reads on to the end, where a checksum may be.
func drain(dst []byte, from io.Reader) error {
	if _, err := io.ReadFull(from, dst); err != nil {
		return err
	}
	switch _, err := io.ReadFull(from, make([]byte, 1)); {
	case err == nil:
		return errSize
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func unlz4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errSize
	}
	return err
}

// unlz4Legacy tries each of the forms that writers have meant by LZ4.
func unlz4Legacy(dst, src []byte) error {
	const frameMagic = "\x04\x22\x4d\x18"
	switch {
	case unlz4Hadoop(dst, src):
		return nil
	case bytes.HasPrefix(src, []byte(frameMagic)):
		return drain(dst, lz4.NewReader(bytes.NewReader(src)))
	}
	return unlz4(dst, src)
}

// unlz4Hadoop reads frames: each a decompressed size, then blocks after their sizes.
func unlz4Hadoop(dst, src []byte) (ok bool) {
	for len(src) >= 4 {
		size := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; size > len(dst) {
			return false
		}
		for size > 0 {
			if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], dst[:size])
			if err != nil {
				return false
			}
			dst, src, size = dst[n:], src[end:], size-n
		}
	}
	return len(src) == 0 && len(dst) == 0
}
