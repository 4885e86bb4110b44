package catalog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
)

// The layout of a page of bbolt's, in the machine's byte order: a header, its elements, and
// then their keys and values.
const (
	flagsAt, countAt, overflowAt = 8, 10, 12
	headerBytes, elementBytes    = 16, 16
	branchPage, leafPage         = 1, 2
	// A leaf's element with bucketFlag has for its value the bucket's root page and sequence.
	// If the root is 0, the bucket's only page follows.
	bucketFlag, bucketBytes = 1, 16
)

var errBadPages = errors.New("its pages are damaged")

// verifyPages makes sure that the pages form a tree, and that none is both in use and free,
// since the next change would write over it.
func verifyPages(tx *bbolt.Tx) error {
	// bbolt trusts every offset and length, and Check runs where a fault cannot be caught.
	content, err := os.ReadFile(tx.DB().Path())
	if err != nil {
		return err
	}
	pageBytes := tx.DB().Info().PageSize
	if err := verifyTree(content[:min(int64(len(content)), tx.Size())], pageBytes, uint64(tx.Cursor().Bucket().Root())); err != nil {
		return fmt.Errorf("%w: %w", errBadPages, err)
	}
	// The list of free pages is outside the tree, and Check would count to whatever length it claims.
	for id, pages := 2, int(tx.Size())/pageBytes; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			if id += page.OverflowCount; id >= pages {
				return fmt.Errorf("page %d is longer than the file", page.ID)
			}
		}
	}
	var first error
	for err := range tx.Check() {
		if first == nil {
			first = err
		}
	}
	return first
}

// verifyTree checks that each page under root is reached once, and holds all that it points to.
func verifyTree(content []byte, pageBytes int, root uint64) error {
	size := uint64(pageBytes)
	pages := uint64(len(content)) / size
	reached := make([]bool, pages)
	for pending := []uint64{root}; len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if id >= pages || reached[id] {
			return fmt.Errorf("page %d is outside the file, or is reached twice", id)
		}
		reached[id] = true
		page := content[id*size:]
		length := 1 + uint64(binary.NativeEndian.Uint32(page[overflowAt:]))
		if binary.NativeEndian.Uint64(page) != id || id+length > pages {
			return fmt.Errorf("page %d has a bad header", id)
		}
		var sound bool
		if pending, sound = appendChildren(pending, page[:length*size], false); !sound {
			return fmt.Errorf("page %d has a bad element", id)
		}
	}
	return nil
}

// appendChildren adds the pages that page refers to. One that is inline may refer to none.
func appendChildren(ids []uint64, page []byte, inline bool) (_ []uint64, sound bool) {
	order := binary.NativeEndian
	if len(page) < headerBytes {
		return nil, false
	}
	flags, count := order.Uint16(page[flagsAt:]), int(order.Uint16(page[countAt:]))
	isBranch := flags == branchPage && count > 0 && !inline
	if !isBranch && flags != leafPage || headerBytes+count*elementBytes > len(page) {
		return nil, false
	}
	for i := range count {
		element := page[headerBytes+i*elementBytes:] // its offsets count from here
		field := func(n int) uint64 { return uint64(order.Uint32(element[4*n:])) }
		if isBranch { // offset, key's length, page
			if field(0)+field(1) > uint64(len(element)) {
				return nil, false
			}
			ids = append(ids, order.Uint64(element[8:]))
			continue
		}
		valueAt := field(1) + field(2) // after flags: offset, key's length, value's length
		if valueAt+field(3) > uint64(len(element)) {
			return nil, false
		}
		switch value := element[valueAt:][:field(3)]; {
		case field(0)&bucketFlag == 0:
		case inline || len(value) < bucketBytes:
			return nil, false
		case order.Uint64(value) != 0:
			ids = append(ids, order.Uint64(value))
		default:
			if _, sound := appendChildren(nil, value[bucketBytes:], true); !sound {
				return nil, false
			}
		}
	}
	return ids, true
}

// guarded turns the panics and faults by which bbolt meets a damaged file into errBadPages.
func guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errBadPages, cause)
		}
	}()
	return do()
}
