// Package dialect turns the SQL that SCQL's planner prints into Quern's. The planner writes
// for MySQL, PostgreSQL or DuckDB without saying which, so every spelling is accepted, and
// has the meaning that it has in MySQL. It is not a supported API.
package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

// MaxBytes bounds a query, and what any part of it becomes.
const MaxBytes = 1 << 20

// maxWrittenBytes bounds all the parts together. Text is written again for each part that it
// lies in, and some functions repeat their arguments.
const maxWrittenBytes = 32 * MaxBytes

// Translate returns a query in PostgreSQL's dialect, with every name in lower case.
func Translate(sql string) (string, error) {
	if len(sql) > MaxBytes {
		return "", errTooLong
	}
	items, err := scan(sql)
	if err != nil {
		return "", err
	}
	var t translator
	text := t.run(items)
	return text, t.err
}

var errTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "the query is longer than %d bytes", MaxBytes)

// A translator keeps the first error.
type translator struct {
	err     error
	written int
}

func (t *translator) refuse(format string, args ...any) string {
	t.err = cmp.Or[error](t.err, sqlerr.Unsupported(format, args...))
	return ""
}

// run translates items that lie at one depth.
func (t *translator) run(items []item) string {
	var out []string
	product := 0 // where in out the current chain of multiplications began
	for len(items) > 0 && t.err == nil {
		it, used := items[0], 1
		switch {
		case slices.ContainsFunc([]string{"/", "div", "//", "%", "mod"}, it.is):
			used += operandLength(items[1:])
			out = append(out[:product], divide(it.text, strings.Join(out[product:], " "), t.run(items[1:used])))
		case it.is("order") && len(items) > 1 && items[1].is("by"):
			used = 2 + clauseLength(items[2:])
			out = append(out, "order by "+t.sortKeys(items[2:used]))
		case it.is("limit") && len(items) > 3 && items[2].is(","):
			out, used = append(out, fmt.Sprintf("limit %s offset %s", t.one(items[3]), t.one(items[1]))), 4
		case it.is("join") && !slices.Contains([]string{"cross", "inner", "natural"}, lastOf(out)) && !hasCondition(items[1:]):
			out = append(out, "cross join")
		case it.is("as") && len(items) > 1 && items[1].kind == word:
			out, used = append(out, "as "+quote(items[1].text)), 2
		case it.is("interval") && len(items) > 2:
			used += min(operandLength(items[1:])+1, len(items)-1)
			out = append(out, t.interval(items[1:used]))
		default:
			out = append(out, t.one(it))
			if it.kind == mark && !it.is("*") && !it.is("::") && !isSign(it, out, product) || it.kind == word && isKeyword(it.text) {
				product = len(out)
			}
		}
		items = items[used:]
		if t.written += len(lastOf(out)); t.written > maxWrittenBytes {
			t.err = errTooLong
		}
	}
	text := strings.Join(out, " ")
	if len(text) > MaxBytes {
		t.err = errTooLong
		return ""
	}
	return text
}

func lastOf(words []string) string { return strings.Join(words[max(0, len(words)-1):], "") }

// hasCondition reports whether what follows a JOIN has its ON or USING.
func hasCondition(items []item) bool {
	i := slices.IndexFunc(items, func(it item) bool {
		return slices.ContainsFunc([]string{"on", "using", "join", "where", "union"}, it.is)
	})
	return i >= 0 && (items[i].is("on") || items[i].is("using"))
}

// isSign reports whether the mark that ends out is the sign of a factor.
func isSign(it item, out []string, product int) bool {
	return (it.is("-") || it.is("+")) && len(out)-2 >= product && out[len(out)-2] == "*"
}

func (t *translator) one(it item) string {
	switch {
	case it.kind == group:
		return "(" + t.run(it.inner) + ")"
	case it.kind == choice:
		return "case " + t.run(it.inner) + " end"
	case it.kind == windowed:
		return t.run(it.inner)
	case it.kind == call:
		return t.call(it)
	case it.is("<=>"):
		return "is not distinct from"
	case it.is("&&"):
		return "and"
	case it.is("!"):
		return "not"
	case it.is("xor"):
		return "<>" // the planner puts each operand in parentheses
	}
	return it.text
}

// operandLength counts the items of one signed factor.
func operandLength(items []item) int {
	n := 0
	for n < len(items) && (items[n].is("-") || items[n].is("+")) {
		n++
	}
	return min(n+1, len(items))
}

// divide gives NULL for a zero divisor, and a fraction for "/" whatever the operands.
func divide(operator, left, right string) string {
	switch operator {
	case "/":
		return fmt.Sprintf("(cast(%s as float8) / nullif(%s, 0))", left, right)
	case "%", "mod":
		return fmt.Sprintf("(%s %% nullif(%s, 0))", left, right)
	}
	return fmt.Sprintf("cast(div(cast(%s as numeric(38,9)), cast(nullif(%s, 0) as numeric(38,9))) as bigint)", left, right)
}

func clauseLength(items []item) int {
	for i, it := range items {
		if slices.ContainsFunc([]string{"order", "limit", "offset", "rows", "range", "union", ";"}, it.is) {
			return i
		}
	}
	return len(items)
}

// sortKeys makes NULL the least value.
func (t *translator) sortKeys(items []item) string {
	var keys []string
	for _, key := range split(items, ",") {
		text := t.run(key)
		switch n := len(key); {
		case n > 2 && key[n-2].is("nulls"):
		case n > 1 && key[n-1].is("desc"):
			text += " nulls last"
		default:
			text += " nulls first"
		}
		keys = append(keys, text)
	}
	return strings.Join(keys, ", ")
}

// interval translates a count and a unit.
func (t *translator) interval(items []item) string {
	count, unit := items[:len(items)-1], items[len(items)-1]
	switch {
	case slices.ContainsFunc([]string{"microsecond", "second", "minute", "hour", "day", "week", "month", "year"}, unit.is):
		return fmt.Sprintf("(cast(%s as float8) * interval '1 %s')", t.run(count), unit.text)
	case unit.is("quarter"):
		return fmt.Sprintf("(cast(%s as float8) * interval '3 month')", t.run(count))
	case items[0].kind == literal && items[0].text[0] == '\'':
		return "interval " + t.run(items)
	}
	return t.refuse("an interval of %q", unit.text)
}
