package jsontext

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// FuzzRestyle checks that a style keeps a valid document's meaning, and survives any other.
func FuzzRestyle(f *testing.F) {
	for _, seed := range []string{` {"a" : [1, 2.50, {"b": "}\"\u00e9"}], "": null, "a": true} `, `[[],{}]`, `"\\"`, `-1e2`, `[1,`, `{"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		document = strings.ToValidUTF8(document, "")
		for _, style := range []Style{{}, {Canonical: true}, {Canonical: true, Indent: " "}} {
			restyled, err := style.Append(nil, Of(document))
			var want, got any
			if err != nil || json.Unmarshal([]byte(document), &want) != nil {
				return
			}
			if err := json.Unmarshal(restyled, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s became %s (%v)", document, restyled, err)
			}
		}
	})
}

func TestDepthIsBounded(t *testing.T) {
	deep := strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)
	if _, err := (Style{}).Append(nil, Of(deep)); !errors.Is(err, ErrTooDeep) {
		t.Errorf("got %v, want %v", err, ErrTooDeep)
	}
}
