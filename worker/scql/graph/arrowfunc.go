package graph

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func compileArrowFunc(n *node) action {
	n.need("In", texts)
	name, arguments := n.text("func_name"), len(n.inputs("In"))
	if name == "binary_join_element_wise" && arguments > 1 {
		parts := make([]string, arguments-1)
		for i := range parts {
			parts[i] = ref(i)
		}
		return formula{sql: strings.Join(parts, " || "+ref(arguments-1)+" || ")}.of("In")(n)
	} else if arguments != 1 {
		n.fail("%.100s cannot take %d inputs", name, arguments)
	}
	switch name {
	case "utf8_lower", "utf8_upper":
		return formula{sql: name[len("utf8_"):] + "($1)"}.of("In")(n)
	case "utf8_trim":
		characters := n.arrowOptions()["characters"]
		return mapStrings(texts, func(text string) (types.Value, error) { return types.StringValue(strings.Trim(text, characters)), nil })
	case "utf8_slice_codeunits":
		return compileSlice(n, n.arrowOptions())
	case "strptime":
		return compileStrptime(n, n.arrowOptions())
	}
	n.refuse(sqlerr.Unsupported("the Arrow function %.100q", name))
	return nil
}

// mapStrings runs a function that no kernel of the engine matches. NULL gives NULL.
func mapStrings(gives class, f func(string) (types.Value, error)) action {
	return func(s *step) error {
		return s.each("In", "Out", func(v *value) (*value, error) {
			if v.isHashes() {
				return nil, errHashes
			}
			out := vector.New(gives.sqlType())
			return plain(gives, out), s.build(out, v.rows(), func(from, n int) (err error) {
				for row := from; row < from+n && err == nil; row++ {
					x := v.column.Peek(row)
					if !x.IsNull() {
						x, err = f(x.Str())
					}
					out.AppendValue(x)
				}
				return err
			})
		})
	}
}

// compileSlice counts characters from 0, and from the end if negative.
func compileSlice(n *node, options map[string]string) action {
	number := func(name string, otherwise int64) int64 {
		i, err := strconv.ParseInt(options[name], 10, 64)
		if err != nil {
			return otherwise
		}
		return i
	}
	start, stop, step := number("start", 0), number("stop", math.MaxInt64), number("step", 1)
	if step < 1 {
		n.refuse(sqlerr.Unsupported("a slice with a step of %d", step))
	}
	return mapStrings(texts, func(text string) (types.Value, error) {
		characters := []rune(text)
		length := int64(len(characters))
		place := func(i int64) int64 {
			if i < 0 {
				return max(length+i, 0)
			}
			return min(i, length)
		}
		var kept []rune
		for i := place(start); i < place(stop); i += min(step, length) {
			kept = append(kept, characters[i])
		}
		return types.StringValue(string(kept)), nil
	})
}

func compileStrptime(n *node, options map[string]string) action {
	// Go's layouts give a meaning to digits and to some words, so only fields and marks are allowed.
	fields := []string{
		"%Y", "2006", "%y", "06", "%m", "1", "%d", "2", "%e", "2", "%B", "January", "%b", "Jan", "%F", "2006-1-2",
		"%H", "15", "%I", "3", "%M", "4", "%S", "5", "%p", "PM", "%T", "15:4:5", "%R", "15:4",
	}
	format := options["format"]
	layout := strings.NewReplacer("%m%d", "0102", "%H%M%S", "150405").Replace(format)
	layout = strings.NewReplacer(fields...).Replace(layout)
	for i := 1; i < len(fields); i += 2 {
		fields[i] = ""
	}
	if format == "" || strings.Trim(strings.NewReplacer(fields...).Replace(format), " -/:.,T") != "" {
		n.refuse(sqlerr.Unsupported("the time format %.100q", format))
	}
	return mapStrings(integers, func(text string) (types.Value, error) {
		moment, err := time.Parse(layout, text)
		if err == nil {
			return types.IntValue(moment.Unix()), nil
		} else if options["error_is_null"] == "true" {
			return types.Null, nil
		}
		return types.Null, sqlerr.New(sqlerr.InvalidDatetimeFormat, "a string does not have the time format %q", format)
	})
}
