package seriespath

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestIllegalPaths(t *testing.T) {
	for _, text := range []string{
		"", "a.b", "rooted.a", "root.", "root..a", "root.a b", "root.a-b", "root.12", "root.`a", "root.``", "root.`a`b", "root.a`b`",
		"root.a**", "root.***", "root.a,root.b", "root.`\x00`", "root.\xff", "root." + strings.Repeat("a", MaxBytes),
	} {
		if _, err := Parse(text); err == nil || sqlerr.CodeOf(err) != sqlerr.InvalidName {
			t.Errorf("%.40q: %v", text, err)
		}
	}
	if _, err := ParseSet("root.a.b" + strings.Repeat(", root.a.*", MaxWildcards+1)); sqlerr.CodeOf(err) != sqlerr.ProgramLimitExceeded {
		t.Errorf("too many wildcards: %v", err)
	}
}

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	levels, names := []string{"a", "ab", "*", "**", "a*", "*b", "a*a", "*a*b"}, []string{"a", "b", "ab", "aa", "bab"}
	matched := 0
	for range 2000 {
		text := root
		for range 1 + random.IntN(4) {
			text += "." + levels[random.IntN(len(levels))]
		}
		oracle := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "**", ".+", "*", "[^.]*").Replace(text) + "$")
		p, _ := Parse(text)
		set, err := ParseSet("root.z.z.z, " + text)
		if err != nil {
			t.Fatal(err)
		}
		schema, device, column := names[random.IntN(len(names))], names[random.IntN(len(names))], names[random.IntN(len(names))]
		m, want := set.On(schema, device), oracle.MatchString(Format(schema, device, column))
		prefix, ok := set.Prefix(schema)
		if p.Match(schema, device, column) != want || m.Has(column) != want || m.Device != oracle.MatchString(Format(schema, device)) ||
			m.Possible() && (!ok || !strings.HasPrefix(device, prefix)) {
			t.Fatalf("%s on %s", text, Format(schema, device, column))
		}
		if want {
			matched++
		}
	}
	if matched < 50 {
		t.Fatalf("only %d matched", matched)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"root", "root.a.**.c*", "root.`a.``*`.`12`.é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseSet(text)
		p, err := Parse(text)
		names, literal := p.Names()
		if err != nil || !literal {
			return
		}
		again, err := Parse(Format(names...))
		if read, _ := again.Names(); err != nil || !slices.Equal(read, names) || !p.Match(names...) {
			t.Fatalf("%q has the names %q, and then %q: %v", text, names, read, err)
		}
	})
}
