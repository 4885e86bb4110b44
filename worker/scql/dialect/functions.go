package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// suffix is a string from a position on, which counts from the end if it is negative. There is
// nothing from position 0, or from before the start.
const suffix = "case when (%[2]s) > 0 then substr(%[1]s, %[2]s) " +
	"else right(%[1]s, case when -(%[2]s) > length(%[1]s) then 0 else -(%[2]s) end) end"

// templates translate calls, by name and number of arguments.
var templates = map[string]string{
	"if/3":          "case when cast(%s as boolean) then %s else %s end",
	"ifnull/2":      "coalesce(%s, %s)",
	"isnull/1":      "((%s) is null)",
	"instr/2":       "strpos(%s, %s)",
	"locate/2":      "strpos(%[2]s, %[1]s)",
	"length/1":      "octet_length(cast(%s as text))",
	"lcase/1":       "lower(%s)",
	"ucase/1":       "upper(%s)",
	"substr/2":      suffix,
	"substr/3":      "left(" + suffix + ", case when (%[3]s) < 0 then 0 else %[3]s end)",
	"truncate/2":    "trunc(%s, cast(%s as integer))",
	"log/1":         "ln(%s)",
	"log2/1":        "(ln(cast(%s as float8)) / ln(cast(2 as float8)))",
	"mod/2":         "((%s) %% nullif(%s, 0))",
	"rand/0":        "random()",
	"curdate/0":     "current_date",
	"now/0":         "date_trunc('second', localtimestamp)",
	"datediff/2":    "(cast(%s as date) - cast(%s as date))",
	"last_day/1":    "cast(date_trunc('month', cast(%s as timestamp)) + interval '1 month - 1 day' as date)",
	"year/1":        "cast(extract(year from %s) as bigint)",
	"month/1":       "cast(extract(month from %s) as bigint)",
	"day/1":         "cast(extract(day from %s) as bigint)",
	"std/1":         "stddev_pop(%s)",
	"stddev/1":      "stddev_pop(%s)",
	"date_format/2": "to_char(cast(%s as timestamp), %s)",
	"str_to_date/2": "cast(to_timestamp(%s, %s) as timestamp)",
}

// castTypes are the types whose names or meanings differ.
var castTypes = map[string]string{
	"signed": "bigint", "unsigned": "bigint", "char": "text", "string": "text", "varchar": "text", "datetime": "timestamp",
	"double": "float8", "float": "float8", "decimal": "float8", "numeric": "float8",
}

func (t *translator) call(it item) string {
	parts := split(it.inner, ",")
	function := strings.Replace(it.text, "substring", "substr", 1)
	if function == "cast" {
		return t.cast(it.inner)
	}
	args := make([]string, len(parts))
	for i, part := range parts {
		args[i] = t.run(part)
	}
	switch {
	case len(args) == 2 && (function == "date_format" || function == "str_to_date"):
		args[1] = t.datePattern(parts[1])
	case len(args) == 2 && slices.Contains([]string{"adddate", "date_add", "subdate", "date_sub"}, function):
		return shiftDate(function, args[0], args[1], len(parts[1]) > 0 && parts[1][0].is("interval"))
	case len(args) == 1 && slices.Contains([]string{"sum", "avg", "min", "max"}, function) && isCondition(parts[0]):
		args[0] = "cast(" + args[0] + " as integer)"
	case function == "concat": // NULL if any part is
		return "(cast(" + strings.Join(args, " as text) || cast(") + " as text))"
	}
	template, ok := templates[fmt.Sprintf("%s/%d", function, len(args))]
	if !ok {
		return it.text + "(" + strings.Join(args, ", ") + ")"
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return fmt.Sprintf(template, values...)
}

func (t *translator) cast(inner []item) string {
	parts := split(inner, "as")
	if len(parts) != 2 || len(parts[1]) == 0 {
		return t.refuse("this form of CAST")
	}
	to, ok := castTypes[parts[1][0].text]
	if !ok {
		to = t.run(parts[1])
	}
	return fmt.Sprintf("cast(%s as %s)", t.run(parts[0]), to)
}

func shiftDate(function, date, by string, isInterval bool) string {
	if !isInterval {
		by = "(" + by + ") * interval '1 day'"
	}
	sign := "+"
	if strings.Contains(function, "sub") {
		sign = "-"
	}
	return fmt.Sprintf("(cast(%s as timestamp) %s %s)", date, sign, by)
}

// isCondition reports whether an expression is plainly a truth value, which MySQL counts as 0 or 1.
func isCondition(items []item) bool {
	if len(items) == 1 && items[0].kind == group {
		return len(items[0].inner) > 0 && !items[0].inner[0].is("select") && isCondition(items[0].inner)
	}
	return slices.ContainsFunc(items, func(it item) bool {
		return slices.ContainsFunc([]string{"=", "!=", "<>", "<", "<=", ">", ">=", "and", "or", "not", "is", "in", "like"}, it.is)
	})
}

func (t *translator) datePattern(items []item) string {
	if len(items) != 1 || items[0].kind != literal || items[0].text[0] != '\'' {
		return t.refuse("a date format that is not a literal")
	}
	pattern, err := dateTemplate(items[0].text[1 : len(items[0].text)-1])
	if err != nil {
		return t.refuse("%v", err)
	}
	return "'" + pattern + "'"
}

var dateFields = map[byte]string{
	'Y': "YYYY", 'y': "YY", 'm': "MM", 'c': "FMMM", 'd': "DD", 'e': "FMDD", 'j': "DDD", 'M': "FMMonth", 'b': "Mon", 'W': "FMDay", 'a': "Dy",
	'H': "HH24", 'k': "FMHH24", 'h': "HH12", 'I': "HH12", 'l': "FMHH12", 'i': "MI", 's': "SS", 'S': "SS", 'f': "US", 'p': "AM",
	'T': "HH24:MI:SS", 'r': "HH12:MI:SS AM", '%': "%",
}

// dateTemplate turns a format with fields such as %Y into a template for to_char and to_timestamp.
func dateTemplate(format string) (string, error) {
	var out strings.Builder
	for i := 0; i < len(format); i++ {
		switch c := format[i]; {
		case c == '%' && i+1 < len(format):
			i++
			field, ok := dateFields[format[i]]
			if !ok {
				return "", fmt.Errorf("the date field %q", format[i-1:i+1])
			}
			out.WriteString(field)
		case c == '"' || c == '\\':
			out.WriteString(`"\` + string(c) + `"`)
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			out.WriteString(`"` + string(c) + `"`)
		default:
			out.WriteByte(c)
		}
	}
	return out.String(), nil
}
