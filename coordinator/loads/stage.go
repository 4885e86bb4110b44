package loads

import (
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/native"
)

// maxValues bounds the rows of a piece times the columns of its table, since they travel in a plan.
const maxValues = 1 << 19

// stage adds a piece to the load that it names. A repeat is ignored.
func (l *Loads) stage(ctx context.Context, body []byte) error {
	piece, err := codec.UnmarshalPiece(body)
	if err != nil {
		return err
	}
	insert, err := l.insertOf(piece)
	if err != nil {
		return err
	}
	name, key := string(piece.Statement), pieceKey{piece.Region, piece.ID}
	return l.with(name, func(o *load) error {
		if o.pieces == nil {
			if outcome := l.outcome(name); outcome != "" {
				return errEnded(name, outcome)
			}
			if _, err := l.c.Catalog().Commit(ctx, note(name, open)); err != nil {
				return err
			}
			o.pieces = map[pieceKey]bool{}
		}
		defer func() { o.used = time.Now() }()
		switch {
		case o.pieces[key]:
			return nil
		case len(o.pieces) == maxPieces:
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a load may have %d pieces", maxPieces)
		}
		w, err := l.c.Stage(ctx, task.Query{Label: "load " + name, Plan: insert, Verbatim: true})
		if err == nil {
			o.pieces[key], o.writes = true, append(o.writes, w)
		}
		return err
	})
}

// insertOf returns the plan that stages a piece's rows. They go to the regions that their
// keys choose, whichever the piece names.
func (l *Loads) insertOf(piece *cluster.Piece) (*plan.Query, error) {
	target := l.c.Catalog().State().Table(piece.Table)
	switch {
	case piece.Rows == nil:
		return nil, sqlerr.Unsupported("a piece other than rows from an outside client")
	case target == nil || target.Hidden || target.Materialized || !slices.Contains(target.Regions, piece.Region):
		return nil, sqlerr.New(sqlerr.UndefinedTable, "region %d has no table %d that can be loaded", piece.Region, piece.Table)
	case piece.Rows.Count*len(target.Columns) > maxValues:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a piece of this table may have %d rows", maxValues/len(target.Columns))
	}
	if err := l.c.Catalog().State().CheckUnbarred(target.QualifiedName()); err != nil {
		return nil, err
	}
	table := target.Plan()
	rows, err := native.DecodeRows(piece.Rows, table)
	if err != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "%v", err)
	}
	namer, values := new(plan.Namer), &plan.Values{Rows: make([][]*expr.Expr, len(rows))}
	for _, field := range table.Fields {
		values.Out = append(values.Out, namer.Column(field.Name, field.Type))
	}
	for i, row := range rows {
		for j, value := range row {
			values.Rows[i] = append(values.Rows[i], expr.Constant(table.Fields[j].Type, value))
		}
	}
	return &plan.Query{Root: task.Modify(namer, plan.Modify{Table: table, Insert: true, ShowsRows: true}, plan.New(values)), Namer: namer}, nil
}
