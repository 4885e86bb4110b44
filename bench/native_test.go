package bench

import (
	"os"
	"testing"

	"github.com/querndb/quern/bench/internal/randsql"
)

func TestRandomChanges(t *testing.T) {
	changes := uint64(60)
	if os.Getenv("QUERN_SOAK") != "" {
		changes = 2000
	}
	for deployment, flags := range deployments {
		t.Run(deployment, func(t *testing.T) {
			dir := t.TempDir()
			tester, err := randsql.NewTester(t.Context(), dir, 1, randsql.DefaultRows, quern(t, t.TempDir(), flags))
			if err != nil {
				t.Fatal(err)
			}
			defer tester.Close()
			if err := tester.Store(t.Context(), dir); err != nil {
				t.Fatal(err)
			}
			for seed := range changes {
				if err := tester.TryChange(t.Context(), seed); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
			if tally := tester.Tally; tally.Skipped*10 > tally.Agreed {
				t.Errorf("DuckDB refused too many statements: %v", tally)
			}
		})
	}
}
