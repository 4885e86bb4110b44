package function

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr/jsontext"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func jsonBuilding() []definition {
	return []definition{
		def("to_json to_jsonb row_to_json array_to_json(any) json", "Any value as JSON.", building(valueToJSON)),
		def("json_build_object jsonb_build_object(any?...) json", "An object of keys and values in turn.", building(buildObject)).with(SeesNulls),
		def("json_build_array jsonb_build_array(any?...) json", "An array of the values.", building(buildArray)).with(SeesNulls),
		def("json_object_of_pairs jsonb_object_of_pairs(any) json", "", building(objectOfPairs)).typed(needsPairs),
		def("jsonb(any) json", "`x::jsonb`: JSON in jsonb's spelling.", restyling(canonical)).typed(castsToResult),
		def("json_strip_nulls(json) json", "Without the members that are null.", restyling(jsontext.Style{StripNulls: true})),
		def("jsonb_strip_nulls(json) json", "The same.", restyling(jsontext.Style{Canonical: true, StripNulls: true})),
		def("jsonb_pretty(json) text", "Indented.", restyling(jsontext.Style{Canonical: true, Indent: "    "})),
		def("||(json, json) json", "Merges two objects, or joins arrays.", appending(joinJSON)),
		def("-(json, text) json", "Without a key, or a string element.", appending(removeFromJSON)),
		def("-(json, text[]) json", "Without any of them.", appending(removeFromJSON)),
		def("-(json, integer) json", "Without an element.", appending(removeFromJSON)),
		def("#-(json, text[]) json", "Without the value at a path.", appending(editJSON)),
		def("jsonb_set(json, text[], json, boolean?) json", "With the value at a path replaced, or added unless the fourth argument is false.", appending(editJSON)),
	}
}

var canonical = jsontext.Style{Canonical: true}

func restyling(style jsontext.Style) builder {
	return appending(func(dst []byte, _ *Call, a row) ([]byte, error) { return style.Append(dst, a.json(0)) })
}

// building gives the functions with jsonb in their names its spelling.
func building(f appendFunc) builder {
	return appending(func(dst []byte, c *Call, a row) ([]byte, error) {
		dst, err := f(dst, c, a)
		if err != nil || !strings.Contains(c.name, "jsonb") {
			return dst, err
		}
		return canonical.Append(dst[:0], jsontext.Of(string(dst)))
	})
}

func valueToJSON(dst []byte, c *Call, a row) ([]byte, error) {
	return c.appendJSON(dst, c.Args[0], a[0]), nil
}

func (s Session) appendJSON(dst []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.IsNested():
		return s.appendNestedJSON(dst, t, v.Str())
	case t.Kind == types.KindBool, t.Kind == types.KindJSON, isExact(t), t.IsFloat() && !math.IsNaN(v.Float()*0):
		return s.appendAsText(dst, t, v)
	case t.Kind != types.KindTimestamp && t.Kind != types.KindTimestampTZ:
		return jsontext.AppendQuoted(dst, types.Format(t, v, s.Zone))
	}
	iso, era, _ := strings.Cut(strings.Replace(types.Format(t, v, s.Zone), " ", "T", 1), " ")
	if sign := iso[len(iso)-3]; sign == '+' || sign == '-' {
		iso += ":00"
	}
	return jsontext.AppendQuoted(dst, strings.TrimSpace(iso+" "+era))
}

func (s Session) appendNestedJSON(dst []byte, t types.Type, encoded string) []byte {
	marks, i := "[]", 0
	if t.Kind == types.KindStruct {
		marks = "{}"
	}
	dst = append(dst, marks[0])
	for v := range types.Elements(t, encoded) {
		if i > 0 {
			dst = append(dst, ',')
		}
		f := t.Fields()[min(i, len(t.Fields())-1)]
		if t.Kind == types.KindStruct {
			dst = append(jsontext.AppendQuoted(dst, f.Name), ':')
		}
		dst, i = s.appendJSON(dst, f.Type, v), i+1
	}
	return append(dst, marks[1])
}

func buildArray(dst []byte, c *Call, a row) ([]byte, error) {
	dst = append(dst, '[')
	for i := 0; i < len(a) && len(dst) <= MaxValueSize; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = c.appendJSON(dst, c.Args[i], a[i])
	}
	return append(dst, ']'), nil
}

func buildObject(dst []byte, c *Call, a row) (_ []byte, err error) {
	if len(a)%2 != 0 {
		return nil, invalid("argument list must have even number of elements")
	}
	dst = append(dst, '{')
	for i := 0; i < len(a) && len(dst) <= MaxValueSize; i += 2 {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if dst, err = c.appendKey(dst, c.Args[i], a[i]); err != nil {
			return nil, err
		}
		dst = c.appendJSON(dst, c.Args[i+1], a[i+1])
	}
	return append(dst, '}'), nil
}

// appendKey appends the key of a member, and the colon after it.
func (s Session) appendKey(dst []byte, t types.Type, key types.Value) ([]byte, error) {
	if key.IsNull() {
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")
	}
	name := jsontext.Of(string(s.appendJSON(nil, t, key))).Text()
	return append(jsontext.AppendQuoted(dst, name), " : "...), nil
}

func needsPairs(c *Call) error {
	if t := c.Args[0]; t.Kind != types.KindList || t.Elem().Kind != types.KindStruct || len(t.Elem().Fields()) != 2 {
		return sqlerr.New(sqlerr.UndefinedFunction, "a JSON object is built of keys and values in pairs")
	}
	return nil
}

// objectOfPairs finishes json_object_agg, given an array of (key, value).
func objectOfPairs(dst []byte, c *Call, a row) (_ []byte, err error) {
	t := c.Args[0].Elem()
	dst = append(dst, "{ "...)
	for i, encoded := range c.elements(a, 0) {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		pair := []types.Value{types.Null}
		if !encoded.IsNull() {
			pair = slices.Collect(types.Elements(t, encoded.Str()))
		}
		if dst, err = c.appendKey(dst, t.Fields()[0].Type, pair[0]); err != nil {
			return nil, err
		}
		dst = c.appendJSON(dst, t.Fields()[1].Type, pair[1])
	}
	return append(dst, " }"...), nil
}

func joinJSON(dst []byte, _ *Call, a row) ([]byte, error) {
	if x, y := a.json(0), a.json(1); x.Kind() == jsontext.Object && y.Kind() == jsontext.Object {
		return canonical.AppendItems(dst, jsontext.Object, append(x.Collect(), y.Collect()...))
	}
	var items []jsontext.Item
	for i := range a {
		if v := a.json(i); v.Kind() == jsontext.Array {
			items = append(items, v.Collect()...)
		} else {
			items = append(items, jsontext.Item{Value: v})
		}
	}
	return canonical.AppendItems(dst, jsontext.Array, items)
}

func removeFromJSON(dst []byte, c *Call, a row) ([]byte, error) {
	kind, items := a.json(0).Kind(), a.json(0).Collect()
	switch {
	case kind != jsontext.Array && (kind != jsontext.Object || c.Args[1].IsInteger()):
		return nil, invalid("cannot delete that from a JSON %s", kind)
	case c.Args[1].IsInteger():
		return pathEdit{}.apply(dst, a.json(0), []string{strconv.Itoa(a.int(1))})
	}
	for _, name := range c.names(a) {
		items = slices.DeleteFunc(items, func(item jsontext.Item) bool { return isNamed(kind, item, name.Str()) })
	}
	return canonical.AppendItems(dst, kind, items)
}

// A pathEdit sets the value at the end of a path, or removes it if value is empty.
type pathEdit struct {
	value  jsontext.Value
	create bool
}

func editJSON(dst []byte, c *Call, a row) ([]byte, error) {
	var edit pathEdit
	if len(a) > 2 {
		edit = pathEdit{value: a.json(2), create: a.intOr(3, 1) == 1}
	}
	var path []string
	for _, step := range c.elements(a, 1) {
		if step.IsNull() {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", len(path)+1)
		}
		path = append(path, step.Str())
	}
	if kind := a.json(0).Kind(); kind != jsontext.Object && kind != jsontext.Array {
		return nil, invalid("cannot change a path in a JSON %s", kind)
	}
	return edit.apply(dst, a.json(0), path[:min(len(path), jsontext.MaxDepth+1)])
}

func (e pathEdit) apply(dst []byte, v jsontext.Value, path []string) ([]byte, error) {
	kind, items := v.Kind(), v.Collect()
	if len(path) == 0 || kind != jsontext.Object && kind != jsontext.Array {
		return canonical.Append(dst, v)
	}
	at := slices.IndexFunc(items, func(item jsontext.Item) bool { return item.Key == path[0] })
	if kind == jsontext.Array {
		index, err := types.Parse(types.Int32, path[0], nil)
		if err != nil {
			return nil, err
		}
		if at = int(index.Int()); at < 0 {
			at += len(items)
		}
	}
	switch found := at >= 0 && at < len(items); {
	case found && len(path) > 1:
		edited, err := e.apply(nil, items[at].Value, path[1:])
		if err != nil {
			return nil, err
		}
		items[at].Value = jsontext.Value(edited)
	case found && e.value == "":
		items = slices.Delete(items, at, at+1)
	case found:
		items[at].Value = e.value
	case e.create && len(path) == 1:
		items = slices.Insert(items, min(max(at, 0), len(items)), jsontext.Item{Key: path[0], Value: e.value})
	}
	return canonical.AppendItems(dst, kind, items)
}
