// Package filestest is the behaviour that every files.System must have, as a test. It is
// not a supported API.
package filestest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// Run tests system in folders of its own below root.
func Run(t *testing.T, system files.System, root string) {
	for name, test := range map[string]func(place){
		"reads": reads, "large": large, "unpublished": unpublished, "versions": versions,
		"listing": listing, "names": names, "renames": renames, "removal": removal, "missing": missing,
	} {
		t.Run(name, func(t *testing.T) {
			p := place{t, system, files.Join(root, name)}
			test(p)
			p.must(system.Remove(t.Context(), p.root))
		})
	}
}

// Noise returns n bytes that depend on n alone.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(data) // cannot fail
	return data
}

// Put writes a file.
func Put(t testing.TB, system files.System, path string, data []byte) {
	t.Helper()
	w, err := system.Create(t.Context(), path)
	if err == nil {
		_, err = w.Write(data)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Get reads a file.
func Get(t testing.TB, system files.System, path string) []byte {
	t.Helper()
	file, err := system.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, file.Size())
	_, err = file.ReadAt(data, 0)
	if err = errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	return data
}

type place struct {
	*testing.T
	system files.System
	root   string
}

func (p place) path(name string) string { return files.Join(p.root, name) }

func (p place) must(err error) {
	if p.Helper(); err != nil {
		p.Fatal(err)
	}
}

// put writes files that hold their own names.
func (p place) put(names ...string) {
	for _, name := range names {
		Put(p, p.system, p.path(name), []byte(name))
	}
}

func (p place) wantText(name, want string) {
	if p.Helper(); string(Get(p, p.system, p.path(name))) != want {
		p.Errorf("%s does not hold %q", name, want)
	}
}

func (p place) wantMissing(name string) {
	p.Helper()
	if _, err := p.system.Stat(p.Context(), p.path(name)); !errors.Is(err, fs.ErrNotExist) {
		p.Errorf("%s should be missing: %v", name, err)
	}
}

func (p place) wantGlob(pattern string, want ...string) {
	p.Helper()
	matches, err := files.Glob(p.Context(), p.system, p.path(pattern))
	p.must(err)
	var got []string
	for _, match := range matches {
		got = append(got, strings.TrimPrefix(match.Path, p.root+"/"))
	}
	if !slices.Equal(got, want) {
		p.Errorf("%s matches %q, want %q", pattern, got, want)
	}
}

func reads(p place) {
	Put(p, p.system, p.path("empty"), nil)
	p.wantText("empty", "")
	p.put("0123456789")
	file, err := p.system.Open(p.Context(), p.path("0123456789"))
	p.must(err)
	for _, c := range []struct {
		offset, length int
		want           string
		err            error
	}{{0, 10, "0123456789", nil}, {3, 4, "3456", nil}, {9, 1, "9", nil}, {4, 0, "", nil}, {8, 5, "89", io.EOF}, {10, 1, "", io.EOF}, {99, 1, "", io.EOF}} {
		got := make([]byte, c.length)
		if n, err := file.ReadAt(got, int64(c.offset)); string(got[:n]) != c.want || !errors.Is(err, c.err) {
			p.Errorf("%+v: got %q, %v", c, got[:n], err)
		}
	}
	if _, err := file.ReadAt(make([]byte, 1), -1); err == nil {
		p.Error("a negative offset was read")
	}
	p.must(file.Close())
}

func large(p place) {
	data := Noise(9<<20 + 17)
	Put(p, p.system, p.path("big"), data)
	listed, err := p.system.List(p.Context(), p.root)
	p.must(err)
	file, err := p.system.Reopen(p.Context(), listed[0])
	p.must(err)
	const parts = 2
	p.must(files.Each(p.Context(), p.root, parts, func(i int) error {
		want := data[len(data)*i/parts : len(data)*(i+1)/parts]
		got := make([]byte, len(want))
		if _, err := file.ReadAt(got, int64(len(data)*i/parts)); err != nil || !bytes.Equal(got, want) {
			return fmt.Errorf("part %d differs: %w", i, err)
		}
		return nil
	}))
	p.must(file.Close())
}

func unpublished(p place) {
	p.put("old")
	for _, name := range []string{"old", "new"} {
		w, err := p.system.Create(p.Context(), p.path(name))
		p.must(err)
		_, err = w.Write(Noise(100_000))
		p.must(err)
		p.wantText("old", "old")
		p.wantMissing("new")
		if w.Abort(); w.Close() == nil {
			p.Error("an aborted file was closed")
		}
	}
	if listed, err := p.system.List(p.Context(), p.root); len(listed) != 1 || err != nil {
		p.Errorf("left behind: %v, %v", listed, err)
	}
	p.wantText("old", "old")
}

func versions(p place) {
	Put(p, p.system, p.path("f"), []byte("first"))
	before, err := p.system.Stat(p.Context(), p.path("f"))
	p.must(err)
	if listed, err := p.system.List(p.Context(), p.root); err != nil || listed[0].Version != before.Version || listed[0].Size != 5 {
		p.Errorf("listed as %+v, %v; but is %+v", listed, err, before)
	}
	held, err := p.system.Reopen(p.Context(), before)
	p.must(err)
	Put(p, p.system, p.path("f"), []byte("other"))
	got := make([]byte, 5)
	if _, err := held.ReadAt(got, 0); err == nil && string(got) != "first" || err != nil && !strings.Contains(err.Error(), "changed") {
		p.Errorf("an open file gave %q, %v", got, err)
	}
	p.must(held.Close())
	if held, err = p.system.Reopen(p.Context(), before); err == nil {
		_, err = held.ReadAt(got, 0)
		p.must(held.Close())
	}
	if err == nil || err.Error() != files.Changed(before.Path).Error() {
		p.Errorf("a version that is gone gave %v", err)
	}
	p.wantText("f", "other")
}

func listing(p place) {
	p.put("b.csv", "a/x.csv", "a/k=1/y.csv", "a.csv", "_SUCCESS", "ab/z.json")
	listed, err := p.system.List(p.Context(), p.root)
	p.must(err)
	var got []string
	for _, info := range listed {
		got = append(got, fmt.Sprint(strings.TrimPrefix(info.Path, p.root), " ", info.IsFolder, " ", info.Size))
	}
	if want := "/_SUCCESS false 8,/a true 0,/a.csv false 5,/ab true 0,/b.csv false 5"; strings.Join(got, ",") != want {
		p.Errorf("got %q", got)
	}
	p.wantGlob("*.csv", "a.csv", "b.csv")
	p.wantGlob("**/*.csv", "a.csv", "a/k=1/y.csv", "a/x.csv", "b.csv")
	p.wantGlob("a", "a/k=1/y.csv", "a/x.csv")
	p.wantGlob("a?/[y-z].*", "ab/z.json")
	p.wantGlob("none/*")
}

func names(p place) {
	odd := []string{"%41 100%", "a b+c&d=e", "q?x#y", "star*[1]{a,b}", "é日本"}
	for _, name := range odd {
		p.put(name + "/" + name)
		p.wantText(name+"/"+name, name+"/"+name)
		p.wantGlob(name, name+"/"+name)
		p.must(p.system.Rename(p.Context(), p.path(name+"/"+name), p.path(name+"/to")))
		p.wantText(name+"/to", name+"/"+name)
	}
}

func renames(p place) {
	p.put("a", "b", "d/1", "d/e/2", "dd/3")
	p.must(p.system.Rename(p.Context(), p.path("a"), p.path("b")))
	p.must(p.system.Rename(p.Context(), p.path("d"), p.path("moved")))
	p.wantText("b", "a")
	p.wantGlob("**", "b", "dd/3", "moved/1", "moved/e/2")
	for _, move := range [][2]string{{"none", "b"}, {"b", "dd"}, {"moved", "dd"}, {"moved", "moved/in"}} {
		if err := p.system.Rename(p.Context(), p.path(move[0]), p.path(move[1])); err == nil {
			p.Errorf("moved %q", move)
		}
	}
	p.wantGlob("**", "b", "dd/3", "moved/1", "moved/e/2")
}

func removal(p place) {
	p.put("d/1", "d/e/2", "dd/3", "f", "f2")
	for _, name := range []string{"d", "f", "none"} {
		p.must(p.system.Remove(p.Context(), p.path(name)))
		p.wantMissing(name)
	}
	p.wantGlob("**", "dd/3", "f2")
}

func missing(p place) {
	p.put("d/f")
	p.wantMissing("none")
	_, opening := p.system.Open(p.Context(), p.path("none"))
	_, listing := p.system.List(p.Context(), p.path("none"))
	for _, err := range []error{opening, listing} {
		if sqlerr.CodeOf(err) != sqlerr.UndefinedFile || !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), p.path("none")) {
			p.Errorf("got %v", err)
		}
	}
	if _, err := p.system.Open(p.Context(), p.path("d")); sqlerr.CodeOf(err) != sqlerr.WrongObjectType {
		p.Errorf("opening a folder: %v", err)
	}
}
