package json

import (
	"time"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/infer"
)

// A converter turns checked JSON values into one type.
type converter struct {
	*lexer
	parser infer.Parser

	members []*converter // of a struct, or the one of a list
	keys    keyIndex
	spans   []infer.Span // of the members of the object in hand
	encoded []byte
}

func newConverter(l *lexer, t types.Type, spelling infer.Spelling, zone *time.Location) *converter {
	c := &converter{lexer: l, parser: infer.Parser{Type: t, Spelling: spelling, Zone: zone}}
	for _, member := range t.Fields() {
		c.members = append(c.members, newConverter(l, member.Type, spelling, zone))
	}
	if t.Kind == types.KindStruct {
		c.keys, c.spans = newKeyIndex(t.Fields()), make([]infer.Span, len(c.members))
	}
	return c
}

// column fills dst with the values at spans, and may rewrite both them and their text.
// If a value does not fit, it returns that row's number with the error.
func (c *converter) column(dst *vector.Vector, spans []infer.Span) (row int, err error) {
	if t := c.parser.Type; !t.IsNested() && t.Kind != types.KindJSON {
		for row, span := range spans {
			if span, err = c.scalar(span); err != nil {
				return row, err
			}
			spans[row] = span
		}
		return c.parser.Column(dst, c.text, spans)
	}
	dst.Reset(len(spans))
	for row, span := range spans {
		value, err := c.convert(span)
		if err != nil {
			return row, err
		}
		dst.SetValue(row, value)
	}
	return 0, nil
}

// scalar returns the text for the parser: a string's contents, unescaped in place, or
// any other value as written.
func (c *converter) scalar(span infer.Span) (infer.Span, error) {
	if span == infer.NullSpan || c.text[span.Start] == 'n' {
		return infer.NullSpan, nil
	}
	text := c.text[span.Start:span.End]
	if text[0] != '"' {
		return span, nil
	}
	// A string stays one: "007" is no number, and "" is not NULL.
	if t := c.parser.Type; t.Kind != types.KindText && !c.parser.Spelling.Declared &&
		(t.IsDateOrTimestamp() && len(text) < len(`"1/1/01"`) || !t.IsDateOrTimestamp() && !isNotFinite(text)) {
		return span, infer.Misfit(text, t)
	}
	body := text[1 : len(text)-1]
	body, err := unescape(body[:0], body)
	return infer.Span{Start: span.Start + 1, End: span.Start + 1 + uint32(len(body))}, err
}

// convert returns the value at span, which is valid until the next call.
func (c *converter) convert(span infer.Span) (value types.Value, err error) {
	if span == infer.NullSpan || c.text[span.Start] == 'n' {
		return types.Null, nil
	}
	text := c.text[span.Start:span.End]
	switch t := c.parser.Type; {
	case t.Kind == types.KindJSON:
		return types.Parse(t, memory.AsString(text), nil) // which refuses NaN
	case t.Kind == types.KindList && text[0] == '[':
		err = c.encodeList(int(span.Start))
	case t.Kind == types.KindStruct && text[0] == '{':
		err = c.encodeStruct(int(span.Start))
	case t.IsNested() && c.parser.Spelling.Declared:
		err = sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not an array", infer.Excerpt(text))
	case t.IsNested():
		err = infer.Misfit(text, t)
	default:
		if span, err = c.scalar(span); err == nil {
			return c.parser.Value(c.text[span.Start:span.End])
		}
	}
	return types.StringValue(memory.AsString(c.encoded)), err
}

func (c *converter) encodeList(at int) error {
	c.encoded = c.encoded[:0]
	at, more := c.element(at, true)
	for more {
		end := c.value(at, 0)
		if err := c.encode(c.members[0], infer.Span{Start: uint32(at), End: uint32(end)}); err != nil {
			return err
		}
		at, more = c.element(end, false)
	}
	return nil
}

func (c *converter) encodeStruct(at int) error {
	for i := range c.spans {
		c.spans[i] = infer.NullSpan
	}
	member := unknownKey
	key, at, more := c.member(at, true)
	for more {
		end := c.value(at, 0)
		if member = c.keys.find(key, member); member != unknownKey {
			c.spans[member] = infer.Span{Start: uint32(at), End: uint32(end)}
		} else if c.text[at] != 'n' {
			return unknownKeyError(key)
		}
		key, at, more = c.member(end, false)
	}
	c.encoded = c.encoded[:0]
	for i, span := range c.spans {
		if err := c.encode(c.members[i], span); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) encode(member *converter, span infer.Span) error {
	value, err := member.convert(span)
	if err == nil {
		c.encoded = types.AppendElement(c.encoded, member.parser.Type, value)
	}
	return err
}

func unknownKeyError(key []byte) error {
	return sqlerr.New(sqlerr.BadFileFormat, "the key %s was not in the sample that the columns were inferred from", infer.Excerpt(key)).
		WithHint("Infer from every record with sample_size => -1.")
}
