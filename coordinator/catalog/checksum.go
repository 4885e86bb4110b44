package catalog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
)

// bbolt has checksums for its first two pages only. So "meta" also has, under sumKey, the id
// of the transaction that wrote it and the sum of the hashes of all entries, as big-endian
// 64-bit integers. A sum that a later transaction left as it was says nothing: that was made
// by a release from before the sum.
var sumKey = []byte("sum")

// A checksum follows the entries as they come and go, in any order.
type checksum uint64

// hashOf returns 0 for an entry that is absent.
func hashOf(key, value []byte) checksum {
	if value == nil {
		return 0
	}
	return checksum(xxhash.Sum64(key)*31 ^ xxhash.Sum64(value))
}

func (sum checksum) stored(tx *bbolt.Tx) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(tx.ID())), uint64(sum))
}

// verifyEntries returns their sum.
func verifyEntries(tx *bbolt.Tx, entries *bbolt.Bucket) (sum checksum, err error) {
	if err := entries.ForEach(func(key, value []byte) error {
		if int64(len(key))+int64(len(value)) > tx.Size() {
			return errors.New("an entry is larger than the file")
		}
		sum += hashOf(key, value)
		return nil
	}); err != nil {
		return 0, err
	}
	const idBytes = 8
	want, got := sum.stored(tx), tx.Bucket(metaBucket).Get(sumKey)
	if len(got) == len(want) && bytes.HasPrefix(got, want[:idBytes]) && !bytes.Equal(got, want) {
		return 0, errors.New("its entries do not match their checksum")
	}
	return sum, nil
}

// verifyPages makes sure that no page is both in use and free, since the next change would
// write over it.
func verifyPages(tx *bbolt.Tx) error {
	// Check would count to whatever length a damaged page claims.
	for id, pages := 2, int(tx.Size())/tx.DB().Info().PageSize; id < pages; id++ {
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

var errBadPages = errors.New("its pages are damaged")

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
