package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

// The catalog file has a bucket "meta" with the format's version, and a bucket "entries"
// whose keys are a kind, a zero byte and a name, and whose values are a storedEntry.
const (
	fileName      = "catalog.db"
	formatVersion = "2"
	lockWait      = time.Second
	separator     = "\x00"
	// maxKeyBytes bounds a record's kind and name.
	maxKeyBytes     = 4096
	maxVersionBytes = 16
)

var (
	metaBucket    = []byte("meta")
	versionKey    = []byte("version")
	entriesBucket = []byte("entries")
)

// A storedEntry is the JSON of an entry. V is any, or json.RawMessage when it is read.
type storedEntry[V any] struct {
	*Ties
	Value V `json:"value"`
}

// A changeSet holds encoded entries, and nil for those that are deleted.
type changeSet map[Ref][]byte

func (d *Draft) changes() (changeSet, error) {
	changes := make(changeSet, len(d.dirty))
	for ref := range d.dirty {
		changes[ref] = nil
		if e, found := d.get(ref); found {
			if err := changes.add(e); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

func (c changeSet) add(e entry) (err error) {
	if len(e.Kind)+len(e.Name) > maxKeyBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the name of a %s can have at most %d bytes", e.Kind, maxKeyBytes-len(e.Kind))
	}
	if c[e.Ref], err = json.Marshal(storedEntry[any]{e.ties, e.value}); err != nil {
		return sqlerr.New(sqlerr.Internal, "could not encode %s %q: %w", e.Kind, e.Name, err)
	}
	return nil
}

// load adds an entry that was stored.
func (d *Draft) load(ref Ref, stored storedEntry[json.RawMessage]) (err error) {
	e := entry{ref, stored.Ties, stored.Value}
	if len(stored.Value) == 0 || string(stored.Value) == "null" && isBuiltInPointer(ref.Kind) {
		return fmt.Errorf("%s %q has no value", ref.Kind, ref.Name)
	}
	if kind, known := kinds[ref.Kind]; known {
		if e.value, err = kind.decode(stored.Value); err != nil {
			return fmt.Errorf("%s %q is damaged: %w", ref.Kind, ref.Name, err)
		}
	}
	d.set(e)
	return nil
}

func isBuiltInPointer(kind string) bool {
	return kind == tables.kind || kind == relations.kind || kind == policyEntry.kind
}

type file struct {
	db *bbolt.DB
	// current says that the file is in this format. A new one, or one of an older format,
	// is left as it is until the first change.
	current bool
	sum     checksum // of the entries in the file
	// commit is Tx.Commit, but in tests.
	commit func(*bbolt.Tx) error
}

func openFile(dataDir string) (*file, *State, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, nil, sqlerr.New(sqlerr.IOError, "could not make --data-dir: %w", err)
	}
	path := filepath.Join(dataDir, fileName)
	var db *bbolt.DB
	err := guarded(func() (err error) {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType})
		return err
	})
	if errors.Is(err, errBadPages) || errors.Is(err, bbolterrors.ErrInvalid) || errors.Is(err, bbolterrors.ErrChecksum) {
		return nil, nil, unreadable(fmt.Sprintf("the catalog %q", path), err)
	} else if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, nil, sqlerr.New(sqlerr.ObjectInUse, "the data directory %q is in use by another process", dataDir).
			WithHint("Reach a running coordinator with --connect.")
	} else if err != nil {
		return nil, nil, sqlerr.New(sqlerr.IOError, "could not open the catalog %q: %w", path, err)
	}
	f := &file{db: db, commit: (*bbolt.Tx).Commit}
	var d *Draft
	if err := db.View(func(tx *bbolt.Tx) error {
		return guarded(func() (err error) {
			if err := verifyPages(tx); err != nil {
				return err
			}
			if d, err = f.read(tx); err != nil {
				return err
			}
			return d.validate()
		})
	}); err != nil {
		return nil, nil, errors.Join(unreadable(fmt.Sprintf("the catalog %q", path), err), db.Close())
	}
	return f, d.State, nil
}

// A versionError is the version of a format that this release does not know.
type versionError string

func (v versionError) Error() string {
	return fmt.Sprintf("its format is version %s, and this release reads versions up to %s", string(v), formatVersion)
}

func unreadable(what string, err error) error {
	if errors.As(err, new(versionError)) {
		return sqlerr.New(sqlerr.FeatureNotSupported, "could not read %s: %w", what, err).WithHint("Use the release that wrote it, or a later one.")
	}
	return sqlerr.New(sqlerr.DataCorrupted, "could not read %s: %w", what, err)
}

func (f *file) read(tx *bbolt.Tx) (_ *Draft, err error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil && tx.ID() <= 1 {
		return firstDraft(), nil // nothing was ever saved
	} else if meta == nil {
		return nil, errors.New("it has no version")
	}
	stored := meta.Get(versionKey)
	switch version := string(stored[:min(len(stored), maxVersionBytes)]); version {
	case "1":
		return readVersion1(tx)
	case formatVersion:
	default:
		return nil, versionError(version)
	}
	entries := tx.Bucket(entriesBucket)
	if entries == nil {
		return nil, errors.New("it has no entries")
	}
	if f.sum, err = verifyEntries(tx, entries); err != nil {
		return nil, err
	}
	f.current = true
	d := emptyState().draft()
	return d, entries.ForEach(func(key, value []byte) error {
		kind, name, _ := strings.Cut(string(key), separator)
		var stored storedEntry[json.RawMessage]
		if err := json.Unmarshal(value, &stored); err != nil {
			return fmt.Errorf("%s %q is damaged: %w", kind, name, err)
		}
		return d.load(Ref{kind, name}, stored)
	})
}

// save writes the changes that led to state, whole or not at all.
func (f *file) save(state *State, changes changeSet) error {
	tx, err := f.db.Begin(true)
	if err != nil {
		return f.failed(err)
	}
	if !f.current {
		err = f.begin(tx, state, changes)
	}
	sum := f.sum
	if err == nil {
		sum, err = put(tx, sum, changes)
	}
	if err != nil {
		return f.failed(errors.Join(err, tx.Rollback()))
	}
	id := tx.ID()
	if err := f.commit(tx); err != nil {
		if f.mayHold(id) {
			return sqlerr.New(sqlerr.TransactionResolutionUnknown, "could not sync the catalog %q, so the outcome of the commit is unknown: %w", f.db.Path(), err).
				WithHint("Check the disk, restart the coordinator, and see whether the change is there.")
		}
		return f.failed(err)
	}
	f.current, f.sum = true, sum
	step.Reach("catalog.synced")
	return nil
}

// begin gives a new or an older file this format, and adds every entry to changes.
func (f *file) begin(tx *bbolt.Tx, state *State, changes changeSet) (err error) {
	state.entries.Ascend(func(e entry) bool {
		err = changes.add(e)
		return err == nil
	})
	// Syncing a file does not sync its name, nor its folder's.
	folder := filepath.Dir(f.db.Path())
	if err := errors.Join(err, removeVersion1(tx), syncFolder(folder), syncFolder(filepath.Dir(folder))); err != nil {
		return err
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(entriesBucket)
	return errors.Join(err, meta.Put(versionKey, []byte(formatVersion)))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil // then it was not we who made the name in it
	} else if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// put writes in the order of the keys: bbolt splits no page until it commits, so any
// other order takes quadratic time. It returns the new sum.
func put(tx *bbolt.Tx, sum checksum, changes changeSet) (_ checksum, err error) {
	entries := tx.Bucket(entriesBucket)
	for _, ref := range slices.SortedFunc(maps.Keys(changes), compareRefs) {
		key := []byte(ref.Kind + separator + ref.Name)
		value := changes[ref]
		if sum += hashOf(key, value) - hashOf(key, entries.Get(key)); value == nil {
			err = entries.Delete(key)
		} else {
			err = entries.Put(key, value)
		}
		if err != nil {
			return 0, err
		}
	}
	return sum, tx.Bucket(metaBucket).Put(sumKey, sum.stored(tx))
}

// mayHold reports whether a transaction that failed may yet be in the file. bbolt's last
// step is to write and sync the page that names the transaction, and readers see that
// page from the moment it is written. If they do not, it never was.
func (f *file) mayHold(id int) bool {
	newest := id
	err := f.db.View(func(tx *bbolt.Tx) error {
		newest = tx.ID()
		return nil
	})
	return err != nil || newest >= id
}

func (f *file) failed(err error) error {
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, bbolterrors.ErrMaxSizeReached} {
		if strings.Contains(err.Error(), full.Error()) { // bbolt keeps only the text of some
			return sqlerr.New(sqlerr.DiskFull, "could not write the catalog %q: %w", f.db.Path(), err).WithHint("Free some space, and try again.")
		}
	}
	return sqlerr.New(sqlerr.IOError, "could not write the catalog %q: %w", f.db.Path(), err)
}
