package parquet

import (
	"errors"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

// cursorWindow is how many levels a cursor decodes at a time.
const cursorWindow = 1024

var errLevels = errors.New("the levels of a nested value do not agree")

// A cursor steps through the entries of one leaf of a nested field. An entry has two
// levels, and a value if it is fully defined.
type cursor struct {
	chunk               chunkReader
	chunkLeft, pageLeft int64

	definitions, repetitions []uint32
	at                       int
	values                   *vector.Vector
	valueAt                  int

	coded *vector.Vector
	codes []uint32
}

// more reports whether there is a current entry, decoding some if it must.
func (c *cursor) more() (bool, error) {
	if c.at < len(c.definitions) {
		return true, nil
	}
	for c.pageLeft == 0 {
		if c.chunkLeft <= 0 {
			return false, nil
		}
		if err := c.chunk.nextPage(c.chunkLeft); err != nil {
			return false, err
		}
		if err := c.chunk.load(); err != nil {
			return false, err
		}
		c.pageLeft = int64(c.chunk.page.Values)
		c.chunkLeft -= c.pageLeft
	}
	n := min(c.pageLeft, cursorWindow)
	c.pageLeft -= n
	return true, c.decode(int(n))
}

func (c *cursor) decode(n int) (err error) {
	c.at, c.valueAt = 0, 0
	clear(scratch(&c.definitions, n))
	clear(scratch(&c.repetitions, n))
	highest := c.chunk.leaf.max
	if highest.definition > 0 {
		err = c.chunk.definitions.Read(c.definitions)
	}
	if highest.repetition > 0 && err == nil {
		err = c.chunk.repetitions.Read(c.repetitions)
	}
	if err != nil {
		return err
	}
	values := 0
	for _, level := range c.definitions {
		if level == highest.definition {
			values++
		}
	}
	if !c.chunk.encoded() {
		c.values, err = c.chunk.plain.read(values, nil)
		return err
	}
	c.values = c.coded
	c.coded.SetDictionary(c.chunk.dictionary.entries, scratch(&c.codes, values))
	return c.chunk.codes.Read(c.codes)
}

// expect makes sure of a current entry, and that it has the given repetition level.
func (c *cursor) expect(repetition uint32) error {
	more, err := c.more()
	if err == nil && (!more || c.repetitions[c.at] != repetition) {
		return errLevels
	}
	return err
}

// take passes over the current entry. Its value is lent until the next call of more.
func (c *cursor) take() types.Value {
	c.at++
	if c.definitions[c.at-1] < c.chunk.leaf.max.definition {
		return types.Null
	}
	c.valueAt++
	return c.values.Peek(c.valueAt - 1)
}

// A nestedColumn puts lists and structs together from their leaves, a row at a time.
type nestedColumn struct {
	session *session
	field   *field
	cursors []cursor
	row     int64
	bodies  [maxSchemaDepth * 2][]byte // the value being built at each depth
	out     *vector.Vector
	charged int64
}

func newNestedColumn(s *session, f *field) *nestedColumn {
	c := &nestedColumn{session: s, cursors: make([]cursor, len(f.leaves)), out: vector.New(f.typ)}
	for i, l := range f.leaves {
		c.cursors[i].chunk.init(s, l)
		c.cursors[i].coded = vector.New(l.typ)
	}
	return c
}

func (c *nestedColumn) release() {
	c.session.untrack(&c.charged)
	c.out.Release()
	for i := range c.cursors {
		cursor := &c.cursors[i]
		cursor.chunk.release()
		for _, s := range [...][]uint32{cursor.definitions, cursor.repetitions, cursor.codes} {
			memory.Free(s)
		}
	}
}

func (c *nestedColumn) open(f *field, group *meta.RowGroup, _ bool) error {
	c.field, c.row = f, 0
	for i, l := range f.leaves {
		cursor := &c.cursors[i]
		cursor.chunkLeft, cursor.pageLeft, cursor.at = group.Chunks[l.index].Values, 0, len(cursor.definitions)
		if err := cursor.chunk.open(l, group, false); err != nil {
			return err
		}
	}
	return nil
}

func (*nestedColumn) dictionaryAt(int64) (*dictionary, int64, error) { return nil, 0, nil }

func (c *nestedColumn) read(first int64, n int, rows []uint32) (*vector.Vector, error) {
	if rows == nil {
		rows = allRows(n)
	}
	c.out.Reset(len(rows))
	for i, row := range rows {
		for ; c.row < first+int64(row); c.row++ {
			if err := c.skipRow(); err != nil {
				return nil, err
			}
		}
		c.row++
		value, err := c.assemble(c.field, 0, 0)
		if err != nil {
			return nil, err
		}
		c.out.SetValue(i, value)
		if err := c.session.track(&c.charged, c.out.Size()); err != nil {
			return nil, err
		}
	}
	return c.out, nil
}

func (c *nestedColumn) skipRow() error {
	for i := range c.cursors {
		cursor := &c.cursors[i]
		if err := cursor.expect(0); err != nil {
			return err
		}
		for entries, more := int64(0), true; more && (entries == 0 || cursor.repetitions[cursor.at] > 0); entries++ {
			if entries > maxNestedBytes {
				return tooLarge("a nested value", entries, maxNestedBytes)
			}
			cursor.take()
			var err error
			if more, err = cursor.more(); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursorsOf returns the cursors of the leaves under f.
func (c *nestedColumn) cursorsOf(f *field) []cursor {
	return c.cursors[f.leaves[0].index-c.field.leaves[0].index:][:len(f.leaves)]
}

// assemble reads the next value of f, whose leaves start at the given repetition
// level. It is lent until the next call.
func (c *nestedColumn) assemble(f *field, repetition uint32, depth int) (types.Value, error) {
	cursors := c.cursorsOf(f)
	lead := &cursors[0]
	if err := lead.expect(repetition); err != nil {
		return types.Null, err
	}
	switch level := lead.definitions[lead.at]; {
	case len(f.members) == 0:
		return lead.take(), nil
	case level < f.defined:
		return types.Null, skipAbsent(cursors, repetition)
	case f.typ.Kind == types.KindStruct:
		return c.assembleStruct(f, repetition, depth)
	case level == f.defined:
		return types.StringValue(""), skipAbsent(cursors, repetition)
	}
	return c.assembleList(f, repetition, depth)
}

// skipAbsent passes over the one entry that each leaf has for a NULL or an empty list.
func skipAbsent(cursors []cursor, repetition uint32) error {
	for i := range cursors {
		if err := cursors[i].expect(repetition); err != nil {
			return err
		}
		if !cursors[i].take().IsNull() {
			return errLevels
		}
	}
	return nil
}

func (c *nestedColumn) assembleStruct(f *field, repetition uint32, depth int) (types.Value, error) {
	c.bodies[depth] = c.bodies[depth][:0]
	for _, member := range f.members {
		if err := c.appendMember(member, repetition, depth); err != nil {
			return types.Null, err
		}
	}
	return types.StringValue(memory.AsString(c.bodies[depth])), nil
}

func (c *nestedColumn) assembleList(f *field, repetition uint32, depth int) (types.Value, error) {
	c.bodies[depth] = c.bodies[depth][:0]
	for lead := &c.cursorsOf(f)[0]; ; repetition = f.repeats {
		if err := c.appendMember(f.members[0], repetition, depth); err != nil {
			return types.Null, err
		}
		if more, err := lead.more(); err != nil || !more || lead.repetitions[lead.at] < f.repeats {
			return types.StringValue(memory.AsString(c.bodies[depth])), err
		}
	}
}

func (c *nestedColumn) appendMember(member *field, repetition uint32, depth int) error {
	value, err := c.assemble(member, repetition, depth+1)
	if err != nil {
		return err
	}
	c.bodies[depth] = types.AppendElement(c.bodies[depth], member.typ, value)
	if size := len(c.bodies[depth]); size > maxNestedBytes {
		return tooLarge("a nested value", int64(size), maxNestedBytes)
	}
	return nil
}
