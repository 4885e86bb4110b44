// Package procedure describes what CALL can run, and matches arguments to parameters.
// It is not a supported API.
package procedure

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A Procedure is an operation that has no statement of its own in PostgreSQL's grammar.
// It runs outside any transaction.
type Procedure struct {
	Name string
	// Parameters may be given by position or by name. The first Required of them must be,
	// and not as NULL; the others are NULL by default.
	Parameters []types.Field
	Required   int
	// Results are the columns of the rows that Run returns, if it has any.
	Results []types.Field
	// Public lets any user call it, and leaves the checks to Run. Otherwise only a superuser may.
	Public bool
	Run    func(context.Context, Call) ([][]types.Value, error)
}

// A Call is one use of a procedure.
type Call struct {
	User access.User
	// Path and Zone are the session's search path and time zone.
	Path []string
	Zone *time.Location
	// Args has a value for each parameter, of its type.
	Args []types.Value
}

// Text returns argument i, or "" if it is NULL.
func (c Call) Text(i int) string {
	if c.Args[i].IsNull() {
		return ""
	}
	return c.Args[i].Str()
}

// Bool returns argument i, or otherwise if it is NULL.
func (c Call) Bool(i int, otherwise bool) bool {
	if c.Args[i].IsNull() {
		return otherwise
	}
	return c.Args[i].Bool()
}

// NoRows returns the Run of a procedure that has no Results.
func NoRows(run func(context.Context, Call) error) func(context.Context, Call) ([][]types.Value, error) {
	return func(ctx context.Context, call Call) ([][]types.Value, error) { return nil, run(ctx, call) }
}

// Match puts arguments in the order of the parameters, and converts each through its text.
// It leaves the missing ones NULL: see Check.
func (p *Procedure) Match(arguments []planner.Argument, zone *time.Location) ([]types.Value, error) {
	values, given := slices.Repeat([]types.Value{types.Null}, len(p.Parameters)), make([]bool, len(p.Parameters))
	for i, argument := range arguments {
		if argument.Name != "" {
			i = slices.IndexFunc(p.Parameters, func(f types.Field) bool { return f.Name == argument.Name })
		}
		switch {
		case i < 0:
			return nil, p.misuse(sqlerr.UndefinedFunction, "procedure %s has no parameter %q", p.Name, argument.Name)
		case i >= len(values):
			return nil, p.misuse(sqlerr.UndefinedFunction, "procedure %s takes at most %d arguments", p.Name, len(values))
		case given[i]:
			return nil, p.misuse(sqlerr.SyntaxError, "argument %s is given more than once", argument.Name)
		}
		if given[i] = true; argument.Value.IsNull() {
			continue
		}
		var err error
		if values[i], err = types.Parse(p.Parameters[i].Type, types.Format(argument.Type, argument.Value, zone), zone); err != nil {
			return nil, p.misuse(sqlerr.CodeOf(err), "argument %s of %s: %v", p.Parameters[i].Name, p.Name, err)
		}
	}
	return values, nil
}

// Check refuses values, from Match, that lack a required argument.
func (p *Procedure) Check(values []types.Value) error {
	if i := slices.IndexFunc(values[:p.Required], types.Value.IsNull); i >= 0 {
		return p.misuse(sqlerr.NullValueNotAllowed, "procedure %s needs the argument %s", p.Name, p.Parameters[i].Name)
	}
	return nil
}

func (p *Procedure) misuse(code sqlerr.Code, format string, args ...any) error {
	return sqlerr.New(code, format, args...).WithHint("It is %s(%s).", p.Name, p.Signature())
}

// Signature lists the parameters, with the optional ones in brackets.
func (p *Procedure) Signature() string {
	parts := make([]string, len(p.Parameters))
	for i, parameter := range p.Parameters {
		if parts[i] = parameter.Name + " " + parameter.Type.String(); i >= p.Required {
			parts[i] = "[" + parts[i] + "]"
		}
	}
	return strings.Join(parts, ", ")
}
