package coordinator

import (
	"cmp"
	"context"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// pageBytes is the size at which a page of a result leaves for a worker.
const pageBytes = 1 << 20

// Execute implements cluster.Executor.
func (c *Coordinator) Execute(ctx context.Context, request cluster.Statement, receive func(cluster.Page) error) (tag string, err error) {
	user, err := c.catalog.Policy().Vouch(cmp.Or(request.User, access.Admin))
	if err != nil {
		return "", err
	}
	session := c.NewSessionAs(user)
	defer session.Close()
	for name, value := range request.Settings {
		if err := session.Configure(name, value); err != nil {
			return "", err
		}
	}
	var parameters []planner.Parameter
	for _, text := range request.Parameters {
		parameters = append(parameters, planner.Parameter{Type: types.Unknown, Value: types.StringValue(text)})
	}
	statement, err := session.Prepare(ctx, request.SQL, parameters...)
	if err != nil {
		return "", err
	}
	if receive == nil || !statement.ReturnsRows {
		return statement.Run(ctx, func(context.Context, *vector.Batch) error { return nil })
	}
	return statement.runInPages(ctx, receive)
}

func (s *Statement) runInPages(ctx context.Context, receive func(cluster.Page) error) (tag string, err error) {
	if err := receive(cluster.Page{Columns: s.Columns}); err != nil {
		return "", err
	}
	var columns []types.Type
	for _, column := range s.Columns {
		columns = append(columns, column.Type)
	}
	builder := tsblock.NewBuilder(columns)
	send := func() error {
		block := builder.Finish()
		defer block.Free()
		return receive(cluster.Page{Block: block.Bytes()})
	}
	tag, err = s.Run(ctx, func(_ context.Context, b *vector.Batch) error {
		if builder.Append(b); builder.Size() < pageBytes && builder.Rows() < pageBytes {
			return nil
		}
		return send()
	})
	if err == nil && builder.Rows() > 0 {
		err = send()
	}
	return tag, err
}
