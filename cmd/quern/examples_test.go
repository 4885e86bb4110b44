//go:build unix

package main

import (
	"path/filepath"
	"testing"
)

// TestExamples runs every script of examples/ in an empty folder: embedded and, for
// `make examples`, on workers too. TestRehearsals runs the private query.
func TestExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("some write millions of rows")
	}
	examples := must(filepath.Abs(filepath.Join(repository, "examples")))
	scripts := append(must(filepath.Glob(filepath.Join(examples, "*.sql"))), must(filepath.Glob(filepath.Join(examples, "*", "*.sql")))...)
	for _, script := range scripts {
		if filepath.Base(filepath.Dir(script)) == filepath.Base(privateQuery) {
			continue
		}
		t.Run(filepath.Base(script), func(t *testing.T) {
			for _, workers := range []string{"--workers=0", "--workers=3"} {
				dir := t.TempDir()
				buildModules(t, dir, readText(script))
				r := run(t, dir, "sql", workers, "-f", script)
				if r.status != 0 || r.stdout == "" {
					t.Fatalf("with %s: %+v", workers, r)
				} else if !testing.Verbose() {
					break
				}
				t.Logf("with %s:\n%s", workers, r.stdout)
			}
		})
	}
}
