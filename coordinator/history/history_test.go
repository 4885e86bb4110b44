package history

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func add(t *testing.T, s *Store, id string, titleBytes int) {
	t.Helper()
	profile := &Profile{Nodes: []Node{{Kind: id, Title: strings.Repeat("x", titleBytes)}}}
	if err := s.Add(Query{ID: id, State: Finished, Start: time.Now()}, profile); err != nil {
		t.Fatal(err)
	}
}

// kept returns the ids in a store, having checked that each has its own profile.
func kept(t *testing.T, s *Store) (ids []string) {
	t.Helper()
	for _, q := range s.Queries() {
		if _, profile, err := s.Find(q.ID); err != nil || profile.Nodes[0].Kind != q.ID {
			t.Fatalf("query %s has the profile %v: %v", q.ID, profile, err)
		}
		ids = append(ids, q.ID)
	}
	return ids
}

func folderBytes(dir string) (total int64) {
	for _, file := range must(os.ReadDir(dir)) {
		total += must(file.Info()).Size()
	}
	return total
}

func TestTheNewestAreKeptWithinTheLimitsAcrossRestarts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limits := range []Retention{{Queries: 20}, {Bytes: 32 << 10}, {Queries: 1, Bytes: 32 << 10}} {
		dir := t.TempDir()
		onDisk, inMemory := NewStore(dir, limits, quiet), NewStore("", limits, quiet)
		var all []string
		for i := range 150 {
			id, size := fmt.Sprint(i), random.IntN(1500)
			all = append(all, id)
			add(t, onDisk, id, size)
			add(t, inMemory, id, size)
			if random.IntN(10) == 0 {
				onDisk = NewStore(dir, limits, quiet)
			}
			if most := limits.Bytes + limits.Bytes/segmentsPerLimit + 512; limits.Bytes > 0 && folderBytes(dir) > most {
				t.Fatalf("%+v: the folder has %d bytes", limits, folderBytes(dir))
			}
		}
		for _, s := range []*Store{onDisk, inMemory, NewStore(dir, limits, quiet)} {
			got := kept(t, s)
			if !slices.Equal(got, all[len(all)-len(got):]) || limits.Queries > 0 && len(got) != limits.Queries || limits.Queries == 0 && len(got) < 15 {
				t.Errorf("%+v kept %v", limits, got)
			}
		}
	}
}

func TestOldQueriesLeaveTheDisk(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s := NewStore(dir, Retention{Age: time.Hour}, quiet)
		add(t, s, "old", 1)
		time.Sleep(2 * time.Hour)
		if got := kept(t, s); len(got) > 0 || folderBytes(dir) > 0 {
			t.Errorf("kept %v, in %d bytes", got, folderBytes(dir))
		}
		add(t, s, "new", 1)
		if got := kept(t, NewStore(dir, Retention{}, quiet)); !slices.Equal(got, []string{"new"}) {
			t.Errorf("kept %v", got)
		}
	})
}

func TestDamageCostsOnlyWhatFollowsIt(t *testing.T) {
	dir := t.TempDir()
	path, s := filepath.Join(dir, fmt.Sprintf(segmentName, 1)), NewStore(dir, Retention{}, quiet)
	add(t, s, "first", 1)
	second := int(folderBytes(dir))
	add(t, s, "second", 1)
	whole := must(os.ReadFile(path))
	for at := second; at < len(whole); at += 13 {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{whole[:at], flipped} {
			dir := t.TempDir()
			must(0, os.WriteFile(filepath.Join(dir, filepath.Base(path)), damaged, 0o600))
			add(t, NewStore(dir, Retention{}, quiet), "third", 1)
			if got := kept(t, NewStore(dir, Retention{}, quiet)); !slices.Equal(got, []string{"first", "third"}) {
				t.Fatalf("with damage at byte %d, kept %v", at, got)
			}
		}
	}
}

func TestVersionOneIsReadAndALaterOneIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	const later = "quern history 2\nwhatever comes next"
	must(0, os.CopyFS(dir, os.DirFS("testdata/version1")))
	must(0, os.WriteFile(filepath.Join(dir, fmt.Sprintf(segmentName, 2)), []byte(later), 0o600))
	s := NewStore(dir, Retention{Age: 200 * 365 * 24 * time.Hour}, quiet)
	add(t, s, "new", 1)

	q, profile, err := s.Find(s.Queries()[0].ID)
	if err != nil || q.SQL != "SELECT sum(n) FROM generate_series(1, 1000) g(n)" || q.Rows != 1 || q.CPU == 0 || q.Usage != profile.Usage() {
		t.Fatalf("got %+v, %v", q, err)
	}
	if last := profile.Operators()[len(profile.Nodes)-1]; last.Kind != "Series" || last.Rows != 1000 {
		t.Errorf("the source is %+v", last)
	}
	if got := must(os.ReadFile(filepath.Join(dir, fmt.Sprintf(segmentName, 2)))); string(got) != later {
		t.Errorf("the later file became %q", got)
	}
}

func TestNeitherABadDiskNorAHugeProfileLosesAQuery(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(file, nil, 0o600))
	s := NewStore(filepath.Join(file, "history"), Retention{Bytes: 64 << 10}, quiet)
	add(t, s, "small", 1)
	add(t, s, "huge", 1<<20)
	_, small, _ := s.Find("small")
	_, huge, _ := s.Find("huge")
	if small == nil || huge == nil || len(small.Nodes) != 1 || len(huge.Nodes) != 0 {
		t.Errorf("got %v and %v", small, huge)
	}
}

func TestOperatorsSumTheirPartsAndInstances(t *testing.T) {
	origin := time.Unix(100, 0)
	instance := func(rows int64) Instance {
		build := plan.OperatorProfile{Node: 1, CPU: 5, Counters: map[string]int64{plan.BytesSpilled: 7}}
		build.Waits[wait.Input] = 2
		return NewInstance(Instance{}, &plan.Profile{Start: origin.Add(1), End: origin.Add(9), Pipelines: []plan.PipelineProfile{
			{Start: origin, End: origin, Operators: []plan.OperatorProfile{build}},
			{Start: origin, End: origin, Operators: []plan.OperatorProfile{{Node: 1, Rows: rows, CPU: 5}}},
			{}, // it never started
		}}, origin)
	}
	p := Profile{Nodes: []Node{{ID: 1}}, Instances: []Instance{instance(30), instance(10)}}
	want := Operator{Node: Node{ID: 1}, Instances: 2, RowSkew: 1.5, CPUSkew: 1, Work: Work{
		Rows: 40, CPU: 20, Waits: map[string]time.Duration{"input": 4}, Counters: map[string]int64{plan.BytesSpilled: 14},
	}}
	if got := p.Operators()[0]; !reflect.DeepEqual(got, want) || p.Instances[0].Span != (Span{1, 9}) || len(p.Instances[0].Pipelines) != 2 {
		t.Errorf("got %+v of %+v", got, p.Instances[0])
	}
}

func TestSecretsAreNotKept(t *testing.T) {
	for sql, want := range map[string]string{
		"CREATE USER ann PASSWORD 'hidden'":                   "CREATE USER ann PASSWORD ***",
		"SELECT * FROM read_csv('a', Secret_Key => 'hidden')": "SELECT * FROM read_csv('a', Secret_Key***",
		"COPY t TO 'a' WITH (credentials /**/ $$hidden$$)":    "COPY t TO 'a' WITH (credentials***",
		"SELECT * FROM read_csv('s3://ann:hidden@bucket/a')":  "SELECT * FROM read_csv('s3://***",
		"SELECT password, secret FROM t WHERE secret = $1":    "SELECT password, secret FROM t WHERE secret = $1",
		"SELECT * FROM read_csv('hdfs://name:8020/a@b')":      "SELECT * FROM read_csv('hdfs://name:8020/a@b')",
	} {
		if got, hadSecret := Describe(sql); got != want || hadSecret != (want != sql) {
			t.Errorf("got %q, %t; want %q", got, hadSecret, want)
		}
	}
	if got := Clip("a\x00\xffé", 4); got != "a\ufffd…" {
		t.Errorf("clipped to %q", got)
	}
}

func FuzzDecodeFrame(f *testing.F) {
	f.Add(encodeFrame([]byte(`{"id":"a"}`), []byte("{}")))
	f.Add(bytes.Repeat([]byte{0xff}, frameHeader))
	f.Fuzz(func(t *testing.T, data []byte) {
		if query, profile, size := decodeFrame(data); size > 0 && !bytes.Equal(encodeFrame(query, profile), data[:size]) {
			t.Errorf("%x decodes to %q and %q", data, query, profile)
		}
	})
}
