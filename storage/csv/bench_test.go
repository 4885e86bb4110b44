package csv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/querndb/quern/storage/internal/scantest"
)

func BenchmarkRead(b *testing.B) {
	var file strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&file, "%d,%d,%d.%02d,2024-03-%02d,2024-03-01 10:%02d:00,Town %d,\"a longer remark, number %d\"\n", i, i%977, i%5003, i%100, i%28+1, i%60, i%50, i*31)
	}
	scantest.Benchmark(b, open, file.String())
}
