package expr

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/types"
)

// A parser reads just enough SQL for tests to be written in it. It panics with errors.
type parser struct {
	tokens  []string
	columns map[string]*Expr
}

var tokenPattern = regexp.MustCompile(`'(?:[^']|'')*'|[0-9.]+(?:e-?\d+)?|\w+|::|[-+*/<>=~!@#%^&|?]+|\S`)

func parse(sql string, columns map[string]*Expr) (e *Expr, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = r.(error)
		}
	}()
	p := parser{tokens: append(tokenPattern.FindAllString(sql, -1), ""), columns: columns}
	e = p.expr(0)
	p.expect("")
	return e, nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p *parser) next() (token string) {
	token, p.tokens = p.tokens[0], p.tokens[1:]
	return token
}

func (p *parser) accept(token string) bool { return p.tokens[0] == token && p.next() == token }

func (p *parser) expect(token string) {
	if !p.accept(token) {
		panic(malformed("found %q, not %q", p.tokens[0], token))
	}
}

func (p *parser) list(closer string) (items []*Expr) {
	for !p.accept(closer) {
		items = append(items, p.expr(0))
		p.accept(",")
	}
	return items
}

func precedence(op string) int {
	for i, level := range []string{"or", "and", "not", "is", "= <> < <= > >=", "in like ilike", "other", "+ -", "* / %", "^", "sign", ":: ["} {
		if slices.Contains(strings.Fields(level), op) {
			return i + 1
		}
	}
	if op != "" && strings.ContainsAny(op[:1], "+-*/<>=~!@#%^&|?") {
		return precedence("other")
	}
	return 0
}

func (p *parser) expr(above int) *Expr {
	e := p.primary()
	for precedence(p.tokens[0]) > above {
		e = p.infix(e, p.next())
	}
	return e
}

func literal(s string) *Expr { return Constant(types.Unknown, types.StringValue(s)) }

func (p *parser) infix(e *Expr, op string) *Expr {
	switch op {
	case "::":
		return p.cast(e)
	case "[":
		args := []*Expr{e, p.expr(0)}
		if p.accept(":") {
			return must(Call("slice", append(args, p.list("]")...)...))
		}
		p.expect("]")
		return must(Call("subscript", args...))
	case "is":
		if p.accept("distinct") && p.accept("from") {
			return must(Call("is_distinct_from", e, p.expr(precedence(op))))
		}
		p.expect("null")
		return must(Call(IsNull, e))
	case "in":
		p.expect("(")
		return must(In(e, p.list(")")...))
	case "and", "or":
		terms := []*Expr{must(Coerce(e, types.Bool)), must(Coerce(p.expr(precedence(op)), types.Bool))}
		return connect(map[string]Op{"and": OpAnd, "or": OpOr}[op], terms)
	}
	if p.tokens[0] == "any" || p.tokens[0] == "all" {
		return must(Call(p.next()+"_op", e, p.primary(), literal(op)))
	}
	return must(Call(op, e, p.expr(precedence(op))))
}

var typeNames = map[string]types.Type{
	"bool": types.Bool, "int2": types.Int16, "int": types.Int32, "int8": types.Int64, "real": types.Float32, "float8": types.Float64,
	"date": types.Date, "time": types.Time, "timestamp": types.Timestamp, "timestamptz": types.TimestampTZ,
	"interval": types.Interval, "text": types.Text, "bytea": types.Bytes, "uuid": types.UUID, "json": types.JSON,
}

func (p *parser) cast(e *Expr) *Expr {
	name := p.next()
	t, ok := typeNames[name]
	if !ok {
		args := []*Expr{e}
		if p.accept("(") {
			args = append(args, p.list(")")...)
		}
		if len(args) < 3 {
			return must(Call(name, args...))
		}
		t = types.Decimal(int(args[1].Value.Int()), int(args[2].Value.Int()))
	}
	for p.tokens[0] == "[" && p.tokens[1] == "]" {
		t, p.tokens = types.List(t), p.tokens[2:]
	}
	return must(Cast(e, t))
}

func number(text string) *Expr {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil && int64(int32(i)) == i {
		return Constant(types.Int32, types.IntValue(i))
	} else if err == nil {
		return Constant(types.Int64, types.IntValue(i))
	}
	t, v, err := types.ParseNumeric(text)
	return Constant(t, must(v, err))
}

func (p *parser) primary() *Expr {
	switch token := p.next(); {
	case p.columns[token] != nil:
		return p.columns[token]
	case token[0] == '\'':
		return literal(strings.ReplaceAll(token[1:len(token)-1], "''", "'"))
	case token[0] >= '0' && token[0] <= '9':
		return number(token)
	case token == "null":
		return Constant(types.Unknown, types.Null)
	case token == "true" || token == "false":
		return Bool(token == "true")
	case token == "(":
		return p.list(")")[0]
	case token == "not":
		return must(Call(Not, p.expr(precedence(token))))
	case token == "-" && p.tokens[0][0] >= '0' && p.tokens[0][0] <= '9' && p.tokens[1] != "::":
		return number("-" + p.next())
	case precedence(token) > 0:
		return must(Call(token, p.expr(precedence("sign"))))
	case token == "case":
		var args []*Expr
		for p.next() != "end" {
			args = append(args, p.expr(0))
		}
		return must(Case(args...))
	case token == "array" && p.accept("["):
		return must(Call(token, p.list("]")...))
	case typeNames[token].Kind != types.KindUnknown && p.tokens[0] != "(":
		return must(Cast(p.primary(), typeNames[token]))
	default:
		return p.call(token)
	}
}

func (p *parser) call(name string) *Expr {
	p.expect("(")
	switch name {
	case "coalesce":
		return must(Coalesce(p.list(")")...))
	case "array": // array(select f(…)) is the list of a set-returning function
		p.expect("select")
		return p.list(")")[0]
	case "extract":
		unit := literal(p.next())
		p.expect("from")
		return must(Call(name, unit, p.list(")")[0]))
	}
	return must(Call(name, p.list(")")...))
}
