// Package jsonfile decodes the JSON files that operators write. It is not a supported API.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrUnknownField is wrapped by the one error of Decode that quotes a word that it does not know.
var ErrUnknownField = errors.New("unknown field")

// Decode reads one object into a struct, which must have a field for each member. Its errors
// quote no value, since that may be a secret.
func Decode(text []byte, into any) error {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON", line(max(syntax.Offset-1, 0)))
	}
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case mistyped && mismatch.Field == "":
		return errors.New("it must be one JSON object")
	case mistyped:
		return fmt.Errorf("%q has a value of the wrong type, on line %d", mismatch.Field, line(mismatch.Offset))
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends inside its JSON object")
	case err != nil:
		if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
			return fmt.Errorf("%w %s", ErrUnknownField, name)
		}
		return err
	case decoder.More():
		return errors.New("something follows its one JSON object")
	}
	return nil
}
