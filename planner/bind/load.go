package bind

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// Load binds a COPY FROM. open returns the table that has the given columns' values,
// in their types, and that checks their constraints as it is read.
func Load(ctx context.Context, n *pg.CopyStmt, open func([]plan.LoadedField) (*plan.Table, error), catalog Catalog, session Session) (_ *Change, err error) {
	defer catch(&err)
	b := newBinder(ctx, catalog, session)
	d := b.destination(n.Relation, "INSERT")
	listed := d.listed(n.Attlist)
	if len(listed) == 0 {
		refuse(n.Relation.Location, "COPY into a table with no columns")
	}
	fields := make([]plan.LoadedField, len(listed))
	for i, index := range listed {
		s := d.slots[index]
		// A row that WHERE leaves out may have a NULL.
		fields[i] = plan.LoadedField{Field: s.Field, NotNull: s.notNull && n.WhereClause == nil, MaxLength: s.maxLength()}
	}
	source, err := open(fields)
	if err != nil {
		return nil, err
	}
	r := b.scan(source)
	s, values := &scope{block: &block{}}, r.values()
	for i, index := range listed {
		values[i] = b.assign(values[i], d.slots[index], nowhere)
	}
	if n.WhereClause != nil {
		columns := variablesOf(r.columns)
		s.namespace = namespace{[]*table{{name: n.Relation.Relname, columns: columns}}, columns}
		condition := b.condition(s, clause{name: "COPY FROM WHERE conditions", standalone: true}, n.WhereClause)
		if b.waits(condition) {
			fail(locate(n.WhereClause), sqlerr.FeatureNotSupported, "cannot use subquery in COPY FROM WHERE condition")
		}
		r.node = filtered(r.node, condition)
	}
	return b.insertRows(d, listed, r.node, values), nil
}
