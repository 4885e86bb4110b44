package pipes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

const maxStreamBytes = 128

// An inlet is the receiving end of a pipe, at the table that it feeds. It is a stored format.
//
// The parts of a step gather in a hidden table, the inbox. One commit then applies them to
// the table, empties the inbox and moves the offset.
type inlet struct {
	Stream  string       `json:"stream"`
	Offset  plan.Commit  `json:"offset"`
	Columns []column     `json:"columns"`
	Inbox   plan.TableID `json:"inbox"`
	// Token changes with each begin_delivery, which shuts out the calls of an earlier sender.
	Token string `json:"token"`
	// Deletes says that the inbox has deletions.
	Deletes bool `json:"deletes,omitempty"`
}

var inlets = catalog.Kind[inlet]("inlet") // by inletKey

func inletKey(table plan.TableID) string { return fmt.Sprintf("%016x", int64(table)) }

var cellsType = types.List(types.Text)

// A receipt is one call at an inlet.
type receipt struct {
	inlet
	table *catalog.Table
	user  access.User
}

// findFed returns the table that a call names, which its user must be able to change.
func findFed(e *catalog.Editor, call procedure.Call) (*catalog.Table, error) {
	table, err := e.FindNative(call.Text(0))
	if err != nil {
		return nil, err
	}
	if table.Materialized {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "cannot change materialized view %q", table.Name)
	}
	if !e.May(e.Rights, access.Insert, access.Object(table.QualifiedName())) || !e.MayDeleteWhere(e.Rights, table) {
		return nil, access.Denied("for table %s", table.Name).WithHint("A pipe needs SELECT, INSERT and DELETE on the table that it feeds.")
	}
	return table, nil
}

// match returns the table's own columns for those of a pipe. Their types must be the same,
// or a row that is deleted might not be found as it was inserted.
func match(table *catalog.Table, columns []column) (own []catalog.Column, err error) {
	for _, c := range columns {
		i := slices.IndexFunc(table.Columns, func(mine catalog.Column) bool { return mine.Name == c.Name })
		switch {
		case i < 0:
			return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %.100q of relation %q does not exist", c.Name, table.Name)
		case table.Columns[i].Type.String() != c.Type:
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q of relation %q is %s, and the pipe carries %.100s", c.Name, table.Name, table.Columns[i].Type, c.Type)
		}
		own = append(own, table.Columns[i])
	}
	return own, nil
}

// checkVacant keeps a pipe's first snapshot from wiping out rows that it did not bring.
func checkVacant(state *catalog.State, table *catalog.Table) error {
	if state.Usage(table.ID).Rows > 0 {
		return sqlerr.New(sqlerr.WrongState, "table %q must be empty to take a pipe's history", table.Name).WithHint("TRUNCATE it, or choose another.")
	}
	return nil
}

// beginDelivery takes the table, the version, the stream, the columns, and perhaps a claim:
// the offset from which a new stream starts, in the place of any other.
func (m *Manager) beginDelivery(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	stream, claim := call.Text(2), call.Args[4]
	var columns []column
	if version := call.Args[1].Int(); version != protocolVersion {
		return nil, sqlerr.Unsupported("version %d of the protocol of pipes", version)
	}
	if json.Unmarshal([]byte(call.Text(3)), &columns) != nil || len(columns) == 0 || len(columns) > planner.MaxTableColumns || stream == "" || len(stream) > maxStreamBytes {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "columns must be a JSON array of names and types, and stream have from 1 to %d bytes", maxStreamBytes)
	}
	var in inlet
	err := m.edit(ctx, call, func(e *catalog.Editor) error {
		table, err := findFed(e, call)
		if err == nil {
			_, err = match(table, columns)
		}
		if err != nil {
			return err
		}
		for name, at := range progresses.All(e.State) {
			if p, _ := find(e.State, name); at.Stream == stream && p.Table == table.ID {
				return sqlerr.New(sqlerr.InvalidParameterValue, "a pipe cannot feed the table that it reads")
			}
		}
		var found bool
		switch in, found = inlets.Get(e.State, inletKey(table.ID)); {
		case in.Stream == stream:
		case !claim.IsNull():
			in.Offset = max(plan.Commit(claim.Int()), nowhere)
		case found:
			return sqlerr.New(sqlerr.ObjectInUse, "table %q is now fed by another pipe", table.Name)
		default:
			in.Offset = nowhere
		}
		if in.Offset == nowhere {
			if err := checkVacant(e.State, table); err != nil {
				return err
			}
		}
		in.Stream, in.Columns, in.Token, in.Deletes = stream, columns, rand.Text(), false
		if !found {
			return m.createInlet(e.Draft, table, in)
		}
		inlets.Put(e.Draft, inletKey(table.ID), in)
		return emptied(e.Draft, in.Inbox)
	})
	if err != nil {
		return nil, err
	}
	return [][]types.Value{{types.StringValue(in.Token), types.IntValue(int64(in.Offset))}}, nil
}

func (m *Manager) createInlet(d *catalog.Draft, table *catalog.Table, in inlet) error {
	inbox, err := m.newHidden(table, "inbox", []types.Field{{Name: "weight", Type: types.Int64}, {Name: "cells", Type: cellsType}})
	if err != nil {
		return err
	}
	in.Inbox = inbox.ID
	inlets.Put(d, inletKey(table.ID), in)
	ref := inlets.Ref(inletKey(table.ID))
	if err := d.Tie(ref, follows(catalog.TableRef(table.ID))); err != nil {
		return err
	}
	return d.CreateTable(inbox, partOf(ref))
}

var errSuperseded = sqlerr.New(sqlerr.ObjectInUse, "the token is not that of the table's last begin_delivery")

// admit returns the inlet of a call whose first arguments are the table and the token.
func (m *Manager) admit(ctx context.Context, call procedure.Call) (r receipt, err error) {
	err = m.Host.Catalog().Inspect(ctx, call.User, call.Path, func(e *catalog.Editor) (err error) {
		if r.table, err = findFed(e, call); err != nil {
			return err
		}
		var found bool
		if r.inlet, found = inlets.Get(e.State, inletKey(r.table.ID)); !found || r.Token != call.Text(1) {
			return errSuperseded
		}
		return nil
	})
	r.user = call.User
	return r, err
}

// update returns the edit that changes the inlet, unless another sender has begun or a
// step has ended since the call was admitted.
func (r receipt) update(change func(*catalog.Draft, *inlet) error) catalog.Edit {
	return func(d *catalog.Draft) error {
		in, _ := inlets.Get(d.State, inletKey(r.table.ID))
		if in.Token != r.Token || in.Offset != r.Offset {
			return errSuperseded
		}
		err := change(d, &in)
		inlets.Put(d, inletKey(r.table.ID), in)
		return err
	}
}

// decodeRows reads a JSON array of rows. Each is an array of texts or nulls: its weight,
// and then so many values.
func decodeRows(text string, columns int) (rows [][]*expr.Expr, deletes bool, err error) {
	var given [][]*string
	malformed := sqlerr.New(sqlerr.InvalidParameterValue, `rows must be a JSON array of up to %d arrays, each of "1" or "-1" and then %d strings or nulls`, maxPartRows, columns)
	if json.Unmarshal([]byte(text), &given) != nil || len(given) == 0 || len(given) > maxPartRows {
		return nil, false, malformed
	}
	weights := map[string]*expr.Expr{"1": expr.Constant(types.Int64, types.IntValue(1)), "-1": expr.Constant(types.Int64, types.IntValue(-1))}
	cells := make([]types.Value, columns)
	for _, row := range given {
		if len(row) != 1+columns || row[0] == nil || weights[*row[0]] == nil {
			return nil, false, malformed
		}
		for i, cell := range row[1:] {
			switch {
			case cell == nil:
				cells[i] = types.Null
			case strings.ContainsRune(*cell, 0):
				return nil, false, sqlerr.New(sqlerr.CharacterNotInRepertoire, "a value in rows holds a zero byte")
			default:
				cells[i] = types.StringValue(*cell)
			}
		}
		rows = append(rows, []*expr.Expr{weights[*row[0]], expr.Constant(cellsType, types.NestedValue(cellsType, cells...))})
		deletes = deletes || *row[0] == "-1"
	}
	return rows, deletes, nil
}

// stageDelivery adds a part of a step to the inbox.
func (m *Manager) stageDelivery(ctx context.Context, call procedure.Call) error {
	r, err := m.admit(ctx, call)
	if err != nil {
		return err
	}
	rows, deletes, err := decodeRows(call.Text(2), len(r.Columns))
	if err != nil {
		return err
	}
	inbox := m.state().Table(r.Inbox)
	if inbox == nil {
		return errSuperseded
	}
	namer := new(plan.Namer)
	values := &plan.Values{Rows: rows, Out: []plan.Column{namer.Column("weight", types.Int64), namer.Column("cells", cellsType)}}
	query := asTask(r.user.Name, "rows of a pipe into "+r.table.Name, &plan.Query{
		Root: task.Modify(namer, plan.Modify{Table: inbox.Plan(), Insert: true}, plan.New(values)), Namer: namer,
	})
	query.Verbatim = true
	write, err := m.Host.Stage(ctx, query)
	if err != nil {
		return err
	}
	defer m.Host.Ledger().Rollback(write)
	return m.commit(ctx, r.update(func(_ *catalog.Draft, in *inlet) error {
		in.Deletes = in.Deletes || deletes
		return nil
	}), write)
}
