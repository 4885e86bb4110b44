package catalog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

const smallPage = 1024

// deepTree returns a file with an inline bucket and one of several levels, and their root.
func deepTree(t testing.TB) (content []byte, root, branch uint64) {
	path := filepath.Join(t.TempDir(), fileName)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: smallPage, NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Update(func(tx *bbolt.Tx) error {
		for name, keys := range map[string]int{"small": 1, "large": 100} {
			bucket, err := tx.CreateBucket([]byte(name))
			for i := 0; i < keys && err == nil; i++ {
				err = bucket.Put(fmt.Appendf(nil, "%0100d", i), make([]byte, i%3*600))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if err := db.View(func(tx *bbolt.Tx) (err error) {
		root, branch = uint64(tx.Cursor().Bucket().Root()), uint64(tx.Bucket([]byte("large")).Root())
		content, err = os.ReadFile(path)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return content, root, branch
}

// Each of these would lead bbolt outside the file, or round in a circle.
func TestAPageThatPointsAstrayIsReported(t *testing.T) {
	sound, root, branch := deepTree(t)
	if err := verifyTree(sound, smallPage, root); err != nil {
		t.Fatal(err)
	}
	check := func(what string, at uint64, damage ...byte) {
		content := bytes.Clone(sound)
		if copy(content[at:], damage); verifyTree(content, smallPage, root) == nil {
			t.Errorf("%s went unseen", what)
		}
	}
	check("a count of thousands", root*smallPage+countAt, 0x20, 0x20)
	check("a long key", root*smallPage+headerBytes+8, 0xff, 0xff, 0xff)
	check("a long page", branch*smallPage+overflowAt, 0xff, 0xff)
	check("a branch that leads to itself", branch*smallPage+headerBytes+8, binary.NativeEndian.AppendUint64(nil, branch)...)
}

func FuzzPages(f *testing.F) {
	sound, root, branch := deepTree(f)
	f.Add(uint(root*smallPage+countAt), []byte{9})
	f.Add(uint(branch*smallPage+headerBytes), []byte{0xff, 0xff, 0xff})
	f.Fuzz(func(_ *testing.T, at uint, damage []byte) {
		content := bytes.Clone(sound)
		copy(content[at%uint(len(content)):], damage)
		_ = verifyTree(content, smallPage, root) // it must not panic or hang
	})
}
