package csv

import (
	"slices"
	"unicode/utf8"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// readOptions are the named arguments of read_csv. What is NULL or zero is inferred.
type readOptions struct {
	textfile.ReadOptions
	delimiter, quote, escape  types.Value // a byte, or 0 for none
	header, trim, quotedNulls types.Value
	skip                      types.Value
	names, nulls              []string
	spelling                  infer.Spelling
	allText, pad, keepEmpty   bool
}

func takeReadOptions(options *format.Options) (*readOptions, error) {
	o := &readOptions{
		ReadOptions: textfile.TakeReadOptions(options),
		header:      options.Value(types.Bool, "header"),
		trim:        options.Value(types.Bool, "trim"),
		quotedNulls: options.Value(types.Bool, "quoted_nulls"),
		skip:        options.Value(types.Int32, "skip"),
		names:       options.List("names"),
		nulls:       options.List("null", "nullstr"),
		allText:     options.Bool(false, "all_text", "all_varchar"),
		pad:         options.Bool(false, "null_padding"),
		keepEmpty:   !options.Bool(true, "skip_empty_rows"),
	}
	o.delimiter, o.quote = takePunctuation(options)
	if o.escape = takeCharacter(options, "escape"); !o.escape.IsNull() && o.escape == o.delimiter {
		options.Refuse("escape", "must differ from the delimiter")
	}
	if o.skip.Int() < 0 {
		options.Refuse("skip", "must not be negative")
	}
	if o.nulls == nil {
		o.nulls = []string{""}
	}
	if names := slices.Compact(slices.Sorted(slices.Values(o.names))); len(names) < len(o.names) || slices.Contains(names, "") {
		options.Refuse("names", "must list distinct names")
	}
	o.spelling = takeSpelling(options)
	o.spelling.Order = o.Order
	return o, options.Err()
}

// takePunctuation takes the options that reading and writing have in common.
func takePunctuation(options *format.Options) (delimiter, quote types.Value) {
	delimiter, quote = takeCharacter(options, "delimiter", "delim", "sep", "separator"), takeCharacter(options, "quote")
	if !delimiter.IsNull() && (delimiter.Int() == 0 || delimiter == quote || quote.IsNull() && delimiter.Int() == '"') {
		options.Refuse("delimiter", "must be a character other than the quote")
	}
	if delimiter.IsNull() && slices.Contains(delimiters, byte(quote.Int())) || quote.Int() == ' ' {
		options.Refuse("quote", "must not be a delimiter or a space")
	}
	return delimiter, quote
}

func takeSpelling(options *format.Options) (spelling infer.Spelling) {
	if mark := options.Choice([]string{".", ","}, "decimal", "decimal_separator"); mark != "" {
		spelling.Decimal = mark[0]
	}
	switch thousands := takeCharacter(options, "thousands"); {
	case thousands.IsNull():
	case thousands.Int() == 0:
		spelling.Thousands = infer.NoThousands
	case byte(thousands.Int()) == spelling.Decimal || !slices.Contains([]byte(".,' _"), byte(thousands.Int())):
		options.Refuse("thousands", "must be a point, comma, apostrophe, space or underscore, and not the decimal mark")
	default:
		if spelling.Thousands = byte(thousands.Int()); spelling.Thousands == '.' {
			spelling.Decimal = ','
		} else if spelling.Thousands == ',' {
			spelling.Decimal = '.'
		}
	}
	return spelling
}

// takeCharacter returns an option that is one character: 0 if it is empty, and NULL
// if it was not given.
func takeCharacter(options *format.Options, names ...string) types.Value {
	switch text, found := options.Text(names...); {
	case !found:
		return types.Null
	case text == "":
		return types.IntValue(0)
	case text == `\t`:
		return types.IntValue('\t')
	case len(text) == 1 && text[0] < utf8.RuneSelf && !isLineEnd(text[0]):
		return types.IntValue(int64(text[0]))
	default:
		options.Refuse(names[0], "must be one ASCII character, not %q", text)
		return types.Null
	}
}

// orByte returns an option from takeCharacter, or otherwise if it was not given.
func orByte(option types.Value, otherwise byte) byte {
	if option.IsNull() {
		return otherwise
	}
	return byte(option.Int())
}

// orBool returns a boolean option, or otherwise if it was not given.
func orBool(option types.Value, otherwise bool) bool {
	return option.Bool() || option.IsNull() && otherwise
}
