//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/rpc"
)

// copiedSeries returns the series of a table as a worker's schema region has them, or false.
func copiedSeries(t *testing.T, worker *puppet, table string) (names []string, ok bool) {
	client := rpc.NewClient(nil)
	defer client.Close()
	patterns := must(proto.Marshal(&quernpb.PathPatterns{Version: 1, Patterns: []string{"root.public." + table + ".*"}}))
	var reply datanode.TSchemaFetchResponse
	if client.Call(t.Context(), worker.DataNode, "fetchSchema", &datanode.TSchemaFetchRequest{SerializedPathPatternTree: patterns}, &reply) != nil {
		return nil, false
	}
	var tree quernpb.SchemaTree
	must(0, proto.Unmarshal(reply.SerializedSchemaTree, &tree))
	for _, device := range tree.Devices {
		for _, series := range device.Series {
			names = append(names, series.Name)
		}
	}
	return names, true
}

func TestKillingAnyProcessDuringADropLeavesItWholeOrGone(t *testing.T) {
	t.Parallel()
	const (
		dropTable  = "DROP TABLE # CASCADE"
		dropColumn = "ALTER TABLE # DROP b CASCADE"
		inSteps    = "CALL begin_drop('root.public.#, root.public.#_view'); CALL finish_drop('root.**')"
	)
	// A worker is killed while the coordinator is frozen at the step. left are the series that stay.
	type crash struct {
		sql, step string
		worker    int
		left      string
	}
	crashes := []crash{
		{inSteps, "drop.barred", -1, "a b"}, {dropTable, "commit.recorded", -1, ""}, {dropColumn, "drop.forgotten", -1, "a"}, {dropTable, "drop.listed", 0, ""},
	}
	if os.Getenv("QUERN_SOAK") != "" {
		crashes = append(crashes, crash{dropTable, "commit.staged", -1, "a b"})
		for i, step := range []string{"drop.listed", "drop.forgotten", "drop.deleted", "drop.finished"} {
			for worker := -1; worker < 3; worker++ {
				crashes = append(crashes, []crash{{dropTable, step, worker, ""}, {dropColumn, step, worker, "a"}, {inSteps, step, worker, ""}}[(i+worker+1)%3])
			}
		}
	} else if testing.Short() {
		crashes = crashes[:2]
	}
	r := startRig(t, 3, nil)
	for i, c := range crashes {
		table := fmt.Sprint("t", i)
		named := func(sql string) string { return strings.ReplaceAll(sql, "#", table) }
		r.connect(named("CREATE TABLE # AS SELECT n a, 2 * n b FROM generate_series(1, 100) g(n)"), named("CREATE VIEW #_view AS SELECT b FROM #"), "CALL sync_schema()")
		r.note("%+v", c)
		signal := syscall.SIGKILL
		if c.worker >= 0 {
			signal = syscall.SIGSTOP
		}
		r.coordinator.signalAt(c.step, 1, signal)
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for sql := range strings.SplitSeq(named(c.sql), ";") {
				if _, err := r.try(t.Context(), sql); err != nil {
					return
				}
			}
		}()
		eventually(t, "the coordinator reaches "+c.step, func() bool { return r.coordinator.struck() || r.coordinator.ended() })
		if c.worker >= 0 {
			r.workers[c.worker].kill()
			r.coordinator.revive()
		} else {
			eventually(t, "it dies", r.coordinator.ended)
		}
		<-sent
		r.heal()

		r.await("SELECT count(*) FROM system.black_list", "0")
		r.await(named("SELECT '[' || coalesce(string_agg(column_name, ' ' ORDER BY column_name), '') || ']' FROM information_schema.columns WHERE table_name = '#'"), "["+c.left+"]")
		if c.left != "" {
			r.await(named("SELECT sum(a) FROM #"), "5050")
		}
		if c.left == "a b" {
			r.await(named("SELECT sum(b) FROM #_view"), "10100")
		} else {
			r.await(named("SELECT count(*) FROM pg_class WHERE relname = '#_view'"), "0")
		}
		for _, worker := range r.workers {
			eventually(t, "the schema region agrees", func() bool {
				series, ok := copiedSeries(t, worker, table)
				return ok && slices.Equal(series, strings.Fields(c.left))
			})
		}
	}

	// With no coordinator, the region still answers.
	r.coordinator.kill()
	eventually(t, "a worker answers alone", func() bool {
		series, _ := copiedSeries(t, r.workers[1], "t0")
		return slices.Equal(series, []string{"a", "b"})
	})
}
