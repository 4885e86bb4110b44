package format

import (
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// Options hands out the named arguments of a read or a write. It remembers which
// were asked for and the first mistake, so a caller takes them all, then calls Err.
// Each method takes an option's name, then any other spellings of it.
type Options struct {
	given map[string]string
	known []string
	err   error
}

// NewOptions returns the options in given, which it does not change.
func NewOptions(given map[string]string) *Options { return &Options{given: maps.Clone(given)} }

// Text returns an option, and whether it was given.
func (o *Options) Text(names ...string) (value string, found bool) {
	o.known = append(o.known, names[0])
	for _, name := range names {
		if text, ok := o.given[name]; ok {
			if found {
				o.Refuse(names[0], "is given twice, once as %s", name)
			}
			value, found = text, true
			delete(o.given, name)
		}
	}
	return value, found
}

// Value returns an option as a value of type t; NULL if it was not given.
func (o *Options) Value(t types.Type, names ...string) types.Value {
	text, found := o.Text(names...)
	if !found {
		return types.Null
	}
	value, err := types.Parse(t, text, nil)
	if err != nil {
		o.Refuse(names[0], "must be of type %s, not %q", t, text)
		return types.Null
	}
	return value
}

// Bool returns a boolean option, or otherwise if it was not given.
func (o *Options) Bool(otherwise bool, names ...string) bool {
	if value := o.Value(types.Bool, names...); !value.IsNull() {
		return value.Bool()
	}
	return otherwise
}

// Choice returns an option that is one of choices, in any letter case, or "".
func (o *Options) Choice(choices []string, names ...string) string {
	text, found := o.Text(names...)
	if found && !slices.Contains(choices, strings.ToLower(text)) {
		o.Refuse(names[0], "must be one of '%s', not %q", strings.Join(choices, "', '"), text)
		return ""
	}
	return strings.ToLower(text)
}

// List returns an option that is an array of text, or a single text; nil if it
// was not given.
func (o *Options) List(names ...string) []string {
	text, found := o.Text(names...)
	if !found {
		return nil
	}
	t := types.List(types.Text)
	array, err := types.Parse(t, text, nil)
	if err != nil {
		return []string{text}
	}
	list := []string{}
	for element := range types.Elements(t, array.Str()) {
		list = append(list, element.Str())
	}
	return list
}

// Refuse records that an option is wrong. The message continues its name.
func (o *Options) Refuse(name, format string, args ...any) {
	if o.err == nil {
		o.err = sqlerr.New(sqlerr.InvalidParameterValue, "option %q "+format, append([]any{name}, args...)...)
	}
}

// Rest takes all options that nobody has asked for.
func (o *Options) Rest() map[string]string {
	rest := o.given
	o.given = nil
	return rest
}

// Err returns the first mistake, or refuses an option that nobody asked for.
func (o *Options) Err() error {
	if o.err != nil || len(o.given) == 0 {
		return o.err
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "option %q is not recognized", slices.Min(slices.Collect(maps.Keys(o.given)))).
		WithHint("The options here are %s.", strings.Join(slices.Sorted(slices.Values(o.known)), ", "))
}
