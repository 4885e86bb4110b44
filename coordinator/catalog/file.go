package catalog

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
)

// The catalog file has a bucket "meta" with the format's version and the
// access.Policy as JSON, and a bucket "relations" with a bucket for each schema, of
// definitions as JSON by name.
const (
	fileName      = "catalog.db"
	formatVersion = "1"
	lockWait      = time.Second
)

var (
	metaBucket      = []byte("meta")
	versionKey      = []byte("version")
	policyKey       = []byte("policy")
	relationsBucket = []byte("relations")
)

type file struct{ db *bbolt.DB }

// openFile reads what was saved into defined and policy.
func openFile(dataDir string, defined definitions, policy *access.Policy) (*file, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "could not make --data-dir: %w", err)
	}
	path := filepath.Join(dataDir, fileName)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, sqlerr.New(sqlerr.ObjectInUse, "the data directory %q is in use by another process", dataDir).
			WithHint("Reach a running coordinator with --connect.")
	} else if err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "could not open the catalog %q: %w", path, err)
	}
	if err := db.View(func(tx *bbolt.Tx) error { return load(tx, defined, policy) }); err != nil {
		return nil, errors.Join(sqlerr.New(sqlerr.DataCorrupted, "could not read the catalog %q: %w", path, err), db.Close())
	}
	return &file{db}, nil
}

func load(tx *bbolt.Tx, into definitions, policy *access.Policy) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return nil // nothing was ever saved
	}
	if version := string(meta.Get(versionKey)); version != formatVersion {
		return errors.New("its format is version " + version + ", and this release reads version " + formatVersion)
	}
	*policy = access.Policy{}
	if json.Unmarshal(meta.Get(policyKey), policy) != nil || !policy.Roles[access.Admin].Superuser {
		return errors.New("its roles are damaged")
	}
	relations := tx.Bucket(relationsBucket)
	if relations == nil || relations.Bucket([]byte(bind.DefaultSchema)) == nil {
		return errors.New("it has no relations")
	}
	return relations.Bucket([]byte(bind.DefaultSchema)).ForEach(func(name, value []byte) error {
		into[string(name)] = new(definition)
		return json.Unmarshal(value, into[string(name)])
	})
}

// save writes the difference between two sets of definitions, and the policy, whole or not at all.
func (f *file) save(before, after definitions, policy *access.Policy) error {
	err := f.db.Update(func(tx *bbolt.Tx) error {
		schema, err := prepare(tx)
		if err != nil {
			return err
		}
		encoded, _ := json.Marshal(policy) // no part of it can fail
		err = tx.Bucket(metaBucket).Put(policyKey, encoded)
		for name := range before {
			if after[name] == nil {
				err = errors.Join(err, schema.Delete([]byte(name)))
			}
		}
		for name, d := range after {
			if before[name] != d {
				value, _ := json.Marshal(d) // it holds only strings
				err = errors.Join(err, schema.Put([]byte(name), value))
			}
		}
		return err
	})
	if err != nil {
		return sqlerr.New(sqlerr.IOError, "could not write the catalog %q: %w", f.db.Path(), err)
	}
	return nil
}

// prepare stamps the version, and returns the default schema's bucket.
func prepare(tx *bbolt.Tx) (*bbolt.Bucket, error) {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return nil, err
	}
	if err := meta.Put(versionKey, []byte(formatVersion)); err != nil {
		return nil, err
	}
	relations, err := tx.CreateBucketIfNotExists(relationsBucket)
	if err != nil {
		return nil, err
	}
	return relations.CreateBucketIfNotExists([]byte(bind.DefaultSchema))
}
