package function

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
)

func quoting() []definition {
	return []definition{
		def("format(text, any...) text", "Fills in `%s`, `%I` (an identifier) and `%L` (a literal), each with an optional `n$`, `-` and width.", perRow(format)).with(SeesNulls),
		def("format(text) text", "", perRow(format)).with(SeesNulls),
		def("quote_ident(text) text", "As a SQL identifier.", perRow(func(_ *Call, a row) (types.Value, error) { return text(quoteIdentifier(a.str(0))) })).safe(),
		def("quote_literal(any) text", "As a SQL literal.", perRow(quoteValue)).typed(takesText).safe(),
		def("quote_nullable(any) text", "As a SQL literal, or the word NULL.", perRow(quoteValue)).typed(takesText).with(SeesNulls).safe(),
	}
}

// keywords are the words that an identifier must be quoted to differ from.
var keywords = strings.Fields(`all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean
	both case cast char character check coalesce collate collation column concurrently constraint create cross current_catalog
	current_date current_role current_schema current_time current_timestamp current_user dec decimal default deferrable desc
	distinct do else end except exists extract false fetch float for foreign freeze from full grant greatest group grouping having
	ilike in initially inner inout int integer intersect interval into is isnull join json lateral leading least left like limit
	localtime localtimestamp national natural nchar none normalize not notnull null nullif numeric offset on only or order out
	outer overlaps overlay placing position precision primary real references returning right row select session_user setof
	similar smallint some substring symmetric system_user table tablesample then time timestamp to trailing treat trim true union
	unique user using values varchar variadic verbose when where window with`)

func quoteIdentifier(name string) string {
	plain := name != "" && name[0] > '9' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_0123456789") == ""
	if _, reserved := slices.BinarySearch(keywords, name); plain && !reserved {
		return name
	}
	return sqltext.Name(name)
}

func quoteLiteral(s string) string {
	quoted := sqltext.Literal(s)
	if strings.Contains(s, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

func quoteValue(_ *Call, a row) (types.Value, error) {
	if a[0].IsNull() {
		return text("NULL")
	}
	return text(quoteLiteral(a.str(0)))
}

// specifier matches what follows a %: the argument, the flag, the width or its argument, and the type.
var specifier = regexp.MustCompile(`^(?:(\d{1,9})\$)?(-*)(?:(\d{1,9})|(\*)(?:(\d{1,9})\$)?)?([sIL])`)

func format(c *Call, a row) (types.Value, error) {
	if a[0].IsNull() {
		return types.Null, nil
	}
	f := formatter{call: c, args: a}
	for rest := a.str(0); len(f.out) <= MaxValueSize; {
		before, after, found := strings.Cut(rest, "%")
		if f.out = append(f.out, before...); !found {
			break
		}
		switch m := specifier.FindStringSubmatch(after); {
		case strings.HasPrefix(after, "%"):
			f.out, rest = append(f.out, '%'), after[1:]
		case m == nil:
			return types.Null, invalid("unrecognized format() type specifier at %.10q", "%"+after)
		default:
			if err := f.fill(m); err != nil {
				return types.Null, err
			}
			rest = after[len(m[0]):]
		}
	}
	return built(f.out)
}

type formatter struct {
	call *Call
	args row
	last int // the argument last used
	out  []byte
}

// take returns the argument with the given number, or else the next, as text.
func (f *formatter) take(number string) (s string, null bool, err error) {
	if f.last++; number != "" {
		f.last, _ = strconv.Atoi(number)
	}
	if f.last < 1 || f.last >= len(f.args) {
		return "", false, invalid("too few arguments for format()")
	}
	return string(f.call.appendArg(nil, f.args, f.last)), f.args[f.last].IsNull(), nil
}

func (f *formatter) fill(m []string) (err error) {
	if m[4] != "" {
		if m[3], _, err = f.take(m[5]); err != nil {
			return err
		}
	}
	width, err := types.Parse(types.Int32, cmp.Or(m[3], "0"), nil)
	if err != nil {
		return err
	}
	s, null, err := f.take(m[1])
	switch {
	case err != nil:
		return err
	case m[6] == "I" && null:
		return sqlerr.New(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case m[6] == "I":
		s = quoteIdentifier(s)
	case m[6] == "L" && null:
		s = "NULL"
	case m[6] == "L":
		s = quoteLiteral(s)
	}
	padding := int(max(width.Int(), -width.Int())) - characters(s)
	if m[2] != "" || width.Int() < 0 {
		f.out, s = append(f.out, s...), ""
	}
	f.out, err = appendRepeated(f.out, " ", padding)
	f.out = append(f.out, s...)
	return err
}
