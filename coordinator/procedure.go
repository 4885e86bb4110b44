package coordinator

import (
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// offer adds to what CALL can run. Only New may call it.
func (c *Coordinator) offer(procedures ...procedure.Procedure) {
	for _, p := range procedures {
		c.procedures[p.Name] = &p
	}
}

func (c *Coordinator) procedure(name planner.Name) (*procedure.Procedure, error) {
	if p := c.procedures[name.Name]; p != nil && (name.Schema == "" || name.Schema == catalog.SystemSchema) {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedFunction, "procedure %s does not exist", name).WithHint("system.procedures lists those that do.")
}

func (s *Statement) bindCall(call *planner.Call) error {
	p, err := s.session.c.procedure(call.Name)
	if err != nil {
		return err
	}
	s.ReturnsRows, s.Columns, s.Parameters = len(p.Results) > 0, p.Results, call.Parameters
	_, err = p.Match(call.Arguments, s.Zone())
	return err
}

func (s *Statement) call(ctx context.Context, call *planner.Call, emit Emit) error {
	p, err := s.session.c.procedure(call.Name)
	if err != nil {
		return err
	}
	if !p.Public && !s.session.IsSuperuser() {
		return access.Denied("for procedure %s", p.Name).WithHint("Only a superuser may call it.")
	}
	if err := s.session.checkWritable(); err != nil {
		return err
	}
	// Drivers open a transaction around everything, so only one that holds a write, and
	// with it locks that the procedure may need, is in the way.
	if s.session.holdsWrite() {
		return sqlerr.New(sqlerr.ActiveTransaction, "CALL cannot follow a write in one transaction").WithHint("COMMIT or ROLLBACK first.")
	}
	args, err := p.Match(call.Arguments, s.Zone())
	if err == nil {
		err = p.Check(args)
	}
	if err != nil {
		return err
	}
	rows, err := p.Run(ctx, procedure.Call{User: s.session.user, Path: s.query.settings.schemas, Zone: s.Zone(), Args: args})
	if err != nil {
		return err
	}
	return emitRows(ctx, p.Results, rows, emit)
}

func (c *Coordinator) proceduresTable() catalog.Computed {
	fields := append(catalog.TextFields("name", "parameters"), types.Field{Name: "superuser_only", Type: types.Bool})
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		for _, name := range slices.Sorted(maps.Keys(c.procedures)) {
			p := c.procedures[name]
			rows = append(rows, append(catalog.TextRow(name, p.Signature()), types.BoolValue(!p.Public)))
		}
		return rows, nil
	}}
}

// clearCacheProcedure has every worker forget the column data that it keeps.
func (c *Coordinator) clearCacheProcedure() procedure.Procedure {
	return procedure.Procedure{Name: "clear_cache", Run: func(ctx context.Context, _ procedure.Call) ([][]types.Value, error) {
		c.config.Store.ClearCache()
		workers, _ := c.members.current(false)
		for _, w := range workers {
			if err := w.ClearCache(ctx); err != nil {
				return nil, err
			}
		}
		return nil, nil
	}}
}
