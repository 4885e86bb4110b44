package durabletest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(disk durable.Disk, path, text string, offset int64, sync bool) error {
	file, err := disk.Open(path, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt([]byte(text), offset); sync {
		return durable.Finish(file, err)
	}
	return errors.Join(err, file.Close())
}

func contents(t *testing.T, dir string) string {
	var all []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, path))
			all = append(all, path+"="+string(data))
		}
		return err
	}))
	return strings.Join(all, " ")
}

func TestAPowerCutUndoesUnsyncedNames(t *testing.T) {
	dir, disk := t.TempDir(), New(1)
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.Mkdir(in("old"), 0o700), os.WriteFile(in("old/a"), []byte("A"), 0o600), os.WriteFile(in("b"), []byte("B"), 0o600))
	must(t, write(disk, in("kept"), "K", 0, true), disk.SyncFolder(dir))
	must(t, write(disk, in("unnamed"), "U", 0, true), disk.Rename(in("kept"), in("b")), disk.Remove(in("old")))
	must(t, disk.MakeFolder(in("new")), write(disk, in("new/c"), "C", 0, true), disk.SyncFolder(in("new")))
	disk.PowerCut()
	if got := contents(t, dir); got != "b=B kept=K old/a=A" {
		t.Errorf("after the cut: %s", got)
	}
	if err := disk.MakeFolder(in("late")); !errors.Is(err, ErrNoPower) {
		t.Errorf("the old disk gives %v", err)
	}
}

func TestAPowerCutDropsOrTearsUnsyncedBytes(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(60) {
		dir, disk := t.TempDir(), New(seed)
		path := filepath.Join(dir, "f")
		must(t, durable.WriteFile(disk, path, []byte("ab")), write(disk, path, "cd", 2, false))
		disk.PowerCut()
		seen[contents(t, dir)] = true
	}
	if len(seen) != 3 || !seen["f=ab"] || !seen["f=abc"] || !seen["f=abcd"] {
		t.Errorf("outcomes: %v", seen)
	}
}

func TestWriteFileIsAtomicAtEveryStep(t *testing.T) {
	for step, done := 0, false; !done; step++ {
		path, disk := filepath.Join(t.TempDir(), "x", "y", "f"), New(uint64(step))
		must(t, durable.EnsureFolder(disk, filepath.Dir(path)), durable.WriteFile(disk, path, []byte("old")))
		disk.CutAfter(step)
		done = durable.WriteFile(disk, path, []byte("new")) == nil
		got, err := durable.ReadFile(disk.PowerCut(), path)
		if want := map[bool]string{false: "old", true: "new"}[done]; err != nil || string(got) != want {
			t.Fatalf("step %d: %q, %v; want %q", step, got, err, want)
		}
	}
}

func TestAFullDiskWritesWhatFits(t *testing.T) {
	dir, disk := t.TempDir(), New(1)
	disk.SetFree(3)
	err := write(disk, filepath.Join(dir, "f"), "abcde", 0, true)
	if got := contents(t, dir); sqlerr.CodeOf(err) != sqlerr.DiskFull || got != "f=abc" || disk.OpenFiles() != 0 {
		t.Errorf("%s, %v, with %d files open", got, err, disk.OpenFiles())
	}
	must(t, write(disk, filepath.Join(dir, "f"), "A", 0, true))
}
