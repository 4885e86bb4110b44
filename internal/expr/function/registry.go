package function

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/querndb/quern/internal/types"
)

// A topic is a section of the reference.
type topic struct {
	title string
	defs  []definition
}

// A class is the set of types that a parameter accepts.
type class uint8

const (
	classFixed   class = iota // one type, and those that widen to it
	classNumeric              // a decimal, at its own precision and scale
	classSame                 // T: the common type of all the T parameters
	classList                 // T[]
	classAny                  // anything, as it is
	classScalar               // anything but an array
	classRecord
)

type parameter struct {
	class class
	typ   types.Type // of classFixed
}

var parameterNames = map[string]parameter{
	"boolean": {typ: types.Bool}, "smallint": {typ: types.Int16}, "integer": {typ: types.Int32},
	"bigint": {typ: types.Int64}, "real": {typ: types.Float32}, "double": {typ: types.Float64},
	"date": {typ: types.Date}, "time": {typ: types.Time}, "timestamp": {typ: types.Timestamp},
	"timestamptz": {typ: types.TimestampTZ}, "interval": {typ: types.Interval}, "text": {typ: types.Text},
	"bytea": {typ: types.Bytes}, "uuid": {typ: types.UUID}, "json": {typ: types.JSON},
	"numeric": {class: classNumeric}, "T": {class: classSame}, "T[]": {class: classList},
	"any": {class: classAny}, "scalar": {class: classScalar}, "record": {class: classRecord},
}

// families are placeholders that stand for an overload of each of their types.
var families = map[string][]string{
	"anyint":       {"smallint", "integer", "bigint"},
	"anyfloat":     {"double", "real"},
	"anytimestamp": {"timestamptz", "timestamp"},
	"anystring":    {"text", "bytea"},
}

type overload struct {
	def      *definition
	params   []parameter
	required int
	variadic bool // the last parameter repeats
	result   parameter
}

// An entry is all that one name means.
type entry struct {
	overloads []overload
	traits    Traits // of any overload
	listed    bool
}

var (
	registry     map[string]*entry
	registryOnce sync.Once
)

// lookup returns the entry for name, which is empty if there is no such function.
func lookup(name string) *entry {
	registryOnce.Do(func() {
		registry = map[string]*entry{}
		for _, t := range topics() {
			for i := range t.defs {
				register(&t.defs[i], t.defs[i].signature)
			}
		}
	})
	if e := registry[name]; e != nil {
		return e
	}
	if f := ExternOf(name); f != nil && !f.Aggregate {
		return f.entry()
	}
	return &entry{}
}

func register(d *definition, signature string) {
	for family, members := range families {
		if strings.Contains(signature, family) {
			for _, member := range members {
				register(d, strings.ReplaceAll(signature, family, member))
			}
			return
		}
	}
	names, params, result := splitSignature(signature)
	o := overload{def: d, result: parseParameter(result)}
	for _, text := range strings.Fields(strings.ReplaceAll(params, ",", "")) {
		text, o.variadic = strings.CutSuffix(text, "...")
		text, optional := strings.CutSuffix(text, "?")
		if o.params = append(o.params, parseParameter(text)); !optional {
			o.required++
		}
	}
	for _, name := range names {
		if registry[name] == nil {
			registry[name] = &entry{}
		}
		e := registry[name]
		e.overloads, e.traits, e.listed = append(e.overloads, o), e.traits|d.traits, e.listed || d.doc != ""
	}
}

func splitSignature(signature string) (names []string, params, result string) {
	head, rest, _ := strings.Cut(signature, "(")
	params, result, _ = strings.Cut(rest, ") ")
	return strings.Fields(head), params, result
}

func parseParameter(text string) parameter {
	if p, ok := parameterNames[text]; ok {
		return p
	}
	if elem, ok := strings.CutSuffix(text, "[]"); ok {
		return parameter{typ: types.List(parseParameter(elem).typ)} // only refine can settle numeric[] and record[]
	}
	panic("function: a signature names the unknown type " + text)
}

// TraitsOf returns the traits that any overload of the named function has.
func TraitsOf(name string) Traits { return lookup(name).traits }

// IsOperator reports whether name is made of symbols.
func IsOperator(name string) bool {
	return name != "" && strings.ContainsAny(name[:1], "+-*/<>=~!@#%^&|?")
}

// Names returns the names of the functions in the reference, sorted.
func Names() []string {
	lookup("")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(registry)), func(name string) bool {
		return IsOperator(name) || !registry[name].listed
	})
}

// Parameters returns the names by which a function's arguments may be passed, if any.
func Parameters(name string) []string {
	if overloads := lookup(name).overloads; len(overloads) > 0 {
		return overloads[0].def.names
	}
	return nil
}

// A Description is a line of the reference.
type Description struct {
	Topic          string
	Names          []string
	Params, Result string
	Doc            string
}

// Descriptions yields the reference, in its order.
func Descriptions() iter.Seq[Description] {
	return func(yield func(Description) bool) {
		for _, t := range topics() {
			for _, d := range t.defs {
				names, params, result := splitSignature(d.signature)
				if d.traits&ReturnsSet != 0 {
					result = "setof " + strings.TrimSuffix(result, "[]")
				}
				if d.doc != "" && !yield(Description{t.title, names, params, result, d.doc}) {
					return
				}
			}
		}
	}
}
