package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

// tree makes a folder of empty files and, for "name->target", links.
func tree(t *testing.T, entries ...string) string {
	root := t.TempDir()
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, "->")
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, nil, 0o666))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestGlob(t *testing.T) {
	t.Chdir(tree(t, "w[1]/t/a.csv", "w[1]/t/b.json", "w[1]/t/_SUCCESS", "w[1]/t/.a.crc", "w[1]/t/_tmp/x.csv", "w[1]/t/_k=1/c.csv",
		"w[1]/t/d/e/f.csv", "w[1]/t/gone->nowhere", "w[1]/r[1].csv", "w[1]/loop/again->.", "w[1]/delta/_delta_log/0.json") + "/w[1]")
	for pattern, want := range map[string]string{
		"t":             "c.csv a.csv b.json f.csv",
		"t/**":          "c.csv a.csv b.json f.csv",
		"t/*.csv":       "a.csv",
		"t/**/**/*.csv": "c.csv a.csv f.csv",
		"t/[!a].*":      "b.json",
		"?/d/*/f.csv":   "f.csv",
		"t/_S*":         "_SUCCESS",
		"t/_tmp/x.csv":  "x.csv",
		"r[1].csv":      "r[1].csv",
		"none/*.csv":    "",
		"none.csv":      "58P01",
		"t/[":           "22023",
		"loop":          "54000",
		"delta":         "0A000",
	} {
		matches, err := Glob(t.Context(), Local{}, pattern)
		var names []string
		for _, match := range matches {
			names = append(names, Base(match.Path))
		}
		if got := strings.Join(names, " ") + string(sqlerr.CodeOf(err)); got != want {
			t.Errorf("%s: got %q (%v), want %q", pattern, got, err, want)
		}
	}
}

func TestGuard(t *testing.T) {
	root := tree(t, "private/a", "tables/a", "tables2/a", "tables/out->../private", "tables/file->../private/a", "tables/in->a",
		"allow/out->../private", "allow/dangling->../private/new", "allow/tables->../tables", "allow/sub/state/a", "alias->tables")
	confine, err := NewGuard(Roots{Read: []string{root + "/alias"}, Write: []string{root + "/allow"}, Deny: []string{root + "/allow/sub/state"}})
	if err != nil {
		t.Fatal(err)
	}
	system := confine(Local{})
	const denied = sqlerr.InsufficientPrivilege
	for path, want := range map[string]sqlerr.Code{
		"tables/a": "", "alias/a": "", "tables/in": "", "tables/none": sqlerr.UndefinedFile,
		"private/a": denied, "private/none": denied, "tables2/a": denied, "tables/../private/a": denied,
		"tables/out/a": denied, "tables/out/none": denied, "tables/file": denied, "allow/sub/state/a": denied,
	} {
		if _, err := system.Stat(t.Context(), root+"/"+path); sqlerr.CodeOf(err) != want {
			t.Errorf("reading %s: got %v, want %q", path, err, want)
		}
	}
	for path, want := range map[string]sqlerr.Code{
		"allow/new/a": "", "tables/b": denied, "allow/out/b": denied, "allow/dangling": denied, "allow/dangling/b": denied,
		"allow/tables/b": denied, "allow/../private/b": denied, "allow": denied, "allow/sub": denied,
	} {
		writer, err := system.Create(t.Context(), root+"/"+path)
		if err == nil {
			writer.Abort()
		}
		for _, err := range []error{err, system.Remove(t.Context(), root+"/"+path)} {
			if sqlerr.CodeOf(err) != want {
				t.Errorf("writing %s: got %v, want %q", path, err, want)
			}
		}
	}
	if err := system.Rename(t.Context(), root+"/tables/a", root+"/allow/a"); sqlerr.CodeOf(err) != denied {
		t.Errorf("moving a file that may only be read: got %v", err)
	}
}

func TestFileAppearsWhole(t *testing.T) {
	ctx, system, root := t.Context(), Local{}, tree(t, "a")
	before, _ := system.Stat(ctx, root+"/a")
	for _, publish := range []bool{false, true} {
		writer, err := system.Create(ctx, root+"/a")
		if err != nil {
			t.Fatal(err)
		}
		_, err = writer.Write([]byte("new"))
		if during, _ := system.Stat(ctx, root+"/a"); during != before {
			t.Errorf("the file changed before Close: %v", during)
		}
		if publish {
			err = errors.Join(err, writer.Close())
		}
		writer.Abort()
		if entries, _ := system.List(ctx, root); err != nil || len(entries) != 1 || (entries[0].Size == 3) != publish {
			t.Errorf("publishing %t left %v and %v", publish, entries, err)
		}
	}
	if _, err := OpenVersion(ctx, system, root+"/a", before.Version, before.Size); sqlerr.CodeOf(err) != sqlerr.IOError {
		t.Errorf("opening an old version: got %v", err)
	}
}

func TestEachReportsTheFirstFailure(t *testing.T) {
	err := Each(t.Context(), "/", 1000, func(i int) error {
		if i == 500 {
			panic("first")
		}
		if i > 500 {
			return context.Canceled
		}
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "first") {
		t.Errorf("got %v", err)
	}
}
