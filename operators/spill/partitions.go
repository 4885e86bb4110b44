package spill

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	partitionBits = 6
	// Fanout is the number of parts that one level of partitioning makes.
	Fanout = 1 << partitionBits
	// MaxLevel is the deepest level. Levels use the low half of a hash, and leave the
	// high half to the hash tables.
	MaxLevel = 32/partitionBits - 1
)

// Partitions splits rows into buffers by their hashes. The same parts let drivers
// work apart and let an operator handle one at a time.
type Partitions struct {
	Parts [Fanout]*Buffer

	level    int
	rows     []uint32
	selected *vector.Batch
}

// NewPartitions returns empty parts. A part is split again at the next level.
func NewPartitions(file *File, columns []types.Type, level int) *Partitions {
	p := &Partitions{level: level, selected: vector.NewBatch(columns)}
	for i := range p.Parts {
		p.Parts[i] = NewBuffer(file, columns)
	}
	return p
}

// Append copies each row of a batch of any length to its part.
func (p *Partitions) Append(b *vector.Batch, hashes []uint64) {
	shift := p.level * partitionBits & 63
	var ends [Fanout]int
	for _, h := range hashes {
		ends[h>>shift%Fanout]++
	}
	at := 0
	for i, n := range ends {
		ends[i], at = at, at+n
	}
	p.rows = memory.Grow(p.rows[:0], len(hashes))
	for row, h := range hashes {
		end := &ends[h>>shift%Fanout]
		p.rows[*end] = uint32(row)
		*end++
	}
	start := 0
	for i, end := range ends {
		if end > start {
			p.selected.Select(b, p.rows[start:end])
			p.Parts[i].Append(p.selected)
		}
		start = end
	}
}

// Absorb moves the rows of other, which is at the same level, into p.
func (p *Partitions) Absorb(other *Partitions) {
	for i, part := range p.Parts {
		part.Absorb(other.Parts[i])
	}
}

// Size returns the bytes of rows in memory.
func (p *Partitions) Size() int64 {
	var size int64
	for _, part := range p.Parts {
		size += part.Size()
	}
	return size
}

// Spill moves every part to the file.
func (p *Partitions) Spill() error {
	for _, part := range p.Parts {
		if err := part.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// Release drops every row.
func (p *Partitions) Release() {
	for _, part := range p.Parts {
		part.Release()
	}
	memory.Free(p.rows)
	p.rows = nil
	p.selected.Release()
}
