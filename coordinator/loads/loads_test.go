package loads

import (
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
)

// catalogOnly is a Coordinator that can stage nothing.
type catalogOnly struct {
	Coordinator
	catalog *catalog.Catalog
}

func (c catalogOnly) Catalog() *catalog.Catalog { return c.catalog }

// If it were forgotten, its client's next piece would open it anew, and it would commit in part.
func TestALongLoadThatARestartDroppedIsRememberedFromThen(t *testing.T) {
	c, err := catalog.Open(catalog.Config{})
	if err != nil {
		t.Fatal(err)
	}
	opened := time.Now()
	if _, err := c.Commit(t.Context(), note("long", open)); err != nil {
		t.Fatal(err)
	}
	restarted := New(catalogOnly{catalog: c})
	for _, step := range []struct {
		after time.Duration
		want  sqlerr.Code
	}{{2 * time.Hour, sqlerr.WrongState}, {150 * time.Minute, sqlerr.WrongState}, {4 * time.Hour, sqlerr.UndefinedObject}} {
		if err := restarted.Expire(t.Context(), opened.Add(step.after)); err != nil {
			t.Fatal(err)
		}
		if err := restarted.end(t.Context(), "long", committed); sqlerr.CodeOf(err) != step.want {
			t.Errorf("its commit after %v gave %v, want %s", step.after, err, step.want)
		}
	}
}

func TestALoadIsRolledBackOnlyOnceItIsIdle(t *testing.T) {
	c, err := catalog.Open(catalog.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Commit(t.Context(), note("slow", open)); err != nil {
		t.Fatal(err)
	}
	l, used := New(catalogOnly{catalog: c}), time.Now().Add(2*outcomeLife)
	l.loads["slow"] = &load{pieces: map[pieceKey]bool{}, used: used}
	for i, want := range []state{open, rolledBack} {
		if err := l.Expire(t.Context(), used.Add(time.Duration(i)*IdleLimit)); err != nil {
			t.Fatal(err)
		}
		if r, _ := records.Get(c.State(), "slow"); r.State != want || (l.loads["slow"] != nil) != (want == open) {
			t.Errorf("it is %q, with %d loads open; want %q", r.State, len(l.loads), want)
		}
	}
}
