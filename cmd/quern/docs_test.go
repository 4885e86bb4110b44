//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/wasm/wasmtest"
)

const repository = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inlineTool  = regexp.MustCompile("`((?:make|go test) [^`]+)`")
	shellWord   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	quoted      = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	pageLink    = regexp.MustCompile(`\]\(([^)\s:]*?)(?:#([^)\s]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	moduleFile  = regexp.MustCompile(`'(\w+)\.wasm'`)
)

func readText(path string) string { return string(must(os.ReadFile(path))) }

// eachPage runs a subtest for each page of the manual.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	for _, pattern := range []string{"*.md", "docs/*.md", "bench/*.md", "examples/*/*.md"} {
		for _, path := range must(filepath.Glob(filepath.Join(repository, pattern))) {
			t.Run(must(filepath.Rel(repository, path)), func(t *testing.T) { test(t, path, readText(path)) })
		}
	}
}

// commandsIn returns the words of each command that a page shows.
func commandsIn(text string) (commands [][]string) {
	var lines []string
	for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
			if line, prompted := strings.CutPrefix(line, "$ "); prompted || block[1] == "sh" {
				lines = append(lines, line)
			}
		}
	}
	for _, span := range inlineTool.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		lines = append(lines, strings.ReplaceAll(span[1], `\|`, "|"))
	}
	for _, line := range lines {
		var words []string
		for _, word := range shellWord.FindAllString(line, -1) {
			if word == "#" || word == "&" || word == "&&" || word == "|" || word == ">" {
				break
			} else if len(words) > 0 || !strings.Contains(word, "=") {
				words = append(words, quoted.ReplaceAllString(word, "$1$2"))
			}
		}
		if len(words) > 1 {
			commands = append(commands, words)
		}
	}
	return commands
}

// TestTheDocsSQL runs each page's SQL in order, after testdata/docs/PAGE.sql has made what it
// takes for granted. A module NAME.wasm is built from examples/NAME.
func TestTheDocsSQL(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	eachPage(t, func(t *testing.T, path, text string) {
		var steps []string
		for _, words := range commandsIn(text) {
			if at := slices.Index(words, "-c"); filepath.Base(words[0]) == "quern" && at == 2 {
				steps = append(steps, words[at+1])
			}
		}
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "sql" {
				steps = append(steps, block[2])
			}
		}
		if len(steps) == 0 {
			return
		}
		if setup, err := os.ReadFile(filepath.Join("testdata/docs", strings.TrimSuffix(filepath.Base(path), ".md")+".sql")); err == nil {
			steps = slices.Insert(steps, 0, string(setup))
		}
		dir, args := t.TempDir(), []string{"sql", "--threads=1"}
		buildModules(t, dir, strings.Join(steps, "\n"))
		for _, step := range steps {
			args = append(args, "-c", step)
		}
		if r := run(t, dir, args...); r.status != 0 {
			t.Error(r.stderr)
		}
	})
}

// buildModules puts in dir each module of WebAssembly that some SQL names.
func buildModules(t *testing.T, dir, sql string) {
	for _, name := range moduleFile.FindAllStringSubmatch(sql, -1) {
		path := filepath.Join(dir, name[1]+".wasm")
		if _, err := os.Stat(path); err != nil {
			must(0, os.Rename(wasmtest.Build(t, "github.com/querndb/quern/examples/"+name[1]), path))
		}
	}
}

// TestTheDocsCommands checks that the commands, flags, targets and tests that the pages name
// exist. Most need a server, a store or minutes to run.
func TestTheDocsCommands(t *testing.T) {
	makefile := readText(filepath.Join(repository, "Makefile"))
	eachPage(t, func(t *testing.T, _, text string) {
		for _, words := range commandsIn(text) {
			switch tool := filepath.Base(words[0]); {
			case tool == "quern":
				command, args, err := rootCommand().Find(words[1:])
				if err == nil {
					err = command.ParseFlags(args)
				}
				if err == nil {
					err = command.ValidateArgs(command.Flags().Args())
				}
				if err != nil || !command.Runnable() {
					t.Errorf("%q does not run: %v", words, err)
				}
			case tool == "make":
				for _, target := range words[1:] {
					if !strings.Contains(target, "=") && !strings.Contains(makefile, "\n"+target+":") {
						t.Errorf("the Makefile has no target %q", target)
					}
				}
			case tool == "go" && words[1] == "test":
				checkTestsExist(t, words)
			}
		}
	})
}

func checkTestsExist(t *testing.T, words []string) {
	var source strings.Builder
	for _, word := range words {
		if pkg, found := strings.CutPrefix(word, "./"); found {
			for _, module := range []string{repository, filepath.Join(repository, "bench")} {
				for _, path := range must(filepath.Glob(filepath.Join(module, strings.TrimSuffix(pkg, "..."), "*_test.go"))) {
					source.WriteString(readText(path))
				}
			}
		}
	}
	for i, word := range words[:len(words)-1] {
		kind := map[string]string{"-run": "Test", "-bench": "Benchmark", "-fuzz": "Fuzz"}[word]
		pattern, _, _ := strings.Cut(words[i+1], "/")
		if kind == "" || pattern == "^$" {
			continue
		}
		declared := regexp.MustCompile(`(?m)^func (`+kind+`\w*)`).FindAllStringSubmatch(source.String(), -1)
		for wanted := range strings.SplitSeq(pattern, "|") {
			if !slices.ContainsFunc(declared, func(name []string) bool { return must(regexp.MatchString(wanted, name[1])) }) {
				t.Errorf("%q: nothing matches %q", words, wanted)
			}
		}
	}
}

func TestTheDocsLinks(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, found := range pageLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			isAnchor := func(title []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readText(target), -1), isAnchor) {
				t.Errorf("%s has no heading #%s", target, anchor)
			}
		}
	})
}
