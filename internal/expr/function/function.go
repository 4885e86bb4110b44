// Package function is the library of scalar functions, operators and casts: their
// signatures, the choice among overloads, and their kernels.
//
// Each topic has a table of definitions. A function that is worth it has a loop
// over slices; the rest are a few lines over types.Value, through perRow.
package function

import (
	"context"
	"time"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// Session is what a function may know besides its arguments.
type Session struct {
	Zone    *time.Location  // nil is UTC
	Now     int64           // the start of the statement
	Done    <-chan struct{} // closes when the statement is cancelled; may be nil
	Sandbox Sandbox         // nil where users' functions cannot run
}

// interrupted must be asked after using anything that Done cuts short.
func (s Session) interrupted() error {
	select {
	case <-s.Done:
		return context.Canceled
	default:
		return nil
	}
}

func (s Session) isUTC() bool { return s.Zone == nil || s.Zone == time.UTC }

// A Call is one use of a function, with its overload chosen.
type Call struct {
	Session
	// Args are the types to which the caller casts the arguments.
	Args   []types.Type
	Result types.Type

	name      string
	constants []*types.Value // nil for an argument that varies
	def       *definition
}

// Input is a batch of arguments, in any encoding.
type Input struct {
	Args []*vector.Vector
	Rows int
	// Valid is the rows in which no argument is NULL. The others must raise no
	// error, and the caller makes them NULL. It is nil for a function that sees NULLs.
	Valid vector.Validity
}

// A Kernel makes out a flat vector of results. They may refer to the input's
// strings. A kernel may keep state, so it serves one goroutine.
type Kernel func(out *vector.Vector, in *Input) error

// A Test is the kernel of a predicate that is never NULL unless an argument is.
// It sets one bit for each row; bits past the last are arbitrary.
type Test func(mask []uint64, in *Input) error

// Build returns the call's kernel, or else its test. The call must have been
// resolved with arguments of exactly the types that it takes.
func (c *Call) Build() (Kernel, Test) {
	if c.def.test != nil {
		return nil, c.def.test(c)
	}
	return c.def.kernel(c), nil
}

// Traits returns the traits of the chosen overload.
func (c *Call) Traits() Traits { return c.def.traits }

// IsSafe reports whether no arguments can make the call fail.
func (c *Call) IsSafe() bool { return c.def.isSafe != nil && c.def.isSafe(c) }

// constant returns an argument that is neither variable, NULL nor left out.
func (c *Call) constant(i int) (types.Value, bool) {
	if i >= len(c.constants) || c.constants[i] == nil {
		return types.Null, false
	}
	return *c.constants[i], !c.constants[i].IsNull()
}

// Traits are properties of a function.
type Traits uint8

// The traits.
const (
	SeesNulls  Traits = 1 << iota // a NULL argument need not make the result NULL
	Volatile                      // it may differ between calls with the same arguments
	ReturnsSet                    // its list stands for a set of rows
	Clock                         // it gives the start of the statement
)

// A builder makes the kernel for a call.
type builder = func(*Call) Kernel

// A definition is a line of a topic's table.
type definition struct {
	// signature is "name alias(type, optional?, repeated...) result". Besides SQL's
	// types it may use the placeholders that the reference explains.
	signature string
	doc       string // empty for a function that only the planner calls
	kernel    builder
	test      func(*Call) Test
	traits    Traits
	isSafe    func(*Call) bool
	refine    func(*Call) error // settles the types that the signature leaves open
	names     []string          // of the parameters
}

func def(signature, doc string, kernel builder) definition {
	return definition{signature: signature, doc: doc, kernel: kernel}
}

func defTest(signature, doc string, test func(*Call) Test) definition {
	return definition{signature: signature, doc: doc, test: test}
}

func (d definition) safe() definition { return d.safeIf(func(*Call) bool { return true }) }

func (d definition) safeIf(isSafe func(*Call) bool) definition {
	d.isSafe = isSafe
	return d
}

func (d definition) with(traits Traits) definition {
	d.traits |= traits
	return d
}

func (d definition) typed(refine func(*Call) error) definition {
	d.refine = refine
	return d
}

func (d definition) named(parameters ...string) definition {
	d.names = parameters
	return d
}
