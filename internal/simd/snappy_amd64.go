//go:build !purego

package simd

// snappyShuffles tells how an element changes the last 64 bytes of output. Row n is
// for a copy from n bytes back, and row 0 for bytes that come from memory instead,
// as indexes from 64 up. An element of length l uses the 64 indexes from l on.
var snappyShuffles = func() (rows [65][128]uint8) {
	for offset := range rows {
		for i := range rows[offset] {
			rows[offset][i] = uint8(i)
			if offset > 0 && i >= 64 {
				rows[offset][i] = uint8(64 - offset + (i-64)%offset)
			}
		}
	}
	return rows
}()

// A snappyTag describes the elements that start with one byte. Their offset is the next two
// bytes & mask | offset; a literal is given one that passes the checks of a copy.
type snappyTag struct {
	mask, offset uint16
	// length has awkward added if it is too much for one move, or the offset is wide. It is
	// only that for a long literal.
	length uint32
}

var snappyTags = func() (tags [256]snappyTag) {
	const oneMove, awkward = 16, 1 << 16
	for i := range tags {
		tag := snappyTag{length: uint32(i>>2 + 1)}
		switch kind := i & 3; {
		case kind == 0 && tag.length <= 60:
			tag.offset = oneMove
		case kind == 1:
			tag = snappyTag{mask: 0xff, offset: uint16(i >> 5 << 8), length: uint32(i>>2&7 + 4)}
		case kind == 2:
			tag.mask = 0xffff
		case kind == 3:
			tag.length |= awkward
		default:
			tag.length = awkward
		}
		if tag.length > oneMove {
			tag.length |= awkward
		}
		tags[i] = tag
	}
	return tags
}()

// unsnappyVector decodes on from the given places, up to an element that is rare,
// invalid, or near either end. It never reads the last byte of src.
func unsnappyVector(dst, src []byte, written, read int) (int, int) {
	switch {
	case !useAVX2 || written < 64 || len(src)-read <= 128 || len(dst)-written <= 128:
		return written, read
	case useAVX512 && len(dst)-written >= 17*64 && len(dst) < 1<<31:
		return unsnappyAVX512(dst, src, written, read, &snappyShuffles)
	}
	return unsnappyAVX2(dst, src, written, read, &snappyTags, &snappyShuffles)
}

//go:noescape
func unsnappyAVX2(dst, src []byte, written, read int, tags *[256]snappyTag, shuffles *[65][128]uint8) (nowWritten, nowRead int)

//go:noescape
func unsnappyAVX512(dst, src []byte, written, read int, shuffles *[65][128]uint8) (nowWritten, nowRead int)
