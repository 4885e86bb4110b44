package scantest

import (
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// Benchmark times inferring a file's columns, reading none of them, and reading all.
func Benchmark(b *testing.B, open func(files.System) TextFormat, content string) {
	system := Files{Contents: []string{content}}
	table := &plan.Table{Files: []plan.File{{Path: "file0", Size: int64(len(content)), Version: "1"}}}
	check := func(b *testing.B, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	describe := func(b *testing.B) {
		check(b, open(system).Describe(b.Context(), table, format.NewOptions(map[string]string{"sample_size": "-1"})))
	}
	read := func(b *testing.B, scan *plan.Scan) {
		reader, err := open(system).NewReader(format.Request{Scan: scan})
		check(b, err)
		defer reader.Close(map[string]int64{})
		check(b, reader.Open(b.Context(), plan.Split{File: &table.Files[0], End: table.Files[0].Size}))
		for batch, err := reader.Next(); batch != nil || err != nil; batch, err = reader.Next() {
			check(b, err)
		}
	}
	run := func(name string, work func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			b.ReportAllocs()
			for b.Loop() {
				work(b)
			}
		})
	}
	describe(b)
	run("infer", describe)
	run("count", func(b *testing.B) { read(b, &plan.Scan{Table: table}) })
	run("all", func(b *testing.B) { read(b, All(table)) })
}
