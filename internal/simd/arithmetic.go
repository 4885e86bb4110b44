package simd

// Add64 sets dst to a+b, and reports whether every sum fits.
func Add64(dst, a, b []int64) bool {
	a, b = a[:len(dst)], b[:len(dst)]
	n := wholeWords(len(dst))
	ok := n == 0 || add64(dst[:n], a, b)
	var overflow int64
	for i := n; i < len(dst); i++ {
		x, y := a[i], b[i]
		dst[i] = x + y
		overflow |= (x ^ (x + y)) & (y ^ (x + y))
	}
	return ok && overflow >= 0
}

// Subtract64 sets dst to a-b, and reports whether every difference fits.
func Subtract64(dst, a, b []int64) bool {
	a, b = a[:len(dst)], b[:len(dst)]
	n := wholeWords(len(dst))
	ok := n == 0 || subtract64(dst[:n], a, b)
	var overflow int64
	for i := n; i < len(dst); i++ {
		x, y := a[i], b[i]
		dst[i] = x - y
		overflow |= (x ^ y) & (x ^ (x - y))
	}
	return ok && overflow >= 0
}

// MultiplySmall reports whether every factor fits in an int32, and if so has set dst to a*b.
func MultiplySmall(dst, a, b []int64) bool {
	a, b = a[:len(dst)], b[:len(dst)]
	n := wholeWords(len(dst))
	ok := n == 0 || multiplySmall(dst[:n], a, b)
	var biased int64
	for i := n; i < len(dst); i++ {
		x, y := a[i], b[i]
		dst[i] = x * y
		biased |= (x + 1<<31) | (y + 1<<31)
	}
	return ok && biased>>32 == 0
}

// Widen32 copies src to dst.
func Widen32(dst []int64, src []int32) {
	src = src[:len(dst)]
	n := wholeWords(len(dst))
	if n > 0 {
		widen32(dst[:n], src)
	}
	for i := n; i < len(dst); i++ {
		dst[i] = int64(src[i])
	}
}
