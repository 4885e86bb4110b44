package catalog

import (
	"bytes"
	"encoding/binary"
	"errors"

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
