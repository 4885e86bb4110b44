package json

import (
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
)

const (
	// A value is left as json if it lies deeper than maxTypedDepth, or if its objects
	// have more than maxMembers keys between them, as when the keys are data.
	maxTypedDepth = 32
	maxMembers    = 200
	// maxShapes bounds the members of a file at all depths; later ones are left as json.
	maxShapes = 100_000
)

// kinds is a set of JSON's kinds of value, other than null.
type kinds uint8

const (
	booleans kinds = 1 << iota
	numbers
	texts
	notFinite // "NaN" and the like, which among numbers stand for floats
	arrays
	objects
	opaque // not looked into
)

// A shape is what has been seen in one place of the records.
type shape struct {
	kinds    kinds
	evidence infer.Evidence
	element  *shape
	names    []string // of members, in order of appearance
	members  map[string]*shape
}

// An observer builds shapes from records that a lexer has checked.
type observer struct {
	*lexer
	order  infer.DateOrder
	shapes int
	// tooWide says that the records have more keys than a table has columns.
	tooWide bool
	scratch []byte
}

// observe adds the value at at to s, and returns its end.
func (o *observer) observe(s *shape, at, depth int) int {
	c := o.text[at]
	if (c == '{' || c == '[') && depth >= maxTypedDepth {
		s.kinds |= opaque
	}
	switch {
	case s.kinds&opaque != 0:
		return o.value(at, 0)
	case c == '{':
		return o.observeObject(s, at, depth)
	case c == '[':
		if s.kinds |= arrays; s.element == nil {
			s.element = new(shape)
		}
		at, more := o.element(at, true)
		for ; more; at, more = o.element(at, false) {
			at = o.observe(s.element, at, depth+1)
		}
		return at
	}
	end := o.value(at, 0)
	switch text := o.text[at:end]; {
	case c == 'n':
	case c == 't' || c == 'f':
		s.kinds |= booleans
		s.evidence.ObserveBool()
	case c != '"':
		s.kinds |= numbers
		s.evidence.ObserveNumber(text)
	case isNotFinite(text):
		s.kinds |= notFinite
		s.evidence.ObserveNumber(text[1 : len(text)-1])
	default:
		s.kinds |= texts
		s.evidence.ObserveString(text[1:len(text)-1], o.order)
	}
	return end
}

func isNotFinite(quoted []byte) bool {
	return string(quoted) == `"NaN"` || string(quoted) == `"Infinity"` || string(quoted) == `"-Infinity"`
}

func (o *observer) observeObject(s *shape, at, depth int) int {
	s.kinds |= objects
	key, at, more := o.member(at, true)
	for ; more; key, at, more = o.member(at, false) {
		name, err := unescape(o.scratch[:0], key)
		if err != nil {
			name = key // the scan reports it
		}
		member := s.members[string(name)]
		if member == nil {
			o.shapes++
			switch {
			case depth == 0 && len(s.names) >= format.MaxColumns:
				o.tooWide = true
			case depth > 0 && (s.kinds&opaque != 0 || len(s.names) >= maxMembers || o.shapes > maxShapes):
				*s = shape{kinds: opaque}
			default:
				member = s.add(string(name))
			}
		}
		if member == nil {
			at = o.value(at, 0)
		} else {
			at = o.observe(member, at, depth+1)
		}
	}
	return at
}

func (s *shape) add(name string) *shape {
	if s.members == nil {
		s.members = make(map[string]*shape)
	}
	s.names, s.members[name] = append(s.names, name), new(shape)
	return s.members[name]
}

// merge adds what other has seen, sharing nothing with it.
func (s *shape) merge(other *shape) {
	s.kinds |= other.kinds
	s.evidence.Merge(&other.evidence)
	if other.element != nil {
		if s.element == nil {
			s.element = new(shape)
		}
		s.element.merge(other.element)
	}
	for _, name := range other.names {
		member := s.members[name]
		if member == nil {
			member = s.add(name)
		}
		member.merge(other.members[name])
	}
}

// decide returns the type that holds all that s has seen.
func (s *shape) decide(setting infer.Setting) types.Type {
	switch {
	case s.kinds == arrays:
		return types.List(s.element.decide(setting))
	case s.kinds == objects && len(s.names) > 0 && len(s.names) <= maxMembers:
		return types.Struct(s.fields(setting)...)
	case s.kinds&(arrays|objects|opaque) != 0:
		return types.JSON
	}
	t, _ := s.evidence.Decide(setting)
	return t
}

func (s *shape) fields(setting infer.Setting) []types.Field {
	fields := make([]types.Field, len(s.names))
	for i, name := range s.names {
		fields[i] = types.Field{Name: name, Type: s.members[name].decide(setting)}
	}
	return fields
}
