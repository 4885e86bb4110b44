package simd

import "encoding/binary"

// FastSnappy reports whether Unsnappy has vector instructions to work with. Without
// them it is slower than a library's decoder.
func FastSnappy() bool { return useAVX2 }

// Unsnappy decodes the elements of a Snappy block, which follow its length, and
// reports whether they are valid and fill dst exactly.
func Unsnappy(dst, src []byte) bool {
	written, read := 0, 0
	for read < len(src) {
		written, read = unsnappyVector(dst, src, written, read)
		length, size := snappyElement(dst, written, src[read:])
		if size == 0 {
			return false
		}
		written, read = written+length, read+size
	}
	return written == len(dst)
}

// snappyElement decodes the element that starts src into dst[at:]. It returns the
// bytes written and read, or zeros if the element is invalid.
func snappyElement(dst []byte, at int, src []byte) (length, size int) {
	var header [5]byte
	copy(header[:], src)
	tag, operand := int(header[0]), int(binary.LittleEndian.Uint32(header[1:]))
	length = tag>>2 + 1
	var offset int
	switch tag & 3 {
	case 0:
		if size = 1; length > 60 {
			size += length - 60
			length = operand&(1<<(8*(size-1))-1) + 1
		}
		if length > len(src)-size || length > len(dst)-at {
			return 0, 0
		}
		return length, size + copy(dst[at:], src[size:size+length])
	case 1:
		size, length, offset = 2, tag>>2&7+4, tag>>5<<8|operand&0xff
	case 2:
		size, offset = 3, operand&0xffff
	default:
		size, offset = 5, operand
	}
	if size > len(src) || offset == 0 || offset > at || length > len(dst)-at {
		return 0, 0
	}
	for end, from := at+length, at-offset; at < end; {
		at += copy(dst[at:end], dst[from:at])
	}
	return length, size
}
