package wasm

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

const (
	pageBytes = 64 << 10
	// manifestEntry is the entry that every module has.
	manifestEntry = -1
	// maxMessageBytes bounds what is kept of a module's words.
	maxMessageBytes = 400
)

// An Instance is a module with a memory of its own. It takes one call at a time.
type Instance struct {
	module      *Module // keeps the code alive
	limits      Limits
	heap        heap
	guest       api.Module
	input, call api.Function
	stderr      firstWords
	stack       [2]uint64

	timer       *time.Timer
	unwatch     func() bool
	fuel, stops api.MutableGlobal

	mu      sync.Mutex
	running bool
	// broken is why the instance was stopped or trapped. It then takes no more calls.
	broken error
}

// Start returns an instance, which must be closed. Its memory is charged to account, and
// the end of ctx stops it.
func (m *Module) Start(ctx context.Context, limits Limits, account *memory.Account) (_ *Instance, err error) {
	in := &Instance{module: m, limits: limits, heap: heap{limit: limits.Memory, held: memory.Reservation{Account: account}}}
	if in.heap.Reallocate(uint64(m.pages) * pageBytes); in.heap.refusal != nil {
		return nil, in.heap.refusal
	}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return &in.heap })
	// By default the runtime gives no files, arguments or environment, and fakes clocks and randomness.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithStderr(&in.stderr)
	if in.guest, err = m.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, allocator), m.compiled, config); err != nil {
		in.heap.held.Release()
		return nil, sqlerr.New(sqlerr.ExternalRoutineException, "it could not start: %v", err)
	}
	in.input, in.call = in.guest.ExportedFunction(inputExport), in.guest.ExportedFunction(callExport)
	in.fuel, in.stops = in.guest.ExportedGlobal(fuelExport).(api.MutableGlobal), in.guest.ExportedGlobal(stopExport).(api.MutableGlobal)
	in.timer = time.AfterFunc(time.Hour, func() {
		in.stop(sqlerr.New(sqlerr.QueryCanceled, "it ran past its time limit of %s for one batch", limits.Time))
	})
	in.timer.Stop()
	in.unwatch = context.AfterFunc(ctx, func() { in.stop(context.Cause(ctx)) })
	for _, name := range []string{startExport, initializeExport} {
		if f := in.guest.ExportedFunction(name); f != nil && err == nil {
			_, err = in.run(f, 0, 0)
		}
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

// Close frees the instance, which must not be in a call.
func (in *Instance) Close() {
	in.unwatch()
	_ = in.guest.Close(context.Background()) // only closing a file could fail
	in.heap.held.Release()
}

// Broken reports whether the instance has trapped or been stopped, and so is of no more use.
func (in *Instance) Broken() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.broken != nil
}

// Call runs one step of an entry on some columns, and makes out the columns that it
// returns. The types of all are among those that function.Carrier gives. The lengths of the
// results are the module's choice: the caller checks them.
func (in *Instance) Call(entry int, step uint32, args []*vector.Vector, out ...*vector.Vector) error {
	size := frameSize(args)
	if size > in.limits.Memory {
		return tooLittleMemory(in.limits.Memory)
	}
	at, err := in.run(in.input, uint32(size), 0)
	if err != nil {
		return err
	}
	if err := writeFrame(in.heap.data, at, size, args); err != nil {
		return err
	}
	if at, err = in.run(in.call, uint32(entry), step); err != nil {
		return err
	}
	return readFrame(in.heap.data, at, out)
}

func (in *Instance) run(f api.Function, first, second uint32) (result uint32, err error) {
	in.mu.Lock()
	in.running, err = in.broken == nil, in.broken
	in.mu.Unlock()
	if err != nil {
		return 0, err
	}
	in.stack, in.stderr, in.heap.refusal = [2]uint64{uint64(first), uint64(second)}, in.stderr[:0], nil
	in.timer.Reset(in.limits.Time)
	err = f.CallWithStack(context.Background(), in.stack[:])
	in.timer.Stop()

	in.mu.Lock()
	defer in.mu.Unlock()
	if in.running = false; err != nil {
		in.broken = cmp.Or(in.broken, in.heap.refusal, in.trap(err))
	}
	return uint32(in.stack[0]), in.broken
}

// trap prefers what the module said, as a panic does, to what the runtime saw.
func (in *Instance) trap(cause error) error {
	words, _, _ := strings.Cut(cmp.Or(strings.TrimSpace(string(in.stderr)), cause.Error()), "\n")
	return sqlerr.New(sqlerr.ExternalRoutineException, "it trapped: %s", printable(words))
}

// stop makes a running call trap. It keeps emptying the tank, since the module may write
// back what it read just before, and may spend each unit on a slow call of WASI.
func (in *Instance) stop(cause error) {
	for running := true; running; time.Sleep(time.Millisecond) {
		in.mu.Lock()
		if in.broken, running = cmp.Or(in.broken, cause), in.running; running {
			in.stops.Set(1)
			in.fuel.Set(0)
		}
		in.mu.Unlock()
	}
}

func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "?"), "\x00", "?")
}

// firstWords is a writer that keeps only the start of what it is given.
type firstWords []byte

func (w *firstWords) Write(p []byte) (int, error) {
	*w = append(*w, p[:min(len(p), maxMessageBytes-len(*w))]...)
	return len(p), nil
}

// A heap is an instance's memory.
type heap struct {
	data  []byte
	limit int64
	held  memory.Reservation
	// refusal is why it did not grow, if it was asked to during this call.
	refusal error
}

func (h *heap) Reallocate(size uint64) []byte {
	if size > uint64(h.limit) {
		h.refusal = tooLittleMemory(h.limit)
		return nil
	}
	if h.data == nil || int(size) > cap(h.data) {
		room := min(max(int64(size), 2*int64(cap(h.data))), h.limit)
		if h.refusal = h.held.Resize(room); h.refusal != nil {
			return nil
		}
		h.data = append(make([]byte, 0, room), h.data...)
	}
	h.data = h.data[:size]
	return h.data
}

func (*heap) Free() {}

func tooLittleMemory(limit int64) error {
	return sqlerr.New(sqlerr.ConfigurationLimit, "it needs more than its memory limit of %s", bytesize.Format(limit))
}
