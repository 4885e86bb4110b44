package pattern

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pick(r *rand.Rand, most int, pieces ...string) string {
	var b strings.Builder
	for range r.IntN(most + 1) {
		b.WriteString(pieces[r.IntN(len(pieces))])
	}
	return b.String()
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	asRegexp := strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".")
	for range 3000 {
		source := pick(r, 6, "a", "ab", "é", "%", "%", "_", `\%`)
		like, err := CompileLike(source)
		if err != nil {
			t.Fatal(err)
		}
		re := regexp.MustCompile("^" + asRegexp.Replace(source) + "$")
		longest, second := like.Needles()
		for range 20 {
			s := pick(r, 6, "a", "b", "ab", "é", "%")
			got := like.Match(s)
			if got != re.MatchString(s) || got && (!strings.HasPrefix(s, like.Prefix()) || !strings.Contains(s, longest) || !strings.Contains(s, second)) {
				t.Fatalf("%q LIKE %q is %v", s, source, got)
			}
		}
	}
}

// checkBacktracker compares every match with what package regexp finds alone.
func checkBacktracker(t *testing.T, source, s string) {
	t.Helper()
	quick, err := CompileRegexp(source, "")
	if err != nil {
		return
	}
	plain := *quick
	plain.quick = nil
	if got, want := quick.Match(s), plain.re.MatchString(s); got != want {
		t.Fatalf("%q ~ %q is %v", s, source, got)
	}
	for got, want := quick.Find(s, 0), plain.Find(s, 0); got != nil || want != nil; got, want = quick.Next(s, got), plain.Next(s, want) {
		if !slices.Equal(got, want) {
			t.Fatalf("%q in %q: found %v, want %v", source, s, got, want)
		}
	}
}

func TestBacktrackerAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 10000 {
		source := pick(r, 5, "a", "b", "é", "a*", ".", ".*", ".+?", "[^a]+", "[ab]{1,2}", ".{2}", "(a|ab)", "(b*)", "(?:ab)?", "(a.)??", "^", "$", "|")
		checkBacktracker(t, source, pick(r, 8, "a", "b", "é", "\n"))
	}
}

func TestBacktrackerGivesUp(t *testing.T) {
	re, err := CompileRegexp(strings.Repeat("a*", 30)+"[bc]", "")
	if err != nil {
		t.Fatal(err)
	}
	if s := strings.Repeat("a", 200); re.Match(s) || !re.Match(s+" b") {
		t.Error("wrong answer for a text that defeats backtracking")
	}
}

func FuzzRegexp(f *testing.F) {
	f.Add(`^(\w+)@([^.]*)\.(?:a|bc)?$`, "x@y.bc")
	f.Add(`(?x)[]\d-] \y#c`, "]")
	f.Fuzz(func(t *testing.T, source, s string) {
		checkBacktracker(t, strings.ToValidUTF8(source, ""), strings.ToValidUTF8(s, ""))
	})
}

func BenchmarkRegexpFind(b *testing.B) {
	re, err := CompileRegexp(`^([^@]+)@(?:mail\.)?([a-z.]+)$`, "")
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		re.Find("a.fairly.long.name@mail.example.org", 0)
	}
}
