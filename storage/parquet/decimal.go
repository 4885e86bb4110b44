package parquet

import (
	"encoding/binary"
	"errors"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func fromInt32Decimal(dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[int32](src)
	dst.ResetNarrow(len(from))
	to := vector.Values[int64](dst)[:len(from)]
	for i, x := range from {
		to[i] = int64(x)
	}
	return nil
}

func fromUint64(dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[uint64](src)
	var all uint64
	for _, x := range from {
		all |= x
	}
	if int64(all) >= 0 {
		vector.Borrow(dst, memory.Cast[int64](src), nil)
		return nil
	}
	dst.Reset(len(from))
	to := vector.Values[types.Int128](dst)[:len(from)]
	for i, x := range from {
		to[i] = types.Int128{Lo: x}
	}
	return nil
}

// fromFixedDecimal keeps the values narrow if they all fit.
func fromFixedDecimal(dst *vector.Vector, src []byte, width int) error {
	n := len(src) / width
	dst.ResetNarrow(n)
	if width <= 16 && narrowDecimals(vector.Values[int64](dst), src, width) {
		return nil
	}
	return wideDecimals(dst, n, func(i int) []byte { return src[i*width : (i+1)*width] })
}

// narrowDecimals decodes big-endian integers of up to 16 bytes, and reports
// whether all fit in dst.
func narrowDecimals(dst []int64, src []byte, width int) bool {
	if width <= 8 {
		shift, i := uint(64-8*width)&63, 0
		for ; len(src) >= 8; src, i = src[width:], i+1 {
			dst[i] = int64(binary.BigEndian.Uint64(src)) >> shift
		}
		for ; i < len(dst); src, i = src[width:], i+1 {
			var word [8]byte
			copy(word[:], src)
			dst[i] = int64(binary.BigEndian.Uint64(word[:])) >> shift
		}
		return true
	}
	var excess int64
	shift := uint(128-8*width) & 63
	for i := range dst {
		value := src[i*width : (i+1)*width]
		low := int64(binary.BigEndian.Uint64(value[width-8:]))
		dst[i], excess = low, excess|(int64(binary.BigEndian.Uint64(value))>>shift^low>>63)
	}
	return excess == 0
}

// wideDecimals fills dst with n big-endian integers of any lengths.
func wideDecimals(dst *vector.Vector, n int, encoded func(i int) []byte) error {
	dst.Reset(n)
	t := dst.Type()
	limit := types.Pow10(int(t.Precision))
	for i := range n {
		src := encoded(i)
		if len(src) == 0 {
			return errors.New("a decimal has no bytes")
		}
		x, fits := bigEndian(src)
		if !fits || !x.Less(limit) || !limit.Neg().Less(x) {
			return sqlerr.New(sqlerr.NumericOutOfRange, "a value does not fit in %s", t)
		}
		dst.SetValue(i, types.Int128Value(x))
	}
	return nil
}

// bigEndian decodes a two's complement integer of at least one byte.
func bigEndian(src []byte) (x types.Int128, fits bool) {
	sign := int64(int8(src[0])) >> 7
	x = types.Int128From(sign)
	for _, b := range src {
		if x.Hi>>55 != sign {
			return x, false
		}
		x = types.Int128{Hi: x.Hi<<8 | int64(x.Lo>>56), Lo: x.Lo<<8 | uint64(b)}
	}
	return x, true
}
