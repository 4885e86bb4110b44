package datanode

import (
	"context"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
)

// call has the coordinator run a statement that returns nothing of use.
func (n *node) call(ctx context.Context, sql string, parameters ...string) error {
	_, err := n.worker.Execute(ctx, cluster.Statement{SQL: sql, Parameters: parameters}, nil)
	return err
}

// callForRows has the coordinator run a statement that returns a few rows.
func (n *node) callForRows(ctx context.Context, sql string, parameters ...string) (rows [][]types.Value, err error) {
	var columns []types.Type
	_, err = n.worker.Execute(ctx, cluster.Statement{SQL: sql, Parameters: parameters}, func(page cluster.Page) error {
		for _, field := range page.Columns {
			columns = append(columns, field.Type)
		}
		if len(page.Block) == 0 {
			return nil
		}
		reader := tsblock.NewReader(columns)
		defer reader.Release()
		if err := reader.Open(page.Block); err != nil {
			return err
		}
		for b := reader.Next(); b != nil; b = reader.Next() {
			for i := range b.Rows {
				row := make([]types.Value, len(columns))
				for j, column := range b.Columns {
					row[j] = column.Value(i)
				}
				rows = append(rows, row)
			}
		}
		return nil
	})
	return rows, err
}
