package types

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/querndb/quern/internal/sqlerr"
)

const blanks = " \t\n\r\v\f"

// Parse reads text as PostgreSQL reads a literal of type t. The value may share
// text's memory. zone, or UTC if it is nil, places a timestamptz that names none.
func Parse(t Type, text string, zone *time.Location) (Value, error) {
	switch t.Kind {
	case KindBool:
		return parseBool(text)
	case KindInt16, KindInt32, KindInt64:
		return parseInteger(t, text)
	case KindFloat32, KindFloat64:
		return parseFloat(t, text)
	case KindDecimal:
		return parseDecimal(t, text)
	case KindDate, KindTime, KindTimestamp, KindTimestampTZ:
		return parseDatetime(t, text, zone)
	case KindInterval:
		return parseInterval(text)
	case KindBytes:
		return parseBytes(text)
	case KindUUID:
		return parseUUID(text)
	case KindList, KindStruct:
		return parseNested(t, text, zone)
	default:
		if !utf8.ValidString(text) {
			return Null, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
		}
		if t.Kind == KindJSON && !isJSON(text) {
			return Null, syntaxError(t, text)
		}
		return StringValue(text), nil
	}
}

func syntaxError(t Type, text string) error {
	code := sqlerr.InvalidTextRepresentation
	if t.Kind >= KindDate && t.Kind <= KindInterval {
		code = sqlerr.InvalidDatetimeFormat
	}
	name := strings.TrimSuffix(t.Kind.String(), " without time zone")
	return sqlerr.New(code, "invalid input syntax for type %s: %s", name, excerpt(text))
}

// excerpt quotes text for a message, shortening it if it is long.
func excerpt(text string) string {
	const limit = 200
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return `"` + strings.ToValidUTF8(text, "\uFFFD") + `"`
}

func trimBlanks(s string) string {
	if s != "" && s[0] > ' ' && s[len(s)-1] > ' ' {
		return s
	}
	return strings.Trim(s, blanks)
}

func parseBool(text string) (Value, error) {
	s := strings.ToLower(trimBlanks(text))
	switch {
	case s == "":
	case s == "1", s == "on", strings.HasPrefix("true", s), strings.HasPrefix("yes", s):
		return BoolValue(true), nil
	case s == "0", s == "of", s == "off", strings.HasPrefix("false", s), strings.HasPrefix("no", s):
		return BoolValue(false), nil
	}
	return Null, syntaxError(Bool, text)
}

func parseBytes(text string) (Value, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		b, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
		if err != nil {
			return Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: %s", excerpt(text))
		}
		return StringValue(string(b)), nil
	}
	b := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if strings.HasPrefix(text[i:], `\\`) {
			i++
		} else if c == '\\' {
			octal, err := strconv.ParseUint(text[i+1:min(i+4, len(text))], 8, 8)
			if err != nil || i+4 > len(text) {
				return Null, syntaxError(Bytes, text)
			}
			c, i = byte(octal), i+3
		}
		b = append(b, c)
	}
	return StringValue(string(b)), nil
}

func parseUUID(text string) (Value, error) {
	s := text
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	var id [16]byte
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			s = strings.TrimPrefix(s, "-")
		}
		if n, _ := hex.Decode(id[i:], []byte(s[:min(4, len(s))])); n != 2 {
			return Null, syntaxError(UUID, text)
		}
		s = s[4:]
	}
	if s != "" {
		return Null, syntaxError(UUID, text)
	}
	return StringValue(string(id[:])), nil
}
