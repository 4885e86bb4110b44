//go:build linux

package main

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each folder in storedFolder is a fixture: what one release stored, which every later one
// must read. It has stored.zip with a data directory and a backup, ask.sql, and answers.csv.
const storedFolder = "testdata/stored"

// runScript runs SQL in a folder, and returns what it prints.
func runScript(t *testing.T, dir, sql string, args ...string) string {
	t.Helper()
	p := start(t, dir, append([]string{"sql", "--format=csv", "--null=NULL", "--threads=1"}, args...)...)
	p.send(sql)
	p.stdin.Close()
	r := p.finish()
	if r.status != 0 {
		t.Fatal(r.stderr)
	}
	return r.stdout
}

func TestWhatEarlierReleasesStoredIsRead(t *testing.T) {
	t.Parallel()
	if name := os.Getenv("QUERN_MAKE_FIXTURE"); name != "" {
		makeFixture(t, filepath.Join(storedFolder, name))
	}
	archives := must(filepath.Glob(filepath.Join(storedFolder, "*", "stored.zip")))
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range archives {
		fixture := filepath.Dir(path)
		for _, from := range []string{"data", "backup"} {
			for _, workers := range []string{"--workers=0", "--workers=3"} {
				t.Run(filepath.Base(fixture)+" "+from+" "+workers, func(t *testing.T) {
					if testing.Short() && workers != "--workers=0" {
						t.Skip("it starts several processes")
					}
					archive, dir := must(zip.OpenReader(path)), t.TempDir()
					defer archive.Close()
					must(0, os.CopyFS(dir, archive))
					if from == "backup" {
						must(0, os.RemoveAll(filepath.Join(dir, "data")))
						runScript(t, dir, "CALL restore('backup')", "--data-dir=data", workers)
					}
					if got, want := runScript(t, dir, readText(filepath.Join(fixture, "ask.sql")), "--data-dir=data", workers), readText(filepath.Join(fixture, "answers.csv")); got != want {
						t.Errorf("got\n%s\nwant\n%s", got, want)
					}
				})
			}
		}
	}
}

// makeFixture takes the answers from a run that has read nothing back from an earlier one.
func makeFixture(t *testing.T, fixture string) {
	script, questions, dir := readText(filepath.Join(storedFolder, "make.sql")), readText(filepath.Join(storedFolder, "ask.sql")), t.TempDir()
	runScript(t, dir, script, "--data-dir=data")
	_, answers, _ := strings.Cut(runScript(t, t.TempDir(), script+"\nSELECT 'follow' AS answers;\n"+questions), "answers\nfollow\n")
	// A copy is backed up, so that the data stays as the script left it.
	spare := t.TempDir()
	must(0, os.CopyFS(spare, os.DirFS(filepath.Join(dir, "data"))))
	runScript(t, dir, "CALL backup('backup')", "--data-dir", spare)
	for _, pattern := range []string{"data/nodes/1/regions/*.snapshot", "data/nodes/1/containers/*"} {
		if len(must(fs.Glob(os.DirFS(dir), pattern))) == 0 {
			t.Fatalf("the script made no %s", pattern)
		}
	}
	for _, bulky := range []string{"data/nodes/1/regions/reserve", "data/history"} { // a directory opens without them
		must(0, os.RemoveAll(filepath.Join(dir, bulky)))
	}

	must(0, os.MkdirAll(fixture, 0o755))
	file := must(os.Create(filepath.Join(fixture, "stored.zip")))
	archive := zip.NewWriter(file)
	must(0, archive.AddFS(os.DirFS(dir)))
	must(0, archive.Close())
	must(0, file.Close())
	must(0, os.WriteFile(filepath.Join(fixture, "ask.sql"), []byte(questions), 0o644))
	must(0, os.WriteFile(filepath.Join(fixture, "answers.csv"), []byte(answers), 0o644))
}
