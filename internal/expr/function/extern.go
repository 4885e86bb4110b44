package function

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// An Extern is a user's function, whose code is in a module. A call names it by its Symbol,
// which says all of this, so that it is resolved like any other with no catalog at hand.
type Extern struct {
	// Name is the function's in SQL, with its schema.
	Name string `json:"-"`
	// Module is the hash of the code, and Entry the function's number in it.
	Module string `json:"module"`
	Entry  int    `json:"entry"`
	// Params and Result are kinds that Carrier gives.
	Params    []types.Kind `json:"params"`
	Result    types.Kind   `json:"result"`
	Aggregate bool         `json:"aggregate,omitempty"`
	Strict    bool         `json:"strict,omitempty"`
	Volatile  bool         `json:"volatile,omitempty"`
	Limits    Limits       `json:"limits"`
}

// Limits bound one instance of a module: its bytes, and its time for one batch.
type Limits struct {
	Memory int64         `json:"memory"`
	Time   time.Duration `json:"time"`
}

// A Step says what a module is to do with its columns.
type Step uint32

// The steps. A scalar function has only the first.
const (
	Evaluate Step = iota // arguments → results
	Add                  // states, each row's index among them, arguments → states
	Merge                // states, each other's index among them, other states → states
	Finish               // states → results
)

// A Sandbox runs users' functions. It is safe for concurrent use.
type Sandbox interface {
	// Call makes out a flat vector of so many rows, which refers to nothing else.
	Call(f *Extern, step Step, args []*vector.Vector, out *vector.Vector, rows int) error
}

// ErrNoSandbox is the failure of a user's function anywhere but in a worker's operators.
var ErrNoSandbox = sqlerr.Unsupported("a user's function in this place")

// Carrier returns the type in which values of t enter and leave a module.
func Carrier(t types.Type) types.Type {
	switch t.Kind {
	case types.KindInt16:
		return types.Int32
	case types.KindFloat32:
		return types.Float64
	case types.KindBool, types.KindInt32, types.KindInt64, types.KindFloat64, types.KindBytes,
		types.KindDate, types.KindTimestamp, types.KindTimestampTZ:
		return t
	default:
		return types.Text
	}
}

// symbolMark is in no name that SQL can spell.
const symbolMark = "\x00"

// Symbol returns the name by which a plan calls f.
func (f *Extern) Symbol() string {
	description, _ := json.Marshal(f) // no part of it can fail
	return f.Name + symbolMark + string(description)
}

// ExternOf undoes Symbol. It returns nil for any other name.
func ExternOf(symbol string) *Extern {
	name, description, ok := strings.Cut(symbol, symbolMark)
	if !ok {
		return nil
	}
	f := &Extern{Name: name}
	isForeign := func(k types.Kind) bool { return Carrier(types.Type{Kind: k}).Kind != k }
	if json.Unmarshal([]byte(description), f) != nil || isForeign(f.Result) || slices.ContainsFunc(f.Params, isForeign) {
		return nil
	}
	return f
}

// Shown returns the part of a function's name that is for people.
func Shown(name string) string {
	name, _, _ = strings.Cut(name, symbolMark)
	return name
}

// entry returns the one overload of a scalar function.
func (f *Extern) entry() *entry {
	d := &definition{kernel: func(c *Call) Kernel {
		return func(out *vector.Vector, in *Input) error {
			if c.Sandbox == nil {
				return ErrNoSandbox
			}
			return c.Sandbox.Call(f, Evaluate, in.Args, out, in.Rows)
		}
	}}
	if !f.Strict {
		d.traits |= SeesNulls
	}
	if f.Volatile {
		d.traits |= Volatile
	}
	o := overload{def: d, required: len(f.Params), result: parameter{typ: types.Type{Kind: f.Result}}}
	for _, kind := range f.Params {
		o.params = append(o.params, parameter{typ: types.Type{Kind: kind}})
	}
	return &entry{overloads: []overload{o}, traits: d.traits}
}
