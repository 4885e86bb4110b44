package types

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"
)

// AppendText appends v, of type t, as PostgreSQL prints it. NULL appends nothing.
// A nil zone is UTC.
func AppendText(dst []byte, t Type, v Value, zone *time.Location) []byte {
	if v.IsNull() {
		return dst
	}
	switch t.Kind {
	case KindBool:
		return append(dst, "ft"[v.lo&1])
	case KindInt16, KindInt32, KindInt64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case KindFloat32:
		return appendFloat(dst, v.Float(), 32, 1e6)
	case KindFloat64:
		return appendFloat(dst, v.Float(), 64, 1e15)
	case KindDecimal:
		return AppendDecimal(dst, v.Int128(), int(t.Scale))
	case KindDate:
		return appendDate(dst, v.Int())
	case KindTime:
		return appendClock(dst, uint64(v.Int()))
	case KindTimestamp, KindTimestampTZ:
		return appendTimestamp(dst, v.Int(), t.Kind == KindTimestampTZ, zone)
	case KindInterval:
		return appendInterval(dst, v.Duration())
	case KindBytes:
		return hex.AppendEncode(append(dst, `\x`...), []byte(v.str))
	case KindUUID:
		return appendUUID(dst, v.str)
	case KindList, KindStruct:
		return appendNested(dst, t, v.str, zone)
	default:
		return append(dst, v.str...)
	}
}

// Format is AppendText as a string.
func Format(t Type, v Value, zone *time.Location) string { return string(AppendText(nil, t, v, zone)) }

func appendFloat(dst []byte, f float64, bitSize int, exponentFrom float64) []byte {
	switch magnitude := math.Abs(f); {
	case f != f:
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case magnitude >= exponentFrom, f != 0 && magnitude < 1e-4 && (bitSize == 64 || float32(magnitude) < 1e-4):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
}

// AppendDecimal appends unscaled / 10^scale, with exactly scale decimals.
func AppendDecimal(dst []byte, unscaled Int128, scale int) []byte {
	if unscaled.Hi < 0 {
		dst = append(dst, '-')
	}
	if m := unscaled.Abs(); m.Hi == 0 {
		dst = AppendPadded(dst, m.Lo, scale+1)
	} else {
		high, low := widen(m).divide(Pow10(19))
		dst = AppendPadded(AppendPadded(dst, high.w0, scale+1-19), low.Lo, 19)
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for i := len(dst) - 1; i >= len(dst)-scale; i-- {
		dst[i], dst[i-1] = dst[i-1], '.'
	}
	return dst
}

// AppendPadded appends n with leading zeros up to width digits.
func AppendPadded(dst []byte, n uint64, width int) []byte {
	if width == 2 && n < 100 {
		return append(dst, '0'+byte(n/10), '0'+byte(n%10))
	}
	digits := bits.Len64(n) * 1233 >> 12 // by log10(2), which may be one short
	if n >= powersOfTen[digits].Lo {
		digits++
	}
	start, size := len(dst), max(digits, width, 1)
	dst = slices.Grow(dst, size)[:start+size]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i], n = '0'+byte(n%10), n/10
	}
	return dst
}

func appendUUID(dst []byte, id string) []byte {
	for i := range len(id) {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = hex.AppendEncode(dst, []byte{id[i]})
	}
	return dst
}

func appendNested(dst []byte, t Type, encoded string, zone *time.Location) []byte {
	isList, marks := t.Kind == KindList, "()"
	if isList {
		marks = "{}"
	}
	dst = append(dst, marks[0])
	i := 0
	for v := range Elements(t, encoded) {
		if i > 0 {
			dst = append(dst, ',')
		}
		member, start := t.Fields()[min(i, len(t.Fields())-1)].Type, len(dst)
		dst = AppendText(dst, member, v, zone)
		switch text := dst[start:]; {
		case v.IsNull() && isList:
			dst = append(dst, "NULL"...)
		case v.IsNull(), isList && member.Kind == KindList:
		case len(text) == 0, bytes.ContainsAny(text, "\"\\, \t\n\r\v\f"), bytes.ContainsAny(text, marks),
			isList && bytes.EqualFold(text, []byte("NULL")):
			dst = appendQuoted(dst[:start], string(text), isList)
		}
		i++
	}
	return append(dst, marks[1])
}

// appendQuoted escapes with a backslash in a list, and by doubling in a record.
func appendQuoted(dst []byte, text string, inList bool) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		switch {
		case c == '\\', c == '"' && inList:
			dst = append(dst, '\\')
		case c == '"':
			dst = append(dst, '"')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
