package explain_test

import (
	"testing"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/explain"
	"github.com/querndb/quern/planner/internal/plantest"
)

func fragments(t *testing.T, sql string, workers int) []*plan.Fragment {
	t.Helper()
	fragments, err := distribute.Fragments(plantest.Optimize(t, sql, false), distribute.Options{Workers: workers})
	if err != nil {
		t.Fatal(err)
	}
	return fragments
}

func TestPlan(t *testing.T) {
	const sql = `select name, avg(quantity) as mean from sales, items where item = id and brand = 3 group by name order by mean desc limit 2`
	const want = `Fragment 0 on one worker
Result  (est. 2)
└─ Top 2 by avg#10 DESC  (est. 2)
   └─ Final aggregate by name  (est. 100)
      │  avg#10 := avg(avg#11, avg#12)
      └─ Receive from fragment 1  (est. 200)

Fragment 1 on every worker
Gather to fragment 0  (est. 200)
└─ Partial aggregate by name  (est. 200)
   │  avg#11, avg#12 := avg(quantity)
   └─ Join inner on item = id  (est. 50000)
      │  makes runtime filters: F1 of id
      ├─ Scan sales  (est. 10000000)
      │     columns: item, quantity
      │     runtime filters: F1 on item
      └─ Receive from fragment 2  (est. 100)

Fragment 2 on every worker
Broadcast to fragment 1  (est. 100)
└─ Scan items  (est. 100)
      columns: id, name
      filters: brand = 3
`
	if got := explain.Text(fragments(t, sql, 2), nil); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestProfilesAreSummed(t *testing.T) {
	scan := plan.OperatorProfile{Node: 2, Rows: 500, CPU: time.Millisecond, PeakMemory: 1 << 20, Counters: map[string]int64{plan.BytesRead: 768}}
	scan.Waits[wait.IO] = 250 * time.Microsecond
	start := time.Now()
	profile := &plan.Profile{Start: start, End: start.Add(3 * time.Millisecond), PeakMemory: 1 << 20, Pipelines: []plan.PipelineProfile{{Operators: []plan.OperatorProfile{scan}}}}
	const want = `Fragment 0 on one worker  (instances 2, time 3.00 ms, peak memory 2.0 MiB)
Result  (est. 1000)
└─ Scan days  (rows 1000, est. 1000)
      columns: id
      cpu 2.00 ms, io wait 0.50 ms, peak memory 2.0 MiB, bytes read 1.5 KiB
`
	if got := explain.Text(fragments(t, `select id from days`, 1), map[int32][]*plan.Profile{0: {profile, profile}}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
