package expr

import (
	"hash/maphash"
	"slices"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A node computes an expression for a batch of one row or more, and lends the result.
type node interface {
	eval(b *vector.Batch) (*vector.Vector, error)
}

// A scope holds the nodes that see the same rows, and so can share results. What
// runs on only some of the rows, such as an arm of a CASE, has a scope of its own.
type scope struct {
	round uint64 // advanced for each batch
	nodes map[uint64][]*sharedNode
}

// A compiler turns validated trees into nodes of one scope. It is copied to change either of its last two fields.
type compiler struct {
	input   []ColumnID
	env     Env
	facts   map[*Expr]facts
	scope   *scope
	rowWise bool // an enclosing node already works by dictionary entry
}

func newCompiler(input []ColumnID, env Env) compiler {
	return compiler{input: input, env: env, facts: map[*Expr]facts{}, scope: &scope{}}
}

func (c compiler) session() function.Session {
	return function.Session{Zone: c.env.Location(), Now: c.env.Now, Done: c.env.Done, Sandbox: c.env.Sandbox}
}

// Rough costs of one row, in quarters of a cycle.
const (
	costVector = 1  // a kernel in assembly
	costGather = 4  // fetching a value through a selection
	costScalar = 40 // any other kernel
)

// facts is what the compiler needs to know of a subtree.
type facts struct {
	hash     uint64
	column   *Expr // some column that it reads
	several  bool  // it reads others too
	volatile bool
	cost     int
}

var hashSeed = maphash.MakeSeed()

func (c compiler) factsOf(e *Expr) facts {
	if f, ok := c.facts[e]; ok {
		return f
	}
	type identity struct {
		op     Op
		column ColumnID
		name   string
		value  types.Value
	}
	f := facts{hash: maphash.Comparable(hashSeed, identity{e.Op, e.Column, e.Name, e.Value}), cost: ownCost(e)}
	f.volatile = e.Op == OpCall && function.TraitsOf(e.Name)&function.Volatile != 0
	if e.Op == OpColumn {
		f.column = e
	}
	for _, arg := range e.Args {
		sub := c.factsOf(arg)
		f.hash = maphash.Comparable(hashSeed, [2]uint64{f.hash, sub.hash})
		f.several = f.several || sub.several || f.column != nil && sub.column != nil && f.column.Column != sub.column.Column
		f.volatile, f.cost = f.volatile || sub.volatile, min(f.cost+sub.cost, 1<<20)
		if f.column == nil {
			f.column = sub.column
		}
	}
	c.facts[e] = f
	return f
}

// ownCost leaves out the cost of e's arguments.
func ownCost(e *Expr) int {
	if len(e.Args) == 0 {
		return 0
	}
	t := e.Args[0].Type
	exact := t.IsInteger() || t.Kind == types.KindDecimal
	switch _, compares := mirrored[e.Name]; {
	case e.Op == OpAnd, e.Op == OpOr, e.Name == Not, e.Name == IsNull, e.Name == IsNotNull,
		(compares || e.Name == inRange || e.Op == OpIn) && (exact || t.IsDateOrTimestamp()),
		exact && (e.Name == "+" || e.Name == "-" || e.Name == "*" || e.Op == OpCast && e.Type.IsNumber()):
		return costVector
	case e.Name == Equal, e.Name == NotEqual, t.IsFloat() && function.IsOperator(e.Name):
		return costGather
	}
	return costScalar
}

// value compiles e, or finds it among the scope's nodes.
func (c compiler) value(e *Expr) (node, error) {
	switch e.Op {
	case OpColumn:
		return c.column(e.Column)
	case OpConstant:
		return newConstantNode(e), nil
	default:
	}
	f := c.factsOf(e)
	if f.volatile {
		return c.operation(e)
	}
	for _, shared := range c.scope.nodes[f.hash] {
		if shared.expr.Equal(e) {
			return shared, nil
		}
	}
	compile := c.operation
	if c.worksByEntry(e) && f.cost >= costScalar {
		compile = c.valueByEntry
	}
	inner, err := compile(e)
	if err != nil {
		return nil, err
	}
	if c.scope.nodes == nil {
		c.scope.nodes = map[uint64][]*sharedNode{}
	}
	shared := &sharedNode{inner: inner, expr: e, scope: c.scope}
	c.scope.nodes[f.hash] = append(c.scope.nodes[f.hash], shared)
	return shared, nil
}

func (c compiler) column(id ColumnID) (columnNode, error) {
	index := slices.Index(c.input, id)
	if index < 0 {
		return 0, malformed("column #%d is not in the input", id)
	}
	return columnNode(index), nil
}

func (c compiler) operation(e *Expr) (node, error) {
	switch e.Op {
	case OpAnd, OpOr:
		return c.connective(e)
	case OpCase:
		return c.choice(e)
	case OpCoalesce:
		return c.coalesce(e)
	case OpCast:
		kernel, err := function.CastKernel(e.Args[0].Type, e.Type, c.session())
		if err != nil {
			return nil, err
		}
		return c.apply(&callNode{kernel: kernel, strict: true}, e, e.Args)
	case OpIn:
		return c.membership(e)
	default:
		return c.call(e)
	}
}

func (c compiler) call(e *Expr) (node, error) {
	if cheaper := extractFirst(e); cheaper != nil {
		e = cheaper
	}
	call, args, err := resolve(e.Name, e.Args)
	if err != nil {
		return nil, place(err, e.Position)
	}
	if !call.Result.Equal(e.Type) { // folding has made an argument constant, and with it the scale
		if _, ok := types.Common(call.Result, e.Type); !ok {
			return nil, malformed("%s returns %s, not %s", e.Name, call.Result, e.Type)
		}
		exact := &Expr{Op: OpCall, Type: call.Result, Name: e.Name, Args: args, Position: e.Position}
		return c.operation(&Expr{Op: OpCast, Type: e.Type, Args: []*Expr{exact}, Position: e.Position})
	}
	call.Session = c.session()
	n := &callNode{strict: call.Traits()&function.SeesNulls == 0}
	n.kernel, n.test = call.Build()
	return c.apply(n, e, args)
}

func (c compiler) membership(e *Expr) (node, error) {
	if items := e.Args[1:]; slices.ContainsFunc(items, (*Expr).isNullConstant) {
		known := *e
		known.Args = append([]*Expr{e.Args[0]}, slices.DeleteFunc(slices.Clone(items), (*Expr).isNullConstant)...)
		return c.connective(Or(&known, Constant(types.Bool, types.Null)))
	}
	values := make([]types.Value, len(e.Args)-1)
	for i, item := range e.Args[1:] {
		values[i] = item.Value
	}
	return c.apply(&callNode{test: function.Member(e.Args[0].Type, values), strict: true}, e, e.Args[:1])
}

// apply completes n, which computes e from args.
func (c compiler) apply(n *callNode, e *Expr, args []*Expr) (node, error) {
	n.out, n.position, n.in.Args = vector.New(e.Type), e.Position, make([]*vector.Vector, len(args))
	n.volatile = e.Op == OpCall && function.TraitsOf(e.Name)&function.Volatile != 0
	for _, arg := range args {
		compiled, err := c.value(arg)
		if err != nil {
			return nil, err
		}
		n.args = append(n.args, compiled)
	}
	return n, nil
}

// branch compiles e in a scope of its own.
func (c compiler) branch(e *Expr) (*branch, error) {
	c.scope = &scope{}
	root, err := c.value(e)
	if err != nil {
		return nil, err
	}
	return &branch{root: root, scope: c.scope, subset: c.subset(e)}, nil
}

// branchAs is branch for an expression that must have the given type.
func (c compiler) branchAs(e *Expr, t types.Type) (*branch, error) {
	e, err := Coerce(e, t)
	if err != nil {
		return nil, err
	}
	return c.branch(e)
}
