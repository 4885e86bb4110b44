package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

const (
	// maxBloomProbes bounds the constants looked up, as each costs a read.
	maxBloomProbes   = 32
	bloomHeaderBytes = 64 // more than any takes
	bloomBlockBytes  = 32
)

// bloomSalts are the format's multipliers, one for each word of a block.
var bloomSalts = [8]uint32{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}

// bloomRejects reports whether condition, which is on c alone or nil, needs a value
// that the chunk's Bloom filter rules out.
func (c *column) bloomRejects(condition *expr.Expr) (bool, error) {
	l := c.field.leaves[0]
	chunk := &c.group.Chunks[l.index]
	if chunk.BloomOffset <= 0 || chunk.Encrypted {
		return false, nil
	}
	for _, term := range condition.Conjuncts() {
		if hashes := l.soughtHashes(term); len(hashes) > 0 {
			present, err := c.session.probeBloom(chunk.BloomOffset, hashes)
			if err != nil {
				return false, fmt.Errorf("the Bloom filter: %w", err)
			}
			return !present, nil
		}
	}
	return false, nil
}

// soughtHashes returns the hashes of the only values for which term is true, or nil.
func (l *leaf) soughtHashes(term *expr.Expr) []uint64 {
	if term.Op != expr.OpIn && !term.IsCall(expr.Equal) || len(term.Args)-1 > maxBloomProbes {
		return nil
	}
	subject, constants := term.Args[0], term.Args[1:]
	if subject.Op == expr.OpConstant && len(constants) == 1 {
		subject, constants = constants[0], term.Args[:1]
	}
	if subject.Op != expr.OpColumn {
		return nil
	}
	var hashes []uint64
	for _, constant := range constants {
		if constant.Op != expr.OpConstant || constant.Value.IsNull() {
			return nil
		}
		plain, ok := l.encodePlain(constant.Value)
		if !ok {
			return nil
		}
		hashes = append(hashes, xxhash.Sum64(plain))
	}
	return hashes
}

// encodePlain returns the only bytes that can store value, if the type has one such form.
func (l *leaf) encodePlain(value types.Value) (plain []byte, ok bool) {
	switch {
	case l.typ.Layout() == types.LayoutString:
		return []byte(value.Str()), l.isBinary()
	case l.Physical != meta.Int32 && l.Physical != meta.Int64, l.Logical.Unit != 0 && l.Logical.Unit != meta.Micros:
		return nil, false
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(value.Int()))[:l.width], true
}

// probeBloom reports whether the filter at offset may hold any of the hashes.
func (s *session) probeBloom(offset int64, hashes []uint64) (bool, error) {
	src := make([]byte, max(min(bloomHeaderBytes, s.file.footer.size-offset), bloomBlockBytes))
	if err := s.read(src, offset); err != nil {
		return false, err
	}
	header, size, err := meta.DecodeBloom(src)
	if err != nil || size <= 0 || size%bloomBlockBytes != 0 {
		return true, err
	}
	block := src[:bloomBlockBytes]
	for _, hash := range hashes {
		index := int64(hash >> 32 * uint64(size/bloomBlockBytes) >> 32)
		if err := s.read(block, offset+int64(header)+index*bloomBlockBytes); err != nil {
			return false, err
		}
		present := uint32(1)
		for i, salt := range bloomSalts {
			present &= binary.LittleEndian.Uint32(block[4*i:]) >> (uint32(hash) * salt >> 27)
		}
		if present != 0 {
			return true, nil
		}
	}
	return false, nil
}
