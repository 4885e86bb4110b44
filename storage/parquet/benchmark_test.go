package parquet

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

func BenchmarkScan(b *testing.B) {
	r := rand.New(rand.NewPCG(8, 8))
	table := vector.NewBatch([]types.Type{types.Date, types.Int64, types.Int32, types.Text})
	for ; table.Rows < 2*GroupRows; table.Rows++ {
		table.Columns[0].AppendValue(types.IntValue(r.Int64N(2500)))
		table.Columns[1].AppendValue(types.IntValue(r.Int64N(10_000_000)))
		table.Columns[2].AppendValue(randomValue(r, types.Int32, 100, 0.05))
		table.Columns[3].AppendValue(types.StringValue(fmt.Sprint("order number ", r.Uint32())))
	}
	file := save(b, encode(b, table, nil))
	for _, cacheBytes := range []int64{0, 256 << 20} {
		for _, percent := range []int64{100, 50, 1} {
			b.Run(fmt.Sprintf("cache=%d/kept=%d%%", cacheBytes>>20, percent), func(b *testing.B) {
				f := newFormat(b, cacheBytes)
				request := format.Request{Scan: scanOf(fieldsOf(table), compare(table, 0, expr.Less, types.IntValue(25*percent)))}
				for b.Loop() {
					must(eachBatch(b, f, file, request, func(*vector.Batch) error { return nil }))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*table.Rows), "ns/row")
			})
		}
	}
}
