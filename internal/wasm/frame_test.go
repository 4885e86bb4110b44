package wasm

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func TestColumnsCannotMultiplyTheirBytes(t *testing.T) {
	const offsets, length = 1024, 60 << 10
	for columns, want := range map[int]sqlerr.Code{2: "", 50: sqlerr.ExternalRoutineInvocation} {
		heap := make([]byte, pageBytes)
		binary.LittleEndian.PutUint32(heap[offsets+wordBytes:], length)
		words := append([]uint32{uint32(columns)}, slices.Repeat([]uint32{1, 0, offsets, 2 * offsets}, columns)...)
		if _, err := binary.Encode(heap, binary.LittleEndian, words); err != nil {
			t.Fatal(err)
		}
		out := vector.NewBatch(slices.Repeat([]types.Type{types.Bytes}, columns))
		if err := readFrame(heap, 0, out.Columns); sqlerr.CodeOf(err) != want {
			t.Errorf("%d columns: %v", columns, err)
		}
		out.Release()
	}
}
