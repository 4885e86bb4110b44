package coordinator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/explain"
)

func (s *Statement) explain(ctx context.Context, command *planner.Explain, emit Emit) (err error) {
	q := s.query
	logical, err := planOf(command.Command)
	if err != nil {
		return err
	}
	switch _, reads := command.Command.(*planner.Query); {
	case command.Analyze && !reads:
		_, err = s.write(ctx, command.Command)
	case command.Analyze:
		if err = q.plan(ctx, logical); err == nil {
			err = q.run(ctx, holdAll, nil)
		}
	default:
		err = q.plan(ctx, logical)
	}
	elapsed := time.Since(s.start)
	var profiles map[int32][]*plan.Profile
	if err == nil && command.Analyze && q.latest.Load() != nil { // CREATE TABLE AS may have nothing to run
		profiles, err = q.profiles(ctx)
	}
	if err != nil {
		return err
	}
	text := strings.TrimRight(explain.Text(q.fragments, profiles), "\n")
	for _, use := range q.answeredFrom {
		text += "\n" + use.String()
	}
	if command.Analyze {
		text += fmt.Sprintf("\nExecution time: %.3f ms", elapsed.Seconds()*1000)
	}
	var rows [][]types.Value
	for line := range strings.SplitSeq(text, "\n") {
		rows = append(rows, catalog.TextRow(line))
	}
	return emitRows(ctx, s.Columns, rows, emit)
}

// planOf returns the plan of a command, without running it.
func planOf(command planner.Command) (*plan.Query, error) {
	switch command := command.(type) {
	case *planner.Query:
		return command.Plan, nil
	case *planner.Modify:
		return command.Plan, nil
	case *planner.CreateTableAs:
		return command.Query.Plan, nil
	}
	return nil, sqlerr.Unsupported("EXPLAIN of this statement")
}
