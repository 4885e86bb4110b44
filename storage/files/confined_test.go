//go:build unix

package files

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

func guarded(t *testing.T, root string) System {
	t.Helper()
	confine, err := NewGuard(Roots{Write: []string{root + "/allow"}, Deny: []string{root + "/allow/state"}})
	if err != nil {
		t.Fatal(err)
	}
	return confine(Local{})
}

// The link appears at the worst moment: once the path has been resolved and judged.
func TestALinkThatComesAfterTheCheckIsNotFollowed(t *testing.T) {
	root, _ := resolve(tree(t, "private/a", "allow/state/a", "allow/out->../private", "allow/in->state", "allow/file->state/a"))
	disk := confined{&Roots{Read: []string{root + "/allow"}, Deny: []string{root + "/allow/state"}}}
	for _, path := range []string{"out/a", "in/a", "file", "out", "in"} {
		p, err := disk.find(root+"/allow/"+path, disk.Read, false)
		if err == nil {
			err = p.follow(func() (os.FileInfo, error) { return p.folder().Stat(p.name) })
			p.close()
		}
		if !errors.Is(err, os.ErrPermission) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestSwappingLinksReachesNothing(t *testing.T) {
	for _, target := range []string{"private", "allow/state"} {
		ctx, root := t.Context(), tree(t, target+"/secret", "allow/folder/a")
		system, swapped, spare := guarded(t, root), root+"/allow/swapped", root+"/allow/folder"
		link, _ := resolve(root + "/" + target)
		var stop atomic.Bool
		var swapper sync.WaitGroup
		swapper.Go(func() {
			for !stop.Load() {
				_, _ = os.Rename(spare, swapped), os.Rename(swapped, spare)
				_, _ = os.Symlink(map[string]string{"private": link, "allow/state": "state"}[target], swapped), os.Remove(swapped)
			}
		})
		for range 1000 {
			if file, err := system.Open(ctx, swapped+"/secret"); err == nil {
				t.Errorf("opened the secret in %s: %v", target, file.Close())
			}
			_, _ = system.Rename(ctx, swapped+"/secret", root+"/allow/taken"), system.Remove(ctx, swapped+"/secret")
		}
		stop.Store(true)
		swapper.Wait()
		if _, err := os.Stat(link + "/secret"); err != nil {
			t.Error(err)
		}
	}
}

func TestAGuardedFolderWorksAndShowsNothingElse(t *testing.T) {
	ctx, root := t.Context(), tree(t, "private/a", "allow/state/a", "allow/out->../private/a", "allow/gone->nowhere", "allow/kept/a", "allow/link->kept")
	system, allow := guarded(t, root), root+"/allow"
	writer, err := system.Create(ctx, allow+"/new/deep/a")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(writer.Close(), system.Rename(ctx, allow+"/new/deep", allow+"/link/moved"), syscall.Mkfifo(allow+"/pipe", 0o600),
		system.Remove(ctx, allow+"/new"), system.Remove(ctx, allow+"/new/missing"), system.Remove(ctx, allow+"/link")); err != nil {
		t.Fatal(err)
	}
	if _, err := system.Stat(ctx, allow+"/kept/moved/a"); err != nil {
		t.Error(err)
	}
	if entries, err := system.List(ctx, allow); err != nil || len(entries) != 2 || entries[1] != (Info{Path: allow + "/out", IsLink: true, Size: 1}) {
		t.Errorf("got %v, %v", entries, err)
	}
	if _, err := (confined{&Roots{Read: []string{"/"}}}).Stat(allow + "/pipe/a"); err == nil {
		t.Error("a pipe was entered")
	}
	if _, err := system.Open(ctx, allow+"/pipe"); sqlerr.CodeOf(err) != sqlerr.WrongObjectType {
		t.Errorf("opening a pipe: got %v", err)
	}
}
