package function

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func textBasics() []definition {
	return []definition{
		def("||(anystring, anystring) anystring", "Joins two strings.", plain(concatenate)).safe(),
		def("||(text, scalar) text", "Joins a text and any other value.", plain(concatenate)).typed(takesText).safe(),
		def("||(scalar, text) text", "Joins any other value and a text.", plain(concatenate)).typed(takesText).safe(),
		def("length char_length character_length(text) integer", "The number of characters.", plain(countCharacters)).safe(),
		def("octet_length(anystring) integer", "The number of bytes.", plain(countBytes)).safe(),
		def("length(bytea) integer", "The number of bytes.", plain(countBytes)).safe(),
		def("strlen(text) integer", "The number of bytes.", plain(countBytes)).safe(),
		def("substring substr(anystring, bigint, bigint?) anystring", "The part from a position, counted from 1, of at most some length.", substring).
			safeIf(hasPlainLength),
		def("left right(text, bigint) text", "The first or last n characters; if n is negative, all but the last or first -n.", slicing(leftOrRight)).safe(),
		def("btrim ltrim rtrim(text, text?) text", "Removes spaces, or the given characters, from the ends; also written `trim(…)`.", slicing(trim)).safe(),
		def("split_part(text, text, bigint) text", "The nth field between delimiters; from the end if n is negative.", slicing(splitPart)),
		def("lower casefold(text) text", "In lower case.", mappingText(appendLower)).safe(),
		def("upper(text) text", "In upper case.", mappingText(appendUpper)).safe(),
	}
}

func takesText(c *Call) error {
	for i := range c.Args {
		c.Args[i] = types.Text
	}
	return nil
}

func concatenate(out *vector.Vector, in *Input) error {
	results, left, right := reset[vector.String](out, in), flat[vector.String](in, 0), flat[vector.String](in, 1)
	var short [vector.InlineSize]byte
	for i := range results {
		if in.Valid.IsNull(i) {
			continue
		}
		a, b := left[i].Bytes(), right[i].Bytes()
		joined := short[:0]
		if size := len(a) + len(b); size > len(short) {
			if err := checkSize(out, size); err != nil {
				return err
			}
			joined = out.Arena().Alloc(size)[:0]
		}
		results[i] = vector.View(append(append(joined, a...), b...))
	}
	return nil
}

func countBytes(out *vector.Vector, in *Input) error {
	results := reset[int32](out, in)
	for i, s := range flat[vector.String](in, 0)[:len(results)] {
		results[i] = int32(s.Len())
	}
	return nil
}

func countCharacters(out *vector.Vector, in *Input) error {
	results, strs := reset[int32](out, in), flat[vector.String](in, 0)
	if simd.CountCharacters(results, memory.Cast[simd.StringView](strs)) {
		return nil
	}
	for i := range results {
		results[i] = int32(characters(strs[i].Str()))
	}
	return nil
}

const highBits = 0x8080808080808080

// word returns eight bytes of s, least significant first.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// characters counts the bytes of s that do not continue a character.
func characters(s string) int {
	count := len(s)
	if count < 8 {
		return utf8.RuneCountInString(s)
	}
	last := word(s[count-8:]) >> (8 * (8 - count%8))
	var seen uint64
	for rest := s; len(rest) >= 8; rest = rest[8:] {
		seen |= word(rest)
	}
	if (seen|last)&highBits == 0 {
		return count
	}
	for ; len(s) >= 8; s = s[8:] {
		w := word(s)
		count -= bits.OnesCount64(w &^ (w << 1) & highBits)
	}
	return count - bits.OnesCount64(last&^(last<<1)&highBits)
}

// offsetOf returns the number of bytes in the first n characters of s.
func offsetOf(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	at := 0
	for ; n >= 8 && at+8 <= len(s) && word(s[at:])&highBits == 0; n -= 8 {
		at += 8
	}
	for ; n > 0 && at < len(s); n-- {
		for at++; at < len(s) && !utf8.RuneStart(s[at]); {
			at++
		}
	}
	return at
}

var errNegativeLength = sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")

func hasPlainLength(c *Call) bool {
	length, ok := c.constant(2)
	return len(c.Args) == 2 || ok && length.Int() >= 0
}

// cut returns count characters, or bytes, of s from position start.
func cut(s string, start, count int64, bytewise bool) string {
	skip := max(start, 1) - 1
	if start < 1 {
		count = max(count-1+max(start, -math.MaxInt64), 0)
	}
	if bytewise {
		s = s[min(skip, int64(len(s))):]
		return s[:min(count, int64(len(s)))]
	}
	s = s[offsetOf(s, skip):]
	return s[:offsetOf(s, count)]
}

func substring(c *Call) Kernel {
	bytewise := c.Result.Kind == types.KindBytes
	start, _ := c.constant(1)
	length, _ := c.constant(2)
	isShortPrefix := start.Int() == 1 && length.Int() >= 1 && length.Int() <= inHead
	return func(out *vector.Vector, in *Input) error {
		if isShortPrefix && shortPrefixes(out, in, int(length.Int())) {
			return nil
		}
		results, strs, starts := reset[vector.String](out, in), flat[vector.String](in, 0), flat[int64](in, 1)
		var counts []int64
		if len(in.Args) > 2 {
			counts = flat[int64](in, 2)
		}
		for i := range results {
			if in.Valid.IsNull(i) {
				continue
			}
			count := int64(math.MaxInt64)
			if counts != nil {
				if count = counts[i]; count < 0 {
					return errNegativeLength
				}
			}
			results[i] = vector.View(memory.AsBytes(cut(strs[i].Str(), starts[i], count, bytewise)))
		}
		return nil
	}
}

// shortPrefixes takes n characters from the views alone, unless some are not ASCII.
func shortPrefixes(out *vector.Vector, in *Input, n int) bool {
	results, keep := memory.Cast[simd.StringView](reset[vector.String](out, in)), uint64(1)<<(8*n)-1
	var seen uint64
	for i, s := range flat[vector.String](in, 0)[:len(results)] {
		head, _ := s.Words()
		prefix := head >> 32 & keep
		results[i][0], seen = uint64(min(s.Len(), n))|prefix<<32, seen|prefix
	}
	return seen&highBits == 0
}

// slicing is perRow for a function that returns part of an argument, which is not copied.
func slicing(f func(c *Call, a row) (string, error)) builder {
	return func(c *Call) Kernel {
		var args cursor
		return func(out *vector.Vector, in *Input) error {
			args.start(in)
			results := reset[vector.String](out, in)
			for i := range results {
				if in.Valid.IsNull(i) {
					continue
				}
				part, err := f(c, args.load(in, i))
				if err != nil {
					return err
				}
				results[i] = vector.View(memory.AsBytes(part))
			}
			return nil
		}
	}
}

func leftOrRight(c *Call, a row) (string, error) {
	s, n := a.str(0), max(a[1].Int(), -math.MaxInt64)
	switch {
	case c.name == "left" && n >= 0:
		return s[:offsetOf(s, n)], nil
	case c.name == "left":
		return s[:offsetOf(s, int64(characters(s))+n)], nil
	case n >= 0:
		return s[offsetOf(s, int64(characters(s))-n):], nil
	}
	return s[offsetOf(s, -n):], nil
}

func trim(c *Call, a row) (string, error) {
	s, set := a.str(0), a.strOr(1, " ")
	if c.name != "rtrim" {
		s = strings.TrimLeft(s, set)
	}
	if c.name != "ltrim" {
		s = strings.TrimRight(s, set)
	}
	return s, nil
}

func splitPart(_ *Call, a row) (string, error) {
	s, delimiter, n := a.str(0), a.str(1), a.int(2)
	switch {
	case n == 0:
		return "", invalid("field position must not be zero")
	case delimiter == "" && (n == 1 || n == -1):
		return s, nil
	case delimiter == "":
		return "", nil
	case n < 0:
		n += strings.Count(s, delimiter) + 2
	}
	for found := true; n > 0 && found; n-- {
		var field string
		if field, s, found = strings.Cut(s, delimiter); n == 1 {
			return field, nil
		}
	}
	return "", nil
}

// mappingText makes the kernel of a function from one string to another.
func mappingText(f func(dst []byte, s string) []byte) builder {
	return func(*Call) Kernel {
		var buf []byte
		return func(out *vector.Vector, in *Input) error {
			results, strs := reset[vector.String](out, in), flat[vector.String](in, 0)
			for i := range results {
				if !in.Valid.IsNull(i) {
					buf = f(buf[:0], strs[i].Str())
					results[i] = out.Arena().Add(buf)
				}
			}
			return nil
		}
	}
}

func appendLower(dst []byte, s string) []byte { return appendRecased(dst, s, 'A', unicode.ToLower) }

func appendUpper(dst []byte, s string) []byte { return appendRecased(dst, s, 'a', unicode.ToUpper) }

// appendRecased changes the case of the ASCII letters that start at first, eight
// at a time, and passes other characters to convert.
func appendRecased(dst []byte, s string, first byte, convert func(rune) rune) []byte {
	const ones = highBits >> 7
	dst = slices.Grow(dst, len(s))
	for s != "" {
		switch {
		case len(s) >= 8 && word(s)&highBits == 0:
			w := word(s)
			letters := (w + ones*uint64(0x80-first)) &^ (w + ones*uint64(0x80-first-26)) & highBits
			dst, s = binary.LittleEndian.AppendUint64(dst, w^letters>>2), s[8:]
		case s[0]-first < 26:
			dst, s = append(dst, s[0]^0x20), s[1:]
		case s[0] < utf8.RuneSelf:
			dst, s = append(dst, s[0]), s[1:]
		default:
			r, size := utf8.DecodeRuneInString(s)
			dst, s = utf8.AppendRune(dst, convert(r)), s[size:]
		}
	}
	return dst
}
