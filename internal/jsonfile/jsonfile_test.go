package jsonfile

import (
	"fmt"
	"testing"
)

type login struct {
	Key string `json:"key"`
}

func TestMistakesAreNamedAndNoValueIsQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF{\r\n\"key\": \"sesame\"}\r\n": "<nil>",
		"{\n\"key\": \"sesame\",\n}":          "line 3 is not valid JSON",
		"{\n\"key\": \"sesame\n}":             "line 2 is not valid JSON",
		"{\n\"key\": 1234}":                   `"key" has a value of the wrong type, on line 2`,
		`{"kee": "sesame"}`:                   `unknown field "kee"`,
		`{"key": "sesame"} {}`:                "something follows its one JSON object",
		`{"key": "sesame"`:                    "it ends inside its JSON object",
		`["sesame"]`:                          "it must be one JSON object",
		" \n":                                 "it is empty",
	} {
		var l login
		if err := Decode([]byte(text), &l); fmt.Sprint(err) != want || err == nil && l.Key != "sesame" {
			t.Errorf("%q: got %+v and %v, want %s", text, l, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\uFEFF{\n\"key\": [1,]}"))
	f.Fuzz(func(_ *testing.T, text []byte) { _ = Decode(text, new(login)) })
}
