package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// confined is the disk within resolved Roots. It resolves a path's links, judges the
// result, and then goes there from the root through open folders, following no link.
// So a link that is swapped in after the judgement is refused. One os.Root would not
// do: it follows the links that stay inside it, which may lead to a denied folder.
type confined struct{ *Roots }

// A place is a name in a folder that is held open.
type place struct {
	dir  *os.Root // nil if name is the whole path of a root
	name string
	// denied is known by identity, which also holds where names ignore case.
	denied []fs.FileInfo
}

func (p *place) folder() folder {
	if p.dir == nil {
		return wholeDisk{}
	}
	return p.dir
}

func (p *place) close() {
	if p.dir != nil {
		_ = p.dir.Close() // nothing is written through a folder
	}
}

// holds reports whether found, which came from following p, is p's own entry, and is not denied.
func (p *place) holds(found fs.FileInfo) bool {
	if p.dir == nil {
		return true
	}
	entry, err := p.dir.Lstat(p.name)
	return err == nil && os.SameFile(entry, found) && !slices.ContainsFunc(p.denied, func(d fs.FileInfo) bool { return os.SameFile(d, found) })
}

// enter moves p to a name inside the folder that it is, which create makes if need be.
func (p *place) enter(name string, create bool) (err error) {
	var inner *os.Root
	if p.dir == nil {
		if create {
			_ = os.MkdirAll(p.name, 0o777) // if it is still missing, opening it fails
		}
		inner, err = os.OpenRoot(p.name + "/.")
	} else {
		if create {
			if err := p.dir.Mkdir(p.name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		inner, err = p.dir.OpenRoot(p.name + "/.") // "/." refuses a named pipe, whose opening would wait
	}
	if err != nil {
		return refusal(err)
	}
	found, err := inner.Stat(".")
	if err == nil && !p.holds(found) {
		err = fs.ErrPermission
	}
	p.close()
	p.dir, p.name = inner, name
	return err
}

// refusal turns os.Root's own errors, such as for a link that leaves it, into ours.
func refusal(err error) error {
	if _, system := errors.AsType[syscall.Errno](err); err == nil || system {
		return err
	}
	return fs.ErrPermission
}

// find returns the place, which must be closed, of a path that has no links.
func (c confined) find(real string, roots []string, create bool) (*place, error) {
	within := func(root string) bool { return Within(real, root) }
	// The roots are sorted, so this is the outermost: no one could have replaced it.
	i := slices.IndexFunc(roots, within)
	if i < 0 || slices.ContainsFunc(c.Deny, within) {
		return nil, fs.ErrPermission
	}
	p := &place{name: roots[i]}
	for _, path := range c.Deny {
		if info, err := os.Stat(path); err == nil {
			p.denied = append(p.denied, info)
		}
	}
	for name := range strings.FieldsFuncSeq(real[len(roots[i]):], func(r rune) bool { return r == '/' }) {
		if err := p.enter(name, create); err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

// target finds what path leads to.
func (c confined) target(path string, roots []string, create bool) (*place, error) {
	real, ok := resolve(path)
	if !ok {
		return nil, fs.ErrPermission
	}
	return c.find(real, roots, create)
}

// entry finds path itself, even if it is a link, to remove or replace it.
func (c confined) entry(path string) (*place, error) {
	path = strings.TrimRight(path, "/")
	above, ok := resolve(Parent(path))
	if name := Base(path); !ok || name == "." || name == ".." {
		return nil, fs.ErrPermission
	}
	p, err := c.find(Join(above, Base(path)), c.Write, false)
	if err != nil {
		return nil, err
	}
	if p.dir == nil {
		return nil, fs.ErrPermission
	}
	if found, err := p.dir.Lstat(p.name); err == nil && slices.ContainsFunc(p.denied, func(d fs.FileInfo) bool { return os.SameFile(d, found) }) {
		p.close()
		return nil, fs.ErrPermission
	}
	return p, nil
}

// follow calls reach, which may follow a link, until it has reached p's own entry.
// It tries again because a file may be replaced between the call and the check.
func (p *place) follow(reach func() (fs.FileInfo, error)) error {
	const tries = 16
	for range tries {
		if found, err := reach(); err != nil || p.holds(found) {
			return refusal(err)
		}
	}
	return fs.ErrPermission
}

func (c confined) OpenFile(path string, flag int, mode fs.FileMode) (file *os.File, err error) {
	roots := c.Read
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		roots = c.Write
	}
	p, err := c.target(path, roots, false)
	if err != nil {
		return nil, err
	}
	defer p.close()
	err = p.follow(func() (_ fs.FileInfo, err error) {
		_ = file.Close() // that of the try before, or nil
		if file, err = p.folder().OpenFile(p.name, flag, mode); err != nil {
			return nil, err
		}
		return file.Stat()
	})
	if err != nil {
		_ = file.Close() // it may be nil
		return nil, err
	}
	return file, nil
}

func (c confined) Stat(path string) (found fs.FileInfo, err error) {
	p, err := c.target(path, c.Read, false)
	if err != nil {
		return nil, err
	}
	defer p.close()
	err = p.follow(func() (_ fs.FileInfo, err error) {
		found, err = p.folder().Stat(p.name)
		return found, err
	})
	return found, err
}

func (c confined) MkdirAll(path string) error {
	p, err := c.target(path, c.Write, true)
	if err != nil {
		return err
	}
	defer p.close()
	return p.enter(".", true)
}

func (c confined) RemoveAll(path string) error {
	p, err := c.entry(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer p.close()
	return p.dir.RemoveAll(p.name)
}

func (c confined) Rename(from, to string) error {
	source, err := c.entry(from)
	if err != nil {
		return err
	}
	defer source.close()
	target, err := c.entry(to)
	if err != nil {
		return err
	}
	defer target.close()
	if old, err := target.dir.Lstat(target.name); err == nil && old.IsDir() {
		return syscall.EEXIST // as os.Rename has it, even for an empty folder
	}
	return move(source, target)
}

func (c confined) hidden(folder string) (names []string) {
	real, _ := resolve(folder)
	for _, path := range c.Deny {
		if Parent(path) == real {
			names = append(names, Base(path))
		}
	}
	return names
}
