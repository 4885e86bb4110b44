package wasm

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func section(id byte, items ...[]byte) []byte {
	return appendSized([]byte{id}, append(appendIndex(nil, uint32(len(items))), slices.Concat(items...)...))
}

func export(name string, index byte) []byte { return append(appendSized(nil, []byte(name)), 0, index) }

// tiny returns a module with an empty manifest. For entry 0, quern_call first runs the given
// instructions. Function 2, which has no loop, calls itself twice for each level of its argument.
func tiny(instructions ...byte) []byte {
	const equalsZero = 0x45
	body := func(code ...byte) []byte { return appendSized(nil, append(append([]byte{0}, code...), opEnd)) }
	descend := []byte{opLocalGet, 0, opI32Const, 1, opI32Subtract, opCall, 2, opDrop}
	manifest := "\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x14\x00\x00\x00\x1c\x00\x00\x00" + "\x00\x00\x00\x00\x07\x00\x00\x00" + interfaceVersion
	return slices.Concat([]byte(magic),
		section(typeSection, []byte{typeFunction, 1, typeI32, 1, typeI32}, []byte{typeFunction, 2, typeI32, typeI32, 1, typeI32}),
		section(functionSection, []byte{0}, []byte{1}, []byte{0}),
		section(memorySection, []byte{0, 100}),
		section(exportSection, export(inputExport, 0), export(callExport, 1)),
		section(codeSection,
			body(opI32Const, 56),
			body(slices.Concat([]byte{opLocalGet, 0, equalsZero, opIf, typeNone}, instructions, []byte{opEnd, opI32Const, 0})...),
			body(slices.Concat([]byte{opLocalGet, 0, opIf, typeNone}, descend, descend, []byte{opEnd, opI32Const, 0})...)),
		section(dataSection, appendSized([]byte{0, opI32Const, 0, opEnd}, []byte(manifest))))
}

var (
	forever = []byte{opLoop, typeNone, 0x0c, 0, opEnd}
	fill    = slices.Concat([]byte{opLoop, typeNone}, constant(0), constant(0), constant(6<<20), []byte{opBulkPrefix, 11, 0, 0x0c, 0, opEnd})
)

func start(t *testing.T, ctx context.Context, code []byte, limit time.Duration) *Instance {
	t.Helper()
	m, err := Compile(t.Context(), code)
	if err != nil {
		t.Fatal(err)
	}
	account := memory.NewRoot(64 << 20)
	in, err := m.Start(ctx, Limits{Memory: 16 << 20, Time: limit}, account)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if in.Close(); account.Used() != 0 {
			t.Errorf("%d bytes are still reserved", account.Used())
		}
	})
	return in
}

func TestNoModuleOutlastsItsLimits(t *testing.T) {
	for name, c := range map[string]struct {
		instructions []byte
		want         sqlerr.Code
	}{
		"loop":       {forever, sqlerr.QueryCanceled},
		"recursion":  {[]byte{opI32Const, 60, opCall, 2, opDrop}, sqlerr.QueryCanceled},
		"slow steps": {fill, sqlerr.QueryCanceled},
		"trap":       {[]byte{opUnreachable}, sqlerr.ExternalRoutineException},
		"growth":     {[]byte{opI32Const, 0x80, 0x08, opMemoryGrow, 0, opDrop, opUnreachable}, sqlerr.ConfigurationLimit},
	} {
		limit := time.Minute
		if c.want == sqlerr.QueryCanceled {
			limit = 50 * time.Millisecond
		}
		in := start(t, t.Context(), tiny(c.instructions...), limit)
		if err := in.Call(0, 0, nil, vector.New(types.Text)); sqlerr.CodeOf(err) != c.want || !in.Broken() {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALoopHoldsUpNeitherTheCollectorNorACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	in, ended := start(t, ctx, tiny(fill...), time.Hour), make(chan error)
	go func() { ended <- in.Call(0, 0, nil) }()
	for range 5 {
		time.Sleep(time.Millisecond)
		runtime.GC()
	}
	cancel()
	if err := <-ended; err != context.Canceled { //nolint:errorlint // it is the cause itself
		t.Errorf("got %v", err)
	}
}

func TestBadModulesAreRefused(t *testing.T) {
	for want, code := range map[string][]byte{
		"does not start as":  []byte("#!/bin/sh"),
		"exactly one memory": []byte(magic),
		"claims":             append([]byte(magic), typeSection, 5, 0xff, 0xff, 0xff, 0xff, 0x0f),
		"only the functions": slices.Concat([]byte(magic), section(importSection, []byte("\x03env\x04open\x00\x00"))),
		"names the global 0": tiny(opI32Const, 9, opGlobalSet, 0), // which would be its fuel
		"grows a table":      tiny(opBulkPrefix, 15, 0),
		"does not export":    []byte(strings.Replace(string(tiny()), callExport, "other_call", 1)),
		"manifest":           []byte(strings.Replace(string(tiny()), interfaceVersion, "quern 9", 1)),
	} {
		if _, err := Compile(t.Context(), code); sqlerr.CodeOf(err) != sqlerr.InvalidFunctionDefinition || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(tiny())
	f.Add(tiny(forever...))
	f.Fuzz(func(t *testing.T, code []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Compile(ctx, code); err != nil && ctx.Err() == nil && sqlerr.CodeOf(err) != sqlerr.InvalidFunctionDefinition {
			t.Fatal(err)
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	columns := []*vector.Vector{vector.Of(types.Text, types.StringValue("some longer text"), types.Null), vector.Of(types.Bool, types.Null, types.BoolValue(true))}
	heap := make([]byte, frameSize(columns))
	if err := writeFrame(heap, 0, frameSize(columns), columns); err != nil {
		f.Fatal(err)
	}
	f.Add(heap)
	f.Fuzz(func(t *testing.T, heap []byte) {
		first, second := vector.NewBatch([]types.Type{types.Text, types.Bool}), vector.NewBatch([]types.Type{types.Text, types.Bool})
		if readFrame(heap, 0, first.Columns) != nil {
			return
		}
		again := make([]byte, frameSize(first.Columns))
		if writeFrame(again, 0, int64(len(again)), first.Columns) != nil || readFrame(again, 0, second.Columns) != nil {
			t.Fatal("what was read cannot be written and read")
		}
		for i, v := range first.Columns {
			for row := range v.Len() {
				if v.Value(row) != second.Columns[i].Value(row) {
					t.Fatalf("row %d of column %d changed", row, i)
				}
			}
		}
	})
}
