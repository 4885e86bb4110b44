package broker

import (
	"context"
	"math"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	idl "github.com/querndb/quern/idl/broker"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/storage/files/s3"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fixture is a broker over a local folder and an object store, with a clock of its own.
type fixture struct {
	*testing.T
	*Server
	address, dir string
	store        *s3test.Store
	table        *mount.Table
	elapsed      atomic.Int64
	client       *idl.TPaloBrokerServiceClient
}

func start(t *testing.T, wrap ...func(files.System) files.System) *fixture {
	f := &fixture{T: t, dir: t.TempDir(), store: s3test.New(t), table: mount.New(mount.Config{})}
	confine := must(files.NewGuard(files.Roots{Write: []string{f.dir, f.store.Root}}))
	if guard := confine; len(wrap) > 0 {
		confine = func(system files.System) files.System { return wrap[0](guard(system)) }
	}
	listener := rpctest.Listen(t)
	f.address = listener.Addr().String()
	f.Server = Serve(listener, Config{Files: Confined(f.table, confine), Now: func() time.Time { return time.Unix(0, f.elapsed.Load()) }})
	t.Cleanup(f.table.Close)
	t.Cleanup(f.Close)
	f.reconnect()
	return f
}

// reconnect goes on with Thrift's own client on a new connection.
func (f *fixture) reconnect() {
	socket := thrift.NewTSocketConf(f.address, &thrift.TConfiguration{SocketTimeout: rpctest.Deadline})
	if err := socket.Open(); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { socket.Close() })
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(socket, 4096), nil)
	f.client = idl.NewTPaloBrokerServiceClient(thrift.NewTStandardClient(protocol, protocol))
}

func (f *fixture) want(code int, got *status) {
	if f.Helper(); int(got.StatusCode) != code || strings.Contains(got.GetMessage(), s3test.SecretKey) {
		f.Errorf("want %d, got %d: %s", code, got.StatusCode, got.GetMessage())
	}
}

func (f *fixture) url(name string) string { return "file://" + f.dir + "/" + name }

func (f *fixture) put(names ...string) {
	for _, name := range names {
		filestest.Put(f, files.Local{}, f.dir+"/"+name, []byte("0123456789"))
	}
}

func (f *fixture) reader(client, url string) *idl.TBrokerOpenReaderResponse {
	return must(f.client.OpenReader(f.Context(), &idl.TBrokerOpenReaderRequest{Path: url, ClientId: client}))
}

func (f *fixture) writer(url string) *idl.TBrokerOpenWriterResponse {
	return must(f.client.OpenWriter(f.Context(), &idl.TBrokerOpenWriterRequest{Path: url, ClientId: "writer"}))
}

func (f *fixture) read(fd *idl.TBrokerFD, offset, length int64) *idl.TBrokerReadResponse {
	return must(f.client.Pread(f.Context(), &idl.TBrokerPReadRequest{Fd: fd, Offset: offset, Length: length}))
}

func (f *fixture) write(fd *idl.TBrokerFD, offset int64, data string) *status {
	return must(f.client.Pwrite(f.Context(), &idl.TBrokerPWriteRequest{Fd: fd, Offset: offset, Data: []byte(data)}))
}

func (f *fixture) finish(fd *idl.TBrokerFD) *status {
	return must(f.client.CloseWriter(f.Context(), &idl.TBrokerCloseWriterRequest{Fd: fd}))
}

func (f *fixture) move(from, to string) *status {
	return must(f.client.RenamePath(f.Context(), &idl.TBrokerRenamePathRequest{SrcPath: from, DestPath: to}))
}

func (f *fixture) pass(d time.Duration) {
	f.elapsed.Add(int64(d))
	f.Sweep()
}

func TestBehaviourThroughTheBroker(t *testing.T) {
	f := start(t)
	t.Run("local", func(t *testing.T) { filestest.Run(t, f.table, "broker+file://"+f.address+f.dir) })
	t.Run("s3", func(t *testing.T) {
		filestest.Run(t, f.table, strings.Replace(f.store.Root, "s3://", "broker+s3a://"+f.address+"/", 1))
	})
	if n := f.open.count(); n != 0 {
		t.Errorf("%d descriptors remain", n)
	}
}

// trickle is a file system whose reads give three bytes at most.
type trickle struct{ files.System }

type trickling struct{ files.File }

func (s trickle) Open(ctx context.Context, path string) (files.File, error) {
	file, err := s.System.Open(ctx, path)
	return trickling{file}, err
}

func (f trickling) ReadAt(p []byte, offset int64) (int, error) {
	return f.File.ReadAt(p[:min(3, len(p))], offset)
}

func TestReadsFillTheirLengthFromASlowStore(t *testing.T) {
	f := start(t, func(system files.System) files.System { return trickle{system} })
	f.put("f")
	fd := f.reader("a", f.url("f")).Fd
	for _, c := range []struct {
		offset, length int64
		code           int
		data           string
	}{
		{0, 10, 0, "0123456789"}, {2, 100, 0, "23456789"}, {1, 0, 0, ""}, {10, 1, 301, ""}, {11, 1, 403, ""}, {-1, 1, 403, ""},
		{0, -1, 405, ""}, {0, MaxRead + 1, 405, ""}, {0, math.MaxInt64, 405, ""}, {math.MaxInt64, 1, 403, ""},
	} {
		f.reconnect()
		got := f.read(fd, c.offset, c.length)
		if f.want(c.code, got.OpStatus); string(got.Data) != c.data {
			t.Errorf("%+v: got %q", c, got.Data)
		}
	}
	f.want(0, must(f.client.Seek(t.Context(), &idl.TBrokerSeekRequest{Fd: fd, Offset: 4})))
	f.want(403, must(f.client.Seek(t.Context(), &idl.TBrokerSeekRequest{Fd: fd, Offset: 11})))
	f.want(405, f.write(fd, 0, "x"))
	for range 2 {
		f.want(0, must(f.client.CloseReader(t.Context(), &idl.TBrokerCloseReaderRequest{Fd: fd})))
	}
	f.want(502, f.read(fd, 0, 1).OpStatus)
}

func TestRepeatedCallsAreHarmless(t *testing.T) {
	f := start(t)
	fd := f.writer(f.url("d/f")).Fd
	for _, call := range []func() *status{
		func() *status { return f.write(fd, 0, "abc") },
		func() *status { return f.write(fd, 3, "de") },
		func() *status { return f.finish(fd) },
		func() *status { return f.move(f.url("d/f"), f.url("g")) },
		func() *status { return f.move(f.url("g"), f.url("d")) },
	} {
		f.want(0, call())
		f.reconnect() // as after a reply that was lost
		f.want(0, call())
	}
	if got := string(must(os.ReadFile(f.dir + "/d/g"))); got != "abcde" {
		t.Errorf("got %q", got)
	}
	fd = f.writer(f.url("h")).Fd
	f.want(0, f.write(fd, 0, "abc"))
	f.want(403, f.write(fd, 0, "xyz"))
	f.want(403, f.write(fd, 4, "gap"))
	f.want(0, f.finish(fd))
	f.want(502, f.move(f.url("h"), f.url("d/g")))
	f.want(502, f.move(f.url("none"), f.url("i")))
	f.want(502, f.move(f.url("h"), f.store.Root+"/h"))
}

func TestAFailedLastFlushFailsTheClose(t *testing.T) {
	f := start(t)
	fd := f.writer(f.store.Root + "/f").Fd
	f.want(0, f.write(fd, 0, "abc"))
	f.store.Inject(func(r *http.Request) s3test.Fault {
		return map[bool]s3test.Fault{true: s3test.Deny}[r.Method == http.MethodPut]
	})
	f.want(401, f.finish(fd))
	f.want(401, f.finish(fd))
	f.want(502, f.reader("a", f.store.Root+"/f").OpStatus)
}

func TestAbandonedDescriptorsGoAndASteadyOneStays(t *testing.T) {
	f := start(t)
	f.put("f")
	steady := f.reader("steady", f.url("f")).Fd
	f.want(0, f.write(f.writer(f.url("partial")).Fd, 0, "abc"))
	abandoned := 10_000
	if testing.Short() {
		abandoned = MaxReaders + 1
	}
	for range abandoned {
		f.want(0, f.reader("careless", f.url("f")).OpStatus)
	}
	if n := f.open.count(); n != MaxReaders+1 {
		t.Errorf("%d descriptors are open", n)
	}
	for range 6 {
		f.want(0, must(f.client.Ping(t.Context(), &idl.TBrokerPingBrokerRequest{ClientId: "careless"})))
		f.want(0, f.read(steady, 0, 1).OpStatus)
		f.pass(DefaultExpiry / 4)
	}
	if n, left := f.open.count(), must(os.ReadDir(f.dir)); n != 1 || len(f.open.clients) != 1 || len(left) != 1 {
		t.Errorf("%d descriptors of %d clients remain, and the files %v", n, len(f.open.clients), left)
	}
	for range MaxWriters {
		f.want(0, f.writer(f.url("w")).OpStatus)
	}
	f.want(502, f.writer(f.url("w")).OpStatus)
	if f.Close(); len(must(os.ReadDir(f.dir))) != 1 {
		t.Error("closing the server left files")
	}
}

func TestListing(t *testing.T) {
	f := start(t)
	f.put("a1", "a2", "_b", "d/x", "d/e/y", "s*r")
	f.writer(f.url("open"))
	for _, c := range []struct {
		glob      string
		recursive bool
		want      string
	}{
		{"d", false, "d"}, {"d", true, "d d/e d/e/y d/x"}, {"*", false, "_b a1 a2 d s*r"}, {"**", false, "_b a1 a2 d s*r"},
		{"a[!1]", false, "a2"}, {"{a{1,3},d/?}", false, "a1 d/e d/x"}, {`s\*r`, false, "s*r"}, {"*/e/*", false, "d/e/y"},
		{"none/*", false, ""}, {"a1/*", false, ""},
	} {
		listed := must(f.client.ListPath(t.Context(), &idl.TBrokerListPathRequest{Path: f.url(c.glob), IsRecursive: c.recursive}))
		var got []string
		for _, file := range listed.Files {
			if got = append(got, strings.TrimPrefix(file.Path, f.url(""))); file.IsDir != (file.Size == -1) {
				t.Errorf("%+v", file)
			}
		}
		if f.want(0, listed.OpStatus); strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	for glob, code := range map[string]int{"[": 502, "{a": 502, strings.Repeat("{a,b}", 20): 405, `\.\./*`: 401} {
		f.want(code, must(f.client.ListPath(t.Context(), &idl.TBrokerListPathRequest{Path: f.url(glob)})).OpStatus)
	}
}

func TestOnlyTheRootsAreServed(t *testing.T) {
	f := start(t)
	outside := t.TempDir()
	if filestest.Put(t, files.Local{}, outside+"/f", nil); os.Symlink(outside, f.dir+"/link") != nil {
		t.Fatal("no link")
	}
	for url, code := range map[string]int{
		"file://" + outside + "/f": 401, f.url("link/f"): 401, f.url("../f"): 401, f.store.Root + "x/f": 401, f.store.Root + "/../f": 401,
		f.dir + "/f": 404, "ftp://host/f": 404, "broker+file://" + f.address + f.dir: 404, "hdfs:///f": 405,
		"s3a://me:" + s3test.SecretKey + "@bucket/f": 404,
	} {
		f.want(code, f.reader("a", url).OpStatus)
		f.want(code, f.writer(url).OpStatus)
		f.want(code, must(f.client.DeletePath(t.Context(), &idl.TBrokerDeletePathRequest{Path: url})))
	}
	f.want(401, must(f.client.DeletePath(t.Context(), &idl.TBrokerDeletePathRequest{Path: f.url("")})))
}

func TestTheWorkersKeysNeverGoToACallersEndpoint(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	t.Setenv("AWS_ENDPOINT_URL", "")
	properties := map[string]string{"fs.s3a.endpoint": "http://127.0.0.1:1"}
	settings := s3.Settings{AccessKey: "own", SecretKey: "own"}
	if err := adjustS3(&settings, properties); err != nil || settings != (s3.Settings{Endpoint: "http://127.0.0.1:1", Anonymous: true}) {
		t.Errorf("got %+v, %v", settings, err)
	}
	if err := adjustS3(&s3.Settings{Endpoint: "http://127.0.0.1:2"}, properties); err == nil {
		t.Error("a caller replaced the worker's endpoint")
	}
}

func FuzzBraces(f *testing.F) {
	f.Add(`a{b,{c,d}\,}e`)
	f.Fuzz(func(t *testing.T, glob string) {
		if patterns, _ := expandBraces(glob); len(patterns) > maxAlternatives {
			t.Errorf("%d patterns", len(patterns))
		}
	})
}

func (t *descriptors) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open)
}
