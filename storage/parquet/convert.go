package parquet

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A converter fills dst with the PLAIN values in src, each of the given width.
// Strings still lie in src. Here, as wherever a page is borrowed, the machine is
// taken to be little-endian.
type converter func(dst *vector.Vector, src []byte, width int) error

// decodeFixed makes dst the PLAIN values in src, which it may borrow.
func (l *leaf) decodeFixed(dst *vector.Vector, src []byte) error {
	if l.convert != nil {
		return l.convert(dst, src, l.width)
	}
	borrow(dst, src, l.width, nil)
	return nil
}

// borrow is vector.Borrow for values known only by their width.
func borrow(dst *vector.Vector, raw []byte, width int, valid vector.Validity) {
	switch width {
	case 1:
		vector.Borrow(dst, raw, valid)
	case 4:
		vector.Borrow(dst, memory.Cast[int32](raw), valid)
	case 8:
		vector.Borrow(dst, memory.Cast[int64](raw), valid)
	default:
		vector.Borrow(dst, memory.Cast[types.Int128](raw), valid)
	}
}

func widen[From uint32 | float32, To int64 | float64](dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[From](src)
	dst.Reset(len(from))
	to := vector.Values[To](dst)[:len(from)]
	for i, x := range from {
		to[i] = To(x)
	}
	return nil
}

func fromMillis[T int32 | int64](dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[T](src)
	dst.Reset(len(from))
	to := vector.Values[int64](dst)[:len(from)]
	for i, millis := range from {
		if int64(millis) > math.MaxInt64/1000 || int64(millis) < math.MinInt64/1000 {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "a timestamp of %d milliseconds is out of range", millis)
		}
		to[i] = int64(millis) * 1000
	}
	return nil
}

// fromNanos rounds down, so that an instant never moves into the next second.
func fromNanos(dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[int64](src)
	dst.Reset(len(from))
	to := vector.Values[int64](dst)[:len(from)]
	for i, nanos := range from {
		to[i] = nanos/1000 + nanos%1000>>63
	}
	return nil
}

// fromInt96 lets its sum wrap, which undoes the overflow in Spark's far-off dates.
func fromInt96(dst *vector.Vector, src []byte, width int) error {
	const julianEpoch = 2_440_588
	dst.Reset(len(src) / width)
	to := vector.Values[int64](dst)
	for i := range to {
		nanos := int64(binary.LittleEndian.Uint64(src[i*width:]))
		day := int64(int32(binary.LittleEndian.Uint32(src[i*width+8:])))
		to[i] = (day-julianEpoch)*types.MicrosPerDay + nanos/1000
	}
	return nil
}

func fromFloat16(dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[uint16](src)
	dst.Reset(len(from))
	to := vector.Values[float64](dst)[:len(from)]
	for i, half := range from {
		// In a float32's place, the bits mean the value over 2^112, subnormal or not.
		bits := uint32(half&0x8000)<<16 | uint32(half&0x7fff)<<13
		if half&0x7c00 == 0x7c00 {
			bits |= 0x7f800000
		}
		to[i] = float64(math.Float32frombits(bits)) * 0x1p112
	}
	return nil
}

func fromInterval(dst *vector.Vector, src []byte, _ int) error {
	from := memory.Cast[[3]uint32](src)
	dst.Reset(len(from))
	to := vector.Values[types.Duration](dst)[:len(from)]
	for i, parts := range from {
		to[i] = types.Duration{Months: int32(parts[0]), Days: int32(parts[1]), Micros: int64(parts[2]) * 1000}
	}
	return nil
}

// fromNothing serves a column that is declared to be always NULL.
func fromNothing(dst *vector.Vector, src []byte, _ int) error {
	if len(src) > 0 {
		return errors.New("a column of the null type holds a value")
	}
	dst.Reset(0)
	return nil
}

func fromFixedBytes(dst *vector.Vector, src []byte, width int) error {
	dst.Reset(len(src) / width)
	views := vector.Values[vector.String](dst)
	for i := range views {
		views[i] = vector.View(src[i*width : (i+1)*width])
	}
	return checkText(dst.Type(), views)
}

// checkText fails on any string that is not a value of type t.
func checkText(t types.Type, views []vector.String) error {
	if t.Kind != types.KindText && t.Kind != types.KindJSON {
		return nil
	}
	for i := range views {
		switch text := views[i].Bytes(); {
		case !utf8.Valid(text):
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, "the text %.40q is not valid UTF-8", text)
		case t.Kind == types.KindJSON && !json.Valid(text):
			return sqlerr.New(sqlerr.InvalidTextRepresentation, "the text %.40q is not valid JSON", text)
		}
	}
	return nil
}
