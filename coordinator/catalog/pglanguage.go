package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// Drivers tell an array type by its input functions, and some join every type to one.
const (
	arrayInOID, arrayReceiveOID, scalarReceiveOID = 750, 2400, 2414

	firstFunctionOID = 1 << 23
	pgProcOID        = 1255
)

func (s *Snapshot) pgType(context.Context) (records []record, err error) {
	for _, t := range postgresTypes {
		scalar := record{
			"oid": t.OID, "typname": t.Name, "typnamespace": schemaOIDs[bind.CatalogSchema], "typowner": s.roleOID(access.Admin),
			"typlen": int(t.Size), "typtype": "b", "typcategory": t.category, "typisdefined": true, "typdelim": ",", "typarray": t.ArrayOID,
			"typreceive": scalarReceiveOID, "typalign": "i", "typstorage": "p", "typtypmod": -1,
		}
		if t.category == "P" {
			scalar["typtype"] = "p"
		}
		array := maps.Clone(scalar)
		maps.Copy(array, record{
			"oid": t.ArrayOID, "typname": "_" + t.Name, "typlen": -1, "typcategory": "A", "typelem": t.OID, "typarray": 0,
			"typinput": arrayInOID, "typreceive": arrayReceiveOID,
		})
		records = append(records, scalar, array)
	}
	for _, c := range s.typeClasses() {
		records = append(records, record{
			"oid": c.oid, "typname": c.Name.Name, "typnamespace": s.schemaOID(c.Schema), "typowner": s.roleOID(c.owner), "typlen": -1,
			"typtype": "c", "typcategory": "C", "typisdefined": true, "typdelim": ",", "typrelid": c.oid,
			"typreceive": scalarReceiveOID, "typalign": "d", "typstorage": "x", "typtypmod": -1,
		})
	}
	return records, nil
}

func (s *Snapshot) lookupTypes(context.Context) (records []record, err error) {
	for _, t := range postgresTypes {
		records = append(records, record{"oid": t.OID, "name": t.sqlName}, record{"oid": t.ArrayOID, "name": t.sqlName + "[]"})
	}
	for _, c := range s.typeClasses() {
		name := planner.FormatNames(c.Name.Name)
		if !c.visible {
			name = planner.FormatNames(c.Schema) + "." + name
		}
		records = append(records, record{"oid": c.oid, "name": name})
	}
	return records, nil
}

// lookupFunctions has a record for each line of the reference, with the columns of
// every table that describes it.
func (s *Snapshot) lookupFunctions(context.Context) (records []record, err error) {
	add := func(oid int, name, kind string, d function.Description) {
		records = append(records, record{
			"oid": oid, "proname": name, "prokind": kind, "pronamespace": schemaOIDs[bind.CatalogSchema], "proowner": s.roleOID(access.Admin),
			"proretset": strings.HasPrefix(d.Result, "setof "), "arguments": d.Params, "result": d.Result,
			"objoid": oid, "classoid": pgProcOID, "description": d.Doc,
		})
	}
	for d := range function.Descriptions() {
		for _, name := range slices.DeleteFunc(slices.Clone(d.Names), function.IsOperator) {
			add(firstFunctionOID+len(records), name, "f", d)
		}
	}
	for usage, doc := range expr.Aggregates {
		name, rest, _ := strings.Cut(usage, "(")
		arguments, _, _ := strings.Cut(rest, ")")
		add(firstFunctionOID+len(records), name, "a", function.Description{Params: arguments, Doc: doc})
	}
	return records, nil
}

func (s *Snapshot) pgDescription(ctx context.Context) ([]record, error) {
	return s.lookupFunctions(ctx)
}

func (s *Snapshot) pgProc(ctx context.Context) ([]record, error) {
	records, err := s.lookupFunctions(ctx)
	for _, input := range []record{
		{"oid": arrayInOID, "proname": "array_in"}, {"oid": arrayReceiveOID, "proname": "array_recv"}, {"oid": scalarReceiveOID, "proname": "textrecv"},
	} {
		input["prokind"], input["pronamespace"] = "f", schemaOIDs[bind.CatalogSchema]
		records = append(records, input)
	}
	return records, err
}

// lookupKeywords reads the grammar's words off the parser's tokens.
func (*Snapshot) lookupKeywords(context.Context) (records []record, err error) {
	for token := pg.Token_ABORT_P; token <= pg.Token_ZONE; token++ {
		records = append(records, record{"word": strings.ToLower(strings.TrimSuffix(token.String(), "_P"))})
	}
	return records, nil
}
