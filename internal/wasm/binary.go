package wasm

import (
	"encoding/binary"
	"fmt"
)

// A reader walks over part of a module's binary form. After a failure it is empty, and
// gives zeros.
type reader struct {
	data []byte
	err  *error // the first, shared with the readers of its parts
}

func (r *reader) fail(format string, args ...any) {
	if r.data = nil; *r.err == nil {
		*r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) more() bool { return len(r.data) > 0 && *r.err == nil }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)) {
		r.fail("it ends in the middle of a part")
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// index reads an unsigned number of 32 bits.
func (r *reader) index() uint32 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 || size > binary.MaxVarintLen32 || value>>32 != 0 {
		r.fail("it has a malformed number")
		return 0
	}
	r.data = r.data[size:]
	return uint32(value)
}

// skipNumber passes over a number of any width and sign.
func (r *reader) skipNumber() {
	for r.byte() >= 0x80 {
		continue
	}
}

// count reads the length of a list, whose items take at least a byte each. The runtime
// allocates for a length before it reads the items, so none may go unchecked.
func (r *reader) count() uint32 {
	n := r.index()
	if uint64(n) > uint64(len(r.data)) {
		r.fail("a list claims %d items in %d bytes", n, len(r.data))
		return 0
	}
	return n
}

// list calls item for each item of a list, and returns their number.
func (r *reader) list(item func()) uint32 {
	n := r.count()
	for i := uint32(0); i < n && *r.err == nil; i++ {
		item()
	}
	return n
}

func (r *reader) sized() []byte { return r.take(r.count()) }

func (r *reader) part() *reader { return &reader{r.sized(), r.err} }

// limits reads the bounds of a table or a memory, and returns the lower.
func (r *reader) limits() (least uint32) {
	flags := r.byte()
	if least = r.index(); flags == 1 {
		r.index()
	} else if flags != 0 {
		r.fail("it has a shared or 64-bit memory")
	}
	return least
}

func appendIndex(dst []byte, n uint32) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendSized(dst, data []byte) []byte {
	return append(appendIndex(dst, uint32(len(data))), data...)
}

// constant returns the instruction that gives n, which is below 2^31.
func constant(n uint32) []byte {
	code := appendIndex([]byte{opI32Const}, n)
	if last := len(code) - 1; code[last]&0x40 != 0 { // that bit would be read as a sign
		code[last] |= 0x80
		return append(code, 0)
	}
	return code
}

// The opcodes that metering reads or writes.
const (
	opUnreachable   = 0x00
	opBlock         = 0x02
	opLoop          = 0x03
	opIf            = 0x04
	opEnd           = 0x0b
	opBranchTable   = 0x0e
	opCall          = 0x10
	opCallIndirect  = 0x11
	opDrop          = 0x1a
	opTypedSelect   = 0x1c
	opLocalGet      = 0x20
	opGlobalGet     = 0x23
	opGlobalSet     = 0x24
	opMemoryGrow    = 0x40
	opI32Const      = 0x41
	opI32LessEqual  = 0x4c
	opI32Subtract   = 0x6b
	opI32ShiftRight = 0x76
	opBulkPrefix    = 0xfc
	opVectorPrefix  = 0xfd

	typeNone     = 0x40
	typeFunction = 0x60
	typeI32      = 0x7f
)

// instruction passes over one instruction of WebAssembly 2.0, and returns its opcode. It
// refuses one that names a global from globals on.
func (r *reader) instruction(globals uint32) byte {
	op := r.byte()
	switch {
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op >= opBlock && op <= opIf:
		r.blockType()
	case op == opGlobalGet, op == opGlobalSet:
		if index := r.index(); index >= globals {
			r.fail("it names the global %d, which it does not have", index)
		}
	case op == 0x0c, op == 0x0d, op == opCall, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd0, op == 0xd2:
		r.skipNumber()
	case op == opCallIndirect, op >= 0x28 && op <= 0x3e: // two indexes, or an alignment and an offset
		r.index()
		r.index()
	case op == opBranchTable:
		r.list(r.skipNumber)
		r.index()
	case op == opTypedSelect:
		r.list(r.valueType)
	case op == 0x43:
		r.take(4)
	case op == 0x44:
		r.take(8)
	case op == opBulkPrefix:
		r.bulkOperands(r.index())
	case op == opVectorPrefix:
		r.vectorOperands(r.index())
	default:
		r.fail("it has the instruction %#x, which is not in WebAssembly 2.0", op)
	}
	return op
}

func (r *reader) blockType() {
	if r.more() && r.data[0] > typeNone && r.data[0] < 0x80 {
		r.valueType()
	} else {
		r.skipNumber()
	}
}

func (r *reader) valueType() {
	if t := r.byte(); t != 0x70 && t != 0x6f && (t < 0x7b || t > typeI32) {
		r.fail("it has the type %#x, which is not in WebAssembly 2.0", t)
	}
}

func (r *reader) bulkOperands(op uint32) {
	switch {
	case op <= 7:
	case op == 8, op == 10, op == 12, op == 14:
		r.index()
		r.index()
	case op == 9, op == 11, op == 13, op == 16, op == 17:
		r.index()
	default: // table.grow among them, which no limit would bound
		r.fail("it grows a table, or has the unknown instruction 0xfc %d", op)
	}
}

func (r *reader) vectorOperands(op uint32) {
	if op <= 11 || op >= 84 && op <= 93 { // loads and stores
		r.index()
		r.index()
	}
	switch {
	case op == 12, op == 13:
		r.take(16)
	case op >= 21 && op <= 34, op >= 84 && op <= 91: // a lane
		r.byte()
	case op > 0xff:
		r.fail("it has the instruction 0xfd %d, which is not in WebAssembly 2.0", op)
	}
}

// expression passes over a constant expression.
func (r *reader) expression() {
	for r.more() && r.instruction(0) != opEnd {
		continue
	}
}
