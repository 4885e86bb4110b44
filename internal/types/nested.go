package types

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"strings"
)

// A list or struct is a byte string: its elements, one after another, each as
// AppendElement writes it. The bytes compare as the values do, so grouping,
// joining, sorting, spilling and the exchange need no code for nested types.
const (
	tagEnd   = 0 // closes a list or struct inside another
	tagValue = 1
	tagNull  = 2

	stringEscape = "\x00\xff" // a zero byte inside a string
	stringEnd    = "\x00\x00"
)

// ErrBadElement reports bytes that AppendElement did not write.
var ErrBadElement = errors.New("malformed array or record value")

// AppendElement appends v, of type t, as the next element of a list or struct.
func AppendElement(dst []byte, t Type, v Value) []byte {
	if v.IsNull() {
		return append(dst, tagNull)
	}
	dst = append(dst, tagValue)
	switch t.Layout() {
	case LayoutBool:
		return append(dst, byte(v.lo))
	case LayoutInt32:
		return binary.BigEndian.AppendUint32(dst, uint32(v.lo)^1<<31)
	case LayoutInt64:
		return appendOrdered(dst, v.Int())
	case LayoutFloat64:
		if f := v.Float(); f == 0 && math.Signbit(f) {
			return appendOrdered(dst, -1) // keeps the sign, just below +0
		}
		return appendOrdered(dst, FloatKey(v.Float()))
	case LayoutInt128:
		return binary.BigEndian.AppendUint64(appendOrdered(dst, v.hi), v.lo)
	case LayoutInterval:
		span := v.Duration().Span()
		dst = binary.BigEndian.AppendUint64(appendOrdered(dst, span.Hi), span.Lo)
		return binary.BigEndian.AppendUint64(dst, v.lo)
	default:
		if t.IsNested() {
			return append(append(dst, v.str...), tagEnd)
		}
		return append(append(dst, replaceZeros(v.str, "\x00", stringEscape)...), stringEnd...)
	}
}

// replaceZeros is strings.ReplaceAll for an old that holds a zero byte, as few strings do.
func replaceZeros(s, old, with string) string {
	if strings.IndexByte(s, 0) < 0 {
		return s
	}
	return strings.ReplaceAll(s, old, with)
}

func appendOrdered(dst []byte, i int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(i)^1<<63)
}

// ElementSize returns the length of the element of type t that starts src.
func ElementSize(src string, t Type) (int, error) {
	switch {
	case src == "" || src[0] != tagValue && src[0] != tagNull:
		return 0, ErrBadElement
	case src[0] == tagNull:
		return 1, nil
	case t.IsNested():
		return nestedSize(src, t)
	}
	size := 1 + t.Layout().Width()
	switch t.Layout() {
	case LayoutInterval:
		size += 8
	case LayoutString:
		end := strings.Index(src[1:], stringEnd)
		if end < 0 {
			return 0, ErrBadElement
		}
		size = 1 + end + len(stringEnd)
	default:
	}
	if size > len(src) {
		return 0, ErrBadElement
	}
	return size, nil
}

func nestedSize(src string, t Type) (int, error) {
	fields := t.Fields()
	for at, i := 1, 0; at < len(src); i++ {
		if src[at] == tagEnd {
			return at + 1, nil
		}
		if len(fields) == 0 {
			break
		}
		size, err := ElementSize(src[at:], fields[min(i, len(fields)-1)].Type)
		if err != nil {
			return 0, err
		}
		at += size
	}
	return 0, ErrBadElement
}

// ReadElement splits the first element, of type t, off src. The value may share
// src's memory.
func ReadElement(src string, t Type) (v Value, rest string, err error) {
	if t.Kind == KindText && src != "" && src[0] == tagValue {
		// If the first zero byte is the end, nothing is escaped.
		if end := strings.IndexByte(src, 0); end > 0 && strings.HasPrefix(src[end:], stringEnd) {
			return StringValue(src[1:end]), src[end+len(stringEnd):], nil
		}
	}
	size, err := ElementSize(src, t)
	if err != nil {
		return Null, "", err
	}
	if src[0] == tagNull {
		return Null, src[size:], nil
	}
	return decodeElement(src[1:size], t), src[size:], nil
}

func decodeElement(body string, t Type) Value {
	word := func(at int) uint64 { return binary.BigEndian.Uint64([]byte(body[at : at+8])) }
	switch t.Layout() {
	case LayoutBool:
		return BoolValue(body[0] != 0)
	case LayoutInt32:
		return IntValue(int64(int32(binary.BigEndian.Uint32([]byte(body)) ^ 1<<31)))
	case LayoutInt64:
		return IntValue(int64(word(0) ^ 1<<63))
	case LayoutFloat64:
		return FloatValue(FloatOfKey(int64(word(0) ^ 1<<63)))
	case LayoutInt128:
		return Value{hi: int64(word(0) ^ 1<<63), lo: word(8)}
	case LayoutInterval:
		calendar := Value{lo: word(16)}
		calendar.hi = int64(word(8) - calendar.Duration().Span().Lo)
		return calendar
	default:
		if t.IsNested() {
			return StringValue(body[:len(body)-1])
		}
		return StringValue(replaceZeros(body[:len(body)-len(stringEnd)], stringEscape, "\x00"))
	}
}

// Elements yields the elements of a list, or the members of a struct, of type t.
// It stops at malformed bytes, which only a faulty peer can produce.
func Elements(t Type, encoded string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		fields := t.Fields()
		for i, src := 0, encoded; src != "" && len(fields) > 0; i++ {
			v, rest, err := ReadElement(src, fields[min(i, len(fields)-1)].Type)
			if err != nil || !yield(v) {
				return
			}
			src = rest
		}
	}
}

// NestedValue builds a list or struct of type t from its elements.
func NestedValue(t Type, elements ...Value) Value {
	var encoded []byte
	fields := t.Fields()
	for i, v := range elements {
		encoded = AppendElement(encoded, fields[min(i, len(fields)-1)].Type, v)
	}
	return StringValue(string(encoded))
}
