package graph

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Arrow serializes the options of a function as an IPC file with one struct in one row. Its
// own reader allocates for whatever lengths a file claims, and no process survives a large
// one, so the few parts that matter are read here, in place.

const (
	// maxOptionBytes and maxOptions bound the attribute func_options.
	maxOptionBytes = 64 << 10
	maxOptions     = 64
)

// The numbers that Arrow's File.fbs, Schema.fbs and Message.fbs give to fields and to types.
const (
	footerSchema, footerBatches                         = 1, 3
	schemaFields                                        = 1
	fieldName, fieldKind, fieldType, fieldChildren      = 0, 2, 3, 5
	messageHeader                                       = 2
	batchBuffers, batchCompression                      = 2, 3
	intBitWidth                                         = 0
	kindInt, kindBinary, kindUtf8, kindBool, kindStruct = 2, 4, 5, 6, 13
)

func (n *node) arrowOptions() map[string]string {
	var options map[string]string
	if file, err := base64.StdEncoding.DecodeString(n.text("func_options")); err == nil && len(file) <= maxOptionBytes {
		options = decodeOptions(file)
	}
	if options == nil {
		n.fail("func_options is not an Arrow file of one struct, in base64")
	}
	return options
}

// decodeOptions returns the fields of the struct as text, or nil if the file is malformed.
func decodeOptions(file []byte) map[string]string {
	defer func() { _ = recover() }() // from an offset that leads out of the file
	file, ok := bytes.CutSuffix(file, []byte("ARROW1"))
	if !ok {
		return nil
	}
	end := len(file) - 4
	footer := tableAt(file[end-int(binary.LittleEndian.Uint32(file[end:])):end], 0)
	row := footer.table(footerSchema).item(schemaFields, 0)
	batch, body := firstBatch(file, footer)
	if row.kind() != kindStruct || row.length(fieldChildren) > maxOptions || batch.offset(batchCompression) != 0 {
		return nil
	}
	buffers := batch.structs(batchBuffers)
	next := func() []byte {
		start, size := binary.LittleEndian.Uint64(buffers), binary.LittleEndian.Uint64(buffers[8:])
		buffers = buffers[16:]
		return body[start:][:size]
	}
	next() // the struct's validity
	options := map[string]string{}
	for i := range row.length(fieldChildren) {
		field := row.item(fieldChildren, i)
		next() // its validity
		if options[field.String(field.Pos+field.offset(fieldName))], ok = firstValue(field, next); !ok {
			return nil
		}
	}
	return options
}

// firstBatch returns the RecordBatch and the body of the first block that a footer lists.
func firstBatch(file []byte, footer flatTable) (batch flatTable, body []byte) {
	block := footer.structs(footerBatches)
	file = file[binary.LittleEndian.Uint64(block):]
	size := binary.LittleEndian.Uint32(block[8:])
	message := bytes.TrimPrefix(file[:size], []byte("\xff\xff\xff\xff"))[4:] // past a mark, and its length
	return tableAt(message, 0).table(messageHeader), file[size:]
}

// firstValue spells the first row of a field, whose buffers next returns.
func firstValue(field flatTable, next func() []byte) (text string, ok bool) {
	switch field.kind() {
	case kindBool:
		return strconv.FormatBool(next()[0]&1 != 0), true
	case kindInt:
		t := field.table(fieldType)
		bits := t.GetInt32(t.Pos + t.offset(intBitWidth))
		var word [8]byte
		copy(word[:], next()[:bits/8])
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(word[:]))<<(64-bits)>>(64-bits), 10), true
	case kindBinary, kindUtf8:
		offsets := next()
		return string(next()[binary.LittleEndian.Uint32(offsets):binary.LittleEndian.Uint32(offsets[4:])]), true
	}
	return "", false
}

// A flatTable is a table of FlatBuffers, whose fields are named by their numbers.
type flatTable struct{ *flatbuffers.Table }

// tableAt returns the table to which an offset in data points.
func tableAt(data []byte, at flatbuffers.UOffsetT) flatTable {
	return flatTable{&flatbuffers.Table{Bytes: data, Pos: at + flatbuffers.GetUOffsetT(data[at:])}}
}

// offset returns where a field lies in the table, or 0 if it is absent.
func (t flatTable) offset(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*field)))
}

func (t flatTable) kind() byte { return t.GetByte(t.Pos + t.offset(fieldKind)) }

func (t flatTable) table(field int) flatTable { return tableAt(t.Bytes, t.Pos+t.offset(field)) }

func (t flatTable) length(field int) int { return t.VectorLen(t.offset(field)) }

func (t flatTable) item(field, i int) flatTable {
	return tableAt(t.Bytes, t.Vector(t.offset(field))+4*flatbuffers.UOffsetT(i))
}

// structs returns the bytes from the start of a list of structs on.
func (t flatTable) structs(field int) []byte { return t.Bytes[t.Vector(t.offset(field)):] }
