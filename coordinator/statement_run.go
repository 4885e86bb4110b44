package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// Emit is lent each batch of a result. It should return when ctx ends, though the
// query frees the workers and its place even if it does not.
type Emit func(ctx context.Context, b *vector.Batch) error

// Run carries out the statement, and returns its command tag, such as "COPY 12".
func (s *Statement) Run(ctx context.Context, emit Emit) (tag string, err error) {
	if s.ran.Swap(true) {
		return "", sqlerr.New(sqlerr.InvalidCursorName, "the statement has already run")
	}
	err = s.guard(ctx, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		if limit := s.query.settings.idleTimeout; limit > 0 {
			emit = withIdleLimit(emit, limit, cancel)
		}
		if ctx, emit, err = s.throttle(ctx, emit); err != nil {
			return err
		}
		tag, err = s.runRecorded(ctx, emit)
		return err
	})
	return tag, err
}

// guard runs a step of the statement under its timeout and the life of its session.
// It turns a panic into an error, and gives every error a SQLSTATE.
func (s *Statement) guard(ctx context.Context, step func(context.Context) error) (err error) {
	c, alive := s.session.c, s.session.alive
	if cause := cmp.Or(context.Cause(alive), context.Cause(ctx)); cause != nil {
		return sqlerr.From(cause)
	}
	if err := c.beginWork(); err != nil {
		return err
	}
	defer c.busy.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(alive, func() { cancel(context.Cause(alive)) })()
	if limit := s.query.settings.statementTimeout; limit > 0 {
		defer time.AfterFunc(time.Until(s.start.Add(limit)), func() {
			cancel(sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout").
				WithHint("statement_timeout is %s.", formatDuration(limit)))
		}).Stop()
	}
	defer func() {
		if cause := recover(); cause != nil {
			c.config.Log.Error("a statement panicked", "cause", cause, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause)
		} else if isInterruption(ctx, err) {
			err = sqlerr.From(context.Cause(ctx))
		} else if err != nil {
			err = sqlerr.From(err)
		}
		s.session.logRefusal(err)
	}()
	return step(ctx)
}

// isInterruption reports whether err is best told as the end of ctx. A commit that is in
// doubt must not pass for one that was cancelled.
func isInterruption(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && sqlerr.CodeOf(err) != sqlerr.TransactionResolutionUnknown
}

func withIdleLimit(emit Emit, limit time.Duration, cancel context.CancelCauseFunc) Emit {
	stalled := sqlerr.New(sqlerr.QueryCanceled, "canceling statement because its result went unread for %s", formatDuration(limit)).
		WithHint("Read it sooner, or raise idle_result_timeout.")
	return func(ctx context.Context, b *vector.Batch) error {
		timer := time.AfterFunc(limit, func() { cancel(stalled) })
		err := emit(ctx, b)
		if !timer.Stop() {
			return stalled
		}
		return err
	}
}

func (s *Statement) run(ctx context.Context, emit Emit) (tag string, err error) {
	switch command := s.command.(type) {
	case nil:
		return "", nil
	case *planner.Set:
		if command.Reset {
			return "RESET", s.session.set(*command)
		}
		return "SET", s.session.set(*command)
	case *planner.SetModes:
		return "SET", s.session.set(command.Modes...)
	case *planner.Show:
		columns, rows, _ := s.query.settings.relation(command.Name) // bind checked the name
		return "SHOW", emitRows(ctx, columns, rows, emit)
	case *planner.Call:
		return "CALL", s.call(ctx, command, emit)
	case *planner.Transaction:
		return string(command.Action), s.session.transact(ctx, command)
	}

	// A statement that was overtaken by a change to its tables' definitions starts again.
	const maxBindings = 4
	defer s.session.track(s.query)()
	for bound := 1; ; bound++ {
		sent := false
		tag, err = s.execute(ctx, func(ctx context.Context, b *vector.Batch) error {
			sent = true
			return emit(ctx, b)
		})
		if sqlerr.CodeOf(err) != sqlerr.SerializationFailure || sent || bound == maxBindings || s.query.input != nil {
			return tag, err
		}
		if err := s.rebind(ctx); err != nil {
			return "", err
		}
	}
}

func (s *Statement) execute(ctx context.Context, emit Emit) (tag string, err error) {
	defer s.query.unpin()
	switch command := s.command.(type) {
	case *planner.Query:
		rows, err := s.selectRows(ctx, command.Plan, emit)
		if err == nil {
			err = s.session.set(s.assignments...)
		}
		return fmt.Sprintf("SELECT %d", rows), err
	case *planner.Explain:
		return "EXPLAIN", s.explain(ctx, command, emit)
	case *planner.Refresh:
		return "REFRESH MATERIALIZED VIEW", s.refresh(ctx, command)
	}
	return s.write(ctx, s.command)
}

// write runs a command that changes files, tables or the catalog.
func (s *Statement) write(ctx context.Context, command planner.Command) (tag string, err error) {
	switch command := command.(type) {
	case *planner.Copy:
		return s.session.write(ctx, func() (write, error) { return s.copyTo(ctx, command) })
	case *planner.Modify:
		return s.change(ctx, func(p *pending) (string, error) { return s.modify(ctx, p, command) })
	case *planner.CreateTableAs:
		return s.change(ctx, func(p *pending) (string, error) { return s.createTableAs(ctx, p, command) })
	case *planner.CreateMaterialized, *planner.SetViewOptions:
		return s.change(ctx, func(p *pending) (string, error) { return s.changeView(ctx, p, command) })
	case planner.Definition:
		defer s.session.c.settleFunctions(ctx, command)
		defer s.session.c.settleTriggers(ctx)
		return s.change(ctx, func(p *pending) (string, error) {
			_, err := s.define(ctx, p, command)
			return command.Tag(), err
		})
	}
	return "", sqlerr.Unsupported("this statement")
}

func (s *Statement) selectRows(ctx context.Context, logical *plan.Query, emit Emit) (rows int64, err error) {
	if err := s.query.plan(ctx, logical); err != nil {
		return 0, err
	}
	err = s.query.run(ctx, s.query.settings.resultHold, func(ctx context.Context, b *vector.Batch) error {
		rows += int64(b.Rows)
		return emit(ctx, b)
	})
	return rows, err
}

func emitRows(ctx context.Context, columns []types.Field, rows [][]types.Value, emit Emit) error {
	for chunk := range slices.Chunk(rows, vector.MaxRows) {
		b := &vector.Batch{Rows: len(chunk)}
		for i, column := range columns {
			b.Columns = append(b.Columns, vector.New(column.Type))
			for _, row := range chunk {
				b.Columns[i].AppendValue(row[i])
			}
		}
		if err := emit(ctx, b); err != nil {
			return err
		}
	}
	return nil
}
