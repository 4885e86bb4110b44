package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// copyTo writes a COPY's files under a staging folder, and returns the write that
// will publish them.
func (s *Statement) copyTo(ctx context.Context, command *planner.Copy) (write, error) {
	q := s.query
	q.write = command.Write
	if err := q.plan(ctx, command.Plan); err != nil {
		return write{}, err
	}
	var files []string
	var rows int64
	err := q.run(ctx, holdAll, func(_ context.Context, b *vector.Batch) error {
		for i := range b.Rows {
			files = append(files, b.Columns[0].Value(i).Str())
			rows += b.Columns[1].Value(i).Int()
		}
		return nil
	})
	if err != nil {
		q.abortWrite()
		return write{}, err
	}
	q.record.rows.Store(rows)
	return write{
		tag:     fmt.Sprintf("COPY %d", rows),
		publish: func(ctx context.Context) error { return q.c.config.Store.Publish(ctx, q.write, files) },
		discard: q.abortWrite,
	}, nil
}

// abortWrite removes what the latest attempt staged, once it can stage no more.
func (q *query) abortWrite() {
	if q.write.Staging == "" {
		return
	}
	if a := q.latest.Load(); a != nil {
		<-a.settled
	}
	if err := q.c.config.Store.Abort(context.Background(), q.write); err != nil {
		q.c.config.Log.Warn("could not remove a staging folder", "folder", q.write.Staging, "cause", err)
	}
}

// withWrite returns a copy of fragments whose Write is w.
func withWrite(fragments []*plan.Fragment, w *plan.Write) []*plan.Fragment {
	var replace func(nodes []*plan.Node) []*plan.Node
	replace = func(nodes []*plan.Node) []*plan.Node {
		nodes = slices.Clone(nodes)
		for i, n := range nodes {
			copied := *n
			if planned, ok := n.Op.(*plan.Write); ok {
				staged := *planned
				staged.Path, staged.Staging, staged.Options = w.Path, w.Staging, w.Options
				copied.Op = &staged
			} else {
				copied.Inputs = replace(n.Inputs)
			}
			nodes[i] = &copied
		}
		return nodes
	}
	fragments = slices.Clone(fragments)
	for i, fragment := range fragments {
		copied := *fragment
		copied.Roots = replace(fragment.Roots)
		fragments[i] = &copied
	}
	return fragments
}
