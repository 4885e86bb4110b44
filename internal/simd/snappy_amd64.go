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

// unsnappyVector decodes on from the given places, up to an element that is rare,
// invalid, or near either end. It never reads the last byte of src.
func unsnappyVector(dst, src []byte, written, read int) (int, int) {
	if !useAVX512 || written < 64 || len(src)-read <= 128 || len(dst)-written < 17*64 || len(dst) >= 1<<31 {
		return written, read
	}
	return unsnappyAVX512(dst, src, written, read, &snappyShuffles)
}

//go:noescape
func unsnappyAVX512(dst, src []byte, written, read int, shuffles *[65][128]uint8) (nowWritten, nowRead int)
