package coordinator

import (
	"context"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/types"
)

// systemTables are the tables of the system schema, as a session sees them.
func (c *Coordinator) systemTables(s *settings) map[string]catalog.Computed {
	return map[string]catalog.Computed{
		"settings": {Fields: settingFields, Rows: func(context.Context) ([][]types.Value, error) {
			_, rows, err := s.relation("")
			return rows, err
		}},
		"workers": {Fields: workerFields, Rows: c.members.rows},
	}
}

var workerFields = append(catalog.TextFields("datanode", "exchange", "mode"),
	types.Field{Name: "pid", Type: types.Int64},
	types.Field{Name: "threads", Type: types.Int64},
	types.Field{Name: "memory_bytes", Type: types.Int64},
	types.Field{Name: "instances", Type: types.Int64},
	types.Field{Name: "reserved_bytes", Type: types.Int64},
	types.Field{Name: "spill_files", Type: types.Int64},
	types.Field{Name: "goroutines", Type: types.Int64},
	types.Field{Name: "connections", Type: types.Int64},
)

// rows describes the workers as they answer now.
func (m *membership) rows(ctx context.Context) (rows [][]types.Value, err error) {
	m.mu.Lock()
	workers := m.sorted()
	m.mu.Unlock()
	m.verify(ctx, workers)

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.sorted() {
		r, l := w.registration, w.levels
		row := catalog.TextRow(w.name(), r.Exchange, string(w.mode))
		for _, n := range []int64{
			int64(r.PID), int64(r.Threads), r.Memory,
			int64(l.Instances), l.ReservedBytes, int64(l.SpillFiles), int64(l.Goroutines), int64(l.Connections),
		} {
			row = append(row, types.IntValue(n))
		}
		rows = append(rows, row)
	}
	return rows, nil
}
