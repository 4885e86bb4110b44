// Package jsontext takes JSON apart and puts it together without decoding it.
// Its input is valid JSON; given anything else it returns nonsense, but it returns.
package jsontext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// MaxDepth is how deeply a document may nest for the functions that visit all of it.
const MaxDepth = 512

// ErrTooDeep reports a document that nests more than MaxDepth deep.
var ErrTooDeep = sqlerr.New(sqlerr.StatementTooComplex, "a JSON value nests more than %d deep", MaxDepth)

// Kind is the type of a value, under the name that json_typeof gives it.
type Kind string

// The kinds.
const (
	Object  Kind = "object"
	Array   Kind = "array"
	String  Kind = "string"
	Number  Kind = "number"
	Boolean Kind = "boolean"
	Null    Kind = "null"
)

// A Value is the text of one JSON value, with no blanks around it.
type Value string

// Of trims a document.
func Of(document string) Value {
	if document != "" && document[0] > ' ' && document[len(document)-1] > ' ' {
		return Value(document)
	}
	return Value(strings.Trim(document, " \t\r\n"))
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v == "" {
		return Null
	}
	switch v[0] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case 'n':
		return Null
	}
	return Number
}

// stringLength returns the length of the quoted string that starts s.
func stringLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch i += types.PlainJSONLength(s[i:]); {
		case i == len(s):
		case s[i] == '"':
			return i + 1
		case s[i] == '\\':
			i++
		}
	}
	return len(s)
}

// cut splits off the next value, skipping the blanks and separators before it.
func cut(s string) (v Value, rest string) {
	for s != "" && (s[0] <= ' ' || s[0] == ',' || s[0] == ':') {
		s = s[1:]
	}
	end, depth := 0, 0
	for end < len(s) {
		switch c := s[end]; {
		case c == '"':
			end += stringLength(s[end:]) - 1
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c <= ' ' || c == ',' || c == ':' || c == '}' || c == ']'):
			return Value(s[:end]), s[end:]
		case c == '}' || c == ']':
			depth--
		}
		end++
	}
	return Value(s), ""
}

// Items yields the keys and values of an object, or the elements of an array
// with empty keys. A scalar has none.
func (v Value) Items() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		kind := v.Kind()
		if kind != Object && kind != Array {
			return
		}
		for item, rest := cut(string(v[1:])); item != ""; item, rest = cut(rest) {
			key := ""
			if kind == Object {
				key = item.Text()
				item, rest = cut(rest)
			}
			if !yield(key, item) {
				return
			}
		}
	}
}

// Len returns the number of items.
func (v Value) Len() (n int) {
	for range v.Items() {
		n++
	}
	return n
}

// Member returns the last value under a key of an object, or "".
func (v Value) Member(key string) (found Value) {
	if v.Kind() != Object {
		return ""
	}
	for k, member := range v.Items() {
		if k == key {
			found = member
		}
	}
	return found
}

// Element returns an element of an array, counted from 0 or, if negative, from the end; or "".
func (v Value) Element(i int) Value {
	if i < 0 {
		i += v.Len()
	}
	for _, element := range v.Items() {
		if i--; i == -1 && v.Kind() == Array {
			return element
		}
	}
	return ""
}

// Text returns the contents of a string, and any other value as it is written.
func (v Value) Text() string {
	if v.Kind() != String || len(v) < 2 {
		return string(v)
	}
	contents := string(v[1 : len(v)-1])
	if strings.IndexByte(contents, '\\') < 0 {
		return contents
	}
	var unescaped string
	_ = json.Unmarshal([]byte(v), &unescaped) // v is valid
	return unescaped
}

// AppendQuoted appends s as a JSON string.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		plain := types.PlainJSONLength(s)
		if dst = append(dst, s[:plain]...); plain == len(s) {
			return append(dst, '"')
		}
		if i := strings.IndexByte("\"\\\b\f\n\r\t", s[plain]); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, s[plain])
		}
		s = s[plain+1:]
	}
}

// An Item is a member of an object, or an element of an array.
type Item struct {
	Key   string
	Value Value
}

// Collect returns the items of v.
func (v Value) Collect() (items []Item) {
	for key, value := range v.Items() {
		items = append(items, Item{key, value})
	}
	return items
}

// A Style is a way to write JSON.
type Style struct {
	// Canonical writes as jsonb does: keys in order and once each, a space after
	// each separator, and strings and numbers in one spelling.
	Canonical bool
	// StripNulls leaves out the members whose value is null.
	StripNulls bool
	// Indent, if not empty, puts each item on a line of its own.
	Indent string
}

// Append writes v in the style.
func (s Style) Append(dst []byte, v Value) ([]byte, error) { return s.appendValue(dst, v, 0) }

// AppendItems writes an object or an array in the style.
func (s Style) AppendItems(dst []byte, kind Kind, items []Item) ([]byte, error) {
	return s.appendItems(dst, kind, items, 0)
}

func (s Style) appendValue(dst []byte, v Value, depth int) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == Object || kind == Array:
		return s.appendItems(dst, kind, v.Collect(), depth)
	case s.Canonical && kind == String:
		return AppendQuoted(dst, v.Text()), nil
	case s.Canonical && kind == Number && len(v) <= types.MaxPrecision:
		if t, number, err := types.ParseNumeric(string(v)); err == nil && t.Scale < types.MaxPrecision {
			return types.AppendText(dst, t, number, nil), nil
		}
	}
	return append(dst, v...), nil
}

func (s Style) appendItems(dst []byte, kind Kind, items []Item, depth int) (_ []byte, err error) {
	if depth >= MaxDepth {
		return nil, ErrTooDeep
	}
	marks, space := "[]", ""
	if s.Canonical {
		space = " "
	}
	if kind == Object {
		marks, items = "{}", s.members(items)
	}
	dst = append(dst, marks[0])
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst = s.breakLine(dst, depth+1); i > 0 && s.Indent == "" {
			dst = append(dst, space...)
		}
		if kind == Object {
			dst = append(append(AppendQuoted(dst, item.Key), ':'), space...)
		}
		if dst, err = s.appendValue(dst, item.Value, depth+1); err != nil {
			return nil, err
		}
	}
	return append(s.breakLine(dst, depth), marks[1]), nil
}

func (s Style) breakLine(dst []byte, depth int) []byte {
	if s.Indent == "" {
		return dst
	}
	return append(append(dst, '\n'), strings.Repeat(s.Indent, depth)...)
}

func (s Style) members(items []Item) []Item {
	if s.Canonical {
		slices.Reverse(items) // so that the last of equal keys is kept
		slices.SortStableFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key)) })
		items = slices.CompactFunc(items, func(a, b Item) bool { return a.Key == b.Key })
	}
	return slices.DeleteFunc(items, func(item Item) bool { return s.StripNulls && item.Value.Kind() == Null })
}
