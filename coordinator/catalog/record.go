package catalog

import (
	"encoding/json"
	"iter"
	"strings"
)

// A Ref names one thing in the catalog. Records.Ref, TableRef, RelationRef and
// SchemaRef make them.
type Ref struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Records are the things of one kind that a feature keeps in the catalog, by name. Each
// is stored as the JSON of a T, which is thus a stored format. A value that has been put
// is shared from then on: neither it nor what it points to may be changed.
type Records[T any] struct{ kind string }

// kinds is filled as packages are initialized, and only read afterwards.
var kinds = map[string]kindInfo{}

type kindInfo struct {
	decode func(json.RawMessage) (any, error)
	local  bool
}

// Kind declares records, in a package-level variable. Its name is stored, and shows in
// messages as a noun: "pipe". A program that lacks a kind keeps its records as they are.
func Kind[T any](name string) Records[T] { return declare[T](name, false) }

// LocalKind is Kind for records that describe this cluster, and so are not exported.
func LocalKind[T any](name string) Records[T] { return declare[T](name, true) }

func declare[T any](name string, local bool) Records[T] {
	if _, taken := kinds[name]; taken || name == roleKind || name == "" || strings.Contains(name, separator) {
		panic("catalog: the kind " + name + " is taken or invalid")
	}
	kinds[name] = kindInfo{local: local, decode: func(encoded json.RawMessage) (any, error) {
		var value T
		err := json.Unmarshal(encoded, &value)
		return value, err
	}}
	return Records[T]{name}
}

// Ref names a record, for Draft.Tie and Draft.Drop.
func (r Records[T]) Ref(name string) Ref { return Ref{r.kind, name} }

// Get returns a record, or the zero T and false.
func (r Records[T]) Get(s *State, name string) (T, bool) {
	e, found := s.get(r.Ref(name))
	value, _ := e.value.(T)
	return value, found
}

// All yields the records in the order of their names.
func (r Records[T]) All(s *State) iter.Seq2[string, T] { return r.Within(s, "") }

// Within yields the records whose names start with prefix, in order.
func (r Records[T]) Within(s *State, prefix string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for e := range s.from(r.Ref(prefix)) {
			if !strings.HasPrefix(e.Name, prefix) || !yield(e.Name, e.value.(T)) {
				return
			}
		}
	}
}

// Put adds or replaces a record. One that it replaces keeps its Ties.
func (r Records[T]) Put(d *Draft, name string, value T) {
	old, _ := d.get(r.Ref(name))
	d.set(entry{r.Ref(name), old.ties, value})
}

// Delete is Draft.Drop of one record, without cascade. The record need not exist.
func (r Records[T]) Delete(d *Draft, name string) error { return d.Drop(false, r.Ref(name)) }
