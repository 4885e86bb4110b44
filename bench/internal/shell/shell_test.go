package shell

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

// script is an engine that answers each statement with how many it has seen.
const script = `n=0
while read -r sql && read -r semicolon; do
	n=$((n + 1))
	case $sql in
	fail) echo "ERROR: no" >&2; exit 1 ;;
	hang) read -r never; exit ;;
	esac
	printf 'n,sql\n%s,%s\n' $n "$sql"
	echo "Time: 1.500 ms" >&2
done`

func TestSessionRestartsAfterAnError(t *testing.T) {
	s := Command{Path: "sh", Args: []string{"-c", script}, Setup: []string{"set"}}.Open()
	defer s.Close()
	check := func(sql, want string) {
		t.Helper()
		if got, err := s.Query(t.Context(), sql); err != nil || fmt.Sprint(got.Rows) != want || got.Millis != 1.5 {
			t.Fatalf("%s: got %v, %v; want %s", sql, got, err, want)
		}
	}
	check("a long one", `[("2", "a long one")]`)
	check("b", `[("3", "b")]`)
	if runtime.GOOS == "linux" && s.PeakMemory() == 0 {
		t.Error("no peak memory")
	}
	if _, err := s.Query(t.Context(), "fail"); err == nil || !strings.HasPrefix(err.Error(), "ERROR: no\n") {
		t.Fatalf("got %v, want the engine's error", err)
	}
	check("c", `[("2", "c")]`)
}

func TestSessionTimesOut(t *testing.T) {
	s := Command{Path: "sh", Args: []string{"-c", script}, Timeout: time.Millisecond}.Open()
	defer s.Close()
	if _, err := s.Query(t.Context(), "hang"); !errors.Is(err, ErrTimeout) {
		t.Fatalf("got %v, want a timeout", err)
	}
}
