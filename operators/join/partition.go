package join

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// writeBufferBytes is what a partitioner gathers before it writes: enough for blocks
// that are cheap to read back.
const writeBufferBytes = 8 << 20

// A partitioner sends one driver's rows to partitions on disk.
type partitioner struct {
	join        *join
	columns     []types.Type
	level       int
	parts       *spill.Partitions // nil until the first row
	hasher      keys.Hasher
	reservation memory.Reservation
}

func (j *join) newPartitioner(part *pipeline.Part, columns []types.Type, level int) *partitioner {
	return &partitioner{
		join: j, columns: columns, level: level,
		hasher: keys.Hasher{Zero: j.graph.Settings.ZeroHashes}, reservation: memory.Reservation{Account: part.Memory},
	}
}

func (p *partitioner) add(b *vector.Batch, key []*vector.Vector) error {
	if p.parts == nil {
		p.parts = spill.NewPartitions(p.join.file, p.columns, p.level)
	}
	p.parts.Append(b, p.hasher.Hash(key[:p.join.partitionKeys()], b.Rows))
	if size := p.parts.Size(); size < writeBufferBytes && p.join.graph.Fits(&p.reservation, size) {
		return nil
	}
	return p.parts.Spill()
}

// moveTo writes what is left, and adds all the rows to total.
func (p *partitioner) moveTo(total *spill.Partitions) error {
	if p.parts == nil {
		return nil
	}
	if err := p.parts.Spill(); err != nil {
		return err
	}
	total.Absorb(p.parts)
	return nil
}

func (p *partitioner) release() {
	if p.parts != nil {
		p.parts.Release()
	}
	p.hasher.Release()
	p.reservation.Release()
}

// A probeSpiller stands in for the prober of a join that has spilled. It emits nothing.
type probeSpiller struct {
	evaluator *expr.Evaluator
	out       *partitioner
}

func (j *join) newProbeSpiller() (pipeline.Operator, error) {
	evaluator, err := expr.NewEvaluator(j.probeExprs()[:len(j.keys)], plan.IDs(j.left), j.graph.Env)
	if err != nil {
		return nil, err
	}
	s := &probeSpiller{evaluator: evaluator, out: j.newPartitioner(j.probe, plan.Types(j.left), 0)}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spillers = append(j.spillers, s.out)
	return s, nil
}

func (s *probeSpiller) Push(b *vector.Batch) error {
	key, err := s.evaluator.Eval(b)
	if err != nil {
		return err
	}
	return s.out.add(b, key)
}

func (s *probeSpiller) Next() (*vector.Batch, error) { return nil, nil }

func (s *probeSpiller) Close() {}

// endProbe gathers what the probeSpillers wrote.
func (j *join) endProbe() error {
	for _, p := range j.spillers {
		if err := p.moveTo(j.probeParts); err != nil {
			return err
		}
		p.release()
	}
	return nil
}
