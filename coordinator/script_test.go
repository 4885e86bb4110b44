package coordinator_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/simd"
)

var rewrite = flag.Bool("rewrite", false, "write the answers under the first setting into the scripts")

// A setting is one way to run a script. No answer may depend on it.
type setting struct {
	name    string
	workers int // 0 is embedded
	set     []string
}

var settings = []setting{
	{"embedded", 0, nil},
	{"one_worker", 1, nil},
	{"three_workers", 3, nil},
	{"broadcast", 3, []string{"SET join_distribution = 'broadcast'"}},
	{"shuffle", 3, []string{"SET join_distribution = 'shuffle'"}},
	{"no_rewrites", 3, []string{"SET debug.rewrites = off"}},
	{"spill", 0, []string{"SET debug.force_spill = on"}},
	{"spill_shuffle", 3, []string{"SET debug.force_spill = on", "SET join_distribution = 'shuffle'"}},
	{"tiny", 3, []string{"SET debug.batch_rows = 3", "SET debug.block_bytes = 256", "SET join_distribution = 'shuffle'"}},
	{"zero_hashes", 0, []string{"SET debug.zero_hashes = on"}},
	{"no_assembly", 0, nil}, // last, as it cannot be undone
}

// TestScripts runs the scripts in ../testdata, whose README gives their format.
func TestScripts(t *testing.T) {
	paths := must(filepath.Glob("../testdata/*.sql"))
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for i, s := range settings {
		t.Run(s.name, func(t *testing.T) {
			if s.name == "no_assembly" {
				simd.Disable()
			}
			for _, path := range paths {
				t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) { runScript(t, path, s, *rewrite && i == 0) })
			}
		})
	}
}

func runScript(t *testing.T, path string, s setting, rewrite bool) {
	dir := t.TempDir()
	session := newPool(t, s.workers, coordinator.Config{Tables: dir}).session(s.set...)
	blocks := strings.Split(strings.TrimSuffix(string(must(os.ReadFile(path))), "\n"), "\n\n")
	line := 1
	for i, text := range blocks {
		b := parseBlock(text)
		place := line
		if line += strings.Count(text, "\n") + 2; b.sql == "" || !b.runsUnder(s.name) {
			continue
		}
		rows, err := query(t.Context(), session, strings.ReplaceAll(b.sql, "$DIR", dir))
		got := b.normalize(strings.ReplaceAll(outcome(rows, err), dir, "$DIR"))
		switch {
		case got == b.normalize(b.want):
		case rewrite:
			blocks[i] = strings.TrimSuffix(b.head+"\n----\n"+got, "\n")
		case err != nil:
			t.Errorf("%s:%d:\n%s\ngot %s: %v\nwant\n%s", path, place, b.sql, got, err, b.want)
		default:
			t.Errorf("%s:%d:\n%s\ngot\n%s\nwant\n%s", path, place, b.sql, got, b.want)
		}
	}
	if rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// A block is a statement and its answer.
type block struct {
	head       string // as written, up to the answer
	sql, want  string
	skip, only []string
}

func parseBlock(text string) (b block) {
	b.head, b.want, _ = strings.Cut(text+"\n", "\n----\n")
	b.head, b.want = strings.TrimSuffix(b.head, "\n"), strings.TrimSuffix(b.want, "\n")
	for line := range strings.Lines(b.head) {
		if names, ok := strings.CutPrefix(line, "-- skip:"); ok {
			b.skip = strings.Fields(names)
		} else if names, ok := strings.CutPrefix(line, "-- only:"); ok {
			b.only = strings.Fields(names)
		} else if !strings.HasPrefix(line, "--") && strings.TrimSpace(line) != "" {
			b.sql += line
		}
	}
	return b
}

func (b block) runsUnder(name string) bool {
	return !slices.Contains(b.skip, name) && (b.only == nil || slices.Contains(b.only, name))
}

var (
	innermost = regexp.MustCompile(`'[^']*'|\([^()']*\)`)
	ordering  = regexp.MustCompile(`(?i)\border\s+by\b|^\s*(explain|show)\b`)
)

// normalize sorts the lines of an answer, unless the statement orders them.
func (b block) normalize(answer string) string {
	outer := b.sql
	for innermost.MatchString(outer) {
		outer = innermost.ReplaceAllString(outer, " ")
	}
	lines := strings.Split(answer, "\n")
	if !ordering.MatchString(outer) {
		slices.Sort(lines)
	}
	return strings.Join(lines, "\n")
}
