package measure

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/shell"
	"github.com/querndb/quern/bench/internal/suite"
)

// engine answers every statement with "x", and claims the time that a shell expression gives.
func engine(name, millis string) Engine {
	script := `n=0; while read -r sql && read -r end; do n=$((n + 1)); printf 'c\nx\n'; echo "Time: $((` + millis + `)) ms" >&2; done`
	return Engine{Name: name, Command: shell.Command{Path: "sh", Args: []string{"-c", script}}}
}

func TestRace(t *testing.T) {
	is := func(v string) *answer.Answer { return answer.Ordered([]answer.Kind{answer.Text}, []answer.Row{{v}}) }
	s := &suite.Suite{Dir: "a&b", Queries: []suite.Query{
		{Name: "q1", SQL: "10", Answer: is("x")},
		{Name: "q2", SQL: "160", Answer: is("x")},
		{Name: "q3", SQL: "1", Answer: is("y")},
	}}
	r, err := Race(t.Context(), s, []Engine{engine("ours", "sql + n % 2"), engine("theirs", "20")}, 2, func(Timing) {})
	if err != nil {
		t.Fatal(err)
	}
	if got := r.Against[0]; math.Abs(got.Geomean-2) > 1e-9 || got.Worst != 8 || got.WorstQuery != "q2" {
		t.Errorf("got %+v, want a mean of 2 and q2 the worst at 8", got)
	}
	if r.Failed() != 1 || !strings.Contains(r.Queries[2].String(), "FAIL ours: row 1") {
		t.Errorf("the wrong answer is reported as %q", r.Queries[2])
	}
	var chart struct {
		Bars []string `xml:"g>path>title"`
	}
	if err := xml.Unmarshal(Chart([]*Report{r}), &chart); err != nil || len(chart.Bars) != 2 {
		t.Errorf("the chart has bars %q, %v; want two", chart.Bars, err)
	}
}
