package bind

import (
	"context"
	"fmt"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/syntax"
)

// A slot is a column of a table that a statement writes.
type slot struct {
	types.Field
	notNull bool
	// declared is the zero value if the field's type says it all.
	declared   typeName
	defaultSQL string
	fallback   *expr.Expr // the default, once it is bound
}

// Default binds the default of a column, as a value of its type.
func Default(ctx context.Context, field types.Field, rule ColumnRule, catalog Catalog, session Session) (_ *expr.Expr, err error) {
	defer catch(&err)
	return newBinder(ctx, catalog, session).defaultOf(newSlot(field, rule)), nil
}

func newSlot(field types.Field, rule ColumnRule) *slot {
	s := &slot{Field: field, defaultSQL: rule.Default}
	if rule.Declared != "" && rule.Declared != field.Type.String() {
		s.declared = resolveType(parseStored("NULL::" + rule.Declared).GetTypeCast().GetTypeName())
		s.declared.at = nowhere
	}
	return s
}

// parseStored parses an expression that the catalog holds.
func parseStored(sql string) *pg.Node {
	parsed, err := syntax.Parse("SELECT " + sql)
	if err != nil || len(parsed) != 1 || len(parsed[0].Tree.GetSelectStmt().GetTargetList()) != 1 {
		fail(nowhere, sqlerr.InvalidObjectDefinition, "%q is not an expression", sql)
	}
	return parsed[0].Tree.GetSelectStmt().TargetList[0].GetResTarget().Val
}

// maxLength returns the most characters that the column takes, or 0 for any number.
func (s *slot) maxLength() int {
	if s.Type.Kind != types.KindText || len(s.declared.modifiers) == 0 {
		return 0
	}
	return int(s.declared.modifiers[0])
}

func (b *binder) defaultOf(s *slot) *expr.Expr {
	switch {
	case s.fallback != nil:
	case s.defaultSQL == "":
		s.fallback = null(s.Type)
	default:
		// Like a view's text, it has no parameters and no place in the statement.
		b.views = append(b.views, Name{})
		defer func() { b.views = b.views[:len(b.views)-1] }()
		defer unplace()
		e := b.in(&scope{block: &block{}}, clause{name: "DEFAULT expressions", standalone: true}, parseStored(s.defaultSQL))
		if b.waits(e) {
			refuse(nowhere, "a subquery in a DEFAULT expression")
		}
		s.fallback = b.assign(e, s, nowhere)
	}
	return s.fallback
}

// unplace, when deferred, takes from a failure the place that it has in some other text.
func unplace() {
	amend(recover(), func(err *sqlerr.Error) { err.Position = 0 })
}

// amend goes on with a recovered panic, if there is one, after changing a failure's error.
func amend(recovered any, change func(*sqlerr.Error)) {
	switch r := recovered.(type) {
	case nil:
	case failure:
		amended := *r.err
		change(&amended)
		panic(failure{&amended})
	default:
		panic(r)
	}
}

// assign converts e as PostgreSQL does a value that is stored in a column.
func (b *binder) assign(e *expr.Expr, s *slot, at location) *expr.Expr {
	if !assignable(e.Type, s.Type) {
		err := sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s", s.Name, s.Type, e.Type)
		raise(at, err.WithHint("You will need to rewrite or cast the expression."))
	}
	if s.declared.name == "interval" && s.declared.dimensions == 0 {
		return b.castTo(e, s.declared) // its fields say how to read a literal
	}
	e = b.cast(e, s.Type, at)
	if limit := s.maxLength(); limit > 0 {
		e = b.call(at, "check_length", e, integer(int64(limit)))
	}
	if s.declared.name == "" || s.declared.name == "numeric" || s.declared.dimensions > 0 {
		return e
	}
	return b.castTo(e, s.declared)
}

// assignable reports whether PostgreSQL has an implicit or an assignment cast.
func assignable(from, to types.Type) bool {
	switch {
	case from.Kind == types.KindUnknown, to.Kind == types.KindText, from.IsNumber() && to.IsNumber():
		return true
	case from.IsNested() && from.Kind == to.Kind && len(from.Fields()) == len(to.Fields()):
		for i, member := range from.Fields() {
			if !assignable(member.Type, to.Fields()[i].Type) {
				return false
			}
		}
		return true
	case to.Kind == types.KindTime:
		return from.Kind == to.Kind || from.Kind == types.KindInterval || from.IsDateOrTimestamp() && from.Kind != types.KindDate
	case to.Kind == types.KindInterval:
		return from.Kind == to.Kind || from.Kind == types.KindTime
	}
	return from.IsDateOrTimestamp() && to.IsDateOrTimestamp() || from.Kind == to.Kind && !from.IsNested()
}

// settle computes a value of VALUES now if it can, so that a fault in it has a place.
func (b *binder) settle(e *expr.Expr, s *slot, table string, at location) *expr.Expr {
	if b.session.Describe {
		return e
	}
	if e.Op != expr.OpConstant && len(e.Columns()) == 0 && !e.IsVolatile() {
		value, err := expr.Evaluate(e, b.session.Env)
		if err != nil {
			raise(at, err)
		}
		e = expr.Constant(e.Type, value)
	}
	if s.notNull && e.Op == expr.OpConstant && e.Value.IsNull() {
		fail(at, sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", s.Name, table)
	}
	return e
}

// prefix returns what puts a place before a failure's message.
func prefix(format string, args ...any) func(*sqlerr.Error) {
	return func(err *sqlerr.Error) { err.Message = fmt.Sprintf(format, args...) + ": " + err.Message }
}
