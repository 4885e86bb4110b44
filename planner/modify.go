package planner

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/decorrelate"
)

// ChangesRows reports whether s is an INSERT, an UPDATE or a DELETE.
func ChangesRows(s Statement) bool {
	return s.Tree.GetInsertStmt() != nil || s.Tree.GetUpdateStmt() != nil || s.Tree.GetDeleteStmt() != nil
}

// modify binds an INSERT, an UPDATE or a DELETE.
func (b statementBinder) modify(verb Verb, tree *pg.Node) (*Modify, error) {
	change, err := bind.Modify(b.ctx, tree, b.catalog, b.session)
	if err != nil {
		return nil, err
	}
	return modifyOf(verb, change)
}

func modifyOf(verb Verb, change *bind.Change) (*Modify, error) {
	if err := decorrelate.Query(change.Plan); err != nil {
		return nil, err
	}
	op := &plan.Modify{Table: change.Table, Insert: verb != Delete, Delete: verb == Update || verb == Delete, ShowsRows: !change.Unreadable}
	return newModify(verb, &Query{Plan: change.Plan, Parameters: change.Parameters, Reads: change.Reads, Calls: change.Calls}, op), nil
}

// loadedFormats are the values of COPY FROM's option format, for files.
var loadedFormats = map[string]plan.Format{"": "", "text": plan.CopyText, "csv": plan.CopyCSV, "json": plan.JSON, "parquet": plan.Parquet}

func (b statementBinder) copyFrom(n *pg.CopyStmt) (Command, error) {
	if n.IsProgram {
		return nil, b.refuse("COPY FROM PROGRAM")
	}
	options, err := b.loadOptions(n.Options)
	if err != nil {
		return nil, err
	}
	format := strings.ToLower(take(options, "format"))
	var input *Input
	open := func(fields []plan.LoadedField) (*plan.Table, error) {
		if n.Filename == "" {
			input = &Input{Table: &plan.Table{Name: n.Relation.Relname, Format: plan.Client}, Fields: fields, Format: format, Options: options}
			for _, f := range fields {
				input.Table.Fields = append(input.Table.Fields, f.Field)
			}
			return input.Table, nil
		}
		catalog, loads := b.catalog.(bind.WritableCatalog)
		name, known := loadedFormats[format]
		if !known || !loads {
			return nil, sqlerr.Unsupported("COPY from a file in format %q", format).WithHint("The formats are text, csv, json and parquet.")
		}
		return catalog.Loaded(b.ctx, n.Filename, name, options, fields)
	}
	change, err := bind.Load(b.ctx, n, open, b.catalog, b.session)
	if err != nil {
		return nil, err
	}
	modify, err := modifyOf(CopyFrom, change)
	if err != nil {
		return nil, err
	}
	modify.Input = input
	return modify, nil
}

// loadOptions returns the options of a COPY FROM that are for the format's reader.
func (b statementBinder) loadOptions(list []*pg.Node) (map[string]string, error) {
	options, err := optionMap(list)
	if err != nil {
		return nil, err
	}
	delete(options, "freeze") // it only asks PostgreSQL to save itself later work
	if action := take(options, "on_error"); action != "" && !strings.EqualFold(action, "stop") {
		return nil, b.refuse("COPY with ON_ERROR " + action)
	}
	for _, name := range []string{"default", "log_verbosity"} {
		if _, given := options[name]; given {
			return nil, b.refuse("the COPY option " + strings.ToUpper(name))
		}
	}
	return options, nil
}
