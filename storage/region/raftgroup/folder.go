package raftgroup

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

const (
	logSuffix      = ".log"
	snapshotSuffix = ".snapshot"
	// draftSuffix is what durable.WriteFile may leave after a crash.
	draftSuffix = ".new"

	// The reserve is a file that is given up when the disk fills, so that elections and
	// verdicts can still be logged. Reads wait for those, and they free space.
	reserveName  = "reserve"
	reserveBytes = 256 << 10
	// roomBytes must fit beside the reserve before the disk counts as no longer full.
	roomBytes  = 1 << 20
	probePause = 100 * time.Millisecond
)

// Limits say how far a log grows before a snapshot takes its place.
type Limits struct {
	// Entries is 4,096 by default, and Bytes 4 MiB.
	Entries, Bytes int64
}

// A Folder holds the files of a node's replicas. It is made with the first of them.
type Folder struct {
	disk   durable.Disk
	dir    string
	limits Limits

	mu sync.Mutex
	// reserved is false while the reserve is missing; full then says why, once that is known.
	reserved bool
	full     error
	probed   time.Time
}

// OpenFolder returns a folder and the regions that it has replicas of. It clears away
// what a crash left half done.
func OpenFolder(disk durable.Disk, dir string, limits Limits) (*Folder, []plan.RegionID, error) {
	f := &Folder{disk: disk, dir: dir, limits: Limits{cmp.Or(limits.Entries, 4096), cmp.Or(limits.Bytes, 4<<20)}}
	names, err := disk.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	var regions []plan.RegionID
	for _, name := range names {
		stem, suffix, _ := strings.Cut(name, ".")
		region, err := strconv.ParseInt(stem, 10, 32)
		switch suffix = "." + suffix; {
		case name == reserveName:
			f.reserved = true
		case err != nil:
		case strings.HasSuffix(suffix, draftSuffix):
			if err := disk.Remove(filepath.Join(dir, name)); err != nil {
				return nil, nil, err
			}
		case suffix == logSuffix || suffix == snapshotSuffix:
			regions = append(regions, plan.RegionID(region))
		}
	}
	slices.Sort(regions)
	return f, slices.Compact(regions), nil
}

func (f *Folder) path(region plan.RegionID, suffix string) string {
	return filepath.Join(f.dir, strconv.Itoa(int(region))+suffix)
}

func (f *Folder) read(path string) ([]byte, error) { return durable.ReadFile(f.disk, path) }

func (f *Folder) replace(path string, data []byte) error {
	return durable.WriteFile(f.disk, path, data)
}

// Create makes the files of a replica. All the first voters of a group must be given the
// same ones. With none, the replica is empty and waits to hear from a leader.
func (f *Folder) Create(identity Identity, voters []cluster.NodeID) error {
	c := contents{identity: identity, vote: &pb.LogFrame_Vote{Candidate: []byte(joiningMark)}}
	if len(voters) > 0 {
		members := raft.EncodeConfiguration(configurationOf(slices.Compact(slices.Sorted(slices.Values(voters))), nil))
		c.apply(&pb.LogFrame{
			Vote:    &pb.LogFrame_Vote{CurrentTerm: 1},
			Entries: []*pb.LogFrame_Entry{{Index: 1, Term: 1, Type: uint32(raft.LogConfiguration), Data: members}},
		})
	}
	file, err := c.encode()
	if err != nil {
		return err
	}
	if err := durable.EnsureFolder(f.disk, f.dir); err != nil {
		return err
	}
	if err := f.Problem(); err != nil {
		return err
	}
	return f.replace(f.path(identity.Region, logSuffix), file)
}

// Delete removes the files of a replica that is closed. A crash may leave its snapshot,
// which then opens as a broken replica, to be deleted again.
func (f *Folder) Delete(region plan.RegionID) error {
	for _, suffix := range []string{logSuffix, snapshotSuffix} {
		if err := f.disk.Remove(f.path(region, suffix)); err != nil {
			return err
		}
		if err := f.disk.SyncFolder(f.dir); err != nil {
			return err
		}
	}
	return nil
}

// note returns the error of a write, after giving up the reserve if the disk is full.
func (f *Folder) note(err error) error {
	if sqlerr.CodeOf(err) == sqlerr.DiskFull {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.giveUpReserve(err)
	}
	return err
}

func (f *Folder) giveUpReserve(cause error) {
	if f.full == nil {
		slog.Warn("the node takes no more rows until its disk has room", "error", cause)
	}
	f.reserved, f.full, f.probed = false, cause, time.Now()
	_ = f.disk.Remove(filepath.Join(f.dir, reserveName)) // there is nothing else to try
}

// Problem returns why new data should be refused, or nil. While the disk is full, it
// tries now and then whether there is room again.
func (f *Folder) Problem() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reserved || time.Since(f.probed) < probePause {
		return f.full
	}
	if err := f.makeReserve(); err != nil {
		f.giveUpReserve(err)
		return err
	}
	if f.full != nil {
		slog.Info("the disk has room again", "folder", f.dir)
	}
	f.reserved, f.full = true, nil
	return nil
}

func (f *Folder) makeReserve() error {
	file, err := f.disk.Open(filepath.Join(f.dir, reserveName), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	// Zeros would take no room on a disk that compresses.
	filler := make([]byte, reserveBytes+roomBytes)
	if _, err = rand.NewChaCha8([32]byte{}).Read(filler); err == nil {
		_, err = file.WriteAt(filler, 0)
	}
	if err == nil {
		err = file.Truncate(reserveBytes)
	}
	return durable.Finish(file, err)
}
