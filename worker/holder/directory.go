package holder

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

// The names in DATA/nodes/N.
const (
	nodesName      = "nodes"
	lockName       = "lock"
	identityName   = "node.json"
	regionsName    = "regions"
	containersName = "containers"

	formatVersion = 1
)

// An identity is what node.json holds. A directory has none until it is enrolled.
type identity struct {
	Version int            `json:"version"`
	Cluster string         `json:"cluster"`
	Node    cluster.NodeID `json:"node"`
}

// A directory is a slot of DATA/nodes that this process has locked.
type directory struct {
	disk durable.Disk
	path string
	lock *os.File
	identity
}

// claim locks a slot. It takes the first free one that has regions, so that a smaller
// pool finds the data; else the first that is free; else a new one.
func claim(disk durable.Disk, dataDir string) (*directory, error) {
	nodes := filepath.Join(dataDir, nodesName)
	slot := func(n int) string { return filepath.Join(nodes, strconv.Itoa(n)) }
	names, err := disk.List(nodes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var used []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil && hasRegions(disk, slot(n)) {
			used = append(used, n)
		}
	}
	slices.Sort(used)
	for _, n := range used {
		if d, err := tryClaim(disk, slot(n)); d != nil || err != nil {
			return d, err
		}
	}
	for n := 1; ; n++ {
		if d, err := tryClaim(disk, slot(n)); d != nil || err != nil {
			return d, err
		}
	}
}

// hasRegions is true if that is in doubt.
func hasRegions(disk durable.Disk, slot string) bool {
	names, err := disk.List(filepath.Join(slot, regionsName))
	return err != nil && !errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(names, func(name string) bool {
		return name != "" && '0' <= name[0] && name[0] <= '9' // a replica's files are named by its region
	})
}

// tryClaim returns nil if another process has the slot.
func tryClaim(disk durable.Disk, path string) (*directory, error) {
	if err := durable.EnsureFolder(disk, path); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, sqlerr.New(sqlerr.IOError, "could not lock a node directory: %w", err)
	}
	d := &directory{disk: disk, path: path, lock: lock}
	locked, err := tryLock(lock)
	if locked {
		err = d.readIdentity()
	}
	if !locked || err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return d, nil
}

func (d *directory) readIdentity() error {
	path := filepath.Join(d.path, identityName)
	data, err := durable.ReadFile(d.disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		if !hasRegions(d.disk, d.path) {
			return nil
		}
		return sqlerr.New(sqlerr.DataCorrupted, "the node directory %q has regions, and no %s", d.path, identityName)
	} else if err != nil {
		return err
	}
	err = json.Unmarshal(data, &d.identity)
	switch {
	case d.Version > formatVersion:
		return sqlerr.New(sqlerr.FeatureNotSupported, "the node directory %q has format %d, and this release reads up to %d", d.path, d.Version, formatVersion).
			WithHint("Open it with the release that last wrote it.")
	case err != nil || d.Version < 1 || d.Node < 1 || d.Cluster == "":
		return sqlerr.New(sqlerr.DataCorrupted, "%q is damaged", path).
			WithHint("If other workers hold its regions too, remove the folder, and they fill a new one.")
	}
	return nil
}

func (d *directory) enroll(name string, node cluster.NodeID) error {
	id := identity{Version: formatVersion, Cluster: name, Node: node}
	data, err := json.Marshal(id)
	if err == nil {
		err = durable.WriteFile(d.disk, filepath.Join(d.path, identityName), append(data, '\n'))
	}
	if err == nil {
		d.identity = id
	}
	return err
}
