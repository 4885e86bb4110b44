//go:build wasip1

package guest

// An entry is something that Quern can call. run is given a step and the input's columns.
type entry struct {
	line string // in the manifest
	run  func(step uint32, in []header) ([]header, error)
}

var (
	entries []entry
	// input is the frame that Quern wrote last, and output the one that it is to read.
	input  []uint64
	output []uint32
	// lent is what output points to.
	lent []any
)

func register(kind, name string, signature []Type, run func(uint32, []header) ([]header, error)) {
	line := kind + " " + name
	for _, t := range signature {
		line += " " + string(t)
	}
	entries = append(entries, entry{line, run})
}

//go:wasmexport quern_input
func makeRoom(size uint32) (address uint32) {
	if words := int(size/8) + 1; words > len(input) {
		input = make([]uint64, words)
	}
	return addressOf(input)
}

//go:wasmexport quern_call
func call(index int32, step uint32) (frame uint32) {
	clear(lent)
	lent = lent[:0]
	run := manifest
	if index >= 0 {
		run = entries[index].run
	}
	at := addressOf(input)
	columns, err := run(step, inputAt[header](at+4, inputAt[uint32](at, 1)[0]))
	if err != nil {
		const failure = 1<<32 - 1
		message := []byte(err.Error())
		lent, output = append(lent, message), append(output[:0], failure, addressOf(message), uint32(len(message)))
		return addressOf(output)
	}
	output = append(output[:0], uint32(len(columns)))
	for _, h := range columns {
		output = append(output, h.rows, h.nulls, h.values, h.bytes)
	}
	return addressOf(output)
}

func manifest(uint32, []header) ([]header, error) {
	lines := []string{"quern 1"}
	for _, e := range entries {
		lines = append(lines, e.line)
	}
	return []header{encode(Column[string]{Values: lines})}, nil
}
