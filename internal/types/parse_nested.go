package types

import (
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

// A nestedParser reads the text of an array, {1,"a b",NULL}, or a record, (1,"a b",).
type nestedParser struct {
	text, rest string
	zone       *time.Location
}

func parseNested(t Type, text string, zone *time.Location) (Value, error) {
	p := nestedParser{text: text, rest: text, zone: zone}
	v, err := p.nested(t)
	if err == nil && trimBlanks(p.rest) != "" {
		return Null, p.malformed(t)
	}
	return v, err
}

func (p *nestedParser) malformed(t Type) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "malformed %s literal: %s", t.Kind, excerpt(p.text))
}

// accept consumes mark, and the blanks before it, if it comes next.
func (p *nestedParser) accept(mark string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(p.rest, blanks), mark)
	if ok {
		p.rest = rest
	}
	return ok
}

func (p *nestedParser) nested(t Type) (Value, error) {
	opener, closer, fields := "(", ")", t.Fields()
	if t.Kind == KindList {
		opener, closer = "{", "}"
	}
	if !p.accept(opener) {
		return Null, p.malformed(t)
	}
	if (t.Kind == KindList || len(fields) == 0) && p.accept(closer) {
		return StringValue(""), nil
	}
	var encoded []byte
	for i := 0; t.Kind == KindList || i < len(fields); i++ {
		member := fields[min(i, len(fields)-1)].Type
		v, err := p.member(t, member, closer[0])
		if err != nil {
			return Null, err
		}
		encoded = AppendElement(encoded, member, v)
		if (t.Kind == KindList || i == len(fields)-1) && p.accept(closer) {
			return StringValue(string(encoded)), nil
		}
		if !p.accept(",") {
			break
		}
	}
	return Null, p.malformed(t)
}

func (p *nestedParser) member(outer, t Type, closer byte) (Value, error) {
	inList := outer.Kind == KindList
	if inList {
		p.rest = strings.TrimLeft(p.rest, blanks)
		if t.Kind == KindList && strings.HasPrefix(p.rest, "{") {
			return p.nested(t)
		}
	}
	text, quoted, ok := p.item(inList, closer)
	switch {
	case !ok, inList && !quoted && text == "":
		return Null, p.malformed(outer)
	case !quoted && (text == "" || inList && strings.EqualFold(text, "NULL")):
		return Null, nil
	}
	return Parse(t, text, p.zone)
}

// item reads up to the next comma or closer, undoing quotes and escapes.
func (p *nestedParser) item(inList bool, closer byte) (text string, quoted, ok bool) {
	var b []byte
	s, inQuotes, significant := p.rest, false, 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case i+1 < len(s) && (c == '\\' || !inList && inQuotes && c == '"' && s[i+1] == '"'):
			i++
			b, quoted = append(b, s[i]), true
		case c == '"':
			inQuotes, quoted = !inQuotes, true
		case inQuotes:
			b = append(b, c)
		case c == ',' || c == closer:
			p.rest = s[i:]
			return string(b[:significant]), quoted, true
		case inList && c == '{':
			return "", false, false
		default:
			b = append(b, c)
			if inList && strings.IndexByte(blanks, c) >= 0 {
				continue
			}
		}
		significant = len(b)
	}
	return "", false, false
}
