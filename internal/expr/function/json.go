package function

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr/jsontext"
	"github.com/querndb/quern/internal/types"
)

func jsonReading() []definition {
	return []definition{
		def("-> subscript(json, text) json", "The member with a key.", perRow(jsonPath)).safe(),
		def("-> subscript(json, bigint) json", "An element, counted from 0, or from the end if negative.", perRow(jsonPath)).safe(),
		def("->>(json, text) text", "The member, as text.", perRow(jsonPath)).safe(),
		def("->>(json, bigint) text", "The element, as text.", perRow(jsonPath)).safe(),
		def("#>(json, text[]) json", "The value at a path.", perRow(jsonPath)).safe(),
		def("#>>(json, text[]) text", "The same, as text.", perRow(jsonPath)).safe(),
		def("json_extract_path jsonb_extract_path(json, text...) json", "The value at a path.", perRow(jsonPath)).safe(),
		def("json_extract_path_text jsonb_extract_path_text(json, text...) text", "The same, as text.", perRow(jsonPath)).safe(),
		def("json_typeof jsonb_typeof(json) text", "object, array, string, number, boolean or null.", perRow(jsonKind)).safe(),
		def("json_array_length jsonb_array_length(json) integer", "The number of elements.", perRow(jsonLength)),
		def("json_array_elements jsonb_array_elements(json) json[]", "The elements.", jsonItems(jsontext.Array)).with(ReturnsSet),
		def("json_array_elements_text jsonb_array_elements_text(json) text[]", "The elements, as text.", jsonItems(jsontext.Array)).with(ReturnsSet),
		def("json_object_keys jsonb_object_keys(json) text[]", "The keys.", jsonItems(jsontext.Object)).with(ReturnsSet),
		def("json_each jsonb_each(json) record[]", "Each `key` and `value`.", jsonItems(jsontext.Object)).typed(returnsPairs(types.JSON)).with(ReturnsSet),
		def("json_each_text jsonb_each_text(json) record[]", "The same, as text.", jsonItems(jsontext.Object)).typed(returnsPairs(types.Text)).with(ReturnsSet),
		def("?(json, text) boolean", "Whether a key, or a string element, is present.", perRow(jsonHas)).safe(),
		def("?| ?&(json, text[]) boolean", "Whether any, or all, are.", perRow(jsonHas)).safe(),
		def("@> <@(json, json) boolean", "Contains, and is contained by.", perRow(jsonContainment)),
		def("jsonb_cmp(json, json) integer", "-1, 0 or 1, in the order that `<` and `>` follow.", perRow(jsonOrder)),
	}
}

func (r row) json(i int) jsontext.Value { return jsontext.Of(r.str(i)) }

// fromJSON returns v, which is empty if it is missing, as json or as text.
func fromJSON(t types.Type, v jsontext.Value) types.Value {
	switch {
	case v == "", t.Kind == types.KindText && v.Kind() == jsontext.Null:
		return types.Null
	case t.Kind == types.KindText:
		return types.StringValue(v.Text())
	}
	return types.StringValue(string(v))
}

// child follows one step of a path, which in an array is a number.
func child(v jsontext.Value, step string) jsontext.Value {
	if v.Kind() != jsontext.Array {
		return v.Member(step)
	}
	if i, err := strconv.Atoi(step); err == nil {
		return v.Element(i)
	}
	return ""
}

func jsonPath(c *Call, a row) (types.Value, error) {
	v, path := a.json(0), a[1:]
	switch {
	case c.Args[1].IsInteger():
		return fromJSON(c.Result, v.Element(a.int(1))), nil
	case c.name[0] == '-':
		return fromJSON(c.Result, v.Member(a.str(1))), nil
	case c.name[0] == '#' && a.str(1) == "":
		path = nil
	case c.name[0] == '#':
		path = c.elements(a, 1)
	}
	for _, step := range path {
		if v = child(v, step.Str()); step.IsNull() {
			return types.Null, nil
		}
	}
	return fromJSON(c.Result, v), nil
}

func jsonKind(_ *Call, a row) (types.Value, error) { return text(string(a.json(0).Kind())) }

func (c *Call) expectJSON(v jsontext.Value, kind jsontext.Kind) error {
	if v.Kind() != kind {
		return invalid("cannot call %s on a JSON %s", c.name, v.Kind())
	}
	return nil
}

func jsonLength(c *Call, a row) (types.Value, error) {
	return types.IntValue(int64(a.json(0).Len())), c.expectJSON(a.json(0), jsontext.Array)
}

func returnsPairs(value types.Type) func(*Call) error {
	return returns(types.List(types.Struct(types.Field{Name: "key", Type: types.Text}, types.Field{Name: "value", Type: value})))
}

func jsonItems(kind jsontext.Kind) builder {
	return appending(func(dst []byte, c *Call, a row) ([]byte, error) {
		t := c.Result.Elem()
		document := a.json(0)
		if strings.HasPrefix(c.name, "jsonb") {
			spelled, err := canonical.Append(nil, document)
			if err != nil {
				return nil, err
			}
			document = jsontext.Value(spelled)
		}
		for key, v := range document.Items() {
			item := types.StringValue(key)
			if kind == jsontext.Array {
				item = fromJSON(t, v)
			} else if t.Kind == types.KindStruct {
				item = types.NestedValue(t, item, fromJSON(t.Fields()[1].Type, v))
			}
			dst = types.AppendElement(dst, t, item)
		}
		return dst, c.expectJSON(a.json(0), kind)
	})
}

// isNamed reports whether an item of a value of the given kind has the key, or is the string.
func isNamed(kind jsontext.Kind, item jsontext.Item, name string) bool {
	if kind == jsontext.Object {
		return item.Key == name
	}
	return item.Value.Kind() == jsontext.String && item.Value.Text() == name
}

// itemsOf treats a scalar as an array of itself.
func itemsOf(v jsontext.Value) []jsontext.Item {
	if !strings.HasPrefix(string(v), "{") && !strings.HasPrefix(string(v), "[") {
		return []jsontext.Item{{Value: v}}
	}
	return v.Collect()
}

// names returns the second argument, which is a text or an array of them, without NULLs.
func (c *Call) names(a row) []types.Value {
	if c.Args[1].Kind == types.KindList {
		return slices.DeleteFunc(c.elements(a, 1), types.Value.IsNull)
	}
	return a[1:2]
}

func jsonHas(c *Call, a row) (types.Value, error) {
	kind, items, decisive := a.json(0).Kind(), itemsOf(a.json(0)), c.name != "?&"
	for _, name := range c.names(a) {
		if slices.ContainsFunc(items, func(item jsontext.Item) bool { return isNamed(kind, item, name.Str()) }) == decisive {
			return boolean(decisive)
		}
	}
	return boolean(!decisive)
}

func jsonContainment(c *Call, a row) (types.Value, error) {
	whole, part := a.json(0), a.json(1)
	if c.name == "<@" {
		whole, part = part, whole
	}
	if _, err := canonical.Append(nil, part); err != nil { // which bounds the recursion
		return types.Null, err
	}
	if whole.Kind() == jsontext.Array && part.Kind() != jsontext.Array && part.Kind() != jsontext.Object {
		part = "[" + part + "]"
	}
	return boolean(containsJSON(whole, part))
}

func containsJSON(whole, part jsontext.Value) bool {
	switch kind := part.Kind(); {
	case whole.Kind() != kind:
		return false
	case kind == jsontext.Number:
		return compareJSON(whole, part) == 0
	case kind != jsontext.Object && kind != jsontext.Array:
		return whole.Text() == part.Text()
	}
	items := whole.Collect()
	for key, v := range part.Items() {
		if !slices.ContainsFunc(items, func(item jsontext.Item) bool { return item.Key == key && containsJSON(item.Value, v) }) {
			return false
		}
	}
	return true
}

func jsonOrder(_ *Call, a row) (types.Value, error) {
	x, err := canonical.Append(nil, a.json(0)) // which sorts the keys, and bounds the recursion
	if err != nil {
		return types.Null, err
	}
	y, err := canonical.Append(nil, a.json(1))
	if err != nil {
		return types.Null, err
	}
	return integer(compareJSON(jsontext.Value(x), jsontext.Value(y)))
}

// jsonKinds is jsonb's order among values of different kinds.
var jsonKinds = []jsontext.Kind{jsontext.Null, jsontext.String, jsontext.Number, jsontext.Boolean, jsontext.Array, jsontext.Object}

// compareJSON orders two values whose objects are in jsonb's spelling.
func compareJSON(x, y jsontext.Value) int {
	switch kind := x.Kind(); {
	case kind != y.Kind():
		return cmp.Compare(slices.Index(jsonKinds, kind), slices.Index(jsonKinds, y.Kind()))
	case kind == jsontext.Object, kind == jsontext.Array:
		xs, ys := x.Collect(), y.Collect()
		return cmp.Or(cmp.Compare(len(xs), len(ys)), slices.CompareFunc(xs, ys, func(a, b jsontext.Item) int {
			return cmp.Or(cmp.Compare(a.Key, b.Key), compareJSON(a.Value, b.Value))
		}))
	case kind == jsontext.Number:
		a, aOK := new(big.Float).SetPrec(256).SetString(string(x))
		b, bOK := new(big.Float).SetPrec(256).SetString(string(y))
		if aOK && bOK {
			return a.Cmp(b)
		}
	}
	return cmp.Compare(x.Text(), y.Text())
}
