//go:build wasip1

package guest

import "unsafe"

// A Value is the Go type of a column. An int32 is also a smallint or a date, in days since
// 1970; an int64 a timestamp, in microseconds; and a string any other type, as its text.
type Value interface {
	bool | int32 | int64 | float64 | string | []byte
}

// A Column is a value for each row. Those that Quern passes are valid only until the
// function returns, strings too.
type Column[T Value] struct {
	Values []T
	// Nulls is nil if no row is NULL. The value in the place of a NULL is zero.
	Nulls []bool
}

// IsNull reports whether a row is NULL.
func (c Column[T]) IsNull(row int) bool { return c.Nulls != nil && c.Nulls[row] }

// SetNull makes a row NULL.
func (c *Column[T]) SetNull(row int) {
	if c.Nulls == nil {
		c.Nulls = make([]bool, len(c.Values))
	}
	c.Nulls[row] = true
}

// A Type is that of a parameter or a result.
type Type string

// TypeOf returns the type of a Column[T].
func TypeOf[T Value]() Type {
	switch any(*new(T)).(type) {
	case bool:
		return "boolean"
	case int32:
		return "integer"
	case int64:
		return "bigint"
	case float64:
		return "double"
	case string:
		return "text"
	default:
		return "bytea"
	}
}

// A header is a column as it lies in a frame: its rows, and three addresses.
type header struct{ rows, nulls, values, bytes uint32 }

func addressOf[T any](data []T) uint32 {
	return uint32(uintptr(unsafe.Pointer(unsafe.SliceData(data))))
}

// inputAt returns n values at an address within the input.
func inputAt[T any](address, n uint32) []T {
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(input)), address-addressOf(input))), n)
}

func nullsOf(h header) []bool {
	if h.nulls == 0 {
		return nil
	}
	return inputAt[bool](h.nulls, h.rows)
}

func decode[T Value](h header) (c Column[T]) {
	c.Nulls = nullsOf(h)
	switch values := any(&c.Values).(type) {
	case *[]string:
		*values = split(h, func(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) })
	case *[][]byte:
		*values = split(h, func(b []byte) []byte { return b })
	default:
		c.Values = inputAt[T](h.values, h.rows)
	}
	return c
}

func split[T any](h header, convert func([]byte) T) []T {
	offsets, values := inputAt[uint32](h.values, h.rows+1), make([]T, h.rows)
	data := inputAt[byte](h.bytes, offsets[h.rows])
	for row := range values {
		values[row] = convert(data[offsets[row]:offsets[row+1]:offsets[row+1]])
	}
	return values
}

// encode returns the header of c, and keeps what that points to until the next call.
func encode[T Value](c Column[T]) header {
	h := header{rows: uint32(len(c.Values)), nulls: addressOf(c.Nulls), values: addressOf(c.Values)}
	lent = append(lent, c)
	switch values := any(c.Values).(type) {
	case []string:
		h.values, h.bytes = join(values)
	case [][]byte:
		h.values, h.bytes = join(values)
	}
	return h
}

func join[T string | []byte](values []T) (offsetsAt, dataAt uint32) {
	offsets, data := make([]uint32, len(values)+1), []byte(nil)
	for row, value := range values {
		data = append(data, value...)
		offsets[row+1] = uint32(len(data))
	}
	lent = append(lent, offsets, data)
	return addressOf(offsets), addressOf(data)
}
