package json

import (
	"fmt"
	"strings"
	"testing"

	"github.com/querndb/quern/storage/internal/scantest"
)

func BenchmarkRead(b *testing.B) {
	var file strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&file, `{"id":%d,"price":%d.%02d,"due":"2024-03-%02d","town":"Town %d","remark":"a longer remark, number %d","sizes":[1,%d]}`+"\n", i, i%5003, i%100, i%28+1, i%50, i*31, i%9)
	}
	scantest.Benchmark(b, open, file.String())
}
