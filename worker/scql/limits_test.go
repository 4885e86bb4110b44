package scql

import (
	"encoding/base64"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker/scql/dialect"
	"github.com/querndb/quern/worker/scql/graph"
)

func wantAllocationUnder(t *testing.T, limit uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > limit {
		t.Errorf("it allocated %d MiB", used>>20)
	}
}

func FuzzArrowOptions(f *testing.F) {
	whole := must(base64.StdEncoding.DecodeString(arrowOptions(f, with{"characters": "rP", "start": 1, "error_is_null": true})))
	for at := 0; at+4 <= len(whole); at += 4 {
		damaged := slices.Clone(whole)
		binary.LittleEndian.PutUint32(damaged[at:], 1<<31-8)
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, options []byte) {
		d := &draft{}
		d.op("ArrowFunc", "S", with{"In": d.rows(alice, "S", ""), "func_name": "utf8_trim", "func_options": base64.StdEncoding.EncodeToString(options)})
		wantAllocationUnder(t, 64<<20, func() {
			if _, err := graph.Compile(d.graph(alice), graph.Setting{Parties: codes[:1]}); err != nil && !strings.Contains(err.Error(), "func_options") {
				t.Error(err)
			}
		})
	})
}

func TestAQueryThatSwellsIsRefusedEarly(t *testing.T) {
	swollen := strings.Repeat("substr(", 7) + "'" + strings.Repeat("x", 200) + "'" + strings.Repeat(",1)", 7)
	for name, sql := range map[string]string{
		"divisions": "select 1" + strings.Repeat("/1", 8000),
		"columns":   "select 1" + strings.Repeat(","+swollen, 600),
	} {
		t.Run(name, func(t *testing.T) {
			wantAllocationUnder(t, 300<<20, func() {
				if _, err := dialect.Translate(sql); sqlerr.CodeOf(err) != sqlerr.ProgramLimitExceeded {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestConcatReservesBeforeItCopies(t *testing.T) {
	all, d := serve(t, 2, nil), &draft{}
	column := d.move(inSecret, d.sql(alice, "I", "select n from generate_series(1, 40000) as g(n)")...)
	d.publish(d.op("Concat", "I", with{"In": slices.Repeat(column, graph.MaxTensors), "axis": 0})...)
	wantAllocationUnder(t, 256<<20, func() {
		responses := all.send(all.requests(d))
		if both := responses[alice].Status.Message + responses[bob].Status.Message; !strings.Contains(both, string(sqlerr.OutOfMemory)) {
			t.Errorf("got %s", both)
		}
	})
}

func TestHashesAreNotTakenForStrings(t *testing.T) {
	all, d := serve(t, 2, nil), &draft{}
	hash := d.move(inPublic, d.move(inSecret, d.rows(bob, "S", "('a')")...)...)
	d.publish(d.op("BroadcastTo", "S", with{"In": hash, "ShapeRefTensor": d.rows(alice, "I", "(1), (2)")})...)
	wantStatus(t, all.send(all.requests(d))[alice].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "a secret string that was made public")
}
