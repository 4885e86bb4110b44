package spill

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/vector/vectortest"
)

func randomBatch(r *rand.Rand, n int) *vector.Batch {
	b := &vector.Batch{Rows: n}
	for _, typ := range vectortest.Types {
		b.Columns = append(b.Columns, vectortest.Encode(r, typ, vectortest.Values(r, typ, n, 100)))
	}
	return b
}

func TestBufferReadsBackInOrderAndLeavesNoFile(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(1, 0)), t.TempDir()
	space := NewSpace(dir, 0)
	file := space.NewFile()
	buffer := NewBuffer(file, vectortest.Types)
	want, got := make([][]types.Value, len(vectortest.Types)), make([][]types.Value, len(vectortest.Types))
	collect := func(into [][]types.Value, b *vector.Batch) {
		for i, column := range b.Columns {
			into[i] = append(into[i], vectortest.Read(column)...)
		}
	}
	for i := range 20 {
		b := randomBatch(r, 1+r.IntN(3000))
		buffer.Append(b)
		collect(want, b)
		if i%3 == 0 {
			if err := buffer.Spill(); err != nil || buffer.Size() != 0 {
				t.Fatalf("%d bytes stay: %v", buffer.Size(), err)
			}
		}
	}
	var reader Reader
	for i := range buffer.Pages() {
		page, err := reader.Page(buffer, i)
		if err != nil {
			t.Fatal(err)
		}
		collect(got, page)
	}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Error("the rows changed")
	}
	if names, _ := os.ReadDir(dir); len(names) != 0 || space.Files() != 1 {
		t.Errorf("%d names are visible for %d files", len(names), space.Files())
	}
	if file.Close(); space.Used() != 0 || space.Files() != 0 {
		t.Errorf("%d bytes in %d files remain", space.Used(), space.Files())
	}
}

func TestDamageAndLimitsAreReported(t *testing.T) {
	b := randomBatch(rand.New(rand.NewPCG(2, 0)), 1000)
	file := NewSpace(t.TempDir(), 150<<10).NewFile()
	defer file.Close()
	block, err := file.Write(b)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.file.WriteAt([]byte("damage"), 100); err != nil {
		t.Fatal(err)
	}
	if err := new(Loader).Load(file, block, vector.NewBatch(vectortest.Types)); sqlerr.CodeOf(err) != sqlerr.DataCorrupted {
		t.Errorf("a damaged block gave %v", err)
	}
	if _, err := file.Write(b); sqlerr.CodeOf(err) != sqlerr.ConfigurationLimit {
		t.Errorf("passing the limit gave %v", err)
	}
	if _, err := NewSpace(t.TempDir()+"/missing", 0).NewFile().Write(b); sqlerr.CodeOf(err) != sqlerr.IOError {
		t.Errorf("a missing folder gave %v", err)
	}
}
