package tsblock

import "encoding/binary"

// swap64 copies 8-byte words, reversing the bytes of each.
func swap64(dst, src []byte) {
	dst = dst[:len(src)]
	i := 0
	for ; i+32 <= len(src); i += 32 {
		d, s := (*[32]byte)(dst[i:i+32]), (*[32]byte)(src[i:i+32])
		binary.LittleEndian.PutUint64(d[0:], binary.BigEndian.Uint64(s[0:]))
		binary.LittleEndian.PutUint64(d[8:], binary.BigEndian.Uint64(s[8:]))
		binary.LittleEndian.PutUint64(d[16:], binary.BigEndian.Uint64(s[16:]))
		binary.LittleEndian.PutUint64(d[24:], binary.BigEndian.Uint64(s[24:]))
	}
	for ; i < len(src); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], binary.BigEndian.Uint64(src[i:]))
	}
}

// swap32 copies 4-byte words, reversing the bytes of each.
func swap32(dst, src []byte) {
	dst = dst[:len(src)]
	i := 0
	for ; i+16 <= len(src); i += 16 {
		d, s := (*[16]byte)(dst[i:i+16]), (*[16]byte)(src[i:i+16])
		binary.LittleEndian.PutUint32(d[0:], binary.BigEndian.Uint32(s[0:]))
		binary.LittleEndian.PutUint32(d[4:], binary.BigEndian.Uint32(s[4:]))
		binary.LittleEndian.PutUint32(d[8:], binary.BigEndian.Uint32(s[8:]))
		binary.LittleEndian.PutUint32(d[12:], binary.BigEndian.Uint32(s[12:]))
	}
	for ; i < len(src); i += 4 {
		binary.LittleEndian.PutUint32(dst[i:], binary.BigEndian.Uint32(src[i:]))
	}
}
