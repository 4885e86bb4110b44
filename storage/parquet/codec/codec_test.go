package codec

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/parquet/meta"
)

// prices is a page like those of a decimal column.
func prices(n int) (page []byte) {
	r := rand.New(rand.NewPCG(1, 1))
	for range n {
		page = binary.LittleEndian.AppendUint64(page, r.Uint64N(10_000_000))
	}
	return page
}

func lz4Block(t *testing.T, src []byte) []byte {
	dst := make([]byte, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, dst, nil)
	if err != nil {
		t.Fatal(err)
	}
	return dst[:n]
}

func TestDecompress(t *testing.T) {
	want := prices(4000)
	var hadoop []byte
	for part := range slices.Chunk(want, 10000) {
		block := lz4Block(t, part)
		hadoop = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(hadoop, uint32(len(part))), uint32(len(block))), block...)
	}
	for _, c := range []struct {
		codec meta.Codec
		src   []byte
	}{
		{meta.Snappy, s2.EncodeSnappy(nil, want)},
		{meta.Zstd, zstd.EncodeTo(nil, want)},
		{meta.LZ4Raw, lz4Block(t, want)},
		{meta.LZ4, lz4Block(t, want)},
		{meta.LZ4, hadoop},
	} {
		got := make([]byte, len(want))
		if err := Decompress(c.codec, got, c.src); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s gave other bytes, or %v", c.codec, err)
		}
		for _, size := range []int{len(want) - 1, len(want) + 1} {
			if Decompress(c.codec, make([]byte, size), c.src) == nil {
				t.Errorf("%s took %d bytes for %d", c.codec, len(want), size)
			}
		}
	}
	if err := Decompress(meta.LZO, nil, want); sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported {
		t.Errorf("LZO gave %v", err)
	}
}

func BenchmarkSnappy(b *testing.B) {
	page := prices(122880)
	src := s2.EncodeSnappyBetter(nil, page)
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		if err := Decompress(meta.Snappy, page, src); err != nil {
			b.Fatal(err)
		}
	}
}
