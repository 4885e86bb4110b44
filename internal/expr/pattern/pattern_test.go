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

// checkRegexp compares every match, before and after there is an automaton, with what package regexp finds alone.
func checkRegexp(t *testing.T, source string, texts ...string) {
	t.Helper()
	quick, err := CompileRegexp(source, "")
	if err != nil {
		return
	}
	plain := *quick
	plain.quick, plain.searches = nil, automatonAfter
	for _, s := range texts {
		checkSearches(t, quick, &plain, source, s)
	}
	quick.searches = automatonAfter - 1
	for _, s := range texts {
		checkSearches(t, quick, &plain, source, s)
	}
}

func checkSearches(t *testing.T, quick, plain *Regexp, source, s string) {
	t.Helper()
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
		checkRegexp(t, source, pick(r, 8, "a", "b", "é", "\n"))
	}
}

func TestCasesAnchorsAndLoopsAgreeWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 10000 {
		source := pick(r, 1, "(?i)", "(?n)") + pick(r, 5, "a", "k", "sk", "É", "旅", " ", "a*", "k+?", ".", ".*", `\w+`, `(\w*)`, `\W`, `[^ ]{2,3}`, `(\d?)`, "[à-ü]",
			"(a|k)", "(?:(a)|(k)s)", "(sk)?", "(ak|a)+", "(k*)*", "(){0}", `\y`, `\Y`, "^", "$", "|")
		texts := make([]string, 5)
		for i := range texts {
			texts[i] = pick(r, 8, "a", "a", "A", "k", "k", "\u212a", "s", "ſ", "é", "É", "旅", "1", " ", "\n")
		}
		checkRegexp(t, source, texts...)
	}
}

func TestAnAutomatonWithTooManyStatesStillAgrees(t *testing.T) {
	re, err := CompileRegexp("a[ab]{12}$", "")
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(7, 8))
	for range 1000 {
		if s := pick(r, 60, "a", "b"); re.Match(s) != re.re.MatchString(s) {
			t.Fatalf("wrong answer for %q", s)
		}
	}
	if states := len(re.automaton.states); states != maxStates {
		t.Errorf("there are %d states, want %d", states, maxStates)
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
		checkRegexp(t, strings.ToValidUTF8(source, ""), strings.ToValidUTF8(s, ""))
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
