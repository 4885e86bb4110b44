package durabletest

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// A node is a file or a folder, whatever it is called.
type node struct {
	// live and lasting are a folder's names, now and as of its last sync. A name that is
	// gone maps to nil, and one that was never looked at is absent.
	live, lasting map[string]*node

	// isKnown says that synced holds a file's lasting bytes. Until then, the real file does.
	isKnown  bool
	synced   []byte
	unsynced []change
}

// A change is a write, or else a truncation to offset.
type change struct {
	offset    int64
	data      []byte
	truncates bool
}

func (c change) apply(to []byte) []byte {
	if end := int(c.offset) + len(c.data); end > len(to) {
		to = append(to, make([]byte, end-len(to))...)
	}
	if c.truncates {
		return to[:c.offset]
	}
	copy(to[c.offset:], c.data)
	return to
}

func newFolder() *node { return &node{live: map[string]*node{}, lasting: map[string]*node{}} }

func (n *node) isFolder() bool { return n.live != nil }

// child returns what the folder n holds at path, or nil. What others put there has lasted.
func (n *node) child(path string) *node {
	name := filepath.Base(path)
	if n.live[name] == nil {
		stat, err := os.Stat(path)
		if err != nil {
			return nil
		}
		found := &node{}
		if stat.IsDir() {
			found = newFolder()
		}
		n.live[name], n.lasting[name] = found, found
	}
	return n.live[name]
}

// remember reads all that n stands for, before it is changed or moved. n may be nil.
func (n *node) remember(path string) (err error) {
	switch {
	case n == nil:
	case n.isFolder():
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if inside := filepath.Join(path, entry.Name()); err == nil {
				err = n.child(inside).remember(inside)
			}
		}
		return err
	case len(n.unsynced) == 0 && !n.isKnown:
		n.synced, err = os.ReadFile(path)
		n.isKnown = err == nil
	}
	return err
}

func (n *node) sync() {
	maps.Copy(n.lasting, n.live)
	for _, c := range n.unsynced {
		n.synced = c.apply(n.synced)
	}
	n.unsynced = nil
}

// restore makes path what lasted of n. isThere says that n is what is at path now.
func (n *node) restore(path string, isThere bool, random *rand.Rand) error {
	if !n.isFolder() {
		if isThere && len(n.unsynced) == 0 {
			return nil
		}
		if kept := len(n.unsynced); kept > 0 && random.IntN(2) == 0 {
			n.unsynced = n.unsynced[:1+random.IntN(kept)]
			last := &n.unsynced[len(n.unsynced)-1]
			last.data = last.data[:random.IntN(len(last.data)+1)]
			n.sync()
		}
		return os.WriteFile(path, n.synced, 0o600)
	}
	if !isThere {
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.live)) {
		inside, lasting := filepath.Join(path, name), n.lasting[name]
		stays := isThere && lasting == n.live[name]
		var err error
		if !stays {
			err = os.RemoveAll(inside)
		}
		if err == nil && lasting != nil {
			err = lasting.restore(inside, stays, random)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
