package function

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func textEditing() []definition {
	return []definition{
		def("concat(any...) text", "Joins the values that are not NULL.", appending(concat)).with(SeesNulls).safe(),
		def("concat_ws(text, any...) text", "Joins them with a separator.", buffered(concatSeparated)).with(SeesNulls).safe(),
		def("strpos position(anystring, anystring) integer", "Where a part first starts, or 0; also written `position(part IN text)`.", perRow(position)).safe(),
		def("replace(text, text, text) text", "Replaces every occurrence of a part.", appending(replace)),
		def("translate(text, text, text) text", "Replaces each character of one set by its fellow in another, or drops it.", appending(translate)).safe(),
		def("overlay(anystring, anystring, integer, integer?) anystring", "`overlay(text PLACING part FROM start [FOR count])`.", appending(overlay)),
		def("repeat(text, bigint) text", "Repeats n times.", appending(repeat)),
		def("lpad rpad(text, bigint, text?) text", "Pads, with spaces or a filler, or cuts to a length.", appending(pad)),
		def("reverse(text) text", "The characters in reverse order.", mappingText(appendReversed)).safe(),
		def("initcap(text) text", "Each word with a capital, then in lower case.", mappingText(appendCapitalised)).safe(),
		def("ascii(text) integer", "The code point of the first character.", perRow(codePoint)).safe(),
		def("chr(integer) text", "The character with a code point.", appending(character)),
		def("bit_length(anystring) integer", "The number of bits.", perRow(bitLength)),
		def("to_hex to_oct to_bin(integer) text", "An integer in base 16, 8 or 2.", appending(inBase)).safe(),
		def("to_hex to_oct to_bin(bigint) text", "The same.", appending(inBase)).safe(),
		def("normalize(text, text?) text", "In a Unicode normal form: NFC, NFD, NFKC or NFKD.", perRow(normalize)),
		def("is_normalized(text, text?) boolean", "`text IS [form] NORMALIZED`.", perRow(normalize)),
		def("string_to_array(text, text, text?) text[]", "Splits at a delimiter, or into characters if that is NULL. Fields equal to the third argument become NULL.",
			buffered(splitText)).with(SeesNulls),
		def("string_to_table(text, text, text?) text[]", "The same, as rows.", buffered(splitText)).with(SeesNulls | ReturnsSet),
		def("varchar(any, integer) text", "", slicing(limitLength)).typed(firstAsText).safe(),
		def("bpchar(any, integer) text", "", slicing(limitLength)).typed(firstAsText).safe(),
		def("pg_typeof(any) text", "The name of the value's type.", perRow(typeOf)).with(SeesNulls).safe(),
	}
}

func firstAsText(c *Call) error {
	c.Args[0] = types.Text
	return nil
}

// limitLength is a cast to varchar(n) or char(n). The padding of a char means
// nothing in comparisons and vanishes in text, so it is not kept.
func limitLength(c *Call, a row) (string, error) {
	s := a.str(0)[:offsetOf(a.str(0), a[1].Int())]
	if c.name == "bpchar" {
		return strings.TrimRight(s, " "), nil
	}
	return s, nil
}

func typeOf(c *Call, _ row) (types.Value, error) { return text(typeName(c.Args[0])) }

// appendArg appends an argument as PostgreSQL prints it, and nothing for NULL.
func (c *Call) appendArg(dst []byte, a row, i int) []byte {
	return types.AppendText(dst, c.Args[i], a[i], c.Zone)
}

func concat(dst []byte, c *Call, a row) ([]byte, error) {
	for i := range a {
		if dst = c.appendArg(dst, a, i); len(dst) > MaxValueSize {
			return nil, errTooLarge
		}
	}
	return dst, nil
}

func concatSeparated(joined []byte, c *Call, a row) (_ []byte, null bool) {
	if a[0].IsNull() {
		return joined, true
	}
	separator := ""
	for i := 1; i < len(a) && len(joined) <= MaxValueSize; i++ {
		if !a[i].IsNull() {
			joined, separator = c.appendArg(append(joined, separator...), a, i), a.str(0)
		}
	}
	return joined, false
}

func position(c *Call, a row) (types.Value, error) {
	at := strings.Index(a.str(0), a.str(1))
	if at > 0 && c.Args[0].Kind == types.KindText {
		at = characters(a.str(0)[:at])
	}
	return integer(at + 1)
}

func replace(dst []byte, _ *Call, a row) ([]byte, error) {
	s, old := a.str(0), a.str(1)
	for old != "" && len(dst) <= MaxValueSize {
		before, after, found := strings.Cut(s, old)
		if !found {
			break
		}
		dst, s = append(append(dst, before...), a.str(2)...), after
	}
	return append(dst, s...), nil
}

func translate(dst []byte, _ *Call, a row) ([]byte, error) {
	from, to := a.str(1), a.str(2)
	for _, r := range a.str(0) {
		if at := strings.IndexRune(from, r); at < 0 {
			dst = utf8.AppendRune(dst, r)
		} else {
			dst = append(dst, cut(to, int64(characters(from[:at]))+1, 1, false)...)
		}
	}
	return dst, nil
}

func overlay(dst []byte, c *Call, a row) ([]byte, error) {
	s, part, start, bytewise := a.str(0), a.str(1), a[2].Int(), c.Result.Kind == types.KindBytes
	if start < 1 {
		return nil, errNegativeLength
	}
	count := len(part)
	if !bytewise {
		count = characters(part)
	}
	dst = append(append(dst, cut(s, 1, start-1, bytewise)...), part...)
	return append(dst, cut(s, max(start+int64(a.intOr(3, count)), 1), int64(len(s)), bytewise)...), nil
}

func appendRepeated(dst []byte, s string, count int) ([]byte, error) {
	if s == "" || count <= 0 {
		return dst, nil
	}
	if count > MaxValueSize/len(s) {
		return nil, errTooLarge
	}
	dst = slices.Grow(dst, count*len(s))
	for range count {
		dst = append(dst, s...)
	}
	return dst, nil
}

func repeat(dst []byte, _ *Call, a row) ([]byte, error) {
	return appendRepeated(dst, a.str(0), a.int(1))
}

func pad(dst []byte, c *Call, a row) (_ []byte, err error) {
	s, filler := a.str(0), a.strOr(2, " ")
	missing := max(a.int(1), 0) - characters(s)
	if missing <= 0 || filler == "" {
		return append(dst, s[:offsetOf(s, a[1].Int())]...), nil
	}
	if c.name == "rpad" {
		dst, s = append(dst, s...), ""
	}
	each := max(characters(filler), 1)
	dst, err = appendRepeated(dst, filler, missing/each)
	return append(append(dst, filler[:offsetOf(filler, int64(missing%each))]...), s...), err
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		if n := len(s) - 8; n >= 0 && word(s[n:])&highBits == 0 {
			dst, s = binary.BigEndian.AppendUint64(dst, word(s[n:])), s[:n]
			continue
		}
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst
}

func appendCapitalised(dst []byte, s string) []byte {
	inWord := false
	for _, r := range s {
		if inWord {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		} else {
			dst = utf8.AppendRune(dst, unicode.ToUpper(r))
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return dst
}

func codePoint(_ *Call, a row) (types.Value, error) {
	r, size := utf8.DecodeRuneInString(a.str(0))
	return integer(int(r) * min(size, 1))
}

func character(dst []byte, _ *Call, a row) ([]byte, error) {
	r := rune(a[0].Int())
	switch {
	case r < 0:
		return nil, invalid("character number must be positive")
	case r == 0 || !utf8.ValidRune(r):
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", r)
	}
	return utf8.AppendRune(dst, r), nil
}

func bitLength(c *Call, a row) (types.Value, error) {
	return exact(c.Result, types.Mul64(int64(len(a.str(0))), 8), true)
}

func inBase(dst []byte, c *Call, a row) ([]byte, error) {
	unused, base := 64-integerBits(c.Args[0]), 16
	switch c.name {
	case "to_oct":
		base = 8
	case "to_bin":
		base = 2
	}
	return strconv.AppendUint(dst, uint64(a[0].Int())<<unused>>unused, base), nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func normalize(c *Call, a row) (types.Value, error) {
	form, ok := normalForms[strings.ToUpper(a.strOr(1, "NFC"))]
	switch {
	case !ok:
		return types.Null, invalid("invalid normalization form: %s", a.str(1))
	case c.name == "is_normalized":
		return boolean(form.IsNormalString(a.str(0)))
	}
	return text(form.String(a.str(0)))
}

func splitText(list []byte, _ *Call, a row) (_ []byte, null bool) {
	for rest, more := a.str(0), a.str(0) != ""; more; {
		var field string
		switch {
		case a[1].IsNull():
			size := offsetOf(rest, 1)
			field, rest, more = rest[:size], rest[size:], size < len(rest)
		case a.str(1) == "":
			field, more = rest, false
		default:
			field, rest, more = strings.Cut(rest, a.str(1))
		}
		v := types.StringValue(field)
		if len(a) > 2 && v == a[2] {
			v = types.Null
		}
		list = types.AppendElement(list, types.Text, v)
	}
	return list, a[0].IsNull()
}
