package clients

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const manyRows = 10_000_000

// bigQuery makes the same table in Quern and in PostgreSQL.
func bigQuery(rows int) string {
	return fmt.Sprintf(`SELECT n::bigint AS id, (n %% 1000)::int AS bucket, n / 8.0::float8 AS score, 'customer ' || n %% 100000 AS name
		FROM generate_series(1, %d) g(n)`, rows)
}

// reportPeak reports the most memory that the coordinator has had. It needs Linux.
func (c *cluster) reportPeak(b *testing.B) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Coordinator.PID))
	if found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); found != nil {
		b.ReportMetric(float64(must(strconv.Atoi(string(found[1]))))/1024, "coordinator-peak-MiB")
	}
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// BenchmarkFlight takes turns between reading a table with Arrow's client, at its default
// settings, and sending as many bytes over a loopback socket.
func BenchmarkFlight(b *testing.B) {
	for _, rows := range []int{manyRows, 4 * manyRows} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			c := startCluster(b, 1, "big", bigQuery(rows))
			client := c.flight(b)
			read := func() (size int64) {
				left := int64(rows)
				eachRecord(b, client, must(client.Execute(b.Context(), "TABLE big")), func(r arrow.RecordBatch) {
					left -= r.NumRows()
					for _, column := range r.Columns() {
						for _, buffer := range column.Data().Buffers()[1:] {
							size += int64(buffer.Len())
						}
					}
				})
				if left != 0 {
					b.Fatalf("%d rows are missing", left)
				}
				return size
			}
			size := read()
			var flight, bare time.Duration
			for b.Loop() {
				flight += timed(func() { read() })
				bare += timed(func() { streamBytes(size) })
			}
			megabytes := float64(size) * float64(b.N) / 1e6
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(megabytes/flight.Seconds(), "flight-MB/s")
			b.ReportMetric(megabytes/bare.Seconds(), "tcp-MB/s")
			b.ReportMetric(bare.Seconds()/flight.Seconds(), "flight/tcp")
			c.reportPeak(b)
		})
	}
}

func streamBytes(size int64) {
	const chunk = 256 << 10
	listener := listen()
	defer listener.Close()
	go func() {
		conn, buffer := must(listener.Accept()), make([]byte, chunk)
		defer conn.Close()
		for left := size; left > 0; left -= chunk {
			must(conn.Write(buffer[:min(left, chunk)]))
		}
	}()
	conn, buffer := must(net.Dial("tcp", listener.Addr().String())), make([]byte, chunk)
	defer conn.Close()
	for left := size; left > 0; left -= chunk {
		must(io.ReadFull(conn, buffer[:min(left, chunk)]))
	}
}

// BenchmarkPsql takes turns between Quern and PostgreSQL, with psql printing the same table.
func BenchmarkPsql(b *testing.B) {
	c, postgres := startCluster(b, 1, "big", bigQuery(manyRows)), startPostgres(b)
	run(b, "psql", "-X", postgres, "-c", "CREATE UNLOGGED TABLE big AS "+bigQuery(manyRows), "-c", "VACUUM (FREEZE, ANALYZE) big")
	for _, way := range [][]string{
		{"select", "-c", "TABLE big"},
		{"cursor", "--set=FETCH_COUNT=10000", "-c", "SELECT * FROM big"},
		{"copy", "-c", `\copy big TO stdout`},
	} {
		b.Run(way[0], func(b *testing.B) {
			read := func(url string) time.Duration {
				return timed(func() {
					run(b, "psql", append([]string{"-XAt", "--set=ON_ERROR_STOP=1", "-o", os.DevNull, url}, way[1:]...)...)
				})
			}
			var ours, theirs time.Duration
			for b.Loop() {
				ours += read(c.url())
				theirs += read(postgres)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds()/float64(b.N), "quern-s")
			b.ReportMetric(theirs.Seconds()/float64(b.N), "postgres-s")
			c.reportPeak(b)
		})
	}
}

// startPostgres runs a new server on loopback, from QUERN_POSTGRES_BIN or Debian's folder.
func startPostgres(b *testing.B) (url string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	bin, data := cmp.Or(append([]string{os.Getenv("QUERN_POSTGRES_BIN")}, found...)...), must(os.MkdirTemp("", "postgres"))
	b.Cleanup(func() { _ = os.RemoveAll(data) })
	process := &syscall.SysProcAttr{}
	if os.Geteuid() == 0 { // as which it refuses to run
		nobody := must(user.Lookup("nobody"))
		process.Credential = &syscall.Credential{Uid: uint32(must(strconv.Atoi(nobody.Uid))), Gid: uint32(must(strconv.Atoi(nobody.Gid)))}
		if err := os.Chown(data, int(process.Credential.Uid), int(process.Credential.Gid)); err != nil {
			b.Fatal(err)
		}
	}
	call := func(program string, args ...string) {
		command := exec.Command(filepath.Join(bin, program), append(args, "--pgdata", data)...)
		command.SysProcAttr, command.Dir = process, data
		if out, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	listener := listen()
	port := listener.Addr().(*net.TCPAddr).Port
	listener.Close()
	call("initdb", "--auth=trust", "--username=bench", "--no-sync", "--encoding=UTF8", "--locale=C")
	call("pg_ctl", "start", "--wait", "--log=log", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -k '' -c shared_buffers=2GB -c fsync=off", port))
	b.Cleanup(func() { call("pg_ctl", "stop", "--mode=immediate") })
	return fmt.Sprintf("postgresql://bench@127.0.0.1:%d/postgres?sslmode=disable", port)
}
