//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const sample = `SET TimeZone = 'Asia/Tokyo';
SELECT n, CASE WHEN n = 1 THEN 'a,"b"' END AS text, n > 1 AS big, TIMESTAMPTZ '2024-01-01 00:00+00' AS at
FROM generate_series(1, 2) g(n) ORDER BY n`

func TestEveryModePrintsTheSame(t *testing.T) {
	c := startCluster(t, "", "--workers=2")
	for format, want := range map[string]string{
		"csv": "n,text,big,at\n1,\"a,\"\"b\"\"\",f,2024-01-01 09:00:00+09\n2,?,t,2024-01-01 09:00:00+09\n",
		"json": `{"n":1,"text":"a,\"b\"","big":false,"at":"2024-01-01 09:00:00+09"}` + "\n" +
			`{"n":2,"text":null,"big":true,"at":"2024-01-01 09:00:00+09"}` + "\n",
		"table": "SET\n n | text  | big | at\n---+-------+-----+------------------------\n" +
			" 1 | a,\"b\" | f   | 2024-01-01 09:00:00+09\n 2 | ?     | t   | 2024-01-01 09:00:00+09\n(2 rows)\n",
	} {
		for _, mode := range []string{"--threads=1", "--workers=3", "--connect=" + c.Coordinator.Flight} {
			if got := run(t, "", "sql", mode, "--format", format, "--null=?", "-c", sample); got != (result{stdout: want}) {
				t.Errorf("%s %s: got %+v, want\n%s", mode, format, got, want)
			}
		}
	}
}

func TestStatementsRunAsTheyArrive(t *testing.T) {
	p := start(t, "", "sql", "--format=csv", "--timer")
	for i := range 3 {
		p.send("SELECT " + strconv.Itoa(i) + " AS n;")
		if header, row := p.line(), p.line(); header != "n" || row != strconv.Itoa(i) {
			t.Fatalf("got %q, %q", header, row)
		}
	}
	p.send("\nSELECT\n  nothing; SELECT 'not reached';")
	got := p.finish()
	want := regexp.MustCompile(`^(Time: \d+\.\d{3} ms\n){3}ERROR 42703: .*nothing.*\nLINE 3:   nothing\n          \^\n`)
	if got.status != 1 || got.stdout != "" || !want.MatchString(got.stderr) {
		t.Errorf("got %+v", got)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "sql", "-c", "COPY (SELECT n FROM generate_series(1, 9999) g(n)) TO 'whole.parquet'")
	whole := must(os.ReadFile(filepath.Join(dir, "whole.parquet")))
	corrupt := append([]byte("PAR1"+strings.Repeat("\xff", 40)), whole[44:]...)
	for name, content := range map[string][]byte{"cut.parquet": whole[:len(whole)/2], "corrupt.parquet": corrupt, "deep.sql": []byte("SELECT " + strings.Repeat("(", 100_000))} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for argument, want := range map[string]string{
		"-cSELECT FROM WHERE":                                  `42601(.|\n)*\^`,
		"-cSELECT * FROM hole":                                 `42P01(.|\n)*\^\nHINT.*whole`,
		"-cSELECT n + DATE '2024-01-01' * 2 FROM whole":        `42883(.|\n)*\^`,
		"-cSELECT n * 2147483647 FROM whole":                   `22003`,
		"-cSELECT 1 / (n - 5000) FROM whole":                   `22012`,
		"-cSELECT * FROM read_parquet('missing.parquet')":      `58P01.*missing.parquet`,
		"-cSELECT * FROM cut":                                  `cut.parquet`,
		"-cSELECT sum(n) FROM read_parquet('corrupt.parquet')": `corrupt.parquet`,
		`-c\nope`:          `42601.*nope`,
		"-fdeep.sql":       `54001`,
		"-fmissing.sql":    `missing.sql`,
		"--tables=missing": `missing`,
	} {
		for _, mode := range []string{"--workers=0", "--workers=2"} {
			got := run(t, dir, "sql", "--tables=.", "--format=csv", mode, argument)
			if got.status != 1 || got.stdout != "" || !regexp.MustCompile(`^ERROR .*`+want).MatchString(got.stderr) {
				t.Errorf("%s %s: got %+v", mode, argument, got)
			}
		}
	}
}

func TestMistakesInTheCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"sql --format xml":                       "--format",
		"sql --memory 512":                       "give a unit",
		"sql --cache lots":                       "not a size",
		"sql sales.db":                           "--data-dir",
		"sql --workers -1":                       "--workers",
		"sql -c x -f y":                          "not both",
		"sql --connect 127.0.0.1:1 --threads 2":  "no effect",
		"sql --connect nowhere":                  "HOST:PORT",
		"cluster --workers 0":                    "--workers",
		"coordinator --flight 0.0.0.0:0":         "--insecure",
		"worker --coordinator= --exchange :0":    "--insecure",
		"worker --coordinator= --spill-dir /a/b": "not a folder",
	} {
		if got := run(t, "", strings.Fields(line)...); got.status == 0 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestANewUserIsShownTheWay(t *testing.T) {
	c := startCluster(t, "", "--workers=1")
	if rest := c.line() + c.line(); !strings.Contains(rest, "psql postgresql://quern@"+c.Coordinator.Postgres+"/quern") || !strings.Contains(rest, "http://"+c.Coordinator.HTTP) {
		t.Errorf("the cluster went on to print %q", rest)
	}
	for _, address := range []string{c.Coordinator.Postgres, c.Coordinator.HTTP} {
		if got := run(t, "", "sql", "--connect", address, "-c", "SELECT 1"); !strings.Contains(got.stderr, "--flight") {
			t.Errorf("at the wrong port: got %+v", got)
		}
	}
	if got := c.client("SET threads = 2").finish(); !strings.Contains(got.stderr, "--threads") {
		t.Errorf("got %+v", got)
	}
}

func TestFilesAreReadBesideAViewThatDoesNotCoverTheQuery(t *testing.T) {
	got := run(t, t.TempDir(), "sql", "--format=csv", "-c", `COPY (SELECT 7 AS n) TO 'a.csv';
		CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM read_csv('a.csv');
		SELECT max(n) FROM read_csv('a.csv')`)
	if got != (result{stdout: "max\n7\n"}) {
		t.Errorf("got %+v", got)
	}
}

func TestBackslashCommands(t *testing.T) {
	got := run(t, "", "sql", "--format=csv", "-c", "CREATE VIEW v AS SELECT 1 AS n, 1.5::numeric(4, 1) AS x;\n\\d\n\\d v\n\\dt\n\\q\nSELECT 1")
	if want := "name,type\nv,view\ncolumn,type\nn,integer\nx,\"numeric(4,1)\"\nname,type\n"; got != (result{stdout: want}) {
		t.Errorf("got %+v", got)
	}
}

func TestNoProcessOutlivesItsParent(t *testing.T) {
	for _, c := range []struct {
		signal syscall.Signal
		sql    string
	}{{syscall.SIGINT, endless + ";"}, {syscall.SIGINT, ""}, {syscall.SIGTERM, endless + ";"}, {syscall.SIGKILL, endless + ";"}} {
		p := start(t, "", "sql", "--workers=2", "--threads=1", "--format=csv")
		p.send("SELECT count(*) FROM system.workers;" + c.sql)
		if p.line(); p.line() != "2" {
			t.Fatal("there are not two workers")
		}
		signalProcess(t, p.Process.Pid, c.signal)
		if got := p.finish(); c.signal != syscall.SIGKILL && (got.status != 1 || !strings.HasPrefix(got.stderr, "ERROR 57014")) {
			t.Errorf("%v: got %+v", c.signal, got)
		}
	}
}
