package holder

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/storage/durable"
)

const (
	watchInterval = 500 * time.Millisecond
	// A disk counts as full with less room than this, or than a hundredth of a small one.
	// The rest lets the logs take the verdicts that free some.
	reserveBytes = 64 << 20
	// A disk that refused a write has room again once it takes a file of probeBytes.
	probeName  = "probe"
	probeBytes = 1 << 20
)

// A watchedDisk knows whether it is full: from the writes that fail, and from what the
// system says.
type watchedDisk struct {
	durable.Disk
	skipSync bool
	log      *slog.Logger
	full     atomic.Bool

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

func (d *watchedDisk) note(err error) error {
	if err != nil && sqlerr.CodeOf(err) == sqlerr.DiskFull {
		d.setFull(true)
	}
	return err
}

func (d *watchedDisk) setFull(full bool) {
	switch changed := d.full.Swap(full) != full; {
	case changed && full:
		d.log.Error("the data directory's disk is full, so the worker is read-only")
	case changed:
		d.log.Info("the data directory's disk has room again")
	}
}

func (d *watchedDisk) watch(folder string) {
	var ctx context.Context
	ctx, d.stop = context.WithCancel(context.Background())
	d.stopped.Go(func() {
		ticker := time.NewTicker(watchInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
			if free, total := durable.Space(folder); free < min(reserveBytes, total/100) {
				d.setFull(true)
			} else if d.full.Load() && d.probe(filepath.Join(folder, probeName)) == nil {
				d.setFull(false)
			}
		}
	})
}

func (d *watchedDisk) stopWatching() {
	d.stop()
	d.stopped.Wait()
}

func (d *watchedDisk) probe(path string) error {
	file, err := d.Disk.Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer d.Remove(path) //nolint:errcheck // the next probe replaces it
	_, err = file.WriteAt(make([]byte, probeBytes), 0)
	return durable.Finish(file, err)
}

func (d *watchedDisk) Open(path string, flag int) (durable.File, error) {
	file, err := d.Disk.Open(path, flag)
	if err != nil || flag == os.O_RDONLY {
		return file, d.note(err)
	}
	return watchedFile{file, d}, nil
}

func (d *watchedDisk) MakeFolder(path string) error { return d.note(d.Disk.MakeFolder(path)) }

func (d *watchedDisk) SyncFolder(path string) error {
	if d.skipSync {
		return nil
	}
	step.Reach("disk.named")
	return d.note(d.Disk.SyncFolder(path))
}

type watchedFile struct {
	durable.File
	disk *watchedDisk
}

func (f watchedFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, f.disk.note(err)
}

func (f watchedFile) Sync() error {
	if f.disk.skipSync {
		return nil
	}
	step.Reach("disk.written")
	return f.disk.note(f.File.Sync())
}
