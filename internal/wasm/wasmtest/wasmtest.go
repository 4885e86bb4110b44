// Package wasmtest builds modules for tests.
package wasmtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Awkward is a package whose entries use every type, or misbehave.
const Awkward = "github.com/querndb/quern/internal/wasm/wasmtest/testdata/module"

// Build compiles a Go package as a module, and returns the path of the file.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "module.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", path, pkg)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}
