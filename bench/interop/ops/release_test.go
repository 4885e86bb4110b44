//go:build unix

package ops

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// runDemo runs the demo in an empty folder, and checks that its query counts every sale.
func runDemo(t *testing.T, quern, script string) {
	t.Helper()
	out := run(t, t.TempDir(), nil, quern, "sql", "--workers=3", "--format=csv",
		"-c", string(must(os.ReadFile(script))), "-c", "SELECT count(*) AS groups, sum(sales) FROM revenue")
	if !strings.HasPrefix(out, "region,year,sales,revenue\nAfrica,2024,") || !strings.HasSuffix(out, "groups,sum\n10,5000000\n") {
		t.Errorf("the demo printed:\n%s", out)
	}
}

func TestAnArchiveRunsTheDemo(t *testing.T) {
	const version = "v0.0.1-test"
	dir, name := t.TempDir(), fmt.Sprintf("quern-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	run(t, repository, nil, "make", "dist", "VERSION="+version, "DIST="+dir)

	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(must(os.ReadFile(filepath.Join(dir, name+".tar.gz")))), name)
	if got := string(must(os.ReadFile(filepath.Join(dir, "quern-"+version+".sha256")))); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	run(t, dir, nil, "tar", "-xzf", name+".tar.gz")
	for _, file := range []string{"LICENSE", "docs/cli.md", "licenses/github.com/apache/thrift/NOTICE"} {
		must(os.Stat(filepath.Join(dir, name, file)))
	}
	quern := filepath.Join(dir, name, "quern")
	if got := run(t, dir, nil, quern, "version"); !strings.HasPrefix(got, "quern "+version+"\n") {
		t.Errorf("the version is %q", got)
	}
	runDemo(t, quern, filepath.Join(dir, name, "examples/demo.sql"))
}

func TestABuildFromAGitURLRunsTheDemo(t *testing.T) {
	if os.Getenv("QUERN_SOAK") == "" {
		t.Skip("it compiles every package again; set QUERN_SOAK")
	}
	clone := filepath.Join(t.TempDir(), "quern")
	run(t, "", nil, "git", "clone", "--quiet", "file://"+repository, clone)
	run(t, clone, nil, "make", "build")
	runDemo(t, filepath.Join(clone, "bin/quern"), filepath.Join(clone, "examples/demo.sql"))
}
