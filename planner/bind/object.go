package bind

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/syntax"
)

// An objectType is one such as regclass, whose value is an OID and whose text is a name.
// The value is a plain bigint. It turns back into a name only where the syntax shows its
// type: directly under a cast to text, or in the statement's own select list.
type objectType struct {
	// table maps the names in its column to their "oid".
	table, column string
	// spell returns the key in that table of a name as a user writes it.
	spell   func(string) string
	what    string
	missing sqlerr.Code
}

var objectTypes = map[string]objectType{
	"regclass":     {"lookup:class_names", "name", spellRelation, "relation", sqlerr.UndefinedTable},
	"regtype":      {"pg_type", "typname", spellType, "type", sqlerr.UndefinedObject},
	"regnamespace": {"pg_namespace", "nspname", spellName, "schema", sqlerr.InvalidSchemaName},
	"regrole":      {"pg_roles", "rolname", spellName, "role", sqlerr.UndefinedObject},
	"regproc":      {"pg_proc", "proname", spellName, "function", sqlerr.UndefinedFunction},
}

// parseSelect returns nil unless sql is one query.
func parseSelect(sql string) *pg.SelectStmt {
	if parsed, _ := syntax.Parse(sql); len(parsed) == 1 {
		return parsed[0].Tree.GetSelectStmt()
	}
	return nil
}

func spellRelation(written string) string {
	from := parseSelect("TABLE " + written).GetFromClause()
	if len(from) != 1 {
		return written // such as a bare keyword
	}
	if n := from[0].GetRangeVar(); n.GetSchemaname() != "" {
		return sqltext.Name(n.Schemaname, n.Relname)
	}
	return sqltext.Name(from[0].GetRangeVar().GetRelname())
}

func spellType(written string) string {
	targets := parseSelect("SELECT CAST(NULL AS " + written + ")").GetTargetList()
	if len(targets) != 1 {
		return written
	}
	t := targets[0].GetResTarget().Val.GetTypeCast().GetTypeName()
	return strings.Repeat("_", min(len(t.GetArrayBounds()), 1)) + lastName(t.GetNames())
}

func spellName(written string) string {
	if quoted, ok := strings.CutPrefix(written, `"`); ok {
		return strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `""`, `"`)
	}
	return strings.TrimPrefix(written, CatalogSchema+".")
}

// objectTypeOf returns the name of the objectType that n is written to have, or "".
func objectTypeOf(n *pg.Node) string {
	name := ""
	if t := n.GetTypeCast().GetTypeName(); len(t.GetArrayBounds()) == 0 {
		name = lastName(t.GetNames())
	}
	if converted, ok := strings.CutPrefix(lastName(n.GetFuncCall().GetFuncname()), "to_"); ok {
		name = converted
	}
	if _, ok := objectTypes[name]; !ok {
		return ""
	}
	return name
}

// objectCast binds a cast to an objectType or from one to text, and otherwise returns nil.
func (b *binder) objectCast(s *scope, n *pg.TypeCast) *expr.Expr {
	at := n.TypeName.Location
	if t, ok := objectTypes[lastName(n.TypeName.Names)]; ok && len(n.TypeName.ArrayBounds) == 0 {
		return b.object(t, b.expr(s, n.Arg), true, at)
	}
	if from := objectTypeOf(n.Arg); from != "" {
		if to := resolveType(n.TypeName); to.base.Kind == types.KindText {
			return b.castTo(b.macro(s, from+"out", []*expr.Expr{b.expr(s, n.Arg)}, at), to)
		}
	}
	return nil
}

// object returns the OID that e is, or names. Only a constant can be required to exist.
func (b *binder) object(t objectType, e *expr.Expr, required bool, at location) *expr.Expr {
	if e.Type.IsInteger() {
		return b.cast(e, types.Int64, at)
	}
	if e = b.fold(b.cast(e, types.Text, at)); e.Op != expr.OpConstant || e.Value.IsNull() {
		return b.lookup(t.table, t.column, "oid", e, at)
	}
	written := e.Value.Str()
	if oid, err := strconv.ParseUint(written, 10, 32); err == nil {
		return bigint(int64(oid))
	}
	oid := b.lookup(t.table, t.column, "oid", text(t.spell(written)), at)
	if required && oid.Value.IsNull() {
		fail(at, t.missing, "%s %q does not exist", t.what, written)
	}
	return oid
}

// showObjects returns query with a cast to text on each objectType that it selects.
func showObjects(query *pg.SelectStmt) *pg.SelectStmt {
	isObject := func(target *pg.Node) bool { return objectTypeOf(target.GetResTarget().Val) != "" }
	if !slices.ContainsFunc(query.TargetList, isObject) {
		return query
	}
	query = proto.CloneOf(query)
	for _, n := range query.TargetList {
		if target := n.GetResTarget(); isObject(n) {
			if target.Name == "" {
				target.Name, _ = columnName(target.Val)
			}
			asText := &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode("text")}, Location: target.Location}
			target.Val = &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: target.Val, TypeName: asText, Location: target.Location}}}
		}
	}
	return query
}
