package simd

import "unicode/utf8"

// ValidUTF8 is utf8.Valid.
func ValidUTF8(b []byte) bool { return utf8.Valid(b) }
