package join

import (
	"context"
	"errors"
	"iter"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/spill"
)

// A partitionSource claims partitions of a spilled join and joins each. A build side
// that does not fit is split again. If that does not help, because one key is too large
// or there are no keys, it is taken a piece at a time, and each piece meets every probe row.
//
// The algorithm is a coroutine, so that it reads as the nested loops that it is.
type partitionSource struct {
	join                     *join
	prober                   *prober
	buildReader, probeReader spill.Reader
	reservation              memory.Reservation

	yield func(*vector.Batch, error) bool
	next  func() (*vector.Batch, error, bool)
	stop  func()
}

// errStopped unwinds the coroutine when its driver is closed early.
var errStopped = errors.New("stopped")

func newPartitionSource(p *prober) *partitionSource {
	s := &partitionSource{join: p.join, prober: p, reservation: memory.Reservation{Account: p.join.build.Memory}}
	s.next, s.stop = iter.Pull2(func(yield func(*vector.Batch, error) bool) {
		s.yield = yield
		if err := s.run(); err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	})
	return s
}

func (s *partitionSource) Next() (*vector.Batch, error) {
	b, err, _ := s.next()
	return b, err
}

func (s *partitionSource) Close() {
	s.stop()
	s.prober.Close()
	s.buildReader.Close()
	s.probeReader.Close()
	s.reservation.Release()
}

// emit hands b to the driver. A nil b only lets it look at the clock.
func (s *partitionSource) emit(b *vector.Batch) error {
	var err error
	if b == nil {
		err = wait.ErrYield
	}
	if !s.yield(b, err) {
		return errStopped
	}
	return nil
}

func (s *partitionSource) run() error {
	j := s.join
	var total int64
	for _, part := range j.buildParts.Parts {
		total += part.Rows()
	}
	for i := j.claimed.Add(1) - 1; i < spill.Fanout; i = j.claimed.Add(1) - 1 {
		if err := s.joinPartition(j.buildParts.Parts[i], j.probeParts.Parts[i], 1, total); err != nil {
			return err
		}
	}
	return nil
}

// joinPartition joins one part of parentRows build rows. level is where to split it.
func (s *partitionSource) joinPartition(build, probe *spill.Buffer, level int, parentRows int64) error {
	if probe.Rows() == 0 && !s.join.tracksBuild || build.Rows() == 0 && !s.join.tracksProbe {
		return nil
	}
	var flags []uint8
	if s.join.tracksProbe {
		if err := s.join.probe.Memory.Reserve(probe.Rows()); err != nil {
			return err
		}
		defer s.join.probe.Memory.Release(probe.Rows())
		flags = make([]uint8, probe.Rows())
	}
	splittable := level <= spill.MaxLevel && build.Rows() <= parentRows/2
	for page := 0; ; {
		t, loaded, err := s.load(build, page)
		page += loaded
		last := page == build.Pages()
		if err == nil && (last || !splittable) {
			err = s.joinPiece(t, probe, flags, last)
		}
		t.release()
		s.reservation.Release()
		switch {
		case err != nil || last:
			return err
		case splittable:
			return s.split(build, probe, level)
		}
	}
}

// load returns a table, even on failure, of as many pages as fit, and how many those are.
func (s *partitionSource) load(build *spill.Buffer, first int) (t *table, pages int, err error) {
	g := s.join.graph
	share := g.Memory.Limit() / int64(2*g.Scheduler.Threads())
	t = s.join.newTable()
	for first+pages < build.Pages() {
		page, err := s.buildReader.Page(build, first+pages)
		if err != nil {
			return t, pages, err
		}
		t.rows.Append(page)
		if pages++; !g.Fits(&s.reservation, t.size()) || share > 0 && t.size() > share {
			break
		}
		if err := s.emit(nil); err != nil {
			return t, pages, err
		}
	}
	return t, pages, nil
}

func (s *partitionSource) joinPiece(t *table, probe *spill.Buffer, flags []uint8, last bool) error {
	p := s.prober
	runPhases(s.join.seal(t, 1))
	if err := context.Cause(s.join.graph.Ctx); err != nil {
		return err // the index may be incomplete
	}
	p.use(t)
	for i := range probe.Pages() {
		page, err := s.probeReader.Page(probe, i)
		if err != nil {
			return err
		}
		if err := p.start(page, flags, last); err != nil {
			return err
		}
		if err := s.drainProber(); err != nil {
			return err
		}
		flags = flags[min(page.Rows, len(flags)):]
	}
	for from := 0; s.join.tracksBuild && from < t.rows.Rows; from += vector.MaxRows {
		if err := s.emit(p.emitBuildRows(from, min(from+vector.MaxRows, t.rows.Rows))); err != nil {
			return err
		}
	}
	return nil
}

func (s *partitionSource) drainProber() error {
	for {
		out, err := s.prober.Next()
		if err != nil && !errors.Is(err, wait.ErrYield) {
			return err
		}
		if stopped := s.emit(out); stopped != nil || out == nil && err == nil {
			return stopped
		}
	}
}

func (s *partitionSource) split(build, probe *spill.Buffer, level int) error {
	j := s.join
	buildParts, err := s.repartition(build, &s.buildReader, j.newPartitioner(j.build, j.rowTypes, level),
		func(page *vector.Batch) ([]*vector.Vector, error) { return j.keysOf(page, nil), nil })
	if err != nil {
		return err
	}
	probeParts, err := s.repartition(probe, &s.probeReader, j.newPartitioner(j.probe, plan.Types(j.left), level), s.prober.keyEvaluator.Eval)
	if err != nil {
		return err
	}
	for i := range spill.Fanout {
		if err := s.joinPartition(buildParts.Parts[i], probeParts.Parts[i], level+1, build.Rows()); err != nil {
			return err
		}
	}
	return nil
}

func (s *partitionSource) repartition(rows *spill.Buffer, reader *spill.Reader, p *partitioner, keysOf func(*vector.Batch) ([]*vector.Vector, error)) (*spill.Partitions, error) {
	defer p.release()
	for i := range rows.Pages() {
		page, err := reader.Page(rows, i)
		if err != nil {
			return nil, err
		}
		key, err := keysOf(page)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(p.add(page, key), s.emit(nil)); err != nil {
			return nil, err
		}
	}
	parts := spill.NewPartitions(s.join.file, p.columns, p.level)
	return parts, p.moveTo(parts)
}
