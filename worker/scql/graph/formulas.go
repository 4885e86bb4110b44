package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/mpc/share"
)

// A protocol computes a formula on secrets, which all have one class.
type protocol func(s *share.Session, x []share.Column, c class) share.Column

// A formula is a function of one row, in its plain and its secret forms.
type formula struct {
	// least and most bound the class to which the arguments are widened; a most of noClass
	// allows strings too.
	least, most class
	// gives is the class of the result; noClass means that of the arguments.
	gives class
	// sql names the arguments $1, $2 or, all together, $*. sqlOfFloats replaces it if they
	// are floats, unless it is "".
	sql, sqlOfFloats string
	secret           protocol
	// orders says that the formula would be meaningless on the hashes of strings.
	orders bool
	// mixes lets a secret integer meet a secret float as it is.
	mixes bool
}

func unaryProtocol(f func(*share.Session, share.Column) share.Column) protocol {
	return func(s *share.Session, x []share.Column, _ class) share.Column { return f(s, x[0]) }
}

// folding applies f from left to right.
func folding(f func(s *share.Session, x, y share.Column) share.Column) protocol {
	return func(s *share.Session, x []share.Column, _ class) share.Column {
		result := x[0]
		for _, y := range x[1:] {
			result = f(s, result, y)
		}
		return result
	}
}

func local(f func(x, y share.Column) share.Column) protocol {
	return func(_ *share.Session, x []share.Column, _ class) share.Column { return f(x[0], x[1]) }
}

func byClass(ofIntegers, ofFloats protocol) protocol {
	return func(s *share.Session, x []share.Column, c class) share.Column {
		if c == floats {
			return ofFloats(s, x, c)
		}
		return ofIntegers(s, x, c)
	}
}

func negated(p protocol) protocol {
	return func(s *share.Session, x []share.Column, c class) share.Column { return s.Not(p(s, x, c)) }
}

func swapped(p protocol) protocol {
	return func(s *share.Session, x []share.Column, c class) share.Column {
		return p(s, []share.Column{x[1], x[0]}, c)
	}
}

func arithmetic(sql string, secret protocol) formula {
	return formula{least: integers, most: floats, sql: sql, secret: secret}
}

func comparison(operator string, orders bool, secret protocol) formula {
	return formula{gives: booleans, sql: "$1 " + operator + " $2", secret: secret, orders: orders}
}

func rounding(function string, secret func(*share.Session, share.Column) share.Column) formula {
	same := func(_ *share.Session, x []share.Column, _ class) share.Column { return x[0] }
	return formula{least: integers, most: floats, gives: integers, sql: "$1", sqlOfFloats: function + "($1)", secret: byClass(same, unaryProtocol(secret))}
}

// ofReal is the compile of a function from a float to a float.
func ofReal(sql string, secret func(*share.Session, share.Column) share.Column) func(*node) action {
	return formula{least: floats, most: floats, sql: sql, secret: unaryProtocol(secret)}.of("In")
}

func logarithm(call string) string {
	return "case when $1 = 0 then '-Infinity' when $1 < 0 then 'NaN' else " + call + " end"
}

var (
	secretLess, secretEqual = folding((*share.Session).Less), folding((*share.Session).Equal)

	add      = arithmetic("$1 + $2", local(share.Add))
	subtract = arithmetic("$1 - $2", local(share.Sub))
	absolute = arithmetic("abs($1)", unaryProtocol((*share.Session).Abs))
	multiply = formula{
		least: integers, most: floats, sql: "$1 * $2", mixes: true,
		secret: byClass(folding((*share.Session).Mul), folding((*share.Session).MulFixed)),
	}
	divide = formula{
		least: integers, most: floats, gives: floats, secret: folding((*share.Session).Div),
		sql: "case when $2 = 0 then $1 * 'Infinity'::float8 else $1::float8 / $2 end",
	}
	divideWhole = formula{least: integers, most: floats, gives: integers, sql: "$1 / $2", secret: folding((*share.Session).IntDiv)}
	modulo      = formula{least: integers, most: integers, sql: "$1 % $2", secret: folding((*share.Session).Mod)}
	power       = formula{
		least: integers, most: floats, secret: byClass(folding((*share.Session).IntPow), folding((*share.Session).Pow)),
		sql:         "power($1::numeric(19,0), $2::numeric(19,0))",
		sqlOfFloats: "case when $1 < 0 and $2 <> floor($2) then 'NaN' when $1 = 0 and $2 < 0 then 'Infinity' else power($1, $2) end",
	}
	arcTangent2 = formula{least: floats, most: floats, sql: "atan2($1, $2)", secret: folding((*share.Session).Atan2)}

	less           = comparison("<", true, secretLess)
	lessOrEqual    = comparison("<=", true, negated(swapped(secretLess)))
	greater        = comparison(">", true, swapped(secretLess))
	greaterOrEqual = comparison(">=", true, negated(secretLess))
	equal          = comparison("=", false, secretEqual)
	notEqual       = comparison("<>", false, negated(secretEqual))

	and = formula{most: booleans, sql: "$1 and $2", secret: folding((*share.Session).And)}
	or  = formula{most: booleans, sql: "$1 or $2", secret: folding((*share.Session).Or)}
	not = formula{most: booleans, sql: "not $1", secret: unaryProtocol((*share.Session).Not)}

	greatest = formula{sql: "greatest($*)", orders: true, secret: folding((*share.Session).Max)}
	least    = formula{sql: "least($*)", orders: true, secret: folding((*share.Session).Min)}
	isNull   = formula{gives: booleans, sql: "$1 is null"}
	coalesce = formula{sql: "coalesce($*)"}
)

func (f formula) check(n *node, parameters ...string) {
	if f.orders && n.touches(secret) {
		n.needOrder(parameters...)
	}
	if f.most != noClass {
		for _, parameter := range parameters {
			n.need(parameter, []class{booleans, integers, floats}[:f.most]...)
		}
	}
}

// of is the compile of a formula whose arguments are all the tensors of some inputs.
func (f formula) of(parameters ...string) func(*node) action {
	return func(n *node) action {
		f.check(n, parameters...)
		return func(s *step) error {
			v, err := f.apply(s, s.all(parameters...))
			if err != nil {
				return err
			}
			return s.set("Out", v)
		}
	}
}

// binary is the compile of a formula over each pair of Left and Right.
func (f formula) binary(n *node) action {
	f.check(n, "Left", "Right")
	return func(s *step) error {
		right := s.all("Right")
		return s.each("Left", "Out", func(left *value) (*value, error) {
			args := []*value{left, right[0]}
			right = right[1:]
			return f.apply(s, args)
		})
	}
}

func (f formula) apply(s *step, args []*value) (*value, error) {
	common, err := commonClass(args...)
	if err = cmp.Or(err, sameRows(args...)); err != nil {
		return nil, err
	}
	common = max(common, f.least)
	if f.most != noClass && common > f.most {
		return nil, errCannotTake(s.node, common.widest())
	}
	result := cmp.Or(f.gives, common)
	if !s.node.touches(secret) {
		return s.computeOne("select "+f.spell(args, common)+" from t", result.widest(), args...)
	}
	if f.mixes && slices.ContainsFunc(args, func(v *value) bool { return v.class() < floats }) {
		common = integers
	}
	if args, err = s.secrets(args, common); err != nil {
		return nil, err
	}
	return shared(result, f.secret(s.session, sharesOf(args), common)), nil
}

func (f formula) spell(args []*value, common class) string {
	names := make([]string, len(args))
	for i, v := range args {
		names[i] = widened(i, v, common)
	}
	sql := f.sql
	if common == floats {
		sql = cmp.Or(f.sqlOfFloats, sql)
	}
	return strings.NewReplacer("$1", names[0], "$2", names[min(1, len(names)-1)], "$*", strings.Join(names, ", ")).Replace(sql)
}

// widened spells the ith value of a query in a class that is its own or wider.
func widened(i int, v *value, to class) string {
	name := ref(i)
	if v.class() == booleans && to > booleans {
		name += "::bigint"
	}
	if v.class() < floats && to == floats {
		name += "::float8"
	}
	return name
}
