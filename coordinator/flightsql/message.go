package flightsql

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/querndb/quern/internal/memory"
)

// The numbers that Arrow's Flight.proto and Message.fbs give to what is written here.
const (
	dataHeaderField, dataBodyField = 2, 1000
	metadataV5, recordBatchHeader  = 4, 3
	bufferAlignment                = 8
)

// A recordMessage is a FlightData that holds a record batch. Arrow's writer and protobuf
// would each copy the body; this hands its buffers to the transport.
type recordMessage struct {
	rows int
	// arrays are lengths and counts of NULLs, and buffers are offsets and lengths.
	arrays, buffers [][2]int
	body            mem.BufferSlice
	size            int
}

func (r *recordMessage) addArray(rows, nulls int) { r.arrays = append(r.arrays, [2]int{rows, nulls}) }

func (r *recordMessage) addBuffer(data []byte) { r.add(mem.SliceBuffer(data)) }

// takeBuffer takes a buffer of the memory pool, and leaves an empty one with as much room.
func (r *recordMessage) takeBuffer(buffer *[]byte) {
	data := *buffer
	*buffer = memory.Alloc[byte](len(data))[:0]
	r.add(mem.NewBuffer(&data, recycler{}))
}

func (r *recordMessage) add(buffer mem.Buffer) {
	r.buffers = append(r.buffers, [2]int{r.size, buffer.Len()})
	if buffer.Len() > 0 {
		r.body, r.size = append(r.body, buffer), r.size+buffer.Len()
	}
	if padding := -r.size & (bufferAlignment - 1); padding > 0 {
		r.body, r.size = append(r.body, make(mem.SliceBuffer, padding)), r.size+padding
	}
}

func (r *recordMessage) marshal() mem.BufferSlice {
	head := protowire.AppendBytes(protowire.AppendTag(nil, dataHeaderField, protowire.BytesType), r.header())
	head = protowire.AppendVarint(protowire.AppendTag(head, dataBodyField, protowire.BytesType), uint64(r.size))
	return append(mem.BufferSlice{mem.SliceBuffer(head)}, r.body...)
}

// header returns the flatbuffer Message{version, header_type, header, bodyLength}, whose
// header is a RecordBatch{length, nodes, buffers}.
func (r *recordMessage) header() []byte {
	b := flatbuffers.NewBuilder(128 + 16*(len(r.arrays)+len(r.buffers)))
	pairs := func(list [][2]int) flatbuffers.UOffsetT {
		b.StartVector(16, len(list), 8)
		for _, pair := range slices.Backward(list) {
			b.PrependInt64(int64(pair[1]))
			b.PrependInt64(int64(pair[0]))
		}
		return b.EndVector(len(list))
	}
	nodes, buffers := pairs(r.arrays), pairs(r.buffers)
	b.StartObject(3)
	b.PrependInt64Slot(0, int64(r.rows), 0)
	b.PrependUOffsetTSlot(1, nodes, 0)
	b.PrependUOffsetTSlot(2, buffers, 0)
	batch := b.EndObject()
	b.StartObject(4)
	b.PrependInt64Slot(3, int64(r.size), 0)
	b.PrependUOffsetTSlot(2, batch, 0)
	b.PrependInt16Slot(0, metadataV5, 0)
	b.PrependByteSlot(1, recordBatchHeader, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

// recycler is the memory pool as gRPC knows it.
type recycler struct{}

func (recycler) Get(length int) *[]byte { return new(memory.Alloc[byte](length)) }

func (recycler) Put(buffer *[]byte) { memory.Free(*buffer) }

// codec is gRPC's protobuf codec, which also sends a recordMessage.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if record, ok := message.(*recordMessage); ok {
		return record.marshal(), nil
	}
	return c.CodecV2.Marshal(message)
}
