// Package wasm runs users' WebAssembly modules in a sandbox, a batch of rows at a time.
// A module has no files, sockets, clock or environment, and runs under limits of time
// and memory. docs/extending.md describes what it must export. The package is not a
// supported API.
package wasm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// MaxModuleBytes bounds a module.
const MaxModuleBytes = 16 << 20

// Limits bound one instance of a module.
type Limits = function.Limits

// DefaultLimits apply where a definition names none, and GreatestLimits are the most that one may.
var (
	DefaultLimits  = Limits{Memory: 64 << 20, Time: 5 * time.Second}
	GreatestLimits = Limits{Memory: 1 << 30, Time: time.Minute}
)

// The exports of a module, and the first line of its manifest.
const (
	inputExport, callExport, initializeExport = "quern_input", "quern_call", "_initialize"

	interfaceVersion = "quern 1"
)

// A Kind is a way in which an entry is called.
type Kind string

// The kinds, as a manifest spells them.
const (
	Scalar    Kind = "scalar"
	Aggregate Kind = "aggregate"
	Trigger   Kind = "trigger"
)

// An Entry is something in a module that can be called.
type Entry struct {
	Kind Kind
	Name string
	// Result and Params are names of column types: see TypeName.
	Result string
	Params []string
}

func (e Entry) String() string {
	return fmt.Sprintf("%s %s(%s) returns %s", e.Kind, e.Name, strings.Join(e.Params, ", "), e.Result)
}

// A Module is compiled code. It is immutable, and freed by the collector.
type Module struct {
	// Hash is what HashOf gives for its code.
	Hash    string
	Entries []Entry

	runtime  wazero.Runtime
	compiled wazero.CompiledModule
	pages    uint32
}

// HashOf names a module by its code.
func HashOf(code []byte) string {
	sum := sha256.Sum256(code)
	return hex.EncodeToString(sum[:])
}

// modules are those that something in the process still holds. The lock also has them
// compiled one at a time, which bounds the memory and the threads that this takes.
var modules struct {
	sync.Mutex
	byHash map[string]weak.Pointer[Module]
}

// Compile checks and compiles a module, and runs it to learn its entries. It can take seconds.
func Compile(ctx context.Context, code []byte) (*Module, error) {
	if len(code) > MaxModuleBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a module can have at most %d bytes, not %d", MaxModuleBytes, len(code))
	}
	hash := HashOf(code)
	modules.Lock()
	defer modules.Unlock()
	if m := modules.byHash[hash].Value(); m != nil {
		return m, nil
	}
	m := &Module{Hash: hash, runtime: wazero.NewRuntime(context.Background())}
	runtime.AddCleanup(m, func(r wazero.Runtime) { _ = r.Close(context.Background()) }, m.runtime)
	if err := m.load(ctx, code); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module is not valid: %v", err)
	}
	live := map[string]weak.Pointer[Module]{hash: weak.Make(m)}
	for hash, other := range modules.byHash {
		if other.Value() != nil {
			live[hash] = other
		}
	}
	modules.byHash = live
	return m, nil
}

func (m *Module) load(ctx context.Context, code []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it could not be compiled: %v", cause)
		}
	}()
	if code, m.pages, err = meterModule(code); err != nil {
		return err
	}
	if m.compiled, err = m.runtime.CompileModule(ctx, code); err != nil {
		return err
	}
	if _, err = wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return err
	}
	exports := m.compiled.ExportedFunctions()
	for i, name := range []string{inputExport, callExport} {
		words := slices.Repeat([]api.ValueType{api.ValueTypeI32}, i+1)
		if f := exports[name]; f == nil || !slices.Equal(f.ParamTypes(), words) || !slices.Equal(f.ResultTypes(), words[:1]) {
			return fmt.Errorf("it does not export the function %s, from %d i32 to one", name, len(words))
		}
	}
	if exports["_start"] != nil && exports[initializeExport] == nil {
		return errors.New("it is a program and not a library; with Go, build it with -buildmode=c-shared")
	}
	return m.readManifest(ctx)
}

func (m *Module) readManifest(ctx context.Context) error {
	limits := Limits{Memory: int64(m.pages)*pageBytes + DefaultLimits.Memory, Time: DefaultLimits.Time}
	limits.Memory = min(limits.Memory, GreatestLimits.Memory)
	instance, err := m.Start(ctx, limits, memory.NewRoot(limits.Memory))
	if err != nil {
		return err
	}
	defer instance.Close()
	lines := vector.New(types.Text)
	defer lines.Release()
	if err := instance.Call(manifestEntry, 0, nil, lines); err != nil {
		return err
	}
	if lines.Len() == 0 || lines.Value(0).Str() != interfaceVersion {
		return fmt.Errorf("its manifest does not start with the line %q", interfaceVersion)
	}
	for i := 1; i < lines.Len(); i++ {
		words := strings.Fields(lines.Value(i).Str())
		if len(words) < 3 {
			return fmt.Errorf("line %d of its manifest is not a kind, a name, a result and parameters", i+1)
		}
		m.Entries = append(m.Entries, Entry{Kind: Kind(words[0]), Name: words[1], Result: words[2], Params: words[3:]})
	}
	return nil
}

// Emits returns the names of the types of the columns that a trigger emits.
func (e Entry) Emits() []string {
	if e.Result == "void" {
		return nil
	}
	return strings.Split(e.Result, ",")
}

// Find returns the number by which Instance.Call knows the named entry.
func (m *Module) Find(name string) (int, error) {
	if i := slices.IndexFunc(m.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return i, nil
	}
	var names []string
	for _, e := range m.Entries {
		names = append(names, e.Name)
	}
	return 0, sqlerr.New(sqlerr.UndefinedFunction, "the module has no entry %q", name).WithHint("It has: %.500s.", strings.Join(names, ", "))
}

// CheckStarts refuses limits that are less than the module's first memory.
func (m *Module) CheckStarts(limits Limits) error {
	if first := int64(m.pages) * pageBytes; first > limits.Memory {
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "the module starts with %s of memory, and its limit is %s", bytesize.Format(first), bytesize.Format(limits.Memory))
	}
	return nil
}
