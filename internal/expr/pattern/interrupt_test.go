package pattern

import (
	"slices"
	"strings"
	"testing"
)

func TestAnInterruptibleSearchFindsTheSame(t *testing.T) {
	text := strings.Repeat("aé", 5000) + "x"
	re, err := CompileRegexp(`(?:(y{200}z{200})|\m(aé|b)+)x`, "")
	if err != nil {
		t.Fatal(err)
	}
	want, done := slices.Clone(re.Find(text, 0)), make(chan struct{})
	if re.Done = done; want == nil || !re.isLong(text) || !re.Match(text) || !slices.Equal(re.Find(text, 0), want) {
		t.Errorf("got %v, want %v", re.Find(text, 0), want)
	}
	if close(done); re.Match(text) || re.slowMatch(text) || re.Find(text, 0) != nil {
		t.Error("the search went on")
	}
}
