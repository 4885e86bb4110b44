package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// Version 1 of the file has the roles and all grants as JSON in "meta", and the views and
// the tables over files as JSON by name in the bucket "public" of the bucket "relations".
var (
	policyKeyV1       = []byte("policy")
	relationsBucketV1 = []byte("relations")
)

type policyV1 struct {
	access.Policy
	Grants []struct {
		access.Object
		access.Grant
	} `json:"grants"`
}

type relationV1 struct {
	relation
	// Reads are the names in a view that are bare or in the default schema.
	Reads []string `json:"reads"`
	Owner string   `json:"owner"`
}

func readVersion1(tx *bbolt.Tx) (*Draft, error) {
	var old policyV1
	if json.Unmarshal(tx.Bucket(metaBucket).Get(policyKeyV1), &old) != nil || old.Roles == nil {
		return nil, errors.New("its roles are damaged")
	}
	d := emptyState().draft()
	old.Roles[access.WriteAllData] = access.NewPolicy().Roles[access.WriteAllData]
	policyEntry.Put(d, "", &old.Policy)
	schemas.Put(d, bind.DefaultSchema, schema{})
	for _, g := range old.Grants {
		d.setGrants(g.Object, d.grantsOn(g.Object).With(g.Grant))
	}
	bucket := tx.Bucket(relationsBucketV1)
	if bucket != nil {
		bucket = bucket.Bucket([]byte(bind.DefaultSchema))
	}
	if bucket == nil {
		return nil, errors.New("it has no relations")
	}
	return d, bucket.ForEach(func(name, value []byte) error {
		var old relationV1
		if err := json.Unmarshal(value, &old); err != nil {
			return fmt.Errorf("relation %q is damaged: %w", name, err)
		}
		r := &old.relation
		if r.isView() && r.Path == nil {
			r.Path = []string{bind.DefaultSchema}
		} else {
			// A schema that is made later must not capture the view's names.
			r.Path = slices.DeleteFunc(r.Path, func(schema string) bool { return !isBuiltIn(schema) && schema != bind.DefaultSchema })
		}
		for _, name := range old.Reads {
			r.Reads = append(r.Reads, read{Schema: bind.DefaultSchema, Name: name})
		}
		return d.putRelation(planner.Name{Schema: bind.DefaultSchema, Name: string(name)}, r, old.Owner)
	})
}

func removeVersion1(tx *bbolt.Tx) error {
	if tx.Bucket(relationsBucketV1) == nil {
		return nil
	}
	return errors.Join(tx.DeleteBucket(relationsBucketV1), tx.Bucket(metaBucket).Delete(policyKeyV1))
}
