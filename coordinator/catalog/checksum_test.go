package catalog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestAFlippedBitIsReportedOrHarmless(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run(everything))
	want, pageBytes := export(f), f.file.db.Info().PageSize
	f.check(f.Close())
	sound, err := os.ReadFile(filepath.Join(f.dir, fileName))
	f.check(err)
	trials, reported := 300, 0
	if os.Getenv("QUERN_SOAK") != "" {
		trials = 5000
	}
	// Damage to the first two pages looks like a torn commit. The start of each other has its layout.
	random, pages := rand.New(rand.NewPCG(1, 2)), len(bytes.TrimRight(sound, "\x00"))/pageBytes-1
	var bits []int
	for i := range pages * 16 {
		bits = append(bits, 8*((2+i/16)*pageBytes+countAt)+i%16)
	}
	for range trials {
		bits = append(bits, 8*(2+random.IntN(pages))*pageBytes+random.IntN(8<<(4+random.IntN(9))))
	}
	for _, bit := range bits {
		at, damaged, dir := bit/8, bytes.Clone(sound), t.TempDir()
		damaged[at] ^= 1 << (bit % 8)
		f.check(os.WriteFile(filepath.Join(dir, fileName), damaged, 0o600))
		c, err := Open(Config{DataDir: dir})
		if code := sqlerr.CodeOf(err); err != nil && (code == sqlerr.DataCorrupted || code == sqlerr.FeatureNotSupported) {
			reported++
			continue
		}
		f.check(err)
		if got := export(&fixture{c, t, dir}); !bytes.Equal(got, want) {
			t.Fatalf("with byte %d damaged, the catalog is\n%s\nand was\n%s", at, got, want)
		}
		f.check(c.Close())
	}
	if reported == 0 {
		t.Error("no damage was reported")
	}
}

func TestAFileThatAnEarlierReleaseChangedHasNoSum(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run("CREATE SCHEMA s"))
	f.check(f.file.db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket(entriesBucket).Put([]byte("other\x00x"), []byte(`{"value":1}`))
	}))
	f = f.reopen()
	f.check(f.run("DROP SCHEMA s"))
	if f.reopen().State().HasSchema("s") {
		t.Error("the change was lost")
	}
}
