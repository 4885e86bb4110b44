package planner

import (
	"cmp"
	"path"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func (b statementBinder) copyTo(n *pg.CopyStmt) (Command, error) {
	switch {
	case n.IsProgram:
		return nil, b.refuse("COPY TO PROGRAM")
	case n.Filename == "":
		return nil, b.refuse("COPY TO STDOUT outside the PostgreSQL protocol")
	case n.Relation == nil && n.Query.GetSelectStmt() == nil:
		return nil, b.refuse("COPY of a statement that is not a query")
	}
	query, err := b.query(copiedQuery(n))
	if err != nil {
		return nil, err
	}
	if err := checkDistinctNames(query.Columns); err != nil {
		return nil, sqlerr.From(err).WithHint("Give each column of a file a name of its own, with AS.")
	}
	namer := query.Plan.Namer
	write := &plan.Write{Path: n.Filename, Out: []plan.Column{namer.Column("path", types.Text), namer.Column("rows", types.Int64)}}
	for _, c := range query.Columns {
		write.Names = append(write.Names, c.Name)
	}
	if err := configure(write, n.Options); err != nil {
		return nil, err
	}
	query.Plan.Root = plan.New(write, query.Plan.Root)
	return &Copy{Plan: query.Plan, Write: write}, nil
}

// copiedQuery returns the query of COPY (query), or the one that COPY table stands for.
func copiedQuery(n *pg.CopyStmt) *pg.SelectStmt {
	if n.Relation == nil {
		return n.Query.GetSelectStmt()
	}
	query := &pg.SelectStmt{FromClause: []*pg.Node{{Node: &pg.Node_RangeVar{RangeVar: n.Relation}}}}
	columns := n.Attlist
	if len(columns) == 0 {
		columns = []*pg.Node{pg.MakeAStarNode()}
	}
	for _, c := range columns {
		query.TargetList = append(query.TargetList, pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{c}, -1), -1))
	}
	return query
}

// configure applies COPY's options. The path is a folder if it ends in a slash, if
// it has no extension, or if the rows are partitioned.
func configure(write *plan.Write, list []*pg.Node) (err error) {
	if write.Options, err = optionMap(list); err != nil {
		return err
	}
	if write.Format, err = takeFormat(write.Options); err != nil {
		return err
	}
	if write.Format = cmp.Or(write.Format, formatOfPath(write.Path)); write.Format == "" {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the name %q does not tell which format to write", write.Path).
			WithHint("Add WITH (format parquet), csv or json.")
	}
	if _, ok := write.Options["partition_by"]; ok {
		if err := partition(write, take(write.Options, "partition_by")); err != nil {
			return err
		}
	}
	write.OneFile = len(write.PartitionBy) == 0 && path.Ext(write.Path) != ""
	return nil
}

func formatOfPath(name string) plan.Format {
	name = strings.ToLower(path.Base(name))
	for range 2 { // the last extension may name a compression
		extension := path.Ext(name)
		switch extension {
		case ".parquet":
			return plan.Parquet
		case ".csv", ".tsv":
			return plan.CSV
		case ".json", ".jsonl", ".ndjson":
			return plan.JSON
		}
		name = strings.TrimSuffix(name, extension)
	}
	return ""
}

// partition sets PartitionBy from an array of names, or names between commas.
func partition(write *plan.Write, names string) error {
	if !strings.HasPrefix(names, "{") {
		names = "{" + names + "}"
	}
	t := types.List(types.Text)
	list, err := types.Parse(t, names, nil)
	if err != nil {
		return err
	}
	for name := range types.Elements(t, list.Str()) {
		i := slices.Index(write.Names, name.Str())
		switch {
		case i < 0:
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of partition_by does not exist", name.Str())
		case slices.Contains(write.PartitionBy, i):
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in partition_by", name.Str())
		}
		write.PartitionBy = append(write.PartitionBy, i)
	}
	if len(write.PartitionBy) == len(write.Names) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "partition_by must leave a column to write in the files")
	}
	return nil
}
