//go:build linux

package main

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// The first fixture has no pipe's folder and no query history. These samples of them are from
// the same release; make.sql, beside them, tells what they hold.
func openSamples(t *testing.T) (dir string, original fs.FS) {
	archive, dir := must(zip.OpenReader(filepath.Join(storedFolder, "samples-1", "samples.zip"))), t.TempDir()
	t.Cleanup(func() { _ = archive.Close() })
	must(0, os.CopyFS(dir, archive))
	return dir, archive
}

func TestAnEarlierReleasesPipeFolderIsContinued(t *testing.T) {
	t.Parallel()
	dir, original := openSamples(t)
	runScript(t, dir, "DELETE FROM orders WHERE id = 1", "--data-dir=data")
	for _, format := range []string{"parquet", "csv", "json"} {
		const want = "id,total,wait,_weight\n" +
			"1,120.00,1 day,1\n2,8.00,NULL,1\n" + // the snapshot
			"2,8.00,NULL,-1\n2,9.00,NULL,1\n" + // the changes that the release sent
			"3,30.00,-00:00:01,1\n" + // one that it still owed
			"1,120.00,1 day,-1\n"
		got := runScript(t, dir, "CALL start_pipe('as_"+format+"'); CALL await_pipe('as_"+format+"');"+
			"SELECT id, total::numeric(10, 2), wait::interval, _weight FROM read_"+format+"('"+format+"') ORDER BY _commit, _weight, id", "--data-dir=data")
		if got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", format, got, want)
		}
		for _, name := range must(fs.Glob(original, format+"/*.*")) {
			if readText(filepath.Join(dir, name)) != string(must(fs.ReadFile(original, name))) {
				t.Errorf("%s has changed", name)
			}
		}
	}
}

func TestAnEarlierReleasesQueryHistoryIsContinued(t *testing.T) {
	t.Parallel()
	dir, _ := openSamples(t)
	const series = "query LIKE 'SELECT sum(n) FROM generate_series%'"
	for _, runs := range []string{"1", "2"} {
		c := startCluster(t, dir, "--workers=1", "--data-dir=data", "--history-age=2000000h")
		for sql, want := range map[string]string{
			"SELECT count(*) FROM system.queries WHERE state = 'finished' AND result_rows = 1 AND " + series:                                            runs,
			"SELECT count(*) FROM system.operators JOIN system.queries USING (query_id) WHERE operator = 'Series' AND output_rows = 1000 AND " + series: runs,
			"SELECT state, sqlstate, user_name FROM system.queries WHERE error = 'division by zero'":                                                    "failed,22012,quern",
		} {
			if got := c.value(sql); got != want {
				t.Errorf("%s: got %q, want %q", sql, got, want)
			}
		}
		c.value("SELECT sum(n) FROM generate_series(1, 1000) g(n)")
		must(0, c.Process.Signal(os.Interrupt))
		c.finish()
	}
}
