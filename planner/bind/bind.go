// Package bind resolves the names and types of a parsed query and builds its
// logical plan, in which subqueries are lateral joins. It is not a supported API.
//
// An expression is bound in one walk. An aggregate, a window call, a set-returning
// call or a subquery within it becomes a reference to a column that nothing emits
// yet, and is noted on the side; the SELECT then stacks up the operators that emit
// those columns, in the order in which SQL evaluates them.
//
// Inside the package a faulty statement ends binding with a panic of type failure,
// which the entry points return as an error.
package bind

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// The limits on what a query may ask for.
const (
	MaxColumns      = 16384 // in a select list
	MaxGroupingSets = 4096
	MaxOperandSize  = 1 << 16 // of BETWEEN, IN, a simple CASE or a row comparison
	MaxParameters   = 65535
	MaxViewDepth    = 100
)

// A Result is a bound query.
type Result struct {
	// Plan's root emits exactly Columns, under distinct ids.
	Plan    *plan.Query
	Columns []types.Field
	// Parameters are the types of $1, $2 and so on.
	Parameters []types.Type
	// Reads are the relations that the query names, not counting those of its views.
	Reads []Name
	// Calls are likewise the users' functions, with their schemas.
	Calls []Name
}

// Query binds a SELECT, a VALUES or a set operation.
func Query(ctx context.Context, query *pg.SelectStmt, catalog Catalog, session Session) (_ *Result, err error) {
	defer catch(&err)
	b := newBinder(ctx, catalog, session)
	return b.result(b.query(showObjects(query), nil)), nil
}

// result finishes the statement whose rows are those of r.
func (b *binder) result(r *relation) *Result {
	result := &Result{Plan: &plan.Query{Namer: b.namer}, Parameters: b.parameterTypes(), Reads: b.reads, Calls: b.calls}
	for _, c := range r.columns {
		result.Columns = append(result.Columns, types.Field{Name: c.Name, Type: c.Type})
	}
	result.Plan.Root = plan.New(&plan.Project{Out: plan.Pass(r.columns...)}, r.node)
	result.Plan.Spools = b.settleSpools(result.Plan.Root)
	b.refuseBarred(result.Plan)
	return result
}

// A binder holds the state of one statement.
type binder struct {
	ctx     context.Context
	catalog Catalog
	session Session
	namer   *plan.Namer

	// subqueries are those not yet joined to the plan, by the columns that stand for them.
	subqueries map[expr.ColumnID]*subquery
	// twins maps a column of once to the first that was written the same in its block.
	twins  map[expr.ColumnID]*expr.Expr
	spools []spool
	// views are being expanded, outermost first.
	views        []Name
	reads, calls []Name
	// barred are the scanned columns to which the plan may not refer.
	barred map[expr.ColumnID]error
	// laterals counts the FROM items that have read an earlier item's columns.
	laterals int

	// inMacro is set while a macro's text is bound, in which $n is of macroArgs.
	inMacro   bool
	macroArgs []*expr.Expr

	// untyped maps each use of a parameter with no type to its index in parameters.
	untyped    map[*expr.Expr]int
	parameters []types.Type
	// parameterTable is set if $n is a column rather than a constant.
	parameterTable *parameterTable
}

func newBinder(ctx context.Context, catalog Catalog, session Session) *binder {
	b := &binder{
		ctx: within(ctx, nil), catalog: catalog, session: session, namer: &plan.Namer{},
		subqueries: map[expr.ColumnID]*subquery{}, untyped: map[*expr.Expr]int{},
	}
	b.setParameters(session.Parameters)
	return b
}

// checkBudget stops a statement that was canceled, or that expands without bound.
func (b *binder) checkBudget() {
	if err := b.ctx.Err(); err != nil {
		raise(nowhere, err)
	}
	if b.namer.Exhausted() {
		fail(nowhere, sqlerr.StatementTooComplex, "statement expands to more than %d columns", plan.MaxColumnIDs)
	}
}

// A location is a 0-based offset in the text, as the parse tree gives it.
type location = int32

const nowhere location = -1

type failure struct{ err *sqlerr.Error }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

func raise(at location, err error) { panic(failure{sqlerr.From(err).At(int(at) + 1)}) }

func fail(at location, code sqlerr.Code, format string, args ...any) {
	raise(at, sqlerr.New(code, format, args...))
}

func refuse(at location, format string, args ...any) { raise(at, sqlerr.Unsupported(format, args...)) }

// locate returns where a node of the parse tree was written.
func locate(n *pg.Node) location {
	if n == nil {
		return nowhere
	}
	message := n.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return nowhere
	}
	if located, ok := message.Get(field).Message().Interface().(interface{ GetLocation() int32 }); ok {
		return located.GetLocation()
	}
	return nowhere
}

// names returns the text of a list of identifiers.
func names(nodes []*pg.Node) []string {
	var result []string
	for _, n := range nodes {
		result = append(result, n.GetString_().GetSval())
	}
	return result
}
