package wasm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// Compiled code cannot be interrupted from outside, and while it runs Go's collector
// cannot stop the world. The runtime's own remedy leaves the sandbox at every turn of a
// loop, and misses recursion. So a module is rewritten before it is compiled: loops,
// calls, copies and fills spend fuel, and when that runs out the module calls a function
// that passes through Go, and traps if it has been told to stop.

// unitShift makes a unit of fuel worth 256 bytes of code, or of memory.
const unitShift = 8

// The exports that metering adds. The start function becomes one, so that it too runs
// under the limits.
const fuelExport, stopExport, startExport = "quern:fuel", "quern:stop", "quern:start"

// Limits that keep a small module from taking much memory to compile or to start.
const (
	maxLocals      = 50_000 // in a function
	maxTotalLocals = 4 << 20
	maxTableSlots  = 1 << 20
)

const magic = "\x00asm\x01\x00\x00\x00"

// The ids of sections.
const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection, exportSection,
	elementSection, dataCountSection, codeSection, dataSection,
}

// A meter holds a module while it is rewritten. All that it adds comes last in its index
// space, so that nothing is renumbered.
type meter struct {
	sections [dataCountSection + 1][]byte
	err      error

	types, functions, globals uint32
	// pages is the size with which the memory starts.
	pages  uint32
	locals uint64
}

// meterModule returns a module with metering and with no custom sections, and its first pages.
func meterModule(code []byte) (metered []byte, pages uint32, err error) {
	body, ok := bytes.CutPrefix(code, []byte(magic))
	if !ok {
		return nil, 0, errors.New("it does not start as a binary module of WebAssembly does")
	}
	m := new(meter)
	for r := (&reader{body, &m.err}); r.more(); {
		switch id, content := r.byte(), r.sized(); {
		case id == customSection:
		case id > dataCountSection || m.sections[id] != nil || len(content) == 0:
			r.fail("its section %d is unknown, repeated or empty", id)
		default:
			m.sections[id] = content
		}
	}
	m.survey()
	m.rewriteCode()
	m.addFuel()
	metered = []byte(magic)
	for _, id := range sectionOrder {
		if m.sections[id] != nil {
			metered = appendSized(append(metered, id), m.sections[id])
		}
	}
	return metered, m.pages, m.err
}

// each calls item for each item of a section, and returns their number.
func (m *meter) each(section int, item func(*reader)) uint32 {
	if m.sections[section] == nil {
		return 0
	}
	r := &reader{m.sections[section], &m.err}
	n := r.list(func() { item(r) })
	if r.more() {
		r.fail("its section %d has bytes to spare", section)
	}
	return n
}

// survey counts what the module has, and checks every length in it.
func (m *meter) survey() {
	m.types = m.each(typeSection, func(r *reader) {
		if r.byte() != typeFunction {
			r.fail("it has a type that is not a function's")
		}
		r.list(r.valueType)
		r.list(r.valueType)
	})
	m.functions = m.each(importSection, func(r *reader) {
		if from, name := r.sized(), r.sized(); string(from) != "wasi_snapshot_preview1" || r.byte() != 0 {
			r.fail("it imports %.60q from %.60q, and only the functions of WASI preview 1 are given", name, from)
		}
		r.index()
	})
	m.functions += m.each(functionSection, (*reader).skipNumber)
	var slots uint64
	m.each(tableSection, func(r *reader) {
		r.valueType()
		if slots += uint64(r.limits()); slots > maxTableSlots {
			r.fail("its tables have over %d slots", maxTableSlots)
		}
	})
	if m.each(memorySection, func(r *reader) { m.pages = r.limits() }) != 1 && m.err == nil {
		m.err = errors.New("it does not have exactly one memory")
	}
	m.globals = m.each(globalSection, func(r *reader) {
		r.valueType()
		r.byte()
		r.expression()
	})
	m.each(exportSection, func(r *reader) {
		r.sized()
		r.byte()
		r.index()
	})
	m.each(elementSection, (*reader).elements)
	m.each(dataSection, func(r *reader) {
		mode := r.index()
		if mode == 2 {
			r.index()
		}
		if mode != 1 {
			r.expression()
		}
		r.sized()
	})
}

func (r *reader) elements() {
	const passive, hasTable, byExpression = 1, 2, 4
	flags := r.index()
	if flags&(passive|hasTable) == hasTable {
		r.index()
	}
	if flags&passive == 0 {
		r.expression()
	}
	if flags&(passive|hasTable) != 0 && flags&byExpression != 0 {
		r.valueType()
	} else if flags&(passive|hasTable) != 0 {
		r.byte()
	}
	if flags&byExpression != 0 {
		r.list(r.expression)
	} else {
		r.list(r.skipNumber)
	}
}

func (m *meter) fuel(op byte) []byte { return appendIndex([]byte{op}, m.globals) }

// spend returns code that takes from the fuel what amount leaves on the stack, and refuels
// if none is left.
func (m *meter) spend(amount ...byte) []byte {
	return slices.Concat(m.fuel(opGlobalGet), amount, []byte{opI32Subtract}, m.fuel(opGlobalSet),
		m.fuel(opGlobalGet), []byte{opI32Const, 0, opI32LessEqual, opIf, typeNone}, appendIndex([]byte{opCall}, m.functions), []byte{opEnd})
}

func (m *meter) rewriteCode() {
	var bodies []byte
	n := m.each(codeSection, func(r *reader) { bodies = appendSized(bodies, m.rewriteBody(r.part())) })
	m.sections[codeSection] = append(appendIndex(nil, n), bodies...)
}

func (m *meter) rewriteBody(r *reader) []byte {
	whole, before := r.data, m.locals
	r.list(func() {
		if m.locals += uint64(r.index()); m.locals-before > maxLocals || m.locals > maxTotalLocals {
			r.fail("it has over %d locals in a function, or %d in all", maxLocals, maxTotalLocals)
		}
		r.valueType()
	})
	head := whole[:len(whole)-len(r.data)]
	// No more than the whole function runs between two places that spend.
	units := uint32(len(whole)+int(m.locals-before)) >> unitShift
	spend := m.spend(constant(1 + units)...)
	var body, entry []byte
	if units > 0 {
		entry = spend
	}
	for r.more() {
		from := r.data
		op := r.instruction(m.globals)
		if op == opBulkPrefix && takesLength(from[1:]) {
			body = appendIndex(append(body, opCall), m.functions+1)
		}
		body = append(body, from[:len(from)-len(r.data)]...)
		switch op {
		case opLoop:
			body = append(body, spend...)
		case opCall, opCallIndirect:
			entry = spend
		}
	}
	return slices.Concat(head, entry, body)
}

// takesLength reports whether the bulk instruction that code starts with fills or copies.
func takesLength(code []byte) bool {
	op, _ := binary.Uvarint(code)
	return slices.Contains([]uint64{8, 10, 11, 12, 14, 17}, op)
}

// addFuel adds the two globals, the function that refuels, and one that spends for a length.
func (m *meter) addFuel() {
	addFunction := func(index uint32, signature []byte, code ...[]byte) {
		m.add(typeSection, append([]byte{typeFunction}, signature...))
		m.add(functionSection, appendIndex(nil, m.types+index))
		m.add(codeSection, appendSized(nil, slices.Concat([]byte{0}, slices.Concat(code...), []byte{opEnd})))
	}
	fullTank := constant(1 << 16) // a few milliseconds at most
	addFunction(0, []byte{0, 0}, fullTank, m.fuel(opGlobalSet),
		[]byte{opI32Const, 0, opMemoryGrow, 0, opDrop}, // growing by nothing is a call into Go
		appendIndex([]byte{opGlobalGet}, m.globals+1), []byte{opIf, typeNone, opUnreachable, opEnd})
	addFunction(1, []byte{1, typeI32, 1, typeI32}, m.spend(opLocalGet, 0, opI32Const, unitShift, opI32ShiftRight), []byte{opLocalGet, 0})

	const exportsFunction, exportsGlobal = 0, 3
	for i, name := range []string{fuelExport, stopExport} {
		m.add(globalSection, []byte{typeI32, 1, opI32Const, 0, opEnd})
		m.add(exportSection, appendIndex(append(appendSized(nil, []byte(name)), exportsGlobal), m.globals+uint32(i)))
	}
	if start := m.sections[startSection]; start != nil {
		m.add(exportSection, appendIndex(append(appendSized(nil, []byte(startExport)), exportsFunction), (&reader{start, &m.err}).index()))
	}
}

func (m *meter) add(section int, item []byte) {
	r, n := &reader{m.sections[section], &m.err}, uint32(0)
	if r.data != nil {
		n = r.index()
	}
	m.sections[section] = slices.Concat(appendIndex(nil, n+1), r.data, item)
}
