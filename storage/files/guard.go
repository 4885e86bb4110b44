package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// Roots are the folders that a server may reach.
type Roots struct {
	// Read may be read; Write may be read and written.
	Read, Write []string
	// Deny is out of reach even where it lies under another root.
	Deny []string
}

// NewGuard returns a function that confines a system to roots, which are resolved now, once.
// A local path is judged by where its symbolic links lead, and one that is refused gives
// 42501 whether or not it exists. It is then reached by a Local that no change of links can
// lead astray, not by the system.
func NewGuard(roots Roots) (confine func(System) System, err error) {
	var real Roots
	var errs [3]error
	real.Read, errs[0] = resolveRoots(slices.Concat(roots.Read, roots.Write))
	real.Write, errs[1] = resolveRoots(roots.Write)
	real.Deny, errs[2] = resolveRoots(roots.Deny)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return real.confine, nil
}

func (r *Roots) confine(system System) System {
	return dispatcher(func(path string, need access) (System, error) {
		switch {
		case need == reading && !r.reach(r.Read, path):
			return nil, denied("reach", path).WithHint("A server reads only under --tables and --allow, and writes only under --allow.")
		case need == writing && !r.mayWrite(path):
			return nil, denied("write", path).WithHint("A server writes only under --allow.")
		case !IsRemote(path):
			return Local{r}, nil
		}
		return system, nil
	})
}

func denied(action, path string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to %s %q", action, path)
}

// reach reports whether path leads under one of roots, and under none that is denied.
func (r *Roots) reach(roots []string, path string) bool {
	real, ok := resolve(path)
	holds := func(root string) bool { return Within(real, root) }
	return ok && slices.ContainsFunc(roots, holds) && !slices.ContainsFunc(r.Deny, holds)
}

// mayWrite also asks about the folder above path, whose entry a write changes, and
// about denied folders below, which a removal or a move would take along.
func (r *Roots) mayWrite(path string) bool {
	real, _ := resolve(path)
	return Parent(path) != path && r.reach(r.Write, path) && r.reach(r.Write, Parent(path)) &&
		!slices.ContainsFunc(r.Deny, func(root string) bool { return Within(root, real) })
}

func resolveRoots(roots []string) ([]string, error) {
	resolved := make([]string, len(roots))
	for i, root := range roots {
		absolute, err := Absolute(root)
		if err != nil {
			return nil, err
		}
		var ok bool
		if resolved[i], ok = resolve(absolute); !ok {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "cannot tell where the folder %q is", root)
		}
	}
	slices.Sort(resolved)
	return resolved, nil
}

// resolve returns where path leads; its last parts need not exist. It reports false
// if that cannot be told, as for a path with "..", or through a link to nothing.
func resolve(path string) (string, bool) {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return "", false
	}
	if IsRemote(path) {
		// Some stores take a backslash for a slash.
		return path, !slices.Contains(strings.Split(strings.ReplaceAll(path, `\`, "/"), "/"), "..")
	}
	if !filepath.IsAbs(path) {
		return "", false
	}
	for existing, rest := filepath.Clean(path), ""; ; {
		real, err := filepath.EvalSymlinks(existing)
		if err == nil {
			return filepath.ToSlash(filepath.Join(real, rest)), true
		}
		if !absentOrPlain(existing) || existing == filepath.Dir(existing) {
			return "", false
		}
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
}

// absentOrPlain reports whether path lies where its parent does, being no link. It may have
// been made since it was last looked for.
func absentOrPlain(path string) bool {
	entry, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && (entry.IsDir() || entry.Mode().IsRegular())
}
