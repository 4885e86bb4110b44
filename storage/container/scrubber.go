package container

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
)

const (
	defaultScrubEvery = 24 * time.Hour
	defaultScrubRate  = 32 << 20
	repairTimeout     = 2 * time.Minute
)

// repairBackoff paces the tries at damage that could not be repaired.
var repairBackoff = sleep.Backoff{First: time.Second, Longest: 5 * time.Minute}

// ScrubConfig sets up a Scrubber. The zero value finds damage, and repairs none.
type ScrubConfig struct {
	// Replicas returns the container addresses of a region's other replicas.
	Replicas func(plan.RegionID) []string
	Peers    Peers
	// Every is how long a container may go unverified; 0 means a day.
	Every time.Duration
	// Rate bounds the bytes that are read each second unasked; 0 means 32 MiB.
	Rate int64
	Log  *slog.Logger
}

// A Scrubber verifies a store's containers in the background, and repairs those of tables
// as soon as it or any read finds damage. A store has at most one.
type Scrubber struct {
	store   *Store
	config  ScrubConfig
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewScrubber starts a scrubber, which must be closed. It reads nothing at first.
func NewScrubber(store *Store, config ScrubConfig) *Scrubber {
	config.Every, config.Rate = cmp.Or(config.Every, defaultScrubEvery), cmp.Or(config.Rate, defaultScrubRate)
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Scrubber{store: store, config: config, stop: stop}
	s.running.Go(func() { s.patrol(ctx) })
	s.running.Go(func() { s.attend(ctx) })
	return s
}

// Close stops the scrubber, and waits for it.
func (s *Scrubber) Close() {
	s.stop()
	s.running.Wait()
}

// A Report counts what one scrub did.
type Report struct {
	Containers, Bytes int64
	// Repaired counts those of the Damaged containers that are whole again.
	Damaged, Repaired int64
}

// Scrub verifies every container now, at full speed, and repairs what it can.
func (s *Scrubber) Scrub(ctx context.Context) (Report, error) {
	var report Report
	for _, entry := range s.store.List() {
		tree, err := s.store.scan(ctx, entry.ID, func(bytes int64) { report.Bytes += bytes })
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil && !errors.Is(err, ErrLost) {
			return report, err
		}
		report.Containers++
		if err != nil || !tree.isWhole() {
			report.Damaged++
			if s.repair(ctx, entry) {
				report.Repaired++
			}
		}
	}
	return report, nil
}

func (s *Scrubber) isDamaged(id int64) bool { return !s.store.Healthy(id) && s.store.Has(id) }

// patrol verifies each container when its turn is due.
func (s *Scrubber) patrol(ctx context.Context) {
	pace := func(bytes int64) { sleep.For(ctx, time.Duration(bytes)*time.Second/time.Duration(s.config.Rate)) }
	for sleep.For(ctx, s.config.Every/100) {
		for _, entry := range s.store.List() {
			info, err := s.store.Describe(entry.ID)
			if err == nil && min(time.Since(info.Created), time.Since(info.Scrubbed)) >= s.config.Every {
				_, err = s.store.scan(ctx, entry.ID, pace)
			}
			switch {
			case ctx.Err() != nil:
				return
			case err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrLost):
				s.config.Log.Warn("could not verify a container", "container", entry.ID, "error", err)
			}
		}
	}
}

// attend repairs damage when it is noticed, and keeps at what it could not repair.
func (s *Scrubber) attend(ctx context.Context) {
	var retry <-chan time.Time
	retries := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.store.noticed:
			retries = 0
		case <-retry:
			retries++
		}
		retry = nil
		for _, entry := range s.store.List() {
			if ctx.Err() == nil && s.isDamaged(entry.ID) && !s.repair(ctx, entry) && s.canRepair(entry) {
				retry = time.After(repairBackoff.Pause(retries))
			}
		}
	}
}

func (s *Scrubber) canRepair(entry Entry) bool {
	return IsTable(entry.ID) && s.config.Peers != nil && s.config.Replicas != nil
}

// repair tries each replica in turn, and reports whether the container is whole.
func (s *Scrubber) repair(ctx context.Context, entry Entry) bool {
	var addresses []string
	if s.canRepair(entry) {
		addresses = s.config.Replicas(entry.Owner)
	}
	log := s.config.Log.With("container", entry.ID, "region", entry.Owner)
	err := errors.New("it has no other replica")
	if len(addresses) == 0 && s.store.confirm(ctx, entry.ID) == nil && s.store.Healthy(entry.ID) {
		return true // a read failed by chance
	}
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, repairTimeout)
		err = s.config.Peers.Repair(attempt, address, entry.ID)
		cancel()
		if err == nil {
			log.Warn("repaired a damaged container", "from", address)
			return true
		}
	}
	log.Error("could not repair a damaged container", "error", err)
	return false
}
