package shell

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/querndb/quern/cmd/quern/internal/render"
	"github.com/querndb/quern/internal/sqltext"
)

var keywords = strings.Fields(`
	all analyze and as asc begin between by cascade case cast commit copy create cross cube current date desc distinct
	drop else end except exists explain false fetch filter following from full group grouping having ilike in inner
	intersect interval is join lateral left like limit not null nulls offset on or order outer over partition preceding
	range recursive replace reset right rollback rollup rows select set show table then timestamp to true unbounded
	union using values view when where window with`)

var commonFunctions = strings.Fields(`
	array_agg avg coalesce count date_trunc extract generate_series max min percentile_cont rank read_csv read_json
	read_parquet regexp_replace round row_number string_agg substring sum to_char unnest`)

// lookupTimeout bounds the wait for names, which may mean opening many files.
const lookupTimeout = 2 * time.Second

// complete offers what may finish the word before the cursor, which counts in characters.
func (s *Shell) complete(line string, cursor int) (head string, choices []string, tail string) {
	head, tail = string([]rune(line)[:cursor]), string([]rune(line)[cursor:])
	if strings.Count(head, "'")%2 == 1 {
		start := strings.LastIndexByte(head, '\'') + 1
		return head[:start], completePath(head[start:]), tail
	}
	start := len(strings.TrimRightFunc(head, func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '\\'
	}))
	head, word := head[:start], head[start:]
	if word == "" {
		return head, []string{"  "}, tail // pasted text is often indented with tabs
	}
	prefix := strings.ToLower(word)
	for _, candidate := range slices.Concat(commandNames, s.names(), commonFunctions) {
		if strings.HasPrefix(strings.ToLower(strings.TrimPrefix(candidate, `"`)), prefix) {
			choices = append(choices, candidate)
		}
	}
	for _, keyword := range keywords {
		if strings.HasPrefix(keyword, prefix) && word == prefix {
			choices = append(choices, keyword)
		} else if strings.HasPrefix(keyword, prefix) {
			choices = append(choices, strings.ToUpper(keyword))
		}
	}
	slices.Sort(choices)
	return head, slices.Compact(choices), tail
}

// names returns the schemas, tables, columns and settings, as SQL spells them.
func (s *Shell) names() []string {
	if s.words != nil {
		return s.words
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	var found collector
	for _, query := range []string{
		"SELECT lower(name) FROM system.settings WHERE name NOT LIKE 'debug.%'",
		"SELECT schema_name FROM information_schema.schemata",
		"SELECT table_name FROM information_schema.tables",
		"SELECT DISTINCT column_name FROM information_schema.columns WHERE table_schema NOT IN " + builtInSchemas,
	} {
		_, _ = s.Session.Execute(ctx, query, &found) // fewer choices are better than an error
	}
	bare := regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	s.words = []string{}
	for _, name := range found.values {
		if bare.MatchString(name) {
			s.words = append(s.words, name)
		} else if isShowable(name) {
			s.words = append(s.words, sqltext.Name(name))
		}
	}
	return s.words
}

func isShowable(text string) bool {
	return render.Harmless(text) == text && !strings.Contains(text, "\n")
}

func completePath(partial string) (choices []string) {
	folder, prefix := filepath.Split(partial)
	entries, _ := os.ReadDir(filepath.Clean(folder)) // a folder that is not there has no choices
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || prefix == "" && name[0] == '.' || !isShowable(name) {
			continue
		}
		if entry.IsDir() {
			name += "/"
		}
		choices = append(choices, folder+strings.ReplaceAll(name, "'", "''"))
	}
	return choices
}
