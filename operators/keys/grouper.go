package keys

import (
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Grouper numbers distinct keys from 0, and keeps a copy of each. It belongs to
// one driver.
//
// It starts by indexing an array with the keys themselves. Once they are too spread out
// for that it hashes them packed into one word, and failing that a column at a time.
type Grouper struct {
	// Borrow says that the long strings of the keys now being assigned outlive the
	// groups, and need no copy.
	Borrow bool
	// Expect, if set, sizes a hash table for that many groups at once.
	Expect int

	stored   *vector.Batch // row i is the key of group i
	selected *vector.Batch
	direct   *directIndex // nil in hash mode
	hashed   hashIndex
	memo     dictionaryMemo
	fresh    []uint32
	// shared is what the long strings of stored would take if they did not lie in direct's
	// interners. It counts as held, so that there is room to copy the groups.
	shared int64
}

// NewGrouper returns an empty Grouper for about the given number of input rows.
// zeroHashes makes every key collide.
func NewGrouper(columns []types.Type, rows int64, zeroHashes bool) *Grouper {
	g := &Grouper{stored: vector.NewBatch(columns), selected: vector.NewBatch(columns)}
	g.hashed.hasher.Zero = zeroHashes
	g.Reset(rows)
	return g
}

// Reset forgets every key, and expects about the given number of rows.
func (g *Grouper) Reset(rows int64) {
	g.stored.Reset(0)
	g.hashed.clear()
	g.memo.id, g.shared = 0, 0
	g.direct.release()
	g.direct = nil
	if columns := g.stored.Columns; !g.hashed.hasher.Zero && (len(columns) > 1 || isRanged(columns[0].Type())) {
		g.direct = newDirectIndex(g.stored.Types(), rows)
	}
}

// Len returns the number of groups.
func (g *Grouper) Len() int { return g.stored.Rows }

// IsDirect reports whether keys are found without hashing.
func (g *Grouper) IsDirect() bool { return g.direct != nil && g.direct.packed == nil }

// IsCoded reports whether keys are found without comparing their columns.
func (g *Grouper) IsCoded() bool { return g.direct != nil }

// Keys returns the key of each group, flat. It is valid until the Grouper changes.
func (g *Grouper) Keys() *vector.Batch { return g.stored }

// Assign sets groups[i] to the group of row i of keys, for up to vector.MaxRows rows.
func (g *Grouper) Assign(keys []*vector.Vector, groups []uint32) {
	if g.direct != nil {
		if g.direct.assign(g, keys, groups) {
			return
		}
		g.stopCoding()
	}
	if len(keys) != 1 || !g.memo.assign(g, keys[0], groups) {
		g.hashed.assign(g, keys, groups)
	}
}

// stopCoding moves the groups from the direct index to the hash table.
func (g *Grouper) stopCoding() {
	for _, column := range g.stored.Columns {
		if column.Layout() == types.LayoutString {
			column.Arena().Own(vector.Values[vector.String](column))
		}
	}
	g.direct.release()
	g.direct, g.shared = nil, 0
	g.hashed.rebuild(g)
}

// AssignNew gives every row a group of its own, without looking its key up. Only
// Reset makes Assign usable again.
func (g *Grouper) AssignNew(keys []*vector.Vector, groups []uint32) {
	for i := range groups {
		groups[i] = uint32(g.stored.Rows + i)
	}
	g.stored.Append(&vector.Batch{Columns: keys, Rows: len(groups)})
}

// store adds the given rows of keys, which ascend, as new groups.
func (g *Grouper) store(keys []*vector.Vector, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	if g.direct != nil {
		keys = g.direct.withInternedStrings(keys)
	}
	if len(rows) < keys[0].Len() {
		g.selected.Select(&vector.Batch{Columns: keys}, rows)
		keys = g.selected.Columns
	}
	g.stored.Rows += len(rows)
	for i, column := range g.stored.Columns {
		switch {
		case g.direct != nil && column.Layout() == types.LayoutString:
			column.AppendViews(keys[i])
			g.shared += longBytes(vector.Values[vector.String](column)[g.stored.Rows-len(rows):])
		case g.Borrow:
			column.AppendViews(keys[i])
		default:
			column.Append(keys[i])
		}
	}
}

// longBytes sums the lengths of the strings that lie outside their views.
func longBytes(views []vector.String) (size int64) {
	for _, view := range views {
		n := int64(view.Len())
		size += n & ((vector.InlineSize - n) >> 63)
	}
	return size
}

// eachStored passes the stored keys to visit, a batch at a time.
func (g *Grouper) eachStored(visit func(keys *vector.Batch, first int)) {
	for from := 0; from < g.stored.Rows; from += vector.MaxRows {
		g.selected.Slice(g.stored, from, min(g.stored.Rows-from, vector.MaxRows))
		visit(g.selected, from)
	}
}

// Size returns the bytes held.
func (g *Grouper) Size() int64 {
	return g.stored.Size() + g.shared + int64(8*cap(g.hashed.slots)+4*cap(g.memo.groups)) + g.direct.size()
}

// Release frees the Grouper's memory. Only Reset makes it usable again.
func (g *Grouper) Release() {
	g.stored.Release()
	g.selected.Release()
	g.direct.release()
	g.hashed.release()
	memory.Free(g.memo.groups)
	memory.Free(g.fresh)
	g.direct, g.memo, g.fresh, g.shared = nil, dictionaryMemo{}, nil, 0
}

// A dictionaryMemo remembers the group of each entry of a frozen dictionary, so that
// an entry is hashed once however many rows use it.
type dictionaryMemo struct {
	id       uint64
	groups   []uint32 // by code; unknown if the entry has not been seen
	missed   []uint32
	assigned []uint32
	entries  []*vector.Vector
}

const (
	unknown = ^uint32(0)
	// maxMemo bounds the dictionaries worth a memo, which must be cleared for each.
	maxMemo = 1 << 17
)

// assign reports false if v is not such a dictionary.
func (m *dictionaryMemo) assign(g *Grouper, v *vector.Vector, groups []uint32) bool {
	entries, codes := v.Dictionary()
	if entries == nil || entries.ID() == 0 || entries.Len() > maxMemo {
		return false
	}
	if entries.ID() != m.id {
		m.id, m.groups = entries.ID(), memory.Grow(m.groups[:0], entries.Len())
		for i := range m.groups {
			m.groups[i] = unknown
		}
	}
	if lookUp(groups, m.groups, codes) {
		return true
	}
	m.missed = slices.Grow(m.missed[:0], len(codes))
	m.missed = claimUnknown(m.missed[:len(codes)], m.groups, codes)
	if m.entries == nil {
		m.entries = []*vector.Vector{vector.New(v.Type())}
	}
	m.entries[0].Select(entries, m.missed)
	m.assigned = memory.Grow(m.assigned[:0], len(m.missed))
	g.hashed.assign(g, m.entries, m.assigned)
	for i, code := range m.missed {
		m.groups[code] = m.assigned[i]
	}
	return lookUp(groups, m.groups, codes)
}

// claimUnknown returns in dst, once each, the codes whose entries are unknown. The caller
// must then set those entries. It has no branch, as they come irregularly.
func claimUnknown(dst, table, codes []uint32) []uint32 {
	n := 0
	for _, code := range codes {
		group := table[code]
		isUnknown := (uint64(group) + 1) >> 32
		table[code], dst[n] = group-uint32(isUnknown), code
		n += int(isUnknown)
	}
	return dst[:n]
}

// lookUp sets groups[i] to table[indexes[i]], and reports whether all were known.
func lookUp(groups, table, indexes []uint32) bool {
	groups = groups[:len(indexes)]
	var all uint32
	for i, index := range indexes {
		group := table[index]
		groups[i] = group
		all |= group
	}
	return all>>31 == 0
}
