package planner

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/planner/bind"
)

// A defaultCall is a call, in the SQL of a default, of a function that is not built in.
type defaultCall struct {
	name Name
	at   int
}

// callsOfDefault returns them from the last to the first.
func callsOfDefault(sql string) (calls []defaultCall) {
	const prefix = "SELECT "
	statements, _ := Parse(prefix + sql) // it has been bound
	for _, statement := range statements {
		_ = protorange.Range(statement.Tree.ProtoReflect(), func(path protopath.Values) error { // this returns no error
			message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
			if !ok {
				return nil
			}
			if call, ok := message.Interface().(*pg.FuncCall); ok {
				if name, err := bind.NameOfPath(call.Funcname); err == nil && (name.Schema != "" || !bind.IsBuiltInFunction(name.Name)) {
					calls = append(calls, defaultCall{name, int(call.Location) - len(prefix)})
				}
			}
			return nil
		})
	}
	slices.SortFunc(calls, func(a, b defaultCall) int { return cmp.Compare(b.at, a.at) })
	return calls
}

// DefaultCalls reports whether the stored SQL of a default calls a user's function.
func DefaultCalls(sql string, function Name) bool {
	return slices.ContainsFunc(callsOfDefault(sql), func(call defaultCall) bool { return call.name == function })
}

// qualifyCalls gives the users' functions in a default their schemas, since it is bound
// again under the search path of each insert.
func (b statementBinder) qualifyCalls(sql string) (string, error) {
	for _, call := range callsOfDefault(sql) {
		if call.name.Schema != "" {
			continue
		}
		f, err := b.catalog.Function(b.ctx, call.name)
		if err != nil {
			return "", err
		} else if f != nil {
			sql = sql[:call.at] + sqltext.Name(f.Name.Schema) + "." + sql[call.at:]
		}
	}
	return sql, nil
}
