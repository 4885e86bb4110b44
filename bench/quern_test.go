package bench

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/randsql"
	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

// deployments holds the flags of each way that the binary is run.
var deployments = map[string][]string{
	"embedded":  nil,
	"3 workers": {"--workers", "3"},
}

func quern(t *testing.T, tables string, flags []string) shell.Command {
	t.Helper()
	binary, err := exec.LookPath(cmp.Or(os.Getenv("QUERN_BIN"), "../bin/quern"))
	if err != nil {
		t.Fatalf("run \"make build\" first, or set QUERN_BIN: %v", err)
	}
	command := shell.Quern(binary, append([]string{"--tables", tables}, flags...)...)
	command.Timeout = 2 * time.Minute
	return command
}

func TestTPCH(t *testing.T)  { testSuite(t, "tpch-0.01") }
func TestTPCDS(t *testing.T) { testSuite(t, "tpcds-0.01") }
func TestWeb(t *testing.T)   { testSuite(t, "web-0.02") }

func testSuite(t *testing.T, name string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	if err := suite.Generate(t.Context(), dir, duck.Options{}); err != nil {
		t.Fatal(err)
	}
	s, err := suite.Open(t.Context(), dir, "", duck.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for deployment, flags := range deployments {
		t.Run(deployment, func(t *testing.T) {
			session := quern(t, s.Tables(), flags).Open()
			defer session.Close()
			for _, q := range s.Queries {
				if _, err := session.Check(t.Context(), q.SQL, q.Answer); err != nil {
					t.Errorf("%s: %v", q.Name, err)
				}
			}
		})
	}
}

func TestRandom(t *testing.T) {
	const queries, shrinkAttempts, maxFailures = 200, 50, 5
	for deployment, flags := range deployments {
		t.Run(deployment, func(t *testing.T) {
			dir := t.TempDir()
			tester, err := randsql.NewTester(t.Context(), dir, 1, randsql.DefaultRows, quern(t, dir, flags))
			if err != nil {
				t.Fatal(err)
			}
			defer tester.Close()
			for seed := uint64(1); seed <= queries && tester.Tally.Disagreed < maxFailures; seed++ {
				if d := tester.Try(t.Context(), seed, shrinkAttempts); d != nil && !d.Excused {
					t.Errorf("seed %d: %v\n%s", seed, d.Err, d.SQL)
				}
			}
			if tester.Tally.Skipped > 0 {
				t.Errorf("DuckDB did not answer every query: %v", tester.Tally)
			}
		})
	}
}
