package planner

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

func (b statementBinder) createTable(n *pg.CreateStmt) (Command, error) {
	switch {
	case len(n.InhRelations) > 0 || n.Partspec != nil:
		return nil, b.refuse("CREATE TABLE with INHERITS or PARTITION").WithHint("Scans skip rows by WITH (sort_key = 'column').")
	case n.Tablespacename != "" || n.AccessMethod != "" || n.Oncommit > pg.OnCommitAction_ONCOMMIT_NOOP:
		return nil, b.refuse("CREATE TABLE with TABLESPACE, USING or ON COMMIT")
	case n.OfTypename != nil:
		return b.createTyped(n)
	case slices.ContainsFunc(n.Options, func(option *pg.Node) bool { return option.GetDefElem().Defname == "location" }):
		return b.createOverFiles(n)
	case len(n.TableElts) > MaxTableColumns:
		return nil, sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", MaxTableColumns)
	}
	var columns []ColumnDefinition
	for _, element := range n.TableElts {
		if constraint := element.GetConstraint(); constraint != nil {
			return nil, refuseConstraint(constraint)
		}
		if like := element.GetTableLikeClause(); like != nil {
			copied, err := b.like(like)
			if err != nil {
				return nil, err
			}
			if columns = append(columns, copied...); len(columns) > MaxTableColumns {
				break
			}
			continue
		}
		column, _, err := b.column(element.GetColumnDef())
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return b.defineNative(n.Relation, columns, n.Options, n.IfNotExists)
}

func (b statementBinder) createOverFiles(n *pg.CreateStmt) (Command, error) {
	const usage = "Name a set of files with CREATE TABLE name () WITH (location = 'path or glob')."
	name, err := b.newName(n.Relation)
	if err != nil {
		return nil, err
	}
	options, err := optionMap(n.Options)
	if err != nil {
		return nil, err
	}
	create := &CreateTable{Name: name, Location: take(options, "location"), Options: options, IfNotExists: n.IfNotExists}
	switch {
	case len(n.TableElts) > 0:
		return nil, b.refuse("CREATE TABLE with both columns and a location").WithHint(usage)
	case create.Location == "":
		return nil, b.refuse("CREATE TABLE with an empty location").WithHint(usage)
	}
	create.Format, err = takeFormat(options)
	return create, err
}

// defineNative returns the command that makes a table of columns.
func (b statementBinder) defineNative(relation *pg.RangeVar, columns []ColumnDefinition, list []*pg.Node, ifNotExists bool) (*CreateNative, error) {
	name, err := b.newName(relation)
	if err != nil {
		return nil, err
	}
	options, err := optionMap(withColumnsQuoted(list))
	if err != nil {
		return nil, err
	}
	create := &CreateNative{Name: name, Columns: columns, IfNotExists: ifNotExists}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		if err := create.setOption(option, options[option]); err != nil {
			return nil, err
		}
	}
	return create, create.Check()
}

// withColumnsQuoted returns options in which a column that was given as an identifier is a
// string that names it. The parser takes such a word for a type.
func withColumnsQuoted(list []*pg.Node) []*pg.Node {
	list = slices.Clone(list)
	for i, n := range list {
		def := n.GetDefElem()
		parts := def.GetArg().GetTypeName().GetNames()
		if len(parts) == 0 || def.Defnamespace != "" || def.Defname != "sort_key" && def.Defname != "time_column" {
			continue
		}
		if name := parts[len(parts)-1].GetString_().GetSval(); len(parts) == 1 || name == "time" || name == "timestamp" {
			list[i] = pg.MakeSimpleDefElemNode(def.Defname, pg.MakeStrNode(FormatNames(name)), def.Location)
		}
	}
	return list
}

func (c *CreateNative) setOption(option, value string) (err error) {
	invalid := sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %q", option, value)
	switch names, ok := syntax.Names(value); option {
	case "sort_key":
		if c.SortKey = names; !ok {
			return invalid.WithHint("It takes columns' names, with commas between them.")
		}
	case "time_column":
		if len(names) != 1 {
			return invalid.WithHint("It takes the name of one column.")
		}
		c.TimeColumn = names[0]
	case "page_rows":
		if c.PageRows, err = strconv.Atoi(value); err != nil || c.PageRows < 1 || c.PageRows > MaxPageRows {
			return invalid.WithHint("It takes an integer from 1 to %d.", MaxPageRows)
		}
	default:
		return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized parameter %q", option).
			WithHint("The options of a native table are sort_key, time_column and page_rows.")
	}
	return nil
}

// likeDefaults is the bit of INCLUDING DEFAULTS. The others are of things that no table has.
const likeDefaults = 1 << 3

func (b statementBinder) like(n *pg.TableLikeClause) ([]ColumnDefinition, error) {
	name, err := bind.NameOf(n.Relation)
	if err != nil {
		return nil, err
	}
	from := &pg.Node{Node: &pg.Node_RangeVar{RangeVar: n.Relation}}
	all := pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, -1), -1)
	query, err := b.query(&pg.SelectStmt{TargetList: []*pg.Node{all}, FromClause: []*pg.Node{from}, Op: pg.SetOperation_SETOP_NONE})
	if err != nil {
		return nil, err
	}
	source, err := b.catalog.Relation(b.ctx, name)
	if err != nil {
		return nil, err
	}
	columns := ColumnsOf(query.Columns)
	for i, rule := range source.Rules {
		columns[i].Declared, columns[i].NotNull = rule.Declared, source.Table.Native.Fields[i].NotNull
		if n.Options&likeDefaults != 0 {
			columns[i].Default = rule.Default
		}
	}
	return columns, nil
}

// column returns a definition, and its default if it has one.
func (b statementBinder) column(n *pg.ColumnDef) (column ColumnDefinition, fallback *expr.Expr, err error) {
	column.Name = n.Colname
	if column.Type, column.Declared, err = bind.ColumnType(n.TypeName); err != nil {
		return column, nil, err
	}
	return b.constrain(column, n)
}

// constrain gives a column the rules that follow its type in n.
func (b statementBinder) constrain(column ColumnDefinition, n *pg.ColumnDef) (_ ColumnDefinition, fallback *expr.Expr, err error) {
	at := int(n.Location) + 1
	if n.Compression != "" || n.StorageName != "" || len(n.Fdwoptions) > 0 {
		return column, nil, sqlerr.Unsupported("a column with COMPRESSION, STORAGE or OPTIONS").At(at)
	}
	if n.CollClause != nil {
		return column, nil, sqlerr.Unsupported("COLLATE on a column").WithHint("All text is ordered by its bytes.").At(int(n.CollClause.Location) + 1)
	}
	nullable := false
	for i, node := range n.Constraints {
		switch constraint := node.GetConstraint(); constraint.Contype {
		case pg.ConstrType_CONSTR_NULL:
			nullable = true
		case pg.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case pg.ConstrType_CONSTR_DEFAULT:
			if fallback != nil {
				return column, nil, sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q", n.Colname).At(at)
			}
			text := b.statement.Text
			if i+1 < len(n.Constraints) {
				text = text[:int(n.Constraints[i+1].GetConstraint().Location)-b.statement.Offset]
			}
			if fallback, err = b.setDefault(&column, syntax.Default(text[int(constraint.Location)-b.statement.Offset:])); err != nil {
				return column, nil, sqlerr.From(err).At(int(constraint.Location) + 1)
			}
		default:
			return column, nil, refuseConstraint(constraint)
		}
	}
	if nullable && column.NotNull {
		return column, nil, sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q", n.Colname).At(at)
	}
	return column, fallback, nil
}

// setDefault checks the SQL of a default, and gives it to the column.
func (b statementBinder) setDefault(column *ColumnDefinition, sql string) (*expr.Expr, error) {
	if len(sql) > MaxDefaultBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a default can have at most %d bytes", MaxDefaultBytes)
	}
	column.Default = sql
	session := b.session
	session.Parameters, session.ParameterRows, session.Describe, session.Assign = nil, nil, false, nil
	fallback, err := bind.Default(b.ctx, column.Field, column.ColumnRule, b.catalog, session)
	switch {
	case err != nil:
		return nil, err
	case strings.EqualFold(sql, "null"):
		column.Default = ""
	case column.Type.IsDateOrTimestamp() && strings.HasPrefix(sql, "'") && strings.Count(sql, "'") == 2 && strings.HasSuffix(sql, "'"):
		// As in PostgreSQL, a literal is read once: not in the zone, or on the day, of each insert.
		value, err := expr.Evaluate(fallback, session.Env)
		if err != nil {
			return nil, err
		}
		column.Default = "'" + types.Format(column.Type, value, session.Env.Location()) + "'"
	case strings.Contains(sql, "("):
		column.Default, err = b.qualifyCalls(sql)
	}
	return fallback, err
}

func refuseConstraint(n *pg.Constraint) error {
	const unique = "Rows are not checked for duplicates. To find them fast by a key, use WITH (sort_key = 'column')."
	what, hint := "this constraint", "A column can have NOT NULL and DEFAULT."
	switch n.Contype {
	case pg.ConstrType_CONSTR_PRIMARY:
		what, hint = "PRIMARY KEY", unique
	case pg.ConstrType_CONSTR_UNIQUE:
		what, hint = "UNIQUE", unique
	case pg.ConstrType_CONSTR_EXCLUSION:
		what = "EXCLUDE"
	case pg.ConstrType_CONSTR_CHECK:
		what, hint = "CHECK", "Filter the rows as they are inserted. "+hint
	case pg.ConstrType_CONSTR_FOREIGN:
		what, hint = "REFERENCES", "Foreign keys are not checked; leave it out."
	case pg.ConstrType_CONSTR_IDENTITY:
		what, hint = "GENERATED AS IDENTITY", bind.NoSequences
	case pg.ConstrType_CONSTR_GENERATED:
		what, hint = "a generated column", "Compute it in a view."
	default:
	}
	return sqlerr.Unsupported("%s", what).WithHint("%s", hint).At(int(n.Location) + 1)
}
